//! How a suite's tests differ from the base's, read back from a packet's evidence.

use std::collections::BTreeMap;
use std::path::Path;

use super::results::{Outcome, Results};
use crate::contract::Artifact;
use crate::report::html::TestChange;

/// `None` unless these artifacts, which are those of one check, hold a run on the base.
pub(crate) fn against_the_base(criterion: &str, artifacts: &[&Artifact], root: &Path) -> Option<Vec<TestChange>> {
    let results = |run: &str| {
        let file = |ending: &str| {
            let names = [format!("{criterion}{run}{ending}"), format!("{criterion}{run}-kept{ending}")];
            let is_it = |artifact: &&&Artifact| {
                artifact.id.split_once('-').is_some_and(|(_, name)| names.contains(&name.into()))
            };
            artifacts.iter().find(is_it).map(|artifact| root.join(&*artifact.path))
        };
        file("-junit").map(|report| Results::of_junit(&report)).or_else(|| Some(Results::of_output(&file("")?)))?.ok()
    };
    let runs = [results("-on-base")?, results("")?];
    let mut tests: BTreeMap<&str, [Vec<Outcome>; 2]> = BTreeMap::new();
    for (side, results) in runs.iter().enumerate() {
        results.tests().for_each(|test| tests.entry(&test.name).or_default()[side].push(test.outcome));
    }
    let change = |(name, outcomes): (&str, [Vec<Outcome>; 2])| {
        let passes = |outcomes: &[Outcome]| outcomes.iter().filter(|outcome| **outcome == Outcome::Passed).count();
        let is_worse = passes(&outcomes[1]) < passes(&outcomes[0]) || outcomes[1].contains(&Outcome::Failed);
        let [before, after] = outcomes.map(|outcomes| told(&outcomes));
        (before != after).then(|| TestChange { name: name.into(), before, after, is_worse })
    };
    let mut changes: Vec<_> = tests.into_iter().filter_map(change).collect();
    changes.sort_by_key(|change| !change.is_worse);
    Some(changes)
}

fn told(outcomes: &[Outcome]) -> String {
    let words = [(Outcome::Failed, "failed"), (Outcome::Skipped, "skipped"), (Outcome::Passed, "passed")];
    let parts =
        words.iter().filter_map(|(wanted, word)| match outcomes.iter().filter(|outcome| *outcome == wanted).count() {
            0 => None,
            _ if outcomes.len() == 1 => Some((*word).to_owned()),
            count => Some(format!("{count} {word}")),
        });
    parts.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "absent".into())
}
