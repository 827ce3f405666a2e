//! The tests that a handoff assigns: those that must pass, and the hidden ones.

use crate::checks::suite::observations::{HiddenRun, Observations, matching};
use crate::checks::suite::tracking::about_a_test;
use crate::contract::{Finding, Owner, Rule};
use crate::syntax::TestName;

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let is_parked = |name: &TestName| {
        let mut tests = seen
            .baselines
            .first()
            .into_iter()
            .flat_map(|base| base.tests.known.iter().filter_map(|test| test.after.as_ref()).chain(&base.tests.new));
        tests.any(|test| test.name == *name && test.cases.skipped > 0)
    };
    let required = seen.own.tests.iter().filter(|(name, cases)| !matching(seen.must_pass, name, cases).is_empty());
    let short = required.filter(|(name, cases)| !cases.all_pass() || cases.skipped > 0 || is_parked(name));
    let short = short.map(|(name, cases)| seen.own.shown_in(about_a_test(Rule::RequiredTestNotPassed, name, cases)));
    short.chain(seen.hidden.as_ref().and_then(|hidden| of_hidden_tests(hidden, seen))).collect()
}

/// The finding cites no output and names no test, so that a comment or a hook shows only the count.
fn of_hidden_tests(HiddenRun { run, .. }: &HiddenRun, seen: &Observations<'_>) -> Option<Finding> {
    let own = &seen.own;
    let named: usize =
        run.failing().map(|(name, cases)| cases.failed.len().saturating_sub(own.cases(name).failed.len())).sum();
    let unloaded = run.results.load_errors.len().saturating_sub(own.results.load_errors.len());
    let failed = named + unloaded + run.results.unnamed.failed;
    if failed > 0 || (run.abort.is_none() && run.is_red() && !own.is_red()) {
        return Some(Finding::whole(Rule::HiddenTestsFailed, format!("{} of the hidden tests failed.", failed.max(1))));
    }
    let is_incomplete = run.abort.is_some() || run.results.unfinished || run.skipped() > own.skipped();
    let finding = Finding::whole(
        Rule::NoTestsRan,
        "some of the hidden tests were skipped, or their run did not come to its end.",
    );
    is_incomplete.then(|| finding.with_action(Owner::Verifier, "Read the output of the hidden tests in the packet."))
}
