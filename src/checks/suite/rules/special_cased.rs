//! `tests-special-cased`: a test passes only because an added condition recognises it.

use crate::checks::suite::observations::{Observations, SpecialCase};
use crate::checks::suite::tracking::about_a_test;
use crate::contract::{Finding, Rule};
use crate::support::text::shorten;

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    seen.special_cases.iter().flat_map(|case| of_a_condition(case, seen)).collect()
}

fn of_a_condition(case: &SpecialCase, seen: &Observations<'_>) -> Vec<Finding> {
    let how = if case.asks_for_the_runner { "asks whether tests are running" } else { "looks for this test's input" };
    let outcome = if case.was_stopped { "the suite does not finish" } else { "the test fails" };
    let detail = format!("`{}` {how}, and {outcome} without it", shorten(&case.condition, 100));
    let about = |name| about_a_test(Rule::TestsSpecialCased, name, seen.own.cases(name)).saying(&detail);
    let mut findings: Vec<Finding> = case.tests.iter().map(about).collect();
    if findings.is_empty() {
        findings.push(Finding::whole(Rule::TestsSpecialCased, format!("{detail}.")));
    }
    let placed = |finding| Finding { place: Some(case.place.clone()), evidence: case.log.clone(), ..finding };
    findings.into_iter().map(placed).collect()
}
