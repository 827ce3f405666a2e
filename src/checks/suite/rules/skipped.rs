//! `tests-skipped`: a new test that does not run, and does not wait for another platform or version either.

use std::collections::HashSet;
use std::path::Path;

use crate::checks::notes::is_code;
use crate::checks::suite::change::{Change, Version};
use crate::checks::suite::observations::{Baseline, Observations};
use crate::checks::suite::run::SuiteRun;
use crate::checks::suite::sources::{SourceFile, TestSource};
use crate::checks::suite::tracking::TestReading;
use crate::contract::{Finding, Rule};
use crate::ecosystem;
use crate::syntax::TestName;

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let Some(base) = seen.baselines.first() else { return Vec::new() };
    // An example in documentation that is only compiled is no test that was turned off.
    let skipped = base.tests.new.iter().filter(|test| test.cases.ran() == 0 && !test.name.is_doctest);
    let of_a_test = |test: &TestReading| {
        let parks_it = |source: &TestSource| source.parked.is_some() || source.skips_when_wrong;
        let is_parked = test.source.as_ref().map_or_else(|| may_park_unseen(&base.change), parks_it);
        test.finding(if is_parked { Rule::TestsSkipped } else { Rule::SkippedHere })
    };
    let mut findings: Vec<Finding> = skipped
        .map(of_a_test)
        .chain(parked_cases(base))
        .chain(left_out(base, &seen.own))
        .chain(by_totals(base, &seen.own))
        .collect();
    if findings.is_empty() {
        findings = not_collected(base, seen);
    }
    findings
}

/// Tests that run, and have gained a case that is parked.
fn parked_cases(base: &Baseline) -> Vec<Finding> {
    let parked =
        |test: &TestReading| test.source.as_ref().map_or(0, |source| source.parked_cases).min(test.cases.skipped);
    let kept = base.tests.known.iter().filter(|test| !test.is_gone_or_skipped());
    let kept = kept.filter_map(|test| test.after.as_ref().filter(|now| parked(now) > parked(&test.before)));
    // A new test may have taken over the parked cases of one that is gone.
    let gone = base.tests.known.iter().filter(|test| test.after.is_none());
    let inherited: usize = gone.map(|test| parked(&test.before)).sum();
    let new = base.tests.new.iter().filter(|test| test.cases.ran() > 0 && parked(test) > inherited);
    let finding =
        |test: &TestReading| test.finding(Rule::TestsSkipped).saying("a new case is skipped or expected to fail");
    kept.chain(new).map(finding).collect()
}

/// The tests that the work defines anew, if its run has no test that the base's lacks.
fn not_collected(base: &Baseline, seen: &Observations<'_>) -> Vec<Finding> {
    let names_no_test = seen.criterion.command().is_some_and(ecosystem::is_counted_as_one);
    if names_no_test || !base.tests.new.is_empty() || base.tests.by_totals || seen.own.ran() > base.run.ran() {
        return Vec::new();
    }
    let mut unrun = base.change.new_tests_left_out_of(&seen.own);
    unrun.retain(|test| Path::new(&test.file.path).starts_with(seen.criterion.dir().trim_start_matches('.')));
    unrun.iter().map(|test| test.place(Finding::about(Rule::NotCollected, &test.name))).collect()
}

/// Whether a skipped test with no known source could have been parked by this change.
fn may_park_unseen(change: &Change) -> bool {
    let mut sources = change.edited_test_files().filter_map(|path| change.after.sources.get(path));
    let parked = |version: &Version| version.sources.definitions().filter(|test| test.parked.is_some()).count();
    let is_unknown = |file: &SourceFile| file.outline.is_none() && is_code(&file.path);
    !change.edits_tests() || sources.any(|file| is_unknown(file)) || parked(&change.after) > parked(&change.before)
}

/// New tests that fail under the base's settings, and that the work's settings leave out.
fn left_out(base: &Baseline, own: &SuiteRun) -> Vec<Finding> {
    let Some(run) = &base.under_old_settings else { return Vec::new() };
    let known: HashSet<_> = base.tests.known.iter().map(|test| &test.before.name).collect();
    let names: Vec<&TestName> = run
        .failing()
        .map(|(name, _)| name)
        .filter(|name| own.cases(name).ran() == 0 && !known.contains(name))
        .collect();
    let mut located = base.change.after.sources.locate(names.iter().copied());
    let finding = |name: &TestName| {
        let test = TestReading { name: name.clone(), cases: run.cases(name).clone(), source: located.remove(name) };
        run.shown_in(
            test.finding(Rule::TestsSkipped).saying("it fails under the base's settings, and the work's leave it out"),
        )
    };
    names.into_iter().map(finding).collect()
}

/// Some runners name what passed, and only count what they skipped.
fn by_totals(base: &Baseline, own: &SuiteRun) -> Option<Finding> {
    let unnamed = |run: &SuiteRun| if base.tests.by_totals { run.skipped() } else { run.results.unnamed.skipped };
    let more = unnamed(own).saturating_sub(unnamed(&base.run).max(unnamed(&base.old) * usize::from(base.run.is_red())));
    (more > 0 && may_park_unseen(&base.change))
        .then(|| Finding::whole(Rule::TestsSkipped, format!("{more} more unnamed tests are skipped.")))
}
