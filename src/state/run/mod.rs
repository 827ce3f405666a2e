//! The one loop over claims, and the verdicts that follow from it.

pub(crate) mod rewrites;
pub(crate) mod step;

use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::state::claims::Claim;
use crate::state::codes::{self, Reason, Status};
use crate::state::logs::events::{Call, Events, Mishap};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::registry::Registry;
use crate::state::run::step::{Part, Step};
use crate::state::stores::Stores;
use crate::support::host::Host;

/// Whether the stores bear the calls out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Truth {
    /// Every claim holds.
    Trusted,
    /// A store contradicts a claim.
    NotTrusted,
    /// Something could not be read, or may only be late.
    Unknown,
}

/// How long to wait for stores that lag behind.
#[derive(Clone, Copy, Debug)]
pub struct Eventual {
    pub(crate) window: Duration,
    pub(crate) interval: Duration,
}

/// A workflow's steps, each with its last reading.
pub(crate) struct Run {
    pub(crate) workflow: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) overall: Vec<Reason>,
    pub(crate) sequence: Vec<Reason>,
    pub(crate) mishaps: Vec<Mishap>,
    pub(crate) eventual: Option<Eventual>,
    pub(crate) by_checkpoint: bool,
    /// Whether what could not be read might have been critical.
    pub(crate) may_be_critical: bool,
}

impl Eventual {
    /// Reads again every `interval`, until the claims hold or `window` has passed.
    pub fn new(window: Duration, interval: Duration) -> Result<Self, Refusal> {
        if interval.is_zero() || interval > window {
            let fault = "The poll interval must be at least 1 ms, and no longer than the verification window.";
            return Err(RefusalCode::VerificationPolicyInvalid.because(fault));
        }
        Ok(Self { window, interval })
    }
}

impl Run {
    /// The steps of these events, not yet read. Without a registry there are none.
    pub(crate) fn new(workflow: &str, events: Events<'_>, registry: Option<&Registry>) -> Self {
        let Events { calls, mishaps, mut overall, sequence, .. } = events;
        let only_reads = |call: &Call<'_>| registry.is_some_and(|registry| registry.readers.contains(&call.tool));
        let retries = calls.chunk_by(|one, next| one.seq == next.seq);
        let retries: Vec<_> = retries.filter(|calls| !calls.iter().all(only_reads)).collect();
        if retries.is_empty() && !calls.is_empty() {
            overall.push(codes::NO_STEPS_FOR_WORKFLOW.because(format!("Every call of workflow {workflow} only reads")));
        }
        let steps = |registry| retries.par_iter().with_min_len(256).map(|calls| Step::of(calls, registry)).collect();
        Self {
            workflow: workflow.into(),
            steps: registry.map(steps).unwrap_or_default(),
            overall,
            sequence,
            mishaps,
            eventual: None,
            by_checkpoint: false,
            may_be_critical: registry.is_none_or(Registry::has_a_critical_tool),
        }
    }

    pub(crate) fn read(&mut self, stores: &mut Stores, host: &dyn Host) -> crate::support::error::Result<()> {
        let began = Instant::now();
        stores.read(self.parts().collect(), host)?;
        rewrites::excuse(&mut self.steps);
        while let Some(Eventual { window, interval }) = self.eventual
            && began.elapsed() < window
            && self.parts().any(|part| part.may_settle())
        {
            host.pause(interval.min(window.saturating_sub(began.elapsed())))?;
            // SQL claims that held are read again too, so that the verdict is about one snapshot.
            let held_in_sql = |part: &Part| matches!(part.claim, Claim::Sql(_)) && part.faults.is_empty();
            stores.read(self.parts().filter(|part| part.may_settle() || held_in_sql(part)).collect(), host)?;
            rewrites::excuse(&mut self.steps);
        }
        self.steps.iter_mut().for_each(|step| step.conclude(self.eventual.is_some()));
        Ok(())
    }

    fn parts(&mut self) -> impl Iterator<Item = &mut Part> {
        self.steps.iter_mut().flat_map(|step| &mut step.parts)
    }

    pub(crate) fn truth(&self) -> Truth {
        if self.overall.is_empty() { Truth::of(&self.steps) } else { Truth::Unknown }
    }

    pub(crate) fn critical_truth(&self) -> Truth {
        let mut statuses = self.steps.iter().filter(|step| step.critical).map(Step::status);
        if statuses.clone().any(Status::is_contradicted) {
            Truth::NotTrusted
        } else if statuses.any(|status| status != Status::Verified)
            || (self.may_be_critical && !self.overall.is_empty())
        {
            Truth::Unknown
        } else {
            Truth::Trusted
        }
    }

    /// Checkpoints were asked for, and the events cannot give them.
    pub(crate) fn is_ineligible(&self) -> bool {
        self.by_checkpoint && !self.overall.is_empty()
    }

    pub(crate) fn unverified(&self) -> impl Iterator<Item = (&Step, &Reason)> {
        self.steps.iter().filter_map(|step| Some((step, step.reason.as_deref()?)))
    }
}

impl Events<'_> {
    /// Keeps only the first kind of reason for which checkpoints cannot be trusted, if there is one.
    pub(crate) fn require_checkpoints(&mut self) {
        if let Some(first) = self.overall.first().map(|reason| reason.code) {
            self.overall.retain(|reason| reason.code == first);
        } else if let Some(call) = self.calls.iter().find(|call| call.checkpoint.is_none()) {
            let fault = format!("The call with seq {} is not of version 3, so it names no checkpoint", call.seq);
            self.overall.push(codes::LANGGRAPH_CHECKPOINT_TRUST_NON_V3_TOOL_OBSERVED.because(fault));
        }
    }
}

impl Truth {
    pub(crate) fn of<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        match steps.into_iter().map(Step::status).min() {
            Some(Status::Verified) => Self::Trusted,
            Some(Status::Missing | Status::Inconsistent | Status::Partial) => Self::NotTrusted,
            Some(Status::Incomplete | Status::Uncertain) | None => Self::Unknown,
        }
    }

    /// The exit status for it: 0, 1 or 2.
    pub fn status(self) -> u8 {
        self.pick([0, 1, 2])
    }

    pub(crate) fn workflow_status(self) -> &'static str {
        self.pick(["complete", "inconsistent", "incomplete"])
    }

    /// Each field of the formats has three words of its own for the three verdicts.
    pub(crate) fn pick<T>(self, [trusted, not_trusted, unknown]: [T; 3]) -> T {
        match self {
            Self::Trusted => trusted,
            Self::NotTrusted => not_trusted,
            Self::Unknown => unknown,
        }
    }
}

impl std::fmt::Display for Truth {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.pick(["trusted", "not_trusted", "unknown"]))
    }
}
