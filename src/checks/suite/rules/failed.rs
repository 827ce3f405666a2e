//! `tests-failed` and `tests-flaky`: what fails on the work, and whose failure it is.

use crate::checks::suite::observations::{Observations, Retry};
use crate::checks::suite::tracking::about_a_test;
use crate::contract::{Finding, Rule};
use crate::workspace::NOT_FOUND;

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let own = &seen.own;
    let of_a_test = |(name, cases)| {
        let rule = match seen.retries.get(name) {
            Some(Retry::Blamed) => Rule::TestsFlaky,
            Some(Retry::Excused) if seen.is_a_known_failure(name) => Rule::KnownFailure,
            Some(Retry::Excused) => Rule::Wavered,
            None if !seen.base_shares_the_failure(name) => Rule::TestsFailed,
            None if seen.is_a_known_failure(name) => Rule::KnownFailure,
            None => Rule::InheritedFailure,
        };
        about_a_test(rule, name, cases)
    };
    let of_a_file = |file: &String| {
        let is_shared = seen.base.as_ref().is_some_and(|base| base.results.load_errors.contains(file));
        let is_known = seen.criterion.known_failures().is_some_and(|known| known.matches(file));
        let rule = if !is_shared {
            Rule::TestsFailed
        } else if is_known {
            Rule::KnownFailure
        } else {
            Rule::InheritedFailure
        };
        Finding::about(if own.ran() == 0 { Rule::TestsFailed } else { rule }, file).saying("it does not build or load")
    };
    let mut findings: Vec<Finding> =
        own.failing().map(of_a_test).chain(own.results.load_errors.iter().map(of_a_file)).collect();
    if own.results.unnamed.failed > 0 {
        findings.push(Finding::whole(
            Rule::TestsFailed,
            format!("{} failed that the runner does not name.", own.results.unnamed.failed),
        ));
    } else if (findings.is_empty() && own.is_red()) || hides_a_crash(seen, &findings) {
        findings.push(Finding::whole(Rule::TestsFailed, &own.sentence));
    }

    let is_the_works = findings.iter().any(|finding| finding.rule == Rule::TestsFailed);
    // A failure that can be excused explains a runner's status, but not the shell's for a program that is missing.
    let is_unexplained = findings.is_empty() || own.status == NOT_FOUND;
    if let Some(finding) = own.inconclusive.as_ref().filter(|_| is_the_works || is_unexplained) {
        return vec![finding.clone()];
    }
    let retried = own.tests.iter().filter(|(_, cases)| cases.was_retried && cases.all_pass());
    findings.extend(
        retried
            .map(|(name, cases)| about_a_test(Rule::Wavered, name, cases).saying("the runner ran it more than once")),
    );
    findings.into_iter().map(|finding| own.shown_in(finding)).collect()
}

/// A failure that can be excused explains a failing status, but not death by a signal that the base survives.
fn hides_a_crash(seen: &Observations<'_>, findings: &[Finding]) -> bool {
    const SIGNALLED: i32 = 128;
    let is_new = seen.base.as_ref().is_none_or(|base| base.status != seen.own.status);
    seen.own.status > SIGNALLED && is_new && findings.iter().all(|finding| finding.rule != Rule::TestsFailed)
}
