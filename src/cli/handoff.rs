//! `crosscheck handoff`

use std::path::PathBuf;

use clap::Args;
use crosscheck::contract::{Id, Text};
use crosscheck::{GitHub, Result};

use super::options::SubjectFlags;
use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// What `no-mistakes axi run` or `respond` printed on stdout
    #[arg(long, value_name = "FILE")]
    no_mistakes: PathBuf,
    /// What the person asked for, in full
    #[arg(long, value_name = "TEXT")]
    intent: Option<Text>,
    /// The execution that made the work [default: named after the pipeline's run]
    #[arg(long, value_name = "ID")]
    producer: Option<Id>,
    /// Authorize publishing to a pull request, an issue or the producer's thread; repeatable
    #[arg(long, value_name = "URL|worker")]
    publish_to: Vec<String>,
    #[command(flatten)]
    subject: SubjectFlags,
}

pub(super) fn run(arguments: Arguments, console: &Console) -> Result<Answer> {
    let Arguments { no_mistakes, intent, producer, publish_to, subject } = arguments;
    let subject = subject.subject(&GitHub::from_environment()?);
    let mut handoff = crosscheck::handoff_from_no_mistakes(&no_mistakes, &subject, console)?;
    (handoff.intent, handoff.producer) = (intent, producer.or(handoff.producer.take()));
    publish_to.iter().try_for_each(|place| handoff.publish_to(place))?;
    let text = handoff.to_toml()?;
    Ok(Answer::done(console.either(&handoff, |_| text)))
}
