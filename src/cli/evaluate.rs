//! `crosscheck evaluate`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use crosscheck::contract::Shard;
use crosscheck::{Evaluation, Outcome, Palette, Result, SigningKey};

use super::init::quoted;
use super::options::ManifestFlags;
use super::work::WorkFlags;
use super::{Answer, Console};

/// What `start` fixes, and what only a plan has.
const FROZEN: [&str; 6] = ["output", "handoff", "producer", "verifier", "inherited_context", "target_write_owned"];
const FOR_A_PLAN: [&str; 11] = [
    "jobs",
    "shard",
    "join",
    "faults",
    "packet",
    "SubjectFlags",
    "RoleFlags",
    "HandoffFlags",
    "sandbox",
    "reuse",
    "no_reuse",
];

#[derive(Args)]
#[command(group(ArgGroup::new("manifest_form").arg("manifest").requires("output").conflicts_with_all(FOR_A_PLAN)))]
pub(super) struct Arguments {
    /// A packet that `crosscheck start` left open
    #[arg(conflicts_with_all = FROZEN)]
    packet: Option<PathBuf>,
    /// Do share I of N of the checks, and write a signed part that clears nothing
    #[arg(long, value_name = "I/N", conflicts_with_all = ["packet", "join"])]
    shard: Option<Shard>,
    /// Give the verdict from the parts of all shards
    #[arg(long, value_name = "PART", num_args = 1..=256)]
    join: Vec<PathBuf>,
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

pub(super) fn run(
    Arguments { packet, shard, join, work, manifest, .. }: Arguments,
    console: &Console,
) -> Result<Answer> {
    let key = SigningKey::find_or_create(work.keys.key.as_deref())?;
    if let Some((files, output)) = manifest.files().zip(work.output.as_deref()) {
        return Ok(answer(&crosscheck::evaluate_manifest(&files, output, &key, console)?, &[], console));
    }
    let mut evaluation = work.evaluation(packet.as_deref().map(Evaluation::open_in).transpose()?)?;
    (evaluation.shard, evaluation.parts) = (shard, join);
    let outcome = crosscheck::evaluate(&evaluation, &key, console)?;
    if let Some(shard) = shard.filter(|_| can_be_joined(&outcome)) {
        return Ok(Answer::done(console.either(outcome.receipt(), |palette| {
            part_summary(shard, &outcome, palette)
                + &palette.fact("Next", "crosscheck evaluate --join PART…, with the part of every shard")
        })));
    }
    Ok(answer(&outcome, &work.next_steps(&evaluation, &outcome), console))
}

/// A problem that belongs to no criterion, such as a target that moved, would keep a part from being joined.
pub(super) fn can_be_joined(part: &Outcome) -> bool {
    part.receipt().problems.iter().all(|problem| problem.criterion_id.is_some())
}

pub(super) fn part_summary(shard: Shard, part: &Outcome, palette: Palette) -> String {
    format!("PART: Shard {shard} is done. It clears nothing.\n\n")
        + &palette.fact("Signer", &part.signer().to_string())
        + &palette.fact("Packet", &part.packet().to_string_lossy())
}

pub(super) fn answer(outcome: &Outcome, next: &[String], console: &Console) -> Answer {
    let text = console.either(outcome.receipt(), |palette| {
        let summary = outcome.summary(palette)
            + &outcome.inferred_plan().map(|plan| inferred(&plan, palette)).unwrap_or_default();
        next.iter().fold(summary, |text, step| text + &palette.fact("Next", step))
    });
    Answer::verdict(outcome.verdict(), text)
}

fn inferred(plan: &str, palette: Palette) -> String {
    let lines = plan.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    palette.fact(
        "Plan",
        "Inferred, since the base has no crosscheck.toml. It ran in the sandbox, where ~ is not your home",
    ) + &quoted(lines)
        + &palette
            .fact("Keep it", "`crosscheck init` writes a plan, which counts once it is pushed or merged to the base")
}
