//! `crosscheck evaluate`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use crosscheck::contract::{Id, Text};
use crosscheck::text::shell_word;
use crosscheck::{Evaluation, GitHub, Handoff, Outcome, Result, SandboxChoice, SigningKey, Verdict};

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
        handoff.name(self.producer, self.verifier)?;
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
        return Ok(answer(&crosscheck::evaluate_manifest(&files, output, &key, console)?, &[], console));
    }

    let mut evaluation = Evaluation::of(subject.subject(&GitHub::from_environment()?));
    (evaluation.handoff, evaluation.sandbox, evaluation.output) = (work.added_to(handoff.handoff()?)?, sandbox, output);
    let outcome = crosscheck::evaluate(&evaluation, &key, console)?;

    let packet = evaluation.output.iter().map(|folder| shell_word(&folder.to_string_lossy()).into_owned());
    let same_work: Vec<String> = packet.chain(subject.repeated()).chain(keys.repeated()).collect();
    let command =
        |name: &str, flags: &[String]| [&[format!("crosscheck {name}")], &*same_work, flags].concat().join(" ");
    let mut next = Vec::new();
    if outcome.manifest().destinations.iter().any(|destination| destination.authorized) {
        next.push(command("publish", &[]));
    }
    if outcome.verdict() == Verdict::Pass && outcome.manifest().target.uncommitted_on().is_some() {
        next.push("Commit on a branch and evaluate again, to get a receipt that clears a merge".into());
    } else if outcome.verdict() == Verdict::Pass {
        let unconfined = (sandbox == SandboxChoice::None).then(|| "--sandbox none".into());
        next.push(command("validate-receipt", &handoff.repeated().chain(unconfined).collect::<Vec<_>>()));
    }
    Ok(answer(&outcome, &next, console))
}

fn answer(outcome: &Outcome, next: &[String], console: &Console) -> Answer {
    let text = console.either(outcome.receipt(), |palette| {
        next.iter().fold(outcome.summary(palette), |text, step| text + &palette.fact("Next", step))
    });
    Answer::verdict(outcome.verdict(), text)
}
