//! A verdict together with what it was reached from.

use std::path::{Path, PathBuf};

use crate::contract::{Attestation, CheckedManifest, Digest, Receipt, Verdict};
use crate::gate::{self, CriterionDecision, Decision, Readings};
use crate::packet::NewPacket;
use crate::report::{Palette, markdown, terminal};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::{PublicKey, SigningKey};

/// The content of a signed packet.
#[derive(Debug)]
pub struct Outcome {
    pub(super) manifest: CheckedManifest,
    pub(super) decision: Decision,
    pub(super) attestation: Attestation,
    pub(super) signer: PublicKey,
    pub(super) packet: PathBuf,
    pub(super) evidence_root: PathBuf,
}

/// Everything that the gate and the packet need. Both forms of `evaluate` end here.
pub(super) struct Case {
    pub(super) manifest: CheckedManifest,
    pub(super) readings: Readings,
    pub(super) attestation: Attestation,
    pub(super) evidence_root: PathBuf,
}

impl Case {
    pub(super) fn decide_and_seal(self, packet: NewPacket, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
        let Self { manifest, readings, attestation, evidence_root } = self;
        let mut decision = gate::decide(&manifest, &readings, &host.now().into());
        let (written, report) =
            rayon::join(|| packet.write_manifest(&manifest), || markdown::render(&manifest, &decision.receipt));
        written?;
        decision.receipt.report_sha256 = Digest::of(&report);
        let packet = packet.seal(&report, &decision.receipt, &attestation, key)?;
        Ok(Outcome { manifest, decision, attestation, signer: key.public(), packet, evidence_root })
    }
}

impl Outcome {
    /// PASS, FAIL or BLOCKED.
    pub fn verdict(&self) -> Verdict {
        self.receipt().verdict
    }

    /// The receipt, as the packet holds it.
    pub fn receipt(&self) -> &Receipt {
        &self.decision.receipt
    }

    /// What was checked and seen.
    pub fn manifest(&self) -> &CheckedManifest {
        &self.manifest
    }

    /// How each criterion of the manifest came out, in order.
    pub fn criteria(&self) -> &[CriterionDecision] {
        &self.decision.criteria
    }

    /// The sandbox, the waivers, and which checks Crosscheck ran itself.
    pub fn attestation(&self) -> &Attestation {
        &self.attestation
    }

    /// The key that signed the receipt.
    pub fn signer(&self) -> PublicKey {
        self.signer
    }

    /// The packet's folder.
    pub fn packet(&self) -> &Path {
        &self.packet
    }

    /// The verdict, a line a criterion, the output behind each problem and who acts next.
    pub fn summary(&self, palette: Palette) -> String {
        let target = &self.manifest.target;
        let mut text = terminal::render(&self.manifest, &self.decision, &self.evidence_root, palette) + "\n";
        text += &palette.fact(if target.commit().is_some() { "Commit" } else { "Revision" }, &target.revision);
        if let Some(name) = self.attestation.run.as_ref().and_then(|run| run.base_ref.as_ref()) {
            text += &palette.fact("Base", &format!("{name}, from {:.12}", target.base));
        }
        if let Some(sandbox) = self.attestation.run.as_ref().and_then(|run| run.sandbox) {
            text += &palette.fact("Sandbox", &sandbox.to_string());
        }
        text.extend(self.manifest.risks.iter().map(|risk| palette.fact("Risk", risk)));
        text += &palette.fact("Expires", &self.receipt().expires_at.readable());
        text + &palette.fact("Packet", &self.packet.to_string_lossy())
    }
}
