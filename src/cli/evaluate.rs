//! `crosscheck evaluate`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use crosscheck::{Evaluation, Outcome, Result, SigningKey};

use super::options::ManifestFlags;
use super::work::WorkFlags;
use super::{Answer, Console};

/// What `start` fixes, and what only a plan has.
const FROZEN: [&str; 6] = ["output", "handoff", "producer", "verifier", "inherited_context", "target_write_owned"];
const FOR_A_PLAN: [&str; 9] =
    ["jobs", "faults", "packet", "SubjectFlags", "RoleFlags", "HandoffFlags", "sandbox", "reuse", "no_reuse"];

#[derive(Args)]
#[command(group(ArgGroup::new("manifest_form").arg("manifest").requires("output").conflicts_with_all(FOR_A_PLAN)))]
pub(super) struct Arguments {
    /// A packet that `crosscheck start` left open
    #[arg(conflicts_with_all = FROZEN)]
    packet: Option<PathBuf>,
    #[command(flatten)]
    work: WorkFlags,
    #[command(flatten)]
    manifest: ManifestFlags,
    // A harness may pass one set of flags to this command and to `verify-receipt`.
    #[arg(long, hide = true, requires = "manifest")]
    receipt: Option<PathBuf>,
    #[arg(long, hide = true, requires = "manifest")]
    report: Option<PathBuf>,
}

pub(super) fn run(Arguments { packet, work, manifest, .. }: Arguments, console: &Console) -> Result<Answer> {
    let key = SigningKey::find_or_create(work.keys.key.as_deref())?;
    if let Some((files, output)) = manifest.files().zip(work.output.as_deref()) {
        return Ok(answer(&crosscheck::evaluate_manifest(&files, output, &key, console)?, &[], console));
    }
    let evaluation = work.evaluation(packet.as_deref().map(Evaluation::open_in).transpose()?)?;
    let outcome = crosscheck::evaluate(&evaluation, &key, console)?;
    Ok(answer(&outcome, &work.next_steps(&evaluation, &outcome), console))
}

pub(super) fn answer(outcome: &Outcome, next: &[String], console: &Console) -> Answer {
    let text = console.either(outcome.receipt(), |palette| {
        next.iter().fold(outcome.summary(palette), |text, step| text + &palette.fact("Next", step))
    });
    Answer::verdict(outcome.verdict(), text)
}
