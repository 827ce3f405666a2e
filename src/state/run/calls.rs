//! Turns calls into steps. A call that only reads, or that failed, is none.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;

use super::step::Step;
use crate::state::claims::catalog::Catalog;
use crate::state::claims::{Claim, Effect, Sql};
use crate::state::codes;
use crate::state::logs::events::Call;
use crate::state::registry::Registry;
use crate::state::registry::entry::{Entry, Verification};
use crate::state::registry::resolve::{Resolution, resolve};
use crate::state::values::json::Json;

/// What the calls gave besides steps.
#[derive(Default)]
pub(crate) struct Remainder {
    /// The `seq` and tool of each write that failed.
    pub(crate) failed: BTreeSet<(u64, String)>,
    /// A tool, and an argument of it that no claim uses.
    pub(crate) unused: BTreeSet<(String, String)>,
}

struct Context<'a> {
    registry: &'a Registry,
    catalog: &'a Catalog,
    remainder: Mutex<Remainder>,
}

pub(super) fn steps(calls: &[Call<'_>], registry: &Registry, catalog: &Catalog) -> (Vec<Step>, Remainder) {
    let context = Context { registry, catalog, remainder: Mutex::default() };
    let attempts: Vec<_> = calls.chunk_by(|one, next| one.seq == next.seq).collect();
    // Collecting the options first keeps one allocation, where a parallel filter would build the list twice.
    let steps: Vec<Option<Step>> =
        attempts.par_iter().with_min_len(256).map(|attempts| context.step(attempts)).collect();
    #[allow(clippy::filter_map_identity)]
    let mut steps: Vec<Step> = steps.into_iter().filter_map(|step| step).collect();
    if registry.needs_the_catalog() {
        count_repeated_inserts(&mut steps);
    }
    (steps, context.remainder.into_inner().expect("no holder of the lock panics"))
}

impl Context<'_> {
    /// The step of all the lines that share one `seq`.
    fn step(&self, attempts: &[Call<'_>]) -> Option<Step> {
        let claiming: Vec<_> =
            attempts.iter().filter(|call| !self.only_reads(call) && !self.has_failed(call)).collect();
        let Some((call, earlier)) = claiming.split_last() else {
            let write = attempts.iter().find(|call| !self.only_reads(call) && !self.is_a_select(call))?;
            self.remainder().failed.insert((write.seq, write.tool.to_string()));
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
        let mut step = Step {
            seq: call.seq,
            index: call.index,
            critical: attempts.iter().any(|attempt| self.is_critical(attempt)),
            has_an_entry: attempts.iter().all(|attempt| self.entry(attempt).is_some()),
            is_a_script: entry.is_some_and(is_a_statement),
            checkpoint: call.checkpoint.clone(),
            action: action
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| format!("Call {}", call.tool))
                .as_str()
                .into(),
            ..Step::new(&call.tool)
        };
        match resolution {
            Ok(Resolution { parts, .. }) if parts.is_empty() => return None,
            Ok(Resolution { parts, unused }) => {
                step.parts = parts;
                step.hide_secrets_in_action();
                for pointer in unused {
                    self.remainder().unused.insert((call.tool.to_string(), pointer));
                }
            }
            Err(reason) => {
                // A statement that was not understood may hold a secret in any place.
                if step.is_a_script {
                    step.action = format!("Call {}", call.tool).into();
                }
                step.reason = Some(Box::new(reason));
            }
        }
        Some(step)
    }

    fn remainder(&self) -> MutexGuard<'_, Remainder> {
        self.remainder.lock().expect("no holder of the lock panics")
    }

    /// The call's entry. Its arguments are parsed only if the choice depends on them.
    fn entry(&self, call: &Call<'_>) -> Option<&Entry> {
        match self.registry.entries_of(&call.tool) {
            [] => None,
            [only] if only.when.is_empty() => Some(only),
            _ => self.registry.select(&call.tool, call.parameters().ok().as_ref()).ok(),
        }
    }

    fn only_reads(&self, call: &Call<'_>) -> bool {
        self.entry(call).is_some_and(Entry::only_reads)
    }

    fn has_failed(&self, call: &Call<'_>) -> bool {
        call.failed
            || call.result.is_some_and(|result| self.entry(call).is_some_and(|entry| entry.takes_for_an_error(result)))
    }

    fn is_a_select(&self, call: &Call<'_>) -> bool {
        let claims_nothing = |(entry, arguments): (&Entry, Json)| {
            resolve(entry, &arguments, None, self.catalog).is_ok_and(|resolution| resolution.parts.is_empty())
        };
        self.entry(call).filter(|entry| is_a_statement(entry)).zip(call.parameters().ok()).is_some_and(claims_nothing)
    }

    /// A call that fits no entry of its tool could have been meant for a critical one.
    fn is_critical(&self, call: &Call<'_>) -> bool {
        self.entry(call)
            .map_or_else(|| self.registry.entries_of(&call.tool).iter().any(Entry::is_critical), Entry::is_critical)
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
