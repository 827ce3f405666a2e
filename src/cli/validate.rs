//! `crosscheck validate-receipt`

use std::path::PathBuf;

use clap::Args;
use crosscheck::{GitHub, PacketSource, Result, SandboxChoice, Validation};
use serde_json::json;

use super::options::{HandoffFlags, KeyFlags, PacketFlags};
use super::{Answer, Console};

#[derive(Args)]
#[command(mut_group("HandoffFlags", |group| group.conflicts_with("manifest")))]
pub(super) struct Arguments {
    /// Accept a receipt for uncommitted work, although a merge would take other bytes
    #[arg(long, conflicts_with = "manifest")]
    allow_dirty: bool,
    /// The weakest sandbox to accept
    #[arg(long, value_enum, default_value_t, conflicts_with = "manifest")]
    sandbox: SandboxChoice,
    #[command(flatten)]
    handoff: HandoffFlags,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    packet: PacketFlags,
    // A harness may pass one set of flags to `evaluate` and to this command.
    #[arg(long, hide = true, requires = "manifest")]
    output: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments, console: &Console) -> Result<Answer> {
    let Arguments { allow_dirty, sandbox, handoff, keys, packet, .. } = arguments;
    let validated = match packet.source(&GitHub::from_environment()?) {
        PacketSource::Manifest { files, receipt, report } => {
            crosscheck::validate_manifest_receipt(&files, &receipt, report.as_deref(), &keys.trust()?, console)?
        }
        PacketSource::Plan { subject, packet } => {
            let mut validation = Validation::of(subject);
            (validation.packet, validation.allow_dirty, validation.sandbox) = (packet, allow_dirty, sandbox);
            validation.trust = keys.trust()?;
            handoff.apply(&mut validation.handoff)?;
            crosscheck::validate_receipt(&validation, console)?
        }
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
