//! Making tests wrong on purpose, to see that they can still fail.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Change, Version, is_test_file};
use super::observations::{Observations, Probe, ProbeOutcome};
use super::runner::Runner;
use super::sources::{Sources, TestSource};
use crate::support::diff::added_lines;
use crate::support::error::Result;
use crate::syntax::{self, Edit, TestName};
use crate::workspace::{Tree, TreeKind};

const MOST_OLD_TESTS: usize = 24;
/// A test stops at its first failure, so its later equalities need runs of their own.
const MOST_ROUNDS: usize = 4;

/// How to make one definition wrong.
struct TestMutation<'a> {
    edits: Vec<&'a Edit>,
    line: usize,
    how: &'static str,
}

pub(super) fn probe_tests(runner: &Runner<'_>, seen: &Observations<'_>) -> Result<Vec<Probe>> {
    let Some(change) = seen.baselines.first().map(|base| &base.change) else { return Ok(Vec::new()) };
    let green: Vec<&TestName> = seen.newly_green().into_iter().filter(|name| !name.is_doctest).collect();
    let mut sources = change.after.sources.clone();
    let located = sources.locate(green.iter().copied());
    sources.search_for(
        &change.after.tree,
        &green.iter().copied().filter(|name| !located.contains_key(name)).collect::<Vec<_>>(),
    )?;

    let is_suspect = touches_test_machinery(change);
    let old = if is_suspect { old_tests(runner, seen, change, &mut sources, &green)? } else { Vec::new() };
    let targets: Vec<&TestName> = green.iter().chain(&old).copied().collect();
    let rounds = if is_suspect { MOST_ROUNDS } else { 1 };
    let mut probes = probe(runner, "probe", &targets, &change.after.tree, &sources, rounds)?;

    // An old test counts only if it could fail before.
    let survived = |probe: &Probe| matches!(probe.outcome, ProbeOutcome::Survived { .. });
    let doubted: Vec<&TestName> =
        old.iter().copied().filter(|name| probes.iter().any(|probe| probe.name == **name && survived(probe))).collect();
    let Version { tree, sources } = &change.before;
    let mut sources = sources.clone();
    sources.search_for(tree, &doubted)?;
    let before = probe(runner, "probe-on-base", &doubted, tree, &sources, rounds)?;
    let could_fail = |name: &TestName| {
        before.iter().any(|probe| probe.name == *name && matches!(probe.outcome, ProbeOutcome::Failed))
    };
    probes.retain(|probe| !old.contains(&&probe.name) || could_fail(&probe.name));
    Ok(probes)
}

/// Whether added code names a runner or an assertion library, or defines equality.
fn touches_test_machinery(change: &Change) -> bool {
    change.code_files.iter().any(|path| {
        let Some(language) = syntax::language_of(path) else { return false };
        let inline_tests = change.after.sources.get(path).map(|file| file.inline_tests()).unwrap_or_default();
        let added = added_lines(change.before.sources.text(path), change.after.sources.text(path));
        let mut code = added.into_iter().map(|(_, line)| line.trim()).filter(|line| !line.starts_with(['#', '/', '*']));
        code.any(|line| {
            language.vocabulary().test_machinery.iter().any(|word| line.contains(word))
                && !inline_tests.iter().any(|test| test.contains(line))
        })
    })
}

/// Some tests that passed before, those that name what was changed first.
fn old_tests<'a>(
    runner: &Runner<'_>,
    seen: &'a Observations<'_>,
    change: &Change,
    sources: &mut Sources,
    green: &[&TestName],
) -> Result<Vec<&'a TestName>> {
    let changed: BTreeSet<&str> = change.declarations(&change.after, false).map(|(_, found)| &*found.name).collect();
    sources.search(&change.after.tree, |path| is_test_file(runner.criterion, path), changed.iter().copied())?;
    let mut passing: Vec<&TestName> = seen
        .own
        .tests
        .iter()
        .filter(|(name, cases)| cases.all_pass() && !name.is_doctest && !green.contains(name))
        .map(|(name, _)| name)
        .collect();
    super::reach::seeded(&change.after.tree).shuffle(&mut passing);
    sources.search_for(&change.after.tree, &passing[..passing.len().min(MOST_OLD_TESTS)])?;
    let located = sources.locate(passing.iter().copied());
    passing.retain(|name| located.contains_key(name));
    passing.sort_by_key(|name| !located[name].names().any(|word| changed.contains(word)));
    passing.truncate(MOST_OLD_TESTS);
    Ok(passing)
}

fn probe(
    runner: &Runner<'_>,
    label: &str,
    tests: &[&TestName],
    tree: &Tree,
    sources: &Sources,
    rounds: usize,
) -> Result<Vec<Probe>> {
    let located = sources.locate(tests.iter().copied());
    let mut definitions: BTreeMap<(&str, usize), (&TestSource, Vec<&TestName>)> = BTreeMap::new();
    for name in tests {
        located
            .get(name)
            .into_iter()
            .for_each(|source| definitions.entry(source.key()).or_insert((source, Vec::new())).1.push(name));
    }
    let rounds: Vec<usize> = (0..rounds).collect();
    let outcomes = runner.in_parallel(&rounds, |number, &round| {
        let wrong: Vec<_> = definitions
            .values()
            .filter_map(|(source, names)| Some((*source, names, make_wrong(source, round, rounds.len())?)))
            .collect();
        if wrong.is_empty() {
            return Ok(Vec::new());
        }
        let in_one_file = wrong.chunk_by(|one, other| one.0.file.path == other.0.file.path);
        let files = in_one_file.map(|same| {
            (
                same[0].0.file.path.clone(),
                syntax::apply(&same[0].0.file.text, same.iter().flat_map(|(.., wrong)| wrong.edits.clone())),
            )
        });
        let names: Vec<&TestName> = wrong.iter().flat_map(|(_, names, _)| names.iter().copied()).collect();
        let run = runner.run_only(
            &names,
            &runner.task.on(TreeKind::Probe, &format!("{label}-{number}")),
            &tree.with_bytes(files),
        )?;
        let outcome = |names: &[&TestName], wrong: &TestMutation<'_>| {
            if names.iter().any(|name| !run.cases(name).failed.is_empty()) {
                ProbeOutcome::Failed
            } else if names.iter().all(|name| run.cases(name).all_pass())
                || (run.results.unnamed.passed > 0 && !run.is_red())
            {
                ProbeOutcome::Survived { line: wrong.line, how: wrong.how, log: run.log.clone() }
            } else {
                ProbeOutcome::NotCarriedOut
            }
        };
        Ok(wrong
            .iter()
            .flat_map(|(_, names, wrong)| names.iter().map(|name| (*name, outcome(names, wrong))))
            .collect::<Vec<_>>())
    })?;

    let mut worst: BTreeMap<&TestName, ProbeOutcome> =
        tests.iter().map(|name| (*name, ProbeOutcome::NotCarriedOut)).collect();
    for (name, outcome) in outcomes.into_iter().flatten() {
        if !matches!((&worst[name], &outcome), (ProbeOutcome::Survived { .. }, _) | (_, ProbeOutcome::NotCarriedOut)) {
            worst.insert(name, outcome);
        }
    }
    Ok(worst
        .into_iter()
        .map(|(name, outcome)| Probe { name: name.clone(), source: located.get(name).cloned(), outcome })
        .collect())
}

/// Changes the expected values of its equalities, or else negates its assertions, or else plants a failing statement.
///
/// Assertions that an honest run may never reach are left alone. With several rounds, each takes one equality, from the last.
fn make_wrong(test: &TestSource, round: usize, rounds: usize) -> Option<TestMutation<'_>> {
    let failing_statement = test.failing_statement.as_ref()?;
    let reached = || test.assertions.iter().filter(|assertion| !assertion.is_guarded);
    let mut equalities: Vec<_> =
        reached().filter_map(|assertion| Some((assertion.line, assertion.wrong_expectation.as_ref()?))).collect();
    if rounds > 1 && !equalities.is_empty() {
        equalities = vec![*equalities.iter().rev().nth(round)?];
    } else if round > 0 {
        return None;
    }
    let negations = reached().filter_map(|assertion| Some((assertion.line, assertion.negation.as_ref()?))).collect();
    let choices = [
        (equalities, "with another expected value"),
        (negations, "with its assertions negated"),
        (vec![(test.line, failing_statement)], "with a failing statement at its start"),
    ];
    let (edits, how) = choices.into_iter().find(|(edits, _)| !edits.is_empty())?;
    Some(TestMutation { line: edits[0].0, edits: edits.into_iter().map(|(_, edit)| edit).collect(), how })
}
