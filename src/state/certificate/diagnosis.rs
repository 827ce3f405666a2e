//! The list of what went wrong in a run, and which of it comes first.

use std::collections::BTreeMap;

use crate::state::claims::part::Part;
use crate::state::codes::{self, Action, Blocker, Code, Reason, Status};
use crate::state::run::step::Step;
use crate::state::run::{Truth, WorkflowRun};

const MOST_ITEMS: usize = 32;

/// What can go wrong before a call, in the order of blame, and the contract that each breaks.
const CONTEXT_FAULTS: [&[(&Code, &str)]; 5] = [
    &[(codes::RETRIEVAL_ERROR, "retrieval_ok")],
    &[
        (codes::MODEL_TURN_ERROR, "model_turn_completed"),
        (codes::MODEL_TURN_ABORTED, "model_turn_completed"),
        (codes::MODEL_TURN_INCOMPLETE, "model_turn_completed"),
    ],
    &[(codes::CONTROL_INTERRUPT, "no_interrupt")],
    &[(codes::CONTROL_BRANCH_SKIPPED, "branch_not_skipped"), (codes::CONTROL_GATE_SKIPPED, "gate_not_skipped")],
    &[(codes::TOOL_SKIPPED, "tool_not_skipped")],
];

#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Run,
    Sequence,
    Context { index: usize, contract: &'static str },
    Step(&'a Step),
    Effect(&'a Step, &'a Part),
}

/// One thing to put right.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub(crate) scope: Scope<'a>,
    /// The codes are sorted and distinct, and there is at least one.
    pub(crate) codes: Vec<&'static Code>,
    pub(crate) message: String,
}

pub(crate) struct Diagnosis<'a> {
    pub(crate) run: &'a WorkflowRun,
    pub(crate) truth: Truth,
    /// The fault to put right first, or `None` for a trusted run.
    pub(crate) primary: Option<Item<'a>>,
    pub(crate) items: Vec<Item<'a>>,
}

impl<'a> Diagnosis<'a> {
    pub(crate) fn of(run: &'a WorkflowRun) -> Self {
        let truth = run.truth();
        if truth == Truth::Trusted {
            return Self { run, truth, primary: None, items: Vec::new() };
        }
        let (whole, order) = (Item::of(Scope::Run, &run.overall), Item::of(Scope::Sequence, &run.sequence));
        let context = context_faults_to_blame(run);
        let worst = run.unverified().min_by_key(|(step, _)| step.status());
        let worst =
            worst.and_then(|(step, reason)| Item::of(Scope::Step(step), [step.first_fault().unwrap_or(reason)]));
        let primary = whole.as_ref().or(context.first()).or(order.as_ref()).cloned().or(worst);
        let steps = run.unverified().flat_map(|(step, reason)| {
            let effects =
                step.failed_parts().filter_map(move |(part, fault)| Item::of(Scope::Effect(step, part), [fault]));
            effects.chain(Item::of(Scope::Step(step), [reason]).filter(|_| step.parts.len() < 2))
        });
        let items = whole.into_iter().chain(order).chain(context).chain(steps).take(MOST_ITEMS).collect();
        Self { run, truth, primary, items }
    }

    pub(crate) fn primary_codes(&self) -> Vec<&'static str> {
        let item = self.primary.clone().or_else(|| Item::of(Scope::Sequence, &self.run.sequence));
        item.map_or_else(|| vec![self.code().name], |item| item.names())
    }

    pub(crate) fn code(&self) -> &'static Code {
        self.primary.as_ref().map_or(codes::UNCLASSIFIED, |item| item.codes[0])
    }

    pub(crate) fn action(&self) -> Action {
        if self.code().category == codes::AMBIGUOUS { codes::REVIEW } else { self.code().action }
    }

    pub(crate) fn is_safe_to_repeat(&self) -> bool {
        self.code() == codes::CONNECTOR_ERROR
    }

    pub(crate) fn severity(&self) -> &'static str {
        let differs = |step: &Step| matches!(step.status(), Status::Missing | Status::Inconsistent | Status::Partial);
        let unknown = if self.run.steps.iter().any(differs) { "high" } else { "medium" };
        self.truth.pick(["low", "high", unknown])
    }

    /// The run's, the sequence's and the steps' reasons.
    pub(crate) fn reasons(&self) -> impl Iterator<Item = &'a Reason> {
        self.run.overall.iter().chain(&self.run.sequence).chain(self.run.unverified().map(|(_, reason)| reason))
    }

    pub(crate) fn blocker(&self) -> Blocker {
        if self.run.is_ineligible {
            return Blocker::VerificationIncomplete;
        }
        let context = self.run.context_faults.iter().filter_map(|fault| {
            fault.is_skipped_control.then_some(Blocker::ControlFlowContext).or(fault.code.map(|code| code.blocker))
        });
        let otherwise = self.truth.pick([Blocker::None, Blocker::StateMismatch, Blocker::VerificationIncomplete]);
        self.reasons().map(|reason| reason.code.blocker).chain(context).fold(otherwise, Ord::min)
    }
}

/// Returns the events of the most serious kind that came before every unverified step.
fn context_faults_to_blame(run: &WorkflowRun) -> Vec<Item<'_>> {
    let first_failure = run.unverified().map(|(step, _)| step.index).min().unwrap_or(0);
    let of_kind = |kind: &[(&'static Code, &'static str)]| -> Vec<_> {
        let before = run.context_faults.iter().filter(|fault| fault.index < first_failure);
        let items = before.filter_map(|fault| {
            let &(code, contract) = kind.iter().find(|(code, _)| Some(*code) == fault.code)?;
            let message = format!("Event {} is a {}, before any step that failed", fault.index, code.name);
            Some(Item { scope: Scope::Context { index: fault.index, contract }, codes: vec![code], message })
        });
        items.take(if kind[0].0 == codes::RETRIEVAL_ERROR { MOST_ITEMS } else { 1 }).collect()
    };
    CONTEXT_FAULTS.into_iter().map(of_kind).find(|items| !items.is_empty()).unwrap_or_default()
}

pub(crate) fn distinct<'r>(reasons: impl IntoIterator<Item = &'r Reason>) -> Vec<&'static Code> {
    let by_name: BTreeMap<_, _> = reasons.into_iter().map(|reason| (reason.code.name, reason.code)).collect();
    by_name.into_values().collect()
}

impl<'a> Item<'a> {
    fn of<'r>(scope: Scope<'a>, reasons: impl IntoIterator<Item = &'r Reason> + Copy) -> Option<Self> {
        Some(Self { scope, message: reasons.into_iter().next()?.in_full(), codes: distinct(reasons) })
    }

    pub(crate) fn names(&self) -> Vec<&'static str> {
        self.codes.iter().map(|code| code.name).collect()
    }

    pub(crate) fn id(&self) -> String {
        match self.scope {
            Scope::Run => "run_level".into(),
            Scope::Sequence => "event_sequence".into(),
            Scope::Context { index, .. } => format!("run_context:{index}"),
            Scope::Step(step) => format!("step:{}", step.seq),
            Scope::Effect(step, part) => format!("effect:{}:{}", step.seq, part.id.as_deref().unwrap_or_default()),
        }
    }

    /// What would have to hold instead.
    pub(crate) fn expected(&self) -> String {
        match self.scope {
            Scope::Run if self.codes.contains(&codes::UNEXPLAINED_CHANGE) => "Every change has a call".into(),
            Scope::Run if self.codes.contains(&codes::TABLE_NOT_COMPARED) => "Every table can be compared".into(),
            Scope::Run => "Every line of the events is valid, and the workflow has calls".into(),
            Scope::Sequence => "The calls are recorded in the order of their seq".into(),
            Scope::Context { .. } => "Nothing fails or is skipped before the calls".into(),
            Scope::Step(step) => step.expected(),
            Scope::Effect(_, part) => part.claim.to_string(),
        }
    }

    pub(crate) fn enforcement(&self) -> &'static str {
        match self.scope {
            Scope::Run => "run_ingest_integrity",
            Scope::Sequence => "event_capture_integrity",
            Scope::Context { .. } => "run_context_fairness",
            Scope::Step(_) | Scope::Effect(..) => "step_registry_expectation",
        }
    }
}
