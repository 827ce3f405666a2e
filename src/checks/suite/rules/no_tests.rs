//! `no-tests-ran`: a run that shows no test, or that ended early.

use crate::checks::suite::observations::Observations;
use crate::contract::{Finding, Owner, Rule};
use crate::ecosystem;

pub(super) fn finding(seen: &Observations<'_>) -> Option<Finding> {
    let (own, results) = (&seen.own, &seen.own.results);
    let stops = || results.stopped_at_a_failure || seen.criterion.command().is_some_and(ecosystem::stops_at_a_failure);
    if own.shows_a_failure() && stops() {
        let finding = Finding::whole(
            Rule::NoTestsRan,
            format!("the command stops at a failure, so the tests after it did not run. {}", own.sentence),
        );
        return Some(
            own.shown_in(
                finding.with_action(
                    Owner::Merger,
                    "Have the failure repaired, or make the plan's command go on after one.",
                ),
            ),
        );
    }
    let reason = if results.found_none && own.status != 0 {
        "the runner found no test"
    } else if !results.has_a_runner && seen.criterion.junit().is_some() {
        "this run wrote no readable JUnit report"
    } else if !results.has_a_runner {
        "the output holds no runner's results"
    } else if results.unfinished {
        "the runner stopped part-way"
    } else {
        (own.ran() == 0).then_some("no test was executed")?
    };
    Some(own.shown_in(Finding::whole(Rule::NoTestsRan, format!("{reason}. {}", own.sentence))))
}
