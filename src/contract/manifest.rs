//! Evidence manifest 1.0: what a verifier checked and saw.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalars::{ArtifactPath, Count, Id, Text};
use super::timestamp::Timestamp;
use crate::support::canonical;
use crate::support::digest::Digest;

/// What a verifier checked and saw.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The format's version.
    pub schema_version: ManifestVersion,
    /// Names this piece of work.
    pub packet_id: Id,
    /// What the person asked for.
    pub intent: Text,
    /// The exact thing that was checked.
    pub target: Target,
    /// Who checked it, and when.
    pub session: Session,
    /// How long the result holds, from the end of the session.
    #[schemars(extend("maximum" = Manifest::LONGEST_FRESHNESS_SECONDS))]
    pub freshness_seconds: Count,
    /// What must hold. At least one criterion is required.
    #[schemars(length(min = 1))]
    pub criteria: Vec<Criterion>,
    /// What was done to find out.
    pub checks: Vec<Check>,
    /// The files that support the checks.
    pub artifacts: Vec<Artifact>,
    /// Where the result may be published.
    pub destinations: Vec<Destination>,
    /// What a reader should know that no criterion covers.
    pub risks: Vec<Text>,
}

impl Manifest {
    /// Thirty days.
    pub const LONGEST_FRESHNESS_SECONDS: u64 = 30 * 24 * 60 * 60;
}

/// The version of the manifest format.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
pub enum ManifestVersion {
    /// The only version.
    #[serde(rename = "1.0")]
    V1_0,
}

/// The identity of what was checked. Two targets are the same when all six fields are.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// Sets the scope of a PASS.
    pub kind: Profile,
    /// A stable address: a repository, URL, document or service.
    pub locator: Text,
    /// The exact commit or content digest.
    pub revision: Text,
    /// The base commit, or the expected earlier state.
    pub base: Text,
    /// Where it was observed.
    pub environment: Text,
    /// The digest of the configuration that matters.
    pub configuration_sha256: Digest,
}

impl Target {
    /// The digest by which receipts and artifacts name this target.
    pub fn fingerprint(&self) -> Digest {
        canonical::fingerprint(self)
    }

    /// The revision, if it is a full git commit id and nothing more.
    pub fn commit(&self) -> Option<&str> {
        // A SHA-256 id looks like a content digest, but content has no base.
        let is_digest = self.revision.len() == 64 && &*self.base == "none";
        (is_object_id(&self.revision) && !is_digest).then_some(&self.revision)
    }

    /// The commit on top of which uncommitted work was checked.
    pub fn uncommitted_on(&self) -> Option<&str> {
        self.revision.split_once('+').map(|(commit, _)| commit).filter(|commit| is_object_id(commit))
    }
}

pub(crate) fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A kind of work, which decides the evidence that can prove it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    /// Source code, proved by test output.
    #[default]
    Code,
    /// A user interface, proved by screenshots.
    Ui,
    /// A workflow, proved by a trace, a video or a read-back.
    Interaction,
    /// A document, proved by a render.
    Document,
    /// A data set, proved by a reconciliation.
    Data,
    /// The state of a system, proved by a read-back.
    Operations,
    /// A decision, proved by a ledger of its claims.
    Decision,
    /// A process, proved by the results of its cases.
    Process,
}

/// One run of a verifier.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Session {
    /// Who made the work.
    pub producer_id: Id,
    /// Who checked it.
    pub verifier_id: Id,
    /// The verifier was started for this run alone.
    pub ephemeral: bool,
    /// The verifier shares the producer's context.
    pub inherited_context: bool,
    /// The verifier is responsible for writing to the target.
    pub target_write_owned: bool,
    /// The verifier wrote to the target.
    pub target_written: bool,
    /// When the run began.
    pub started_at: Timestamp,
    /// When it ended.
    pub finished_at: Timestamp,
    /// How the facts above are known.
    pub attestation: Text,
}

/// Something that must hold.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    /// Unique among the criteria.
    pub id: Id,
    /// What must hold.
    pub description: Text,
    /// When false, the criterion is counted but cannot change the verdict.
    pub required: bool,
    /// Selects the kinds of artifact that can prove it.
    pub profile: Profile,
    /// It needs a screenshot at each viewport, whatever its profile.
    pub visual: bool,
    /// It needs a video or trace that proves a sequence of steps.
    pub sequence: bool,
    /// The viewports that need a screenshot.
    #[schemars(extend("uniqueItems" = true))]
    pub viewports: Vec<Viewport>,
}

/// The size of a browser's view, in CSS pixels.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Viewport {
    /// Its width.
    pub width: Count,
    /// Its height.
    pub height: Count,
}

impl Viewport {
    pub(crate) fn size(&self) -> (u64, u64) {
        (self.width.get(), self.height.get())
    }

    pub(crate) fn has_the_shape_of(&self, other: &Self) -> bool {
        let cross = |a: &Self, b: &Self| u128::from(a.width.get()) * u128::from(b.height.get());
        cross(self, other) == cross(other, self)
    }
}

impl FromStr for Viewport {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = |digits: &str| Count::new(digits.trim().parse().ok()?);
        let parse = |(width, height)| Some(Self { width: count(width)?, height: count(height)? });
        text.split_once(['x', 'X', '×']).and_then(parse).ok_or("a viewport is WIDTHxHEIGHT, such as 390x844")
    }
}

impl fmt::Display for Viewport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}x{}", self.width.get(), self.height.get())
    }
}

/// One attempt to find out whether a criterion holds.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// Unique among the checks.
    pub id: Id,
    /// The criterion that it tests.
    pub criterion_id: Id,
    /// What it found.
    pub status: CheckStatus,
    /// What was seen.
    pub observation: Text,
    /// The artifacts that show it.
    pub artifact_ids: Vec<Id>,
    /// Who acts if it did not pass.
    pub owner: Text,
    /// What they do.
    pub action: Text,
}

/// What a check found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    /// The criterion holds.
    Pass,
    /// It does not hold.
    Fail,
    /// The check could not tell.
    Blocked,
}

/// A file of evidence.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// Unique among the artifacts.
    pub id: Id,
    /// Where it lies under the evidence root.
    pub path: ArtifactPath,
    /// The digest of the file as stored.
    pub sha256: Digest,
    /// Its size in bytes.
    pub size: Count,
    /// What it is.
    pub kind: ArtifactKind,
    /// Which side captured it.
    pub origin: Origin,
    /// The run that captured it.
    pub session_id: Id,
    /// The fingerprint of the target that it was captured from.
    pub target_sha256: Digest,
    /// When it was captured.
    pub captured_at: Timestamp,
    /// What captured it.
    pub tool: Tool,
    /// Who may see it. Nothing is uploaded either way.
    pub sharing: Sharing,
    /// The privacy review that sharing needs.
    pub review: Review,
    /// What a screenshot, video or trace shows. Ignored for other kinds.
    pub media: Media,
}

/// What an artifact is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArtifactKind {
    /// The output of tests or of another command.
    TestOutput,
    /// An image of a page.
    Screenshot,
    /// A recording of a workflow.
    Video,
    /// The steps of a workflow.
    Trace,
    /// A document as its reader sees it.
    Render,
    /// Figures set against their source.
    Reconciliation,
    /// State read from the system that holds it.
    Readback,
    /// A decision's claims, each with its source.
    ClaimLedger,
    /// The results of a process on its cases.
    CaseResults,
    /// Anything else. It proves no profile.
    Log,
}

/// Which side captured an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The verifier: it can be proof.
    Verifier,
    /// The producer: it is a lead, and no proof.
    Producer,
}

/// A program that captured evidence.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// Its name.
    pub name: Text,
    /// Its version.
    pub version: Text,
}

/// Who may see an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    /// Only those who hold the packet.
    LocalOnly,
    /// Anyone, as captured.
    SafeToShare,
    /// Anyone, now that private parts are removed.
    Redacted,
}

/// A privacy review of exact bytes.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// Its result.
    pub status: ReviewStatus,
    /// Who reviewed.
    pub reviewer: Text,
    /// The digest of the bytes that were reviewed.
    pub sha256: Digest,
}

/// The result of a privacy review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewStatus {
    /// Nobody has looked.
    Unreviewed,
    /// It may be shared.
    Approved,
    /// It may not.
    Rejected,
}

/// What a screenshot, video or trace shows.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Media {
    /// The address shown. It must equal the target's locator.
    pub url: Text,
    /// The revision shown. It must equal the target's.
    pub revision: Text,
    /// The viewport of the capture.
    pub viewport: Viewport,
    /// It shows the steps in order.
    pub sequence_proven: bool,
}

/// A place where the result may be published.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// Unique among the destinations.
    pub id: Id,
    /// What kind of place it is.
    pub kind: DestinationKind,
    /// Its address.
    pub locator: Text,
    /// The owner allows publishing there.
    pub authorized: bool,
}

/// A kind of place to publish to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DestinationKind {
    /// A pull request's conversation.
    GithubPr,
    /// An issue.
    GithubIssue,
    /// The producer's own thread.
    WorkerThread,
}
