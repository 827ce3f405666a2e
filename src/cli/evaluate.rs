//! `crosscheck evaluate`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use crosscheck::contract::{Id, Text};
use crosscheck::text::shell_word;
use crosscheck::{Evaluation, Handoff, Outcome, Result, SandboxChoice, SigningKey, Verdict};

use super::options::{HandoffFlags, KeyFlags, ManifestFlags, SubjectFlags};
use super::{Answer, Console};

#[derive(Args)]
#[command(group(ArgGroup::new("manifest_form").arg("manifest").requires("output")))]
pub(super) struct Arguments {
    /// A new folder for the packet, outside the target [default: under your state folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// What confines the plan's commands
    #[arg(long, value_enum, default_value_t, conflicts_with = "manifest")]
    sandbox: SandboxChoice,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    work: WorkFlags,
    #[command(flatten)]
    handoff: HandoffFlags,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    manifest: ManifestFlags,
    // A harness may pass one set of flags to this command and to `verify-receipt`.
    #[arg(long, hide = true, requires = "manifest")]
    receipt: Option<PathBuf>,
    #[arg(long, hide = true, requires = "manifest")]
    report: Option<PathBuf>,
}

/// The handoff's fields as flags.
#[derive(Args)]
#[command(next_help_heading = "Handoff", about = None, long_about = None)]
#[group(conflicts_with = "manifest")]
struct WorkFlags {
    /// Who made the work; needed unless the handoff says
    #[arg(long, value_name = "ID")]
    producer: Option<Id>,
    /// Who checks it [default: the enclosing agent execution, else a new id]
    #[arg(long, value_name = "ID")]
    verifier: Option<Id>,
    /// Declare that the verifier shares the producer's context, which blocks the run
    #[arg(long)]
    inherited_context: bool,
    /// Declare that the verifier owns writes to the target, which blocks the run
    #[arg(long)]
    target_write_owned: bool,
    /// What the person asked for
    #[arg(long, value_name = "TEXT")]
    intent: Option<Text>,
    /// Authorize publishing to a pull request, an issue or the producer's thread; repeatable
    #[arg(long, value_name = "URL|worker")]
    publish_to: Vec<String>,
}

impl WorkFlags {
    fn added_to(self, mut handoff: Handoff) -> Result<Handoff> {
        self.producer.as_ref().map_or(Ok(()), |producer| handoff.name_producer(producer))?;
        handoff.verifier = self.verifier.or(handoff.verifier);
        handoff.intent = self.intent.or(handoff.intent);
        handoff.inherited_context |= self.inherited_context;
        handoff.target_write_owned |= self.target_write_owned;
        self.publish_to.iter().try_for_each(|place| handoff.publish_to(place))?;
        Ok(handoff)
    }
}

pub(super) fn run(arguments: Arguments, console: &Console) -> Result<Answer> {
    let Arguments { output, sandbox, subject, work, handoff, keys, manifest, .. } = arguments;
    let key = SigningKey::find_or_create(keys.key.as_deref())?;
    if let Some((files, output)) = manifest.files().zip(output.as_deref()) {
        return Ok(answer(&crosscheck::evaluate_manifest(&files, output, &key, console)?, None, console));
    }

    let mut evaluation = Evaluation::of(subject.subject());
    (evaluation.handoff, evaluation.sandbox, evaluation.output) = (work.added_to(handoff.handoff()?)?, sandbox, output);
    let outcome = crosscheck::evaluate(&evaluation, &key, console)?;

    let mut next = vec!["crosscheck validate-receipt".to_owned()];
    next.extend(evaluation.output.iter().map(|folder| shell_word(&folder.to_string_lossy()).into_owned()));
    next.extend(subject.repeated().chain(handoff.repeated()).chain(keys.repeated()));
    next.extend((sandbox == SandboxChoice::None).then(|| "--sandbox none".into()));
    let next = if outcome.manifest().target.revision.contains('+') {
        "Commit and evaluate again, to get a receipt that clears a merge".into()
    } else {
        next.join(" ")
    };
    Ok(answer(&outcome, (outcome.verdict() == Verdict::Pass).then_some(&next), console))
}

fn answer(outcome: &Outcome, next: Option<&str>, console: &Console) -> Answer {
    let text = console.either(outcome.receipt(), |palette| {
        outcome.summary(palette) + &next.map(|next| palette.fact("Next", next)).unwrap_or_default()
    });
    Answer::verdict(outcome.verdict(), text)
}
