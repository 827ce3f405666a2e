//! The `--manifest` forms, for a harness that collects its own evidence.

use std::path::{Path, PathBuf};

use super::outcome::{Case, Outcome};
use super::sealed::{Sealed, Trust};
use super::validated::ValidatedReceipt;
use crate::contract::{Attestation, CheckedManifest, Profile, Target, is_object_id};
use crate::gate::Readings;
use crate::packet::{self, NewPacket, ReceiptFiles};
use crate::support::error::Result;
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
    let (manifest, current) = (files.manifest()?, files.current_target()?);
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
    let sealed = Sealed::of_manifest(&ReceiptFiles::at(receipt, report), files, trust)?;
    let readings = files.read(&sealed.manifest, files.current_target()?, host)?;
    sealed.confirm(&readings, host)
}

impl ManifestFiles {
    pub(super) fn manifest(&self) -> Result<CheckedManifest> {
        CheckedManifest::parse(&Source::read(&self.manifest, DOCUMENT_MIB)?)
    }

    pub(super) fn current_target(&self) -> Result<Target> {
        Ok(Source::read(&self.current_target, SETTINGS_MIB)?.exact_json()?.0)
    }

    pub(super) fn checkout_difference(&self, manifest: &CheckedManifest, host: &dyn Host) -> Result<Option<String>> {
        let Target { kind, revision, .. } = &manifest.target;
        if *kind != Profile::Code || !is_object_id(revision) {
            return Ok(None);
        }
        target::checkout_difference(&self.target_root, revision, host)
    }

    fn read(&self, manifest: &CheckedManifest, target: Target, host: &dyn Host) -> Result<Readings> {
        Ok(Readings {
            target,
            checkout_difference: self.checkout_difference(manifest, host)?,
            artifacts: packet::read_artifacts(&self.evidence_root, &manifest.artifacts, host)?,
        })
    }
}
