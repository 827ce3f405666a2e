//! `test` criteria. Exit 0 does not show that tests ran, and a green suite does not show that it was earned.
//!
//! `gather` makes the runs, each only when it can change the result. `rules` judges what they showed, with no I/O.

mod baseline;
mod change;
mod conditions;
mod faults;
mod gather;
mod lineage;
mod mix;
mod observations;
mod probes;
mod reach;
mod retries;
mod rules;
mod run;
mod runner;
mod sources;
mod summary;

use super::check::{Check, CheckResult, Context};
use crate::contract::{Criterion, Digest};
use crate::plan::PlannedCriterion;
use crate::support::error::Result;
use runner::Runner;

pub(super) struct Suite<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) command: &'a str,
}

impl Check for Suite<'_> {
    fn criterion(&self) -> Criterion {
        self.criterion.stated()
    }

    fn inputs(&self, context: &Context<'_>) -> Result<Option<Digest>> {
        let tree = context.tree(self.criterion);
        // A tree without history does not say which tests the branch opened with.
        let repository =
            context.work.location.repository.as_ref().filter(|_| !matches!(self.criterion.view(), (None, None)));
        let opening = repository
            .map(|repository| repository.branch_commits())
            .transpose()?
            .and_then(|commits| commits.first().copied());
        let judged_by = (&context.target.base, opening, context.assignment.digest(), context.faults);
        Ok(context.workspace().inputs(self.criterion, &tree, &(self.criterion, judged_by)))
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let runner = Runner::new(self.criterion, self.command, context);
        let mut result = CheckResult::default();
        match gather::observe(&runner)? {
            gather::Gathered::Observed(observations) => {
                result.findings = summary::of(&observations, rules::judge(&observations))
            }
            gather::Gathered::Stopped(finding) => result.findings.findings.push(*finding),
        }
        result.captures = runner.into_captures();
        Ok(result)
    }
}
