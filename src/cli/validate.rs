//! `crosscheck validate-receipt`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use crosscheck::{Result, SandboxChoice, Validation};
use serde_json::json;

use super::options::{HandoffFlags, KeyFlags, ManifestFlags, SubjectFlags};
use super::{Answer, Console};

#[derive(Args)]
#[command(group(ArgGroup::new("manifest_form").arg("manifest").requires("receipt")))]
pub(super) struct Arguments {
    /// The packet's folder [default: this target's newest]
    #[arg(conflicts_with = "manifest")]
    packet: Option<PathBuf>,
    /// Accept a receipt for uncommitted work, although a merge would take other bytes
    #[arg(long, conflicts_with = "manifest")]
    allow_dirty: bool,
    /// The weakest sandbox to accept
    #[arg(long, value_enum, default_value_t, conflicts_with = "manifest")]
    sandbox: SandboxChoice,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    handoff: HandoffFlags,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    manifest: ManifestFlags,
    /// The receipt, with its envelope beside it
    #[arg(long, value_name = "FILE", requires = "manifest")]
    receipt: Option<PathBuf>,
    /// The report [default: qa-report.md beside the receipt]
    #[arg(long, value_name = "FILE", requires = "manifest")]
    report: Option<PathBuf>,
    // A harness may pass one set of flags to `evaluate` and to this command.
    #[arg(long, hide = true, requires = "manifest")]
    output: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments, console: &Console) -> Result<Answer> {
    let Arguments { packet, allow_dirty, sandbox, subject, handoff, keys, manifest, receipt, report, .. } = arguments;
    let validated = if let Some((files, receipt)) = manifest.files().zip(receipt) {
        crosscheck::validate_manifest_receipt(&files, &receipt, report.as_deref(), &keys.trust()?, console)?
    } else {
        let mut validation = Validation::of(subject.subject());
        (validation.packet, validation.allow_dirty, validation.sandbox) = (packet, allow_dirty, sandbox);
        (validation.handoff, validation.trust) = (handoff.handoff()?, keys.trust()?);
        crosscheck::validate_receipt(&validation, console)?
    };
    let document = json!({
        "verdict": validated.verdict(),
        "gate_cleared": validated.cleared(),
        "commit": validated.commit(),
        "target": validated.manifest().target,
        "signer": validated.signer().to_string(),
        "receipt": validated.receipt(),
    });
    let text = console.either(&document, |palette| {
        let next = validated
            .commit()
            .map(|commit| palette.fact("Next", &format!("If you merge, merge {commit} and nothing later")));
        validated.summary(palette)
            + &palette.fact("Signer", &validated.signer().to_string())
            + &next.unwrap_or_default()
    });
    Ok(Answer::verdict(validated.verdict(), text))
}
