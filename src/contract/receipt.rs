//! Receipt 1.1: the gate's verdict on one manifest.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalars::{Id, Text};
use super::timestamp::Timestamp;
use crate::support::digest::Digest;

/// The gate's verdict on one manifest. Until it is validated, it is only a claim.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend(
    "if" = {"properties": {"verdict": {"const": "PASS"}}},
    "then" = {"properties": {"gate_cleared": {"const": true}, "problems": {"maxItems": 0}}},
    "else" = {"properties": {"gate_cleared": {"const": false}, "problems": {"minItems": 1}}},
))]
pub struct Receipt {
    /// The format's version.
    pub schema_version: ReceiptVersion,
    /// The manifest's name for this piece of work.
    pub packet_id: Id,
    /// The verdict.
    pub verdict: Verdict,
    /// True for PASS alone.
    pub gate_cleared: bool,
    /// What the verdict permits, or who acts next.
    pub meaning: Text,
    /// Global problems, then failures, then gaps. Empty exactly for PASS.
    pub problems: Vec<Problem>,
    /// How the criteria came out.
    pub criterion_totals: CriterionTotals,
    /// Who checked the work.
    pub verifier_id: Id,
    /// When the gate decided.
    pub evaluated_at: Timestamp,
    /// When the verdict stops holding.
    pub expires_at: Timestamp,
    /// The fingerprint of the manifest's target.
    pub target_sha256: Digest,
    /// The fingerprint of the manifest.
    pub manifest_sha256: Digest,
    /// The digest of the report's exact bytes.
    pub report_sha256: Digest,
    /// One entry for each destination of the manifest, in order.
    pub publication: Vec<Publication>,
}

/// The version of the receipt format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ReceiptVersion {
    /// The only version that is accepted.
    #[serde(rename = "1.1")]
    V1_1,
}

/// The answer for the whole work, or for one criterion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    /// It was checked and holds.
    Pass,
    /// A defect was proved.
    Fail,
    /// It could not be checked.
    Blocked,
}

/// A reason why the verdict is not PASS.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Problem {
    /// The rule that was broken.
    pub code: ProblemCode,
    /// The criterion concerned, or null when the problem affects them all.
    pub criterion_id: Option<Id>,
    /// How serious it is.
    pub severity: Severity,
    /// Where it goes next.
    pub disposition: Disposition,
    /// What was seen.
    pub observation: Text,
    /// The artifacts concerned.
    pub artifact_ids: Vec<Id>,
    /// What follows from it.
    pub impact: Text,
    /// Who acts.
    pub owner: Text,
    /// What they do.
    pub action: Text,
}

/// A rule of the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ProblemCode {
    /// The target is no longer the one that was checked.
    StaleTarget,
    /// The result has expired, or the session's times are out of order.
    StaleSession,
    /// The verifier is not shown to be separate from the producer.
    IndependenceUnproven,
    /// An artifact is missing or is not the file that was recorded.
    ArtifactIntegrity,
    /// An artifact comes from another target or from outside the session.
    StaleEvidence,
    /// An artifact is marked for sharing without an approval of its bytes.
    PrivacyReview,
    /// A screenshot is no image, or stands for viewports of different shapes.
    InvalidScreenshot,
    /// A criterion has no check.
    MissingCheck,
    /// A check was blocked, or has no usable artifact.
    InconclusiveCheck,
    /// A check proved a defect.
    RequiredDefect,
    /// A passing check has no artifact of a kind that its profile accepts.
    MissingProfileEvidence,
    /// A viewport has no screenshot of this target.
    MissingCurrentScreenshot,
    /// No video or trace of this target proves the sequence.
    MissingInteractionMedia,
}

/// How serious a problem is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// It stands in the way of a PASS.
    Error,
}

/// Where a problem goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Disposition {
    /// Back to the producer.
    Rework,
    /// To the named owner.
    AskOwner,
}

/// How the criteria came out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriterionTotals {
    /// Those that decide the verdict.
    pub required: Totals,
    /// Those that are only counted.
    pub advisory: Totals,
}

/// Counts of criteria.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Totals {
    /// All of them.
    pub total: u64,
    /// Those that hold.
    pub passed: u64,
    /// Those with a proved defect.
    pub failed: u64,
    /// Those that could not be checked.
    pub blocked: u64,
}

/// The state of delivery to one destination.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Publication {
    /// The destination in the manifest.
    pub destination_id: Id,
    /// How far delivery got.
    pub status: PublicationStatus,
    /// The comment's address, once one is known.
    pub comment_locator: Option<String>,
    /// Why it was not delivered.
    pub reason: Option<String>,
}

/// How far delivery to a destination got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PublicationStatus {
    /// Authorized, and not tried yet.
    Pending,
    /// The manifest forbids it.
    NotAuthorized,
    /// The comment is there and was read back.
    Published,
    /// Not approved, not delivered or not confirmed.
    Failed,
    /// The result stopped being true.
    Stale,
}
