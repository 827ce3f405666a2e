//! `tests-special-cased`: a test passes only because an added condition recognises it.

use crate::checks::suite::lineage::about_a_test;
use crate::checks::suite::observations::{Observations, SpecialCase};
use crate::contract::{Finding, Rule};
use crate::support::text::shorten;

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let of_a_condition = |case: &SpecialCase| {
        let how =
            if case.asks_for_the_runner { "asks whether tests are running" } else { "looks for this test's input" };
        let detail = format!("`{}` {how}, and the test fails without it", shorten(&case.condition, 100));
        let finding = |name| {
            let finding = about_a_test(Rule::TestsSpecialCased, name, seen.own.cases(name)).saying(&detail);
            Finding { place: Some(case.place.clone()), evidence: case.log.clone(), ..finding }
        };
        case.tests.iter().map(finding).collect::<Vec<_>>()
    };
    seen.special_cases.iter().flat_map(of_a_condition).collect()
}
