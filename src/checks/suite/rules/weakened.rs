//! `tests-weakened`: a fault that the old version of an edited test notices gets past the new suite.

use super::edit;
use crate::checks::suite::observations::{Baseline, Observations};
use crate::checks::suite::tracking::TrackedTest;
use crate::contract::{Finding, Rule};

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let of_a_baseline = |baseline: &Baseline| {
        let edited = baseline
            .tests
            .known
            .iter()
            .filter(|test| baseline.edited.contains(&test.before.name) && !test.is_gone_or_skipped());
        edited.filter_map(|test| of_a_test(baseline, test)).collect::<Vec<_>>()
    };
    seen.judges().flat_map(of_a_baseline).collect()
}

fn of_a_test(baseline: &Baseline, test: &TrackedTest) -> Option<Finding> {
    let noticed = baseline.faults_noticed_by(test);
    if let Some(missed) = noticed.iter().find(|guarded| !guarded.fault.is_noticed) {
        return Some(missed.shown_as_missed(edit::shown(test, &baseline.change, Rule::TestsWeakened), ""));
    }
    let why = if baseline.ran_out_of_time {
        "the time for planted faults ran out"
    } else {
        "the sample of planted faults missed what it checks, so its two versions could not be compared"
    };
    noticed.is_empty().then(|| test.finding(Rule::NotProbed).saying(format!("it was edited, and {why}")))
}
