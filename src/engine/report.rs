//! `report`: a signed packet as one page, or as SARIF. The target is not read, so an old packet can be looked at.

use super::sealed::{PacketSource, Trust};
use crate::contract::ProblemCode;
use crate::gate::{self, Readings};
use crate::packet;
use crate::report::{ReportModel, html, sarif};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::keys::PublicKey;

/// One self-contained HTML page. It is refused unless a trusted key signed the packet and its evidence is intact.
pub fn html_report(source: &PacketSource, trust: &Trust, host: &dyn Host) -> Result<String> {
    render(source, trust, host, html::render)
}

/// The findings by their places, in SARIF 2.1.0. It is refused as [`html_report`] is.
pub fn sarif_report(source: &PacketSource, trust: &Trust, host: &dyn Host) -> Result<String> {
    render(source, trust, host, |model, _| sarif::render(model))
}

fn render(
    source: &PacketSource,
    trust: &Trust,
    host: &dyn Host,
    format: impl FnOnce(&ReportModel<'_>, PublicKey) -> String,
) -> Result<String> {
    let (files, mut trusted) = (source.files()?, trust.resolve(&[])?);
    let evidence_root = match source {
        PacketSource::Manifest { files, .. } => &files.evidence_root,
        PacketSource::Plan { subject, .. } => {
            if trust.keys.is_empty() && files.read(&trusted).is_err() {
                trusted.extend(subject.locate(host).into_iter().flat_map(|located| located.plan.verifiers));
            }
            files.folder()
        }
    };
    let (signed, manifest) = (files.read(&trusted)?, source.manifest(&files)?);
    signed.expect_manifest(&manifest)?;
    let artifacts = packet::read_artifacts(evidence_root, &manifest.artifacts, host)?;
    let readings = Readings { target: manifest.target.clone(), checkout_difference: None, artifacts };
    let decision = gate::decide(&manifest, &readings, &signed.receipt.evaluated_at);
    let mut new_problems =
        decision.receipt.problems.iter().filter(|problem| !signed.receipt.problems.contains(problem));
    if let Some(problem) = new_problems.find(|problem| problem.code == ProblemCode::ArtifactIntegrity) {
        let next_step = "Restore the evidence. For a harness's own packet, pass the --manifest flags";
        return Err(ErrorKind::Untrusted.because(&problem.observation, next_step));
    }
    let model = ReportModel::new(&manifest, &signed.receipt, signed.attestation.run.as_ref(), evidence_root);
    Ok(format(&model.with_criteria_of(&decision), signed.signer))
}
