//! `evaluate`: snapshot, admit, check, read again, decide, sign.

use std::path::{Path, PathBuf};
use std::thread;

use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use super::run::Run;
use super::sealed::Trust;
use super::steps::Progress;
use super::subject::Subject;
use crate::plan::Handoff;
use crate::sandbox::SandboxChoice;
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::SigningKey;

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
        let (handoff, sandbox, reuse) = Default::default();
        Self { subject, handoff, sandbox, reuse, output: None, is_open: false }
    }

    /// The evaluation that [`start`](crate::start) left open in a packet. For a pull request, set
    /// `subject.github` again.
    pub fn open_in(packet: &Path) -> Result<Self> {
        Ok(Self { output: Some(packet.into()), is_open: true, ..Progress::read(packet)?.evaluation })
    }
}

/// Runs the plan's checks on a copy of the target, and writes a signed packet whatever the verdict.
pub fn evaluate(evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
    let mut run =
        if evaluation.is_open { Run::resume(evaluation, key, host) } else { Run::start(evaluation, key, host) }?;
    if !run.admitted() || !run.is_current() {
        return run.finish();
    }
    let copy = run.check_commands()?;
    thread::scope(|scope| {
        scope.spawn(|| drop(copy));
        run.check_elsewhere()?;
        run.check_built_ins()?;
        run.finish()
    })
}
