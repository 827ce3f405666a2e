//! The `--manifest` forms, for a harness that collects its own evidence.

use std::path::Path;

use super::manifest_files::ManifestFiles;
use super::outcome::{Outcome, UnsignedResult};
use super::sealed::{SignedPacket, Trust};
use super::validated::ValidatedReceipt;
use crate::contract::Attestation;
use crate::packet::{NewPacket, ReceiptFiles};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::SigningKey;

/// Decides on a harness's manifest, and writes the signed result to the new folder `output`.
pub fn evaluate_manifest(files: &ManifestFiles, output: &Path, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
    let (manifest, current) = (files.manifest()?, files.current_target()?);
    let packet =
        NewPacket::create(output, &[("the target", &files.target_root), ("the evidence", &files.evidence_root)])?;
    let readings = files.read(&manifest, current, host)?;
    let (attestation, evidence_root) = (Attestation::of(None), files.evidence_root.clone());
    UnsignedResult { manifest, readings, attestation, evidence_root }.decide_and_seal(packet, key, host)
}

/// Validates what [`evaluate_manifest`] wrote. The report lies beside the receipt unless it is named.
pub fn validate_manifest_receipt(
    files: &ManifestFiles,
    receipt: &Path,
    report: Option<&Path>,
    trust: &Trust,
    host: &dyn Host,
) -> Result<ValidatedReceipt> {
    let sealed = SignedPacket::of_manifest(&ReceiptFiles::at(receipt, report), files, trust)?;
    let readings = files.read(&sealed.manifest, files.current_target()?, host)?;
    sealed.confirm(&readings, host)
}
