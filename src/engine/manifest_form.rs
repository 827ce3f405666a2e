//! The `--manifest` forms, for a harness that collects its own evidence.

use std::path::{Path, PathBuf};

use super::outcome::{Case, Outcome};
use super::validated::{Trust, ValidatedReceipt, expect_manifest};
use crate::contract::{Attestation, CheckedManifest, Profile, Target};
use crate::gate::Readings;
use crate::packet::{self, NewPacket, Signed};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::input::{DOCUMENT_MIB, SETTINGS_MIB, Source};
use crate::support::keys::SigningKey;
use crate::target;

/// What a harness hands to the gate.
#[derive(Clone, Debug)]
pub struct ManifestFiles {
    /// The manifest.
    pub manifest: PathBuf,
    /// The folder that artifacts' paths start from.
    pub evidence_root: PathBuf,
    /// The target, as the harness has just read it from the live system.
    pub current_target: PathBuf,
    /// The target's local folder. If it is a git checkout, it outranks `current_target`.
    pub target_root: PathBuf,
}

/// Decides on a harness's manifest, and writes the signed result to the new folder `output`.
pub fn evaluate_manifest(files: &ManifestFiles, output: &Path, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
    let (manifest, current) = files.parse()?;
    let packet =
        NewPacket::create(output, &[("the target", &files.target_root), ("the evidence", &files.evidence_root)])?;
    let readings = files.read(&manifest, current, host)?;
    let (attestation, evidence_root) = (Attestation::of(None), files.evidence_root.clone());
    Case { manifest, readings, attestation, evidence_root }.decide_and_seal(packet, key, host)
}

/// Validates what [`evaluate_manifest`] wrote. The report lies beside the receipt unless it is named.
pub fn validate_manifest_receipt(
    files: &ManifestFiles,
    receipt: &Path,
    report: Option<&Path>,
    trust: &Trust,
    host: &dyn Host,
) -> Result<ValidatedReceipt> {
    let (manifest, current) = files.parse()?;
    let signed = Signed::read(receipt, report, &trust.resolve(&[])?)?;
    if signed.attestation.run.is_some() {
        return Err(ErrorKind::Unaccepted.because(
            "this packet was made from a plan, whose target, waivers and sandbox the --manifest form does not check",
            "Run `crosscheck validate-receipt PACKET`",
        ));
    }
    expect_manifest(&signed, &manifest)?;
    let readings = files.read(&manifest, current, host)?;
    let folder = receipt.parent().unwrap_or(receipt);
    ValidatedReceipt::confirm(signed, manifest, &readings, (folder, &files.evidence_root), host)
}

impl ManifestFiles {
    fn parse(&self) -> Result<(CheckedManifest, Target)> {
        let manifest = CheckedManifest::parse(&Source::read(&self.manifest, DOCUMENT_MIB)?)?;
        Ok((manifest, Source::read(&self.current_target, SETTINGS_MIB)?.exact_json()?.0))
    }

    fn read(&self, manifest: &CheckedManifest, target: Target, host: &dyn Host) -> Result<Readings> {
        let commit = manifest.target.commit().filter(|_| manifest.target.kind == Profile::Code);
        let checkout_difference = commit.map(|commit| target::checkout_difference(&self.target_root, commit, host));
        Ok(Readings {
            target,
            checkout_difference: checkout_difference.transpose()?.flatten(),
            artifacts: packet::read_artifacts(&self.evidence_root, &manifest.artifacts, host)?,
        })
    }
}
