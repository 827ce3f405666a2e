//! One command to run, and how it came out.

use std::time::{Duration, Instant};

use super::capture::EvidenceFile;
use crate::contract::{ArtifactKind, Finding, Rule};
use crate::plan::PlannedCriterion;
use crate::sandbox::Companion;

/// Whose files a tree has, which decides what a run on it may keep and use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TreeKind {
    Work,
    /// The merge base. Only what its runs build is kept for others to start from.
    Base,
    /// The commit that the producer started from.
    Handed,
    /// Parts of the work and of another tree.
    Mixed,
    /// The work with something planted in it.
    Probe,
    /// The work with hidden tests, of which nothing is kept.
    Hidden,
}

#[derive(Clone)]
pub(crate) struct Task<'a> {
    pub(crate) criterion: &'a PlannedCriterion,
    /// What its evidence is called.
    pub(crate) name: String,
    pub(crate) kind: ArtifactKind,
    pub(crate) command: &'a str,
    pub(crate) side: TreeKind,
    pub(crate) is_suite: bool,
    pub(crate) timeout: Duration,
    /// When it is stopped, setup included, whatever its time-out.
    pub(crate) deadline: Option<Instant>,
    /// Tells a deliberate second run from the first, which the cache would otherwise answer for.
    pub(crate) attempt: usize,
    pub(crate) companion: Option<Companion<'a>>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "There is one for each command that is run.")]
pub(crate) enum Attempt {
    Finished(CommandResult),
    /// It has no exit status that says anything about the work.
    Stopped(Abort),
}

#[derive(Clone)]
pub(crate) struct CommandResult {
    pub(crate) status: i32,
    pub(crate) took: Duration,
    /// How it ended, and what it was.
    pub(crate) sentence: String,
    /// Why the status may be the machine's or the sandbox's doing.
    pub(crate) inconclusive: Option<Finding>,
    /// Its output speaks of a full disk or a lack of memory, so it must not be cached.
    pub(crate) may_be_exhausted: bool,
    pub(crate) setup_log: Option<EvidenceFile>,
    pub(crate) log: EvidenceFile,
    pub(crate) reports: Vec<EvidenceFile>,
}

#[derive(Clone)]
pub(crate) struct Abort {
    pub(crate) finding: Finding,
    pub(crate) log: Option<EvidenceFile>,
}

impl<'a> Task<'a> {
    /// The criterion's own run on the work.
    pub(crate) fn new(criterion: &'a PlannedCriterion, command: &'a str, kind: ArtifactKind) -> Self {
        Self {
            criterion,
            name: criterion.id.to_string(),
            kind,
            command,
            side: TreeKind::Work,
            is_suite: false,
            timeout: criterion.timeout().duration(),
            deadline: None,
            attempt: 0,
            companion: None,
        }
    }

    /// The same command on another tree. Only the run on the work itself is proof of the criterion's profile.
    pub(crate) fn on(&self, side: TreeKind, suffix: &str) -> Self {
        Self { name: format!("{:.60}-{suffix}", self.criterion.id), kind: ArtifactKind::Log, side, ..self.clone() }
    }

    pub(super) fn time_left(&self, timeout: Duration) -> Duration {
        self.deadline.map_or(timeout, |deadline| timeout.min(deadline.saturating_duration_since(Instant::now())))
    }
}

impl Attempt {
    /// For a command whose status alone decides, an inconclusive status is an obstacle.
    pub(crate) fn stopped_if_inconclusive(self) -> Self {
        match self {
            Self::Finished(CommandResult { inconclusive: Some(finding), log, .. }) => {
                Self::Stopped(Abort::shown_by(finding, log))
            }
            attempt => attempt,
        }
    }

    pub(crate) fn captures(&self) -> Vec<EvidenceFile> {
        match self {
            Self::Finished(result) => {
                result.setup_log.iter().chain([&result.log]).chain(&result.reports).cloned().collect()
            }
            Self::Stopped(abort) => abort.log.iter().cloned().collect(),
        }
    }
}

impl Abort {
    pub(crate) fn shown_by(finding: Finding, log: EvidenceFile) -> Self {
        Self { finding: finding.shown_by(&log), log: Some(log) }
    }

    pub(crate) fn is_a_time_out(&self) -> bool {
        self.finding.rule == Rule::TimedOut
    }
}
