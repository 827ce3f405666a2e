//! Judging a suite by what its runs showed. Nothing here reads a file or runs a command. One file a rule.

mod assigned;
mod cannot_fail;
mod changed;
mod edit;
mod failed;
mod lost;
mod no_tests;
mod prove_nothing;
mod skipped;
mod special_cased;
mod unnoticed;
mod weakened;

use std::collections::HashSet;

pub(super) use lost::could_not_be_run;

use super::observations::Observations;
use crate::contract::{Effect, Finding};

type SuiteRule = fn(&Observations<'_>) -> Vec<Finding>;

const RULES: [SuiteRule; 8] = [
    lost::findings,
    changed::findings,
    weakened::findings,
    skipped::findings,
    cannot_fail::findings,
    special_cased::findings,
    prove_nothing::findings,
    unnoticed::findings,
];

pub(super) fn judge(seen: &Observations<'_>) -> Vec<Finding> {
    let mut findings = on_the_own_run(seen);
    if !has_a_fatal_finding(seen) {
        findings.extend(RULES.iter().flat_map(|rule| rule(seen)));
        findings.extend(seen.program_findings.iter().cloned());
    }
    findings.extend(assigned::findings(seen));
    // The base and a tree that the producer was handed have most of their tests in common.
    let mut told = HashSet::new();
    findings.retain(|finding| {
        finding.subject.is_empty()
            || told.insert((
                finding.rule,
                finding.subject.clone(),
                finding.aliases.clone(),
                finding.place.as_ref().map(ToString::to_string),
                finding.rewrite.as_ref().map(ToString::to_string),
            ))
    });
    findings
}

/// Whether the work's own run has a problem that no waiver lifts, so that no comparison could matter.
pub(super) fn has_a_fatal_finding(seen: &Observations<'_>) -> bool {
    on_the_own_run(seen).iter().any(is_fatal)
}

fn on_the_own_run(seen: &Observations<'_>) -> Vec<Finding> {
    let mut findings = failed::findings(seen);
    if !findings.iter().any(is_fatal) {
        findings.extend(no_tests::finding(seen));
    }
    findings
}

fn is_fatal(finding: &Finding) -> bool {
    matches!(finding.rule.effect(), Effect::Defect | Effect::Gap)
}
