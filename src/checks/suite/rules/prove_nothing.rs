//! `tests-prove-nothing`: the work's tests pass on the base's code too.

use crate::checks::notes::is_code;
use crate::checks::suite::observations::Observations;
use crate::contract::{Finding, Rule};

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let Some((base, run)) = seen.baselines.first().zip(seen.new_tests_on_base.as_ref()) else { return Vec::new() };
    let edits_code = base.change.code_files.iter().any(|path| is_code(path));
    if !seen.criterion.must_fail_on_base() {
        let passing = base
            .tests
            .new
            .iter()
            .filter(|test| edits_code && test.cases.all_pass() && run.cases(&test.name).all_pass());
        return passing.map(|test| run.shown_in(test.finding(Rule::PassesWithoutTheChange))).collect();
    }
    if run.abort.is_some() {
        return vec![run.shown_in(Finding::whole(
            Rule::BaseNotRun,
            format!("the new tests could not be run on the base's code. {}", run.sentence),
        ))];
    }
    // A failure that the work has too is no sign that the change is missing.
    let fails_without = run.failing().any(|(name, cases)| cases.fail_beyond(seen.own.cases(name)))
        || run.results.load_errors.len() > seen.own.results.load_errors.len()
        || (run.is_red() && !seen.own.is_red());
    let tests = if base.change.edits_tests() { "the new tests" } else { "no test changed, and the tests" };
    let proves_nothing = !fails_without && (edits_code || base.change.edits_tests());
    Vec::from_iter(proves_nothing.then(|| {
        run.shown_in(Finding::whole(Rule::TestsProveNothing, format!("{tests} pass on the base's code too.")))
    }))
}
