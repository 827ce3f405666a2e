//! The one loop over claims, and the verdicts that follow from it.

mod accounting;
mod calls;
mod increments;
mod keyless;
mod replay;
mod rewrites;
pub(crate) mod step;
mod truth;

use std::time::{Duration, Instant};

pub use truth::Truth;

use crate::state::changes::reading::BeforeState;
use crate::state::changes::rows::Changes;
use crate::state::claims::Claim;
use crate::state::claims::catalog::Catalog;
use crate::state::claims::part::Part;
use crate::state::codes::{self, Reason, Status};
use crate::state::logs::events::{ContextFault, Events};
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::registry::Registry;
use crate::state::stores::Stores;
use crate::support::host::Host;
use crate::support::text::some_of;
use calls::Unchecked;
use replay::Replay;
use step::Step;

/// How long to wait for stores that lag behind.
#[derive(Clone, Copy, Debug)]
pub struct Eventual {
    pub(crate) window: Duration,
    pub(crate) interval: Duration,
}

/// A workflow's steps, each with its last reading.
#[derive(Default)]
pub(crate) struct WorkflowRun {
    pub(crate) workflow: String,
    pub(crate) steps: Vec<Step>,
    /// What is wrong with the run as a whole: its log, or a change that no call accounts for.
    pub(crate) overall: Vec<Reason>,
    /// What was odd about the order in which the calls were recorded.
    pub(crate) sequence: Vec<Reason>,
    pub(crate) context_faults: Vec<ContextFault>,
    /// What was not checked, in sentences.
    pub(crate) notes: Vec<String>,
    pub(crate) eventual: Option<Eventual>,
    pub(crate) by_checkpoint: bool,
    /// Checkpoints were asked for, and the events cannot give them.
    pub(crate) is_ineligible: bool,
    /// Whether what could not be read might have been critical.
    pub(crate) may_be_critical: bool,
    /// Whether every change since a snapshot was looked for.
    pub(crate) has_a_before_state: bool,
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

impl WorkflowRun {
    /// Turns events into steps, without reading any store. There are no steps without a registry.
    pub(crate) fn new(workflow: &str, events: Events<'_>, registry: Option<&Registry>, catalog: &Catalog) -> Self {
        let Events { calls, context_faults, overall, sequence, .. } = events;
        let (steps, Unchecked { failed, unused }) =
            registry.map(|registry| calls::steps(&calls, registry, catalog)).unwrap_or_default();
        let may_be_critical = registry.is_none_or(Registry::has_a_critical_tool);
        let mut run = Self {
            workflow: workflow.into(),
            steps,
            overall,
            sequence,
            context_faults,
            may_be_critical,
            ..Self::default()
        };
        run.note_failed_calls(failed.iter().map(|(seq, tool)| format!("{tool} (seq {seq})")));
        run.note("Arguments that no claim uses", unused.iter().map(|(tool, pointer)| format!("{pointer} of {tool}")));
        if run.steps.is_empty() && !failed.is_empty() {
            run.overall.push(all_writes_failed());
        } else if run.steps.is_empty() && !calls.is_empty() {
            run.overall.push(codes::ONLY_READS.because(format!("Every call of workflow {workflow} only reads")));
        }
        run
    }

    /// Adds a sentence to the report, unless the list is empty.
    pub(crate) fn note(&mut self, label: &str, items: impl IntoIterator<Item = impl std::fmt::Display>) {
        let items = some_of(items);
        self.notes.extend((!items.is_empty()).then(|| format!("{label}: {items}.")));
    }

    pub(crate) fn note_failed_calls(&mut self, calls: impl IntoIterator<Item = impl std::fmt::Display>) {
        self.note("Calls that failed, and so claim nothing", calls);
    }

    /// Reads the stores, again and again if the run may wait for them.
    pub(crate) fn read(
        &mut self,
        stores: &mut Stores,
        before: Option<&BeforeState<'_>>,
        host: &dyn Host,
    ) -> Result<(), Refusal> {
        let began = Instant::now();
        let mut is_first = true;
        loop {
            let mut changes = before.map(|before| before.changes(stores, self.steps.len(), host)).transpose()?;
            let unexplained = self.read_once(stores, changes.as_mut(), is_first, host)?;
            let may_settle = self.parts().any(|part| part.may_settle());
            let waiting = self.eventual.filter(|eventual| may_settle && began.elapsed() < eventual.window);
            let Some(Eventual { window, interval }) = waiting else {
                self.conclude(changes, unexplained);
                return Ok(());
            };
            host.pause(interval.min(window.saturating_sub(began.elapsed()))).or_refuse(RefusalCode::InternalError)?;
            is_first = false;
        }
    }

    /// Reads once, against changes that the caller has found and whose transaction is still open.
    pub(crate) fn read_against(
        &mut self,
        stores: &mut Stores,
        mut changes: Option<Changes>,
        host: &dyn Host,
    ) -> Result<(), Refusal> {
        let unexplained = self.read_once(stores, changes.as_mut(), true, host)?;
        self.conclude(changes, unexplained);
        Ok(())
    }

    /// Gives the claims a new reading, and returns the changes that none of them explains.
    fn read_once(
        &mut self,
        stores: &mut Stores,
        mut changes: Option<&mut Changes>,
        is_first: bool,
        host: &dyn Host,
    ) -> Result<Vec<Reason>, Refusal> {
        if let Some(changes) = &mut changes {
            keyless::pair_rows(&self.steps, changes);
            increments::add_up(&mut self.steps, changes);
        }
        // SQL claims that held are read again too, so that the verdict is about one state of the database.
        let held_in_sql = |part: &Part| matches!(part.claim, Claim::Sql(_)) && part.faults.is_empty();
        let due = self.parts().filter(|part| is_first || part.may_settle() || held_in_sql(part));
        let read = stores.read(due.collect(), host);
        stores.end_long_transaction();
        read.or_refuse(RefusalCode::InternalError)?;
        let Some(changes) = changes else {
            rewrites::excuse(&mut self.steps);
            return Ok(Vec::new());
        };
        let mut replay = Replay::of(&mut self.steps, changes);
        let unexplained = accounting::account(&mut self.steps, changes, std::mem::take(&mut replay.explained));
        rewrites::excuse(&mut self.steps);
        replay.add_faults(&mut self.steps);
        Ok(unexplained)
    }

    fn conclude(&mut self, changes: Option<Changes>, unexplained: Vec<Reason>) {
        self.steps.iter_mut().for_each(|step| step.conclude(self.eventual.is_some()));
        let Some(changes) = changes else { return };
        self.has_a_before_state = true;
        self.notes.extend(changes.notes);
        let found: Vec<_> = changes.faults.into_iter().chain(unexplained).collect();
        // With a before state, a run that did nothing can be judged: by whether anything changed all the same.
        let has_changed = found.iter().any(|reason| reason.code == codes::UNEXPLAINED_CHANGE);
        self.overall.retain(|reason| {
            reason.code != codes::ONLY_READS && !(has_changed && reason.code == codes::ALL_WRITES_FAILED)
        });
        self.overall.extend(found);
    }

    fn parts(&mut self) -> impl Iterator<Item = &mut Part> {
        self.steps.iter_mut().flat_map(|step| &mut step.parts)
    }

    pub(crate) fn truth(&self) -> Truth {
        if self.steps.is_empty() && !self.has_a_before_state {
            return Truth::Unknown;
        }
        let overall = self.overall.iter().map(|reason| reason.code.status);
        Truth::of(self.steps.iter().map(Step::status).chain(overall))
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

    /// Whether a store contradicts the calls anywhere, even if something else could not be read.
    pub(crate) fn has_a_contradiction(&self) -> bool {
        self.truth() == Truth::NotTrusted || self.steps.iter().any(Step::has_a_contradiction)
    }

    pub(crate) fn has_an_unexplained_change(&self) -> bool {
        self.overall.iter().any(|reason| reason.code == codes::UNEXPLAINED_CHANGE)
    }

    pub(crate) fn unverified(&self) -> impl Iterator<Item = (&Step, &Reason)> {
        self.steps.iter().filter_map(|step| Some((step, step.reason.as_deref()?)))
    }
}

pub(crate) fn all_writes_failed() -> Reason {
    codes::ALL_WRITES_FAILED.because("Every call that writes has failed, so nothing was done")
}
