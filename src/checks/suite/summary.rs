//! What a suite's result rests on, in figures and in one line.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::observations::{NoFaults, Observations, matching};
use super::run::Cases;
use crate::contract::{Finding, Findings, Rule, SuiteSummary, TestChange};
use crate::support::text::some_of;

/// The packet lists no more tests that fare otherwise than on the base.
const MOST_CHANGES: usize = 1000;

pub(super) fn of(seen: &Observations<'_>, findings: Vec<Finding>) -> Findings {
    let (own, baseline) = (&seen.own, seen.baselines.first());
    let mut must_pass_matched: Vec<String> =
        own.tests.iter().flat_map(|(name, cases)| matching(seen.must_pass, name, cases)).map(str::to_owned).collect();
    must_pass_matched.sort();
    must_pass_matched.dedup();
    let suite = SuiteSummary {
        passed: own.passed(),
        failed: own.failed(),
        skipped: own.skipped(),
        passed_on_base: seen.base.as_ref().filter(|base| base.abort.is_none()).map(|base| base.passed()),
        new: baseline.iter().flat_map(|base| &base.tests.new).map(|test| test.cases.passed).sum(),
        faults_planted: seen.faults.len(),
        faults_noticed: seen.faults.iter().filter(|fault| fault.is_noticed).count(),
        changes: changes(seen),
        edited_test_files: seen
            .baselines
            .iter()
            .flat_map(|baseline| baseline.change.edited_test_files())
            .cloned()
            .collect(),
        must_pass_matched,
        hidden: seen
            .hidden
            .as_ref()
            .map_or(0, |hidden| hidden.run.ran().saturating_sub(own.ran()).max(hidden.known_to_have_run)),
    };

    let mut summary = format!("{} passed", suite.passed);
    for (count, word) in
        [(suite.failed, "failed"), (suite.skipped, "skipped")].into_iter().filter(|(count, _)| *count > 0)
    {
        let _ = write!(summary, ", {count} {word}");
    }
    let _ = match (suite.passed_on_base, baseline) {
        (Some(passed), Some(_)) => write!(summary, ". On the base, {passed} passed."),
        _ if seen.base.as_ref().is_some_and(|base| std::sync::Arc::ptr_eq(base, own)) => {
            write!(summary, ". The base has the same files.")
        }
        _ => write!(summary, ". Nothing was compared with a base."),
    };
    if suite.faults_planted > 0 {
        let _ = write!(summary, " {} of {} planted faults noticed.", suite.faults_noticed, suite.faults_planted);
    }
    summary += match seen.why_no_faults {
        None => "",
        Some(NoFaults::NoPlace) => " The changed lines offer no place for a planted fault.",
        Some(NoFaults::NoTime) => " The suite is too slow for planted faults in the time that they have.",
        Some(NoFaults::NoneBuilt) => " Each planted fault kept the tests from building or loading, so none counts.",
    };
    let guarded = || seen.judges().flat_map(|baseline| &baseline.guarded_faults);
    if guarded().next().is_some() && guarded().all(|guarded| guarded.fault.is_noticed) {
        let tests: BTreeSet<_> = guarded().flat_map(|guarded| &guarded.noticed_by_old).collect();
        let tests = some_of(tests);
        let _ =
            write!(summary, " Edited or removed: {tests}. The suite still notices each planted fault that they did.");
    }
    let known =
        some_of(findings.iter().filter(|finding| finding.rule == Rule::KnownFailure).map(|finding| &finding.subject));
    if !known.is_empty() {
        let _ = write!(summary, " Known failures: {known}.");
    }
    Findings { summary, findings, suite: Some(suite) }
}

fn changes(seen: &Observations<'_>) -> Vec<TestChange> {
    let Some(base) = seen.base.as_ref().filter(|base| base.abort.is_none()) else { return Vec::new() };
    let names = base.tests.keys().chain(seen.own.tests.keys().filter(|name| !base.tests.contains_key(name)));
    let change = |name| {
        let (was, is) = (base.cases(name), seen.own.cases(name));
        let (before, after) = (in_words(was), in_words(is));
        (before != after).then(|| TestChange {
            name: name.to_string(),
            before,
            after,
            is_worse: is.passed < was.passed || !is.failed.is_empty(),
        })
    };
    let mut changes: Vec<TestChange> = names.filter_map(change).collect();
    changes.sort_by_key(|change| !change.is_worse);
    changes.truncate(MOST_CHANGES);
    changes
}

fn in_words(cases: &Cases) -> String {
    let counts = [(cases.failed.len(), "failed"), (cases.skipped, "skipped"), (cases.passed, "passed")];
    let words = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| if cases.printed.len() == 1 { (*word).to_owned() } else { format!("{count} {word}") });
    words.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "absent".into())
}
