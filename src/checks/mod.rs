//! Carrying out checks. Each kind is one file or folder behind the [`Check`] trait.

mod absent;
mod all_seen;
mod assignment;
mod check;
mod ci;
mod command;
mod conclusion;
mod diff;
mod notes;
mod page;
mod part;
mod protect;
pub(crate) mod record;
mod state;
mod suite;
mod up_to_date;
mod whole_commit;

pub(crate) use absent::explain_absent_files;
pub(crate) use assignment::AssignedTests;
pub(crate) use check::{Assignment, Check, CheckResult, Context, Work};
pub(crate) use conclusion::Conclusion;
pub(crate) use page::find_browser;
pub(crate) use part::AllParts;

use crate::plan::{Method, Plan, PlannedCriterion, registries};
use crate::support::error::Result;

/// A criterion's own check. `None` where the verifier must record one.
pub(crate) fn of(criterion: &PlannedCriterion) -> Option<Box<dyn Check + '_>> {
    Some(match criterion.method()? {
        Method::Run(command) => Box::new(command::Command { criterion, command }),
        Method::Test(command) => Box::new(suite::Suite { criterion, command }),
        Method::Ci(names) => Box::new(ci::Ci { criterion, names }),
        Method::State(plan) => Box::new(state::State { criterion, plan }),
        Method::Page(plan) => Box::new(page::Page { criterion, plan }),
    })
}

/// The checks that no plan has to ask for. `criteria` are the plan's and the handoff's.
pub(crate) fn built_in<'a>(
    plan: &Plan,
    criteria: &[PlannedCriterion],
    context: &Context<'a>,
) -> Result<Vec<Box<dyn Check + 'a>>> {
    let Some(repository) = &context.work.location.repository else { return Ok(Vec::new()) };
    let registries = registries(criteria).map(str::to_owned).collect();
    let (protected, is_plan_inferred) = (plan.protected(criteria), plan.inferred.is_some());
    let mut checks: Vec<Box<dyn Check>> =
        vec![Box::new(protect::Protect { repository, protected, registries, is_plan_inferred })];
    if plan.up_to_date {
        checks.push(Box::new(up_to_date::UpToDate { repository }));
    }
    let unfetched = repository.changed_but_unfetched(context.work.content)?;
    if !unfetched.is_empty() {
        checks.push(Box::new(whole_commit::WholeCommit { unfetched }));
    }
    if let Some(check) = all_seen::AllSeen::of(criteria, context) {
        checks.push(Box::new(check));
    }
    Ok(checks)
}
