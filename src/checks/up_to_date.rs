//! The built-in criterion that the target contains the base's tip.

use super::check::{Check, CheckResult, Context, built_in};
use crate::contract::{ArtifactKind, Criterion, Finding, Owner, Rule};
use crate::plan::UP_TO_DATE;
use crate::snapshot::Repository;
use crate::support::error::Result;

pub(super) struct UpToDate<'a> {
    pub(super) repository: &'a Repository,
}

impl Check for UpToDate<'_> {
    fn criterion(&self) -> Criterion {
        built_in(UP_TO_DATE, "The work contains the base's newest commit")
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let base = &self.repository.base;
        let result = if self.repository.contains_tip() {
            CheckResult::passed(format!("It contains the tip of {}.", base.name))
        } else {
            let finding =
                Finding::whole(Rule::Inconclusive, format!("It lacks the tip of {}, {:.12}.", base.name, base.tip));
            CheckResult::found(finding.with_action(Owner::Producer, format!("Merge or rebase onto {}.", base.name)))
        };
        let log = format!("tip {}\nmerge base {}\n", base.tip, base.fork_point);
        Ok(result.shown_by(context.write_log(UP_TO_DATE, ArtifactKind::TestOutput, &log)?))
    }
}
