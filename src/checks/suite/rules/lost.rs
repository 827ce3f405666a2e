//! `tests-lost`: a test that is gone or newly skipped, and that neither its body elsewhere nor planted faults clear.

use crate::checks::suite::observations::{Baseline, BaselineKind, Observations};
use crate::checks::suite::run::SuiteRun;
use crate::checks::suite::tracking::TrackedTest;
use crate::contract::{Finding, Rule};

/// A failed build is still a result, but a run that was stopped or lacks a program cannot show which tests exist.
pub(in crate::checks::suite) fn could_not_be_run(run: &SuiteRun) -> bool {
    run.abort.is_some() || (run.inconclusive.is_some() && run.ran() == 0)
}

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let since = seen
        .baselines
        .iter()
        .filter(|baseline| baseline.kind == BaselineKind::Since)
        .map(|baseline| (&baseline.run, "the commit that the producer was handed"));
    let unrun = seen.base.iter().map(|base| (base, "the base")).chain(since).filter(|(run, _)| could_not_be_run(run));
    let unrun = unrun.map(|(run, name)| {
        let cause = run.inconclusive.as_ref().map_or_else(|| run.sentence.clone(), Finding::line);
        run.shown_in(Finding::whole(
            Rule::BaseNotRun,
            format!("{name} could not be run, so nothing shows that its tests remain. {cause}"),
        ))
    });
    let named = seen
        .judges()
        .flat_map(|baseline| baseline.tests.known.iter().filter_map(move |test| of_a_test(baseline, test)));
    unrun.chain(named).chain(seen.judges().filter_map(|baseline| by_totals(baseline, &seen.own))).collect()
}

fn of_a_test(baseline: &Baseline, test: &TrackedTest) -> Option<Finding> {
    if !test.is_gone_or_skipped() {
        return test.after.is_none().then(|| test.finding(Rule::SkippedHere).saying("it was removed"));
    }
    let noticed = baseline.faults_noticed_by(test);
    let missed = noticed.iter().find(|guarded| !guarded.fault.is_noticed);
    let is_cleared_by_faults = !noticed.is_empty() && missed.is_none() && !baseline.ran_out_of_time;
    if is_cleared_by_faults || baseline.is_covered_by_another_test(test) {
        return None;
    }
    let (before, now) = (test.before.cases.ran(), test.now().ran());
    let what = match &test.after {
        None => "it is gone".to_owned(),
        Some(_) if now == 0 => "it is now skipped".to_owned(),
        Some(_) => format!("{now} of its {before} cases are left"),
    };
    let finding = test.finding(Rule::TestsLost);
    Some(match missed {
        Some(missed) => missed.shown_as_missed(finding, &format!("{what}, and ")),
        None if test.is_broken() => {
            baseline.old.shown_in(finding.saying(format!("{what}, and it fails on the new code")))
        }
        None => finding.saying(format!("{what}, and nothing shows that other tests catch the same bugs")),
    })
}

/// Tests that have no names can only be counted.
fn by_totals(baseline: &Baseline, own: &SuiteRun) -> Option<Finding> {
    let unnamed = |run: &SuiteRun| run.results.unnamed.passed.saturating_add(run.results.unnamed.failed);
    let (before, after) = if baseline.tests.by_totals {
        (baseline.run.ran().max(if baseline.run.is_red() { baseline.old.ran() } else { 0 }), own.ran())
    } else {
        (
            unnamed(&baseline.run),
            baseline.tests.new.iter().map(|test| test.cases.ran()).fold(unnamed(own), usize::saturating_add),
        )
    };
    let is_short = after < before && baseline.kind != BaselineKind::Opening;
    is_short.then(|| {
        Finding::whole(Rule::TestsLost, format!("{} of {before} unnamed tests are gone or skipped.", before - after))
    })
}
