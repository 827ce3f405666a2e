//! A verifier's own checks: a command that it chose, or its word on a file that it captured.

use super::check::{CheckResult, Context};
use crate::contract::{CheckStatus, Finding, Owner, Rule};
use crate::plan::PlannedCriterion;
use crate::support::error::Result;
use crate::workspace::{Attempt, Task};

/// Runs a command. Its exit status decides, as for `run`.
pub(crate) fn command(
    criterion: &PlannedCriterion,
    command: &str,
    observation: Option<&str>,
    context: &Context<'_>,
) -> Result<CheckResult> {
    let task = Task::new(criterion, command, criterion.evidence_kind());
    let attempt = context.workspace().run(&task, &context.tree(criterion))?.stopped_if_inconclusive();
    let captures = attempt.captures();
    let result = match attempt {
        Attempt::Stopped(abort) => CheckResult::found(abort.finding),
        Attempt::Finished(run) => {
            let observation =
                observation.map_or_else(|| run.sentence.clone(), |own| format!("{own} ({})", run.sentence));
            judged(if run.status == 0 { CheckStatus::Pass } else { CheckStatus::Fail }, observation)
        }
    };
    Ok(CheckResult { captures, ..result })
}

pub(crate) fn judged(status: CheckStatus, observation: String) -> CheckResult {
    let (rule, owner, action) = match status {
        CheckStatus::Pass => return CheckResult::passed(observation),
        CheckStatus::Fail => (Rule::CheckFailed, Owner::Producer, "Repair what the verifier found."),
        CheckStatus::Blocked => {
            (Rule::Inconclusive, Owner::Verifier, "Clear what stopped the check, then verify again.")
        }
    };
    CheckResult::found(Finding::whole(rule, observation).with_action(owner, action))
}
