//! `crosscheck doctor`

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use crosscheck::text::one_line;
use crosscheck::{GitHub, Result, SandboxChoice, Verdict};

use super::options::SubjectFlags;
use super::{Answer, Console, NO_VERDICT};

#[derive(Args)]
pub(super) struct Arguments {
    /// The sandbox to try
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxChoice,
    /// Your private key, as for `evaluate`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectFlags,
}

pub(super) fn run(Arguments { sandbox, key, subject }: &Arguments, console: &Console) -> Result<Answer> {
    let report = crosscheck::doctor(&subject.subject(&GitHub::from_environment()?), *sandbox, key.as_deref(), console);
    let text = console.either(&report, |palette| {
        report.iter().fold(String::new(), |mut text, item| {
            let mark = if item.remedy.is_some() {
                palette.verdict(Verdict::Blocked, "gap")
            } else {
                palette.verdict(Verdict::Pass, "ok ")
            };
            let _ = writeln!(text, "{mark}  {:<8} {}", item.topic, one_line(&item.found));
            text.extend(item.remedy.iter().map(|remedy| format!("{:14}{}\n", "", one_line(remedy))));
            text
        })
    });
    Ok(Answer { text, status: if report.iter().any(|item| item.remedy.is_some()) { NO_VERDICT } else { 0 } })
}
