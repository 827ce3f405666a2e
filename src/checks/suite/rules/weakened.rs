//! `tests-weakened`: a fault that the old version of an edited test notices gets past the new suite.

use super::edit;
use crate::checks::suite::lineage::Lineage;
use crate::checks::suite::observations::{Baseline, Observations};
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
    seen.baselines.iter().flat_map(of_a_baseline).collect()
}

fn of_a_test(baseline: &Baseline, test: &Lineage) -> Option<Finding> {
    let mut guarded =
        baseline.guarded_faults.iter().filter(|guarded| guarded.noticed_by_old.contains(&test.before.name)).peekable();
    if guarded.peek().is_none() {
        return Some(
            test.finding(Rule::NotProbed).saying("it was edited, and its old version noticed no planted fault"),
        );
    }
    let fault = &guarded.find(|guarded| !guarded.fault.is_noticed)?.fault;
    let finding = edit::shown(test, &baseline.change, Rule::TestsWeakened);
    Some(Finding {
        evidence: fault.log.clone(),
        ..finding.saying(format!("no test now notices when {} at {}", fault.rewrite, fault.place))
    })
}
