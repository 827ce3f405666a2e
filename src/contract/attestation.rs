//! The predicate of a packet's envelope: what the manifest and the receipt have no field for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalars::Id;
use super::shard::Shard;
use crate::support::digest::Digest;

/// What the signer says about how a receipt came about.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// The version of Crosscheck that decided.
    pub crosscheck_version: String,
    /// What Crosscheck did itself. Null when a harness supplied the manifest.
    pub run: Option<PlanRun>,
}

impl Attestation {
    pub(crate) fn of(run: Option<PlanRun>) -> Self {
        let crosscheck_version = env!("CARGO_PKG_VERSION").to_owned();
        Self { crosscheck_version, run }
    }
}

/// What Crosscheck did for a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanRun {
    /// What confined the commands. Null when none ran.
    pub sandbox: Option<SandboxRecord>,
    /// The plan was the operator's own, and not the base's.
    pub own_plan: bool,
    /// The ref that the plan came from and that the work was compared with, as a person would type it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_ref: Option<String>,
    /// Present if this is one shard's part, which clears nothing until it is joined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<PartRecord>,
    /// The pull request that was the target.
    pub pull_request: Option<PullRequestRecord>,
    /// The waivers that lifted something.
    pub waivers: Vec<UsedWaiver>,
    /// The reviews that granted some of those waivers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<WaivingReview>,
    /// Who may waive by a review, as the plan names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// How many commits the base ref had gained since the merge base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_moved_by: Option<u64>,
    /// The criteria of the plan and the handoff.
    pub criteria: Vec<CriterionRecord>,
    /// The digest of the handoff's `since`, `must_pass` and hidden tests, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment_sha256: Option<Digest>,
}

impl PlanRun {
    /// The waivers that came from a flag or a handoff, and that a relying party must repeat.
    pub fn waivers_of_the_verifier(&self) -> impl Iterator<Item = &UsedWaiver> {
        self.waivers.iter().filter(|used| !self.reviews.iter().any(|review| review.globs.contains(&used.glob)))
    }
}

/// A pull request can be given another base with no change of its head, so that is bound too.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullRequestRecord {
    /// Its number in the target's repository.
    pub number: u64,
    /// The branch that it was to be merged into.
    pub base_branch: String,
}

/// What a part must share with the others that it is joined to, beyond its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PartRecord {
    /// Which share it is.
    pub shard: Shard,
    /// The fingerprint of the criteria, the sandbox's settings and the assignment.
    pub plan_sha256: Digest,
}

/// The sandbox in which commands ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(tag = "backend", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SandboxRecord {
    /// Namespaces set up by bubblewrap.
    Bubblewrap,
    /// Landlock with seccomp.
    Landlock {
        /// The kernel's Landlock ABI, which decides what it can refuse.
        abi: u8,
    },
    /// Seatbelt on macOS, which shares the machine's loopback.
    Seatbelt,
    /// The operator chose to run unconfined.
    None,
}

impl SandboxRecord {
    pub(crate) fn weaker(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).min_by_key(|record| match record {
            Self::None => 0,
            Self::Seatbelt => 1,
            Self::Landlock { .. } => 2,
            Self::Bubblewrap => 3,
        })
    }
}

impl fmt::Display for SandboxRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bubblewrap => out.write_str("bubblewrap"),
            Self::Landlock { abi } => write!(out, "Landlock (ABI {abi})"),
            Self::Seatbelt => out.write_str("Seatbelt"),
            Self::None => out.write_str("no sandbox"),
        }
    }
}

/// A waiver that lifted something, and that a relying party must therefore repeat.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsedWaiver {
    /// The criterion in which it lifted something.
    pub criterion_id: Id,
    /// The waiver as it was given.
    pub glob: String,
    /// The paths and names that it lifted.
    pub lifted: Vec<String>,
}

/// An approver's review of a pull request's head, with a line `/crosscheck waive GLOB…`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaivingReview {
    /// The pull request's number.
    pub pull_request: u64,
    /// The review's id on the server.
    pub id: i64,
    /// Its author's login.
    pub reviewer: String,
    /// The commit that was reviewed.
    pub commit: String,
    /// What it waives.
    pub globs: Vec<String>,
}

impl WaivingReview {
    /// What starts the line that waives.
    pub(crate) const COMMAND: &str = "/crosscheck waive";
}

/// One criterion as it was defined when the run began.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriterionRecord {
    /// The criterion in the manifest.
    pub id: Id,
    /// The fingerprint of its definition, command included.
    pub definition_sha256: Digest,
    /// Crosscheck ran its check, rather than taking someone's word.
    pub ran: bool,
    /// The digest of everything that its check could see. Null for one that is never reused.
    pub inputs_sha256: Option<Digest>,
    /// The fingerprint of the manifest that its result was taken from, if it was not run again.
    pub reused_from: Option<Digest>,
    /// The digest of a file that its check read and that the target's revision may not cover, such as ignored events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading_sha256: Option<Digest>,
}
