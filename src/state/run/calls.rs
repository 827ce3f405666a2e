//! Turns calls into steps. A call that only reads, or that failed, gives no step.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;

use super::step::Step;
use crate::state::claims::catalog::Catalog;
use crate::state::claims::{Claim, Effect, Sql};
use crate::state::codes;
use crate::state::logs::event_line::CallEvent;
use crate::state::registry::Registry;
use crate::state::registry::entry::{Entry, Verification};
use crate::state::registry::resolve::{Resolution, resolve};

/// What the calls held that no step checks. The report names these.
#[derive(Default)]
pub(crate) struct Unchecked {
    /// The `seq` and tool of each write that failed.
    pub(crate) failed: BTreeSet<(u64, String)>,
    /// A tool, and an argument of it that no claim uses.
    pub(crate) unused: BTreeSet<(String, String)>,
}

struct StepBuilder<'a> {
    registry: &'a Registry,
    catalog: &'a Catalog,
    unchecked: Mutex<Unchecked>,
}

pub(super) fn steps(calls: &[CallEvent<'_>], registry: &Registry, catalog: &Catalog) -> (Vec<Step>, Unchecked) {
    let builder = StepBuilder { registry, catalog, unchecked: Mutex::default() };
    let attempts: Vec<_> = calls.chunk_by(|one, next| one.seq == next.seq).collect();
    // Collecting the options first keeps one allocation, where a parallel filter would build the list twice.
    let steps: Vec<Option<Step>> =
        attempts.par_iter().with_min_len(256).map(|attempts| builder.step(attempts)).collect();
    #[allow(clippy::filter_map_identity)]
    let mut steps: Vec<Step> = steps.into_iter().filter_map(|step| step).collect();
    if registry.needs_the_catalog() {
        count_repeated_inserts(&mut steps);
    }
    (steps, builder.unchecked.into_inner().expect("no holder of the lock panics"))
}

impl StepBuilder<'_> {
    /// Builds one step from all the attempts that share a `seq`. The last attempt that could have written counts.
    fn step(&self, attempts: &[CallEvent<'_>]) -> Option<Step> {
        let claiming: Vec<_> =
            attempts.iter().filter(|call| !self.only_reads(call) && !self.has_failed(call)).collect();
        let Some((call, earlier)) = claiming.split_last() else {
            let write = attempts.iter().find(|call| !self.only_reads(call) && !self.is_a_select(call))?;
            self.unchecked().failed.insert((write.seq, write.tool.to_string()));
            return None;
        };
        let arguments = call.parameters();
        let entry = self.registry.select(&call.tool, arguments.as_ref().ok());
        let mut others = earlier.iter().copied().chain(attempts.iter().filter(|other| self.only_reads(other)));
        let resolution = match (&entry, &arguments) {
            _ if !others.all(|other| other.repeats(call)) => {
                Err(codes::RETRY_OBSERVATIONS_DIVERGE.because("Calls that share this seq differ from each other"))
            }
            (_, Err(error)) => {
                Err(codes::MALFORMED_EVENT_LINE.because(format!("The parameters cannot be read: {error}")))
            }
            (Err(reason), _) => Err(reason.clone()),
            (Ok(entry), Ok(arguments)) => resolve(entry, arguments, call.result, self.catalog),
        };
        let entry = entry.ok();
        let action = entry.zip(arguments.ok()).map(|(entry, arguments)| entry.describe(&arguments));
        let bare_action = || format!("Call {}", call.tool);
        let action = action.filter(|text| !text.is_empty()).unwrap_or_else(bare_action);
        let mut step = Step {
            seq: call.seq,
            index: call.index,
            critical: attempts.iter().any(|attempt| self.is_critical(attempt)),
            has_an_entry: attempts.iter().all(|attempt| self.entry(attempt).is_some()),
            is_a_script: entry.is_some_and(is_a_statement),
            checkpoint: call.checkpoint.clone(),
            action: action.as_str().into(),
            ..Step::new(&call.tool)
        };
        match resolution {
            Ok(Resolution { parts, .. }) if parts.is_empty() => return None,
            Ok(Resolution { parts, unused }) => {
                step.parts = parts;
                step.hide_secrets_in_action();
                for pointer in unused {
                    self.unchecked().unused.insert((call.tool.to_string(), pointer));
                }
            }
            Err(reason) => {
                // A statement that was not understood may hold a secret in any place.
                if step.is_a_script {
                    step.action = bare_action().into();
                }
                step.reason = Some(Box::new(reason));
            }
        }
        Some(step)
    }

    fn unchecked(&self) -> MutexGuard<'_, Unchecked> {
        self.unchecked.lock().expect("no holder of the lock panics")
    }

    /// The call's entry. Its arguments are parsed only if the choice depends on them.
    fn entry(&self, call: &CallEvent<'_>) -> Option<&Entry> {
        match self.registry.entries_of(&call.tool) {
            [] => None,
            [only] if only.when.is_empty() => Some(only),
            _ => self.registry.select(&call.tool, call.parameters().ok().as_ref()).ok(),
        }
    }

    fn only_reads(&self, call: &CallEvent<'_>) -> bool {
        self.entry(call).is_some_and(Entry::only_reads)
    }

    fn has_failed(&self, call: &CallEvent<'_>) -> bool {
        let is_an_error = |result| self.entry(call).is_some_and(|entry| entry.takes_for_an_error(result));
        call.failed || call.result.is_some_and(is_an_error)
    }

    fn is_a_select(&self, call: &CallEvent<'_>) -> bool {
        let Some(entry) = self.entry(call).filter(|entry| is_a_statement(entry)) else { return false };
        let Ok(arguments) = call.parameters() else { return false };
        resolve(entry, &arguments, None, self.catalog).is_ok_and(|resolution| resolution.parts.is_empty())
    }

    /// A call that fits no entry of its tool could have been meant for a critical one.
    fn is_critical(&self, call: &CallEvent<'_>) -> bool {
        match self.entry(call) {
            Some(entry) => entry.is_critical(),
            None => self.registry.entries_of(&call.tool).iter().any(Entry::is_critical),
        }
    }
}

fn is_a_statement(entry: &Entry) -> bool {
    matches!(entry.verification, Verification::SqlStatement { .. })
}

/// Two inserts of the same values need two rows.
fn count_repeated_inserts(steps: &mut [Step]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for part in steps.iter_mut().flat_map(|step| &mut step.parts) {
        if let Claim::Sql(Sql::Bulk { rows, effect: Effect::Insert { copies } }) = &mut part.claim {
            let count = counts.entry(rows.identity()).or_default();
            *count += 1;
            *copies = *count;
        }
    }
}
