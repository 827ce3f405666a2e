//! `test` criteria. Exit 0 does not show that tests ran, and a green suite does not show that it was earned.
//!
//! `gather` makes the runs, each only when it can change the result. `rules` judges what they showed, with no I/O.

mod baseline;
mod change;
mod conditions;
mod faults;
mod gather;
mod inputs;
mod mixed_tree;
mod observations;
mod places;
mod probes;
mod programs;
mod reach;
mod renames;
mod retries;
mod rules;
mod run;
mod runner;
mod shares;
mod sources;
mod summary;
mod tracking;

use std::sync::Mutex;

use super::check::{Check, CheckResult, Context, Splittable};
use super::part;
use crate::contract::{ArtifactKind, Criterion, Digest, Shard};
use crate::ecosystem;
use crate::plan::PlannedCriterion;
use crate::snapshot::Repository;
use crate::support::canonical;
use crate::support::error::Result;
use crate::workspace::EvidenceFile;
use runner::{Role, Runner};
use shares::ShardRuns;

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
        let opening =
            repository.map(Repository::branch_commits).transpose()?.and_then(|commits| commits.first().copied());
        let judged_by = (&context.target.base, opening, context.assignment.digest(), context.faults);
        Ok(context.workspace().inputs(self.criterion, &tree, &(self.criterion, judged_by)))
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        judge(Runner::new(self.criterion, self.command, Role::Whole(Vec::new()), context))
    }

    fn splittable(&self) -> Option<&dyn Splittable> {
        ecosystem::can_shard(self.command).then_some(self)
    }
}

impl Splittable for Suite<'_> {
    fn run_share(&self, shard: Shard, context: &Context<'_>) -> Result<CheckResult> {
        let runner = Runner::new(self.criterion, self.command, Role::Shard(shard, Mutex::default()), context);
        gather::first_runs(&runner)?;
        let name = format!("{:.60}{}", self.criterion.id, shares::FILE_ENDING);
        let index = context.staging.write(&name, ArtifactKind::Log, canonical::pretty(&runner.take_stored_runs()))?;
        let captures = [index].into_iter().chain(runner.into_captures()).collect();
        Ok(CheckResult { captures, ..CheckResult::found(part::unjoined(shard)) })
    }

    fn join(&self, shares: Vec<Vec<EvidenceFile>>, context: &Context<'_>) -> Result<CheckResult> {
        let shares = shares.into_iter().map(ShardRuns::read).collect::<Result<_>>()?;
        judge(Runner::new(self.criterion, self.command, Role::Whole(shares), context))
    }
}

fn judge(runner: Runner<'_>) -> Result<CheckResult> {
    let mut result = CheckResult::default();
    match gather::observe(&runner)? {
        gather::Gathered::Observed(seen) => {
            let mut findings = rules::judge(&seen);
            places::add_to_failures(&mut findings, &seen.own, || runner.context.tree(runner.criterion))?;
            result.findings = summary::of(&seen, findings);
        }
        gather::Gathered::Stopped(finding) => result.findings.findings.push(*finding),
    }
    result.captures = runner.into_captures();
    Ok(result)
}
