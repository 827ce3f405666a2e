//! The wire formats of a packet. The files in `schemas/` are generated from these types.

mod approval;
mod attestation;
mod checked;
mod diff;
mod findings;
mod manifest;
mod marker;
mod receipt;
mod rule;
mod scalars;
mod shard;
mod timestamp;

pub use approval::Approval;
pub use attestation::{
    Attestation, CriterionRecord, PartRecord, PlanRun, PullRequestRecord, SandboxRecord, UsedWaiver, WaivingReview,
};
pub use checked::CheckedManifest;
pub(crate) use checked::first_repeat;
pub(crate) use diff::{Diff, DiffLine, FileDiff};
pub use findings::{Finding, Findings, Place, Rewrite, SuiteSummary, TestChange};
pub(crate) use manifest::is_object_id;
pub use manifest::{
    Artifact, ArtifactKind, Check, CheckStatus, Criterion, Destination, DestinationKind, Manifest, ManifestVersion,
    Media, Origin, Profile, Review, ReviewStatus, Session, Sharing, Target, Tool, Viewport,
};
pub use marker::Marker;
pub use receipt::{
    CriterionTotals, Disposition, Problem, ProblemCode, Publication, PublicationStatus, Receipt, ReceiptVersion,
    Severity, Totals, Verdict,
};
pub use rule::{Effect, Owner, Rule};
pub use scalars::{ArtifactPath, Count, Id, Text};
pub use shard::Shard;
pub use timestamp::Timestamp;

pub use crate::support::digest::Digest;

/// Displays each of these enums by its name on the wire.
macro_rules! display_by_wire_name {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, out)
            }
        }
    )*};
}

/// Parses each of these enums from its name on the wire.
macro_rules! parse_by_wire_name {
    ($($name:ty),*) => {$(
        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(name))
            }
        }
    )*};
}

parse_by_wire_name!(ArtifactKind, CheckStatus, Sharing);
display_by_wire_name!(
    ArtifactKind,
    CheckStatus,
    DestinationKind,
    Origin,
    ProblemCode,
    Profile,
    PublicationStatus,
    ReviewStatus,
    Rule,
    Sharing,
    Verdict
);
