//! A verdict together with what it was reached from.

use std::path::{Path, PathBuf};

use crate::contract::{Attestation, CheckedManifest, Digest, Receipt, Verdict};
use crate::gate::{self, CriterionDecision, Decision, Readings};
use crate::packet::NewPacket;
use crate::report::{Annotation, Palette, ReportModel, annotations, comment, markdown, terminal};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::{PublicKey, SigningKey};

/// The evidence that holds a plan which no file of the target does.
pub(super) const INFERRED_PLAN: &str = "inferred-plan.txt";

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
pub(super) struct UnsignedResult {
    pub(super) manifest: CheckedManifest,
    pub(super) readings: Readings,
    pub(super) attestation: Attestation,
    pub(super) evidence_root: PathBuf,
}

impl UnsignedResult {
    pub(super) fn decide_and_seal(self, packet: NewPacket, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
        let Self { manifest, readings, attestation, evidence_root } = self;
        let mut decision = gate::decide(&manifest, &readings, &host.now().into());
        let report = || {
            let model = ReportModel::new(&manifest, &decision.receipt, attestation.run.as_ref(), &evidence_root);
            markdown::render(&model)
        };
        let (written, report) = rayon::join(|| packet.write_manifest(&manifest), report);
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

    /// The plan that was followed, if it was inferred from the base's files.
    pub fn inferred_plan(&self) -> Option<String> {
        let artifact = self.manifest.artifacts.iter().find(|artifact| artifact.path.ends_with(INFERRED_PLAN))?;
        std::fs::read_to_string(self.evidence_root.join(&*artifact.path)).ok()
    }

    /// The verdict, a line a criterion, the output behind each problem and who acts next.
    pub fn summary(&self, palette: Palette) -> String {
        terminal::render(&self.model(), palette) + &palette.fact("Packet", &self.packet.to_string_lossy())
    }

    /// The cause of the verdict, in one sentence.
    pub fn cause(&self) -> String {
        self.model().headline()
    }

    /// What the comment says, and the output behind each problem, in Markdown.
    pub fn job_summary(&self) -> String {
        comment::job_summary(&self.model())
    }

    /// Each finding at its place, the gravest first.
    pub fn annotations(&self) -> Vec<Annotation> {
        annotations::of(&self.model())
    }

    pub(super) fn model(&self) -> ReportModel<'_> {
        let model =
            ReportModel::new(&self.manifest, self.receipt(), self.attestation.run.as_ref(), &self.evidence_root);
        model.with_criteria_of(&self.decision)
    }
}
