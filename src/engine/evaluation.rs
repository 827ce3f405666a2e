//! What a caller asks to have evaluated.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sealed::Trust;
use super::subject::Subject;
use crate::contract::Shard;
use crate::plan::Handoff;
use crate::sandbox::SandboxChoice;

/// What to evaluate, and how.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The work and its plan.
    pub subject: Subject,
    /// Who made it and what for. It must name the producer.
    pub handoff: Handoff,
    /// What confines the plan's commands.
    pub sandbox: SandboxChoice,
    /// Which earlier results may stand in for a run.
    pub reuse: Reuse,
    /// A new folder for the packet. The default is under the user's state folder.
    pub output: Option<PathBuf>,
    /// How many commands may run at once. The default is the number of cores.
    pub jobs: Option<NonZeroUsize>,
    /// The time for faults planted on the changed lines, in place of each criterion's `faults`.
    pub faults: Option<Duration>,
    /// Do only this share of the checks. The packet is then a part, which clears nothing.
    pub shard: Option<Shard>,
    /// The parts of every shard, whose runs stand in for this evaluation's. `reuse.trust` says whose count.
    #[serde(default)]
    pub parts: Vec<PathBuf>,
    #[serde(skip)]
    pub(super) is_open: bool,
}

/// Where passing checks are taken from, beyond the earlier packets of the same signing key.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Reuse {
    /// Run everything: no check, run on the base or setup is reused.
    pub off: bool,
    /// More packets to take from.
    pub packets: Vec<PathBuf>,
    /// Whose packets those may be.
    pub trust: Trust,
}

impl Evaluation {
    /// An evaluation with the defaults.
    pub fn of(subject: Subject) -> Self {
        let (handoff, sandbox, reuse, parts) = Default::default();
        Self {
            subject,
            handoff,
            sandbox,
            reuse,
            output: None,
            jobs: None,
            faults: None,
            shard: None,
            parts,
            is_open: false,
        }
    }
}
