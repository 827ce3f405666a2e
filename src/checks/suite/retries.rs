//! Trying failures again, to tell a test that wavers from one that is broken.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Change;
use super::observations::{Observations, Retry};
use super::runner::Runner;
use crate::checks::notes::is_prose;
use crate::support::diff::hunks;
use crate::support::error::Result;
use crate::syntax::{self, TestName};
use crate::workspace::{Task, Tree, TreeKind};

/// More failures than this are not tried again, because flakiness rarely explains so many.
const MOST_RETRIED: usize = 10;
const RUNS_ON_THE_BASE: usize = 10;

/// The tests that fail on the base only sometimes. It is run again only if one of its failures would count.
pub(super) fn on_the_base(
    runner: &Runner<'_>,
    seen: &Observations<'_>,
    tree: &Tree,
    edits_tests: bool,
) -> Result<BTreeSet<TestName>> {
    let Some(base) = &seen.base else { return Ok(BTreeSet::new()) };
    let counts = |name: &TestName| match seen.own.cases(name).failed[..] {
        [] => edits_tests,
        _ => !seen.is_a_known_failure(name),
    };
    if !base.failing().any(|(name, _)| counts(name)) {
        return Ok(BTreeSet::new());
    }
    let again = runner.run(&Task { attempt: 1, ..runner.task.on(TreeKind::Base, "on-base-again") }, tree)?;
    Ok(base.failing().map(|(name, _)| name).filter(|name| again.cases(name).all_pass()).cloned().collect())
}

/// The work's own failures that pass when they are tried again, at most twice.
pub(super) fn on_the_work(
    runner: &Runner<'_>,
    seen: &Observations<'_>,
    work: &Tree,
    base: &Tree,
) -> Result<BTreeMap<TestName, Retry>> {
    let failing: Vec<&TestName> =
        seen.own.failing().map(|(name, _)| name).filter(|name| !seen.base_shares_the_failure(name)).collect();
    if failing.is_empty() || failing.len() > MOST_RETRIED || seen.own.results.unfinished {
        return Ok(BTreeMap::new());
    }
    let task = |attempt| Task { attempt, ..runner.task.on(TreeKind::Mixed, &format!("retry-{attempt}")) };
    let first = runner.run_only(&failing, &task(1), work)?;
    // A test that passes alone may fail each time that it follows another, which only a whole run shows.
    let passes_alone = failing.iter().any(|name| first.cases(name).all_pass());
    let second = if passes_alone { runner.run(&task(2), work) } else { runner.run_only(&failing, &task(2), work) }?;
    let was_narrowed = runner.narrowed(&failing, work) != runner.task.command;
    let passed = |name: &TestName| first.cases(name).all_pass() || second.cases(name).all_pass();

    let suspects: Vec<&TestName> =
        failing.into_iter().filter(|name| passed(name) || seen.is_a_known_failure(name)).collect();
    let flaky = flaky_on_the_base(runner, seen, &suspects, base)?;
    let mut retries = BTreeMap::new();
    for name in suspects.into_iter().filter(|name| passed(name) || flaky.contains(name)) {
        let depends_on_order = was_narrowed && !second.cases(name).all_pass();
        let is_excused = flaky.contains(name) || (!depends_on_order && !reaches_the_change(runner, name, work, base)?);
        retries.insert(name.clone(), if is_excused { Retry::Excused } else { Retry::Blamed });
    }
    Ok(retries)
}

fn flaky_on_the_base(
    runner: &Runner<'_>,
    seen: &Observations<'_>,
    tests: &[&TestName],
    tree: &Tree,
) -> Result<BTreeSet<TestName>> {
    let mut steady: Vec<&TestName> = tests
        .iter()
        .copied()
        .filter(|name| seen.base.as_ref().is_some_and(|base| base.cases(name).all_pass()))
        .collect();
    let mut flaky = seen.flaky_on_base.clone();
    for attempt in 2..2 + RUNS_ON_THE_BASE {
        if steady.is_empty() {
            break;
        }
        let run = runner.run_only(
            &steady,
            &Task { attempt, ..runner.task.on(TreeKind::Base, &format!("on-base-{attempt:02}")) },
            tree,
        )?;
        // A test that never passes alone depends on another, and does not waver.
        let has_passed_alone = attempt > 2;
        let failed =
            steady.extract_if(.., |name| !run.cases(name).all_pass()).filter(|name| !run.cases(name).failed.is_empty());
        let was_narrowed = runner.narrowed(tests, tree) != runner.task.command;
        flaky.extend(failed.cloned().collect::<Vec<_>>().into_iter().filter(|_| has_passed_alone || !was_narrowed));
    }
    Ok(flaky)
}

/// Whether the test, or code that it calls, was changed. Each changed function is made to abort in order to find out.
fn reaches_the_change(runner: &Runner<'_>, name: &TestName, work: &Tree, base: &Tree) -> Result<bool> {
    let change = Change::read(runner.criterion, base.clone(), work.clone(), None)?;
    if may_have_edited(&change, name) {
        return Ok(true);
    }
    let changed = change.code_files.iter().filter(|path| !is_prose(path));
    let aborting: Option<Vec<_>> = changed.map(|path| Some((path.clone(), with_aborts(&change, path)?))).collect();
    let Some(aborting) = aborting else { return Ok(true) };
    if aborting.is_empty() {
        return Ok(false);
    }
    // The test is flaky, so one pass in three is enough to show that it calls no changed function.
    let tree = work.with_bytes(aborting);
    for attempt in 0..3 {
        let task = Task { attempt, ..runner.task.on(TreeKind::Probe, &format!("reach-{attempt}")) };
        if runner.run_only(&[name], &task, &tree)?.cases(name).all_pass() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the change edits this test, or a helper or data that it may use.
fn may_have_edited(change: &Change, name: &TestName) -> bool {
    let [was, is] = [&change.before, &change.after].map(|version| version.sources.locate([name]).remove(name));
    is.is_some_and(|is| was.is_none_or(|was| !is.has_the_body_of(&was)))
        || change.support(&change.before).ne(change.support(&change.after))
        || change.test_files.iter().any(|path| syntax::language_of(path).is_none())
}

/// The text of a changed file in which each changed function aborts. `None` if some change lies in no function.
fn with_aborts(change: &Change, path: &str) -> Option<String> {
    let file = change.after.sources.get(path)?;
    let declarations = &file.outline.as_ref()?.declarations;
    let lines: Vec<&str> = file.text.lines().collect();
    let mut edits = Vec::new();
    for hunk in hunks(change.before.sources.text(path), &file.text) {
        let touched = hunk.after.clone().filter(|index| !lines[*index].trim().is_empty()).map(|index| index + 1);
        for line in touched.chain(hunk.after.is_empty().then_some(hunk.after.start)) {
            let mut around = declarations.iter().filter(|found| found.lines.contains(&line));
            edits.push(around.find_map(|function| function.abort.as_ref())?);
        }
    }
    edits.dedup();
    Some(syntax::apply(&file.text, edits))
}
