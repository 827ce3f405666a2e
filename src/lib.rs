//! Crosscheck answers one question for whoever is about to rely on an agent's work: was this exact
//! thing checked, by someone other than its producer, and is that still true now?
//!
//! [`evaluate`] reads a target, runs its plan's checks in a sandbox and writes a signed packet.
//! [`validate_receipt`] reads the target again, and is the only way to get a [`ValidatedReceipt`].
//! A failed check is a value, [`Verdict::Fail`]; an [`Error`] means that there is no verdict.
//!
//! ```
//! use crosscheck::{Evaluation, SigningKey, Subject, Unattended, Validation};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let packet = folder.path().join("packet");
//! let key = SigningKey::generate();
//! let mut subject = Subject::at("examples/basket");
//! subject.plan = Some("examples/basket/crosscheck.toml".into());
//!
//! let mut evaluation = Evaluation::of(subject.clone());
//! evaluation.handoff.producer = Some("build-17".parse()?);
//! evaluation.output = Some(packet);
//! let outcome = crosscheck::evaluate(&evaluation, &key, &Unattended)?;
//!
//! let mut validation = Validation::of(subject);
//! validation.packet = Some(outcome.packet().into());
//! validation.trust.keys.push(key.public());
//! let validated = crosscheck::validate_receipt(&validation, &Unattended)?;
//! assert!(validated.cleared());
//! # Ok(())
//! # }
//! ```
//!
//! A harness that collects its own evidence uses [`evaluate_manifest`] and
//! [`validate_manifest_receipt`]. Both paths end in the same [`gate`], and [`publish()`] posts a
//! reviewed comment about either through a [`Transport`].

mod engine;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

mod checks;
mod packet;
mod publish;
mod report;

mod ecosystem;
mod syntax;
mod workspace;

pub mod gate;
mod github;
mod plan;
mod sandbox;
mod snapshot;
pub mod state;

pub mod contract;
mod support;

pub use contract::Verdict;
pub use engine::{
    Advice, Attachment, Cache, Clearance, Diagnosis, Evaluation, FirstPlan, Harness, Init, InstalledSkill,
    ManifestFiles, OpenPacket, Outcome, PacketSource, Published, Publishing, Record, Recorded, Reuse, Reviewed,
    SkillInstall, Started, Subject, Trial, TrialOutcome, Trust, ValidatedReceipt, Validation, advise, doctor, evaluate,
    evaluate_manifest, handoff_from_no_mistakes, html_report, init, publish, record, schemas, start,
    validate_manifest_receipt, validate_receipt,
};
pub use engine::{AgentSession, Turn, Workflows, sarif_report, write_workflows};
pub use github::{CommitStatus, GitHub, OpenPullRequest};
pub use plan::{Handoff, PlannedCriterion};
pub use publish::{GitHubTransport, OwnedComment, Routes, Transport, TransportError, WorkerCommand, WorkerDir};
pub use report::{Annotation, Level, Palette, explain};
pub use sandbox::SandboxChoice;
pub use support::error::{Error, ErrorKind, Result};
pub use support::host::{Host, Unattended};
pub use support::keys::{PublicKey, SigningKey};

/// For programs that print what agents wrote.
pub mod text {
    pub use crate::support::text::{Inert, collapse_whitespace, one_line, shell_word, waive_flag};
}
