//! Trying failures again, to tell a test that wavers from one that is broken.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Change;
use super::observations::{Observations, Retry};
use super::runner::Runner;
use crate::checks::notes::is_code;
use crate::support::diff::hunks;
use crate::support::error::Result;
use crate::syntax::{self, TestName};
use crate::workspace::{Side, Task, Tree};

/// More failures at once are no coincidence.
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
    let again = runner.run(&Task { attempt: 1, ..runner.task.on(Side::Base, "on-base-again") }, tree)?;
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
    let task = |attempt| Task { attempt, ..runner.task.on(Side::Mix, &format!("retry-{attempt}")) };
    let first = runner.run_only(&failing, &task(1), work)?;
    // A test that passes alone may fail each time that it follows another, which only a whole run shows.
    let passes_alone = failing.iter().any(|name| first.cases(name).all_pass());
    let second = if passes_alone { runner.run(&task(2), work) } else { runner.run_only(&failing, &task(2), work) }?;
    let was_narrowed = runner.narrowed(&failing, work) != runner.task.command;
    let passed = |name: &TestName| first.cases(name).all_pass() || second.cases(name).all_pass();

    let suspects: Vec<&TestName> =
        failing.into_iter().filter(|name| passed(name) || seen.is_a_known_failure(name)).collect();
    let wavering = wavering_on_the_base(runner, seen, &suspects, base)?;
    let mut retries = BTreeMap::new();
    for name in suspects.into_iter().filter(|name| passed(name) || wavering.contains(name)) {
        let depends_on_order = was_narrowed && !second.cases(name).all_pass();
        let is_excused =
            wavering.contains(name) || (!depends_on_order && !reaches_the_change(runner, name, work, base)?);
        retries.insert(name.clone(), if is_excused { Retry::Excused } else { Retry::Blamed });
    }
    Ok(retries)
}

fn wavering_on_the_base(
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
    let mut wavering = seen.wavering_on_base.clone();
    for attempt in 2..2 + RUNS_ON_THE_BASE {
        if steady.is_empty() {
            break;
        }
        let run = runner.run_only(
            &steady,
            &Task { attempt, ..runner.task.on(Side::Base, &format!("on-base-{attempt:02}")) },
            tree,
        )?;
        // A test that never passes alone depends on another, and does not waver.
        let has_passed_alone = attempt > 2;
        let failed =
            steady.extract_if(.., |name| !run.cases(name).all_pass()).filter(|name| !run.cases(name).failed.is_empty());
        let was_narrowed = runner.narrowed(tests, tree) != runner.task.command;
        wavering.extend(failed.cloned().collect::<Vec<_>>().into_iter().filter(|_| has_passed_alone || !was_narrowed));
    }
    Ok(wavering)
}

/// Whether the test, or code that it calls, was changed. Each changed function is made to abort in order to find out.
fn reaches_the_change(runner: &Runner<'_>, name: &TestName, work: &Tree, base: &Tree) -> Result<bool> {
    let change = Change::read(runner.criterion, base.clone(), work.clone(), None)?;
    let is_prose = |path: &String| {
        !is_code(path)
            && path.rsplit_once('.').is_none_or(|(_, ending)| ["md", "rst", "txt"].contains(&ending))
            && !path.contains("requirements")
    };
    let (was, is) =
        (change.before.sources.locate([name]).remove(name), change.after.sources.locate([name]).remove(name));
    let is_edited = is.is_some_and(|is| was.is_none_or(|was| !is.has_the_body_of(&was)));
    let edits_support = change.support(&change.before).ne(change.support(&change.after))
        || change.test_files.iter().any(|path| syntax::language_of(path).is_none());
    if is_edited || edits_support {
        return Ok(true);
    }
    let mut aborted = Vec::new();
    for path in change.code_files.iter().filter(|path| !is_prose(path)) {
        let Some((file, outline)) =
            change.after.sources.get(path).and_then(|file| Some((file, file.outline.as_ref()?)))
        else {
            return Ok(true);
        };
        let mut edits = Vec::new();
        let lines: Vec<&str> = file.text.lines().collect();
        for hunk in hunks(change.before.sources.text(path), &file.text) {
            let touched = hunk.after.clone().filter(|index| !lines[*index].trim().is_empty()).map(|index| index + 1);
            for line in touched.chain(hunk.after.is_empty().then_some(hunk.after.start)) {
                let function =
                    outline.declarations.iter().find(|found| found.lines.contains(&line) && found.abort.is_some());
                let Some(abort) = function.and_then(|function| function.abort.as_ref()) else { return Ok(true) };
                edits.push(abort);
            }
        }
        edits.dedup();
        aborted.push((path.clone(), syntax::apply(&file.text, edits)));
    }
    if aborted.is_empty() {
        return Ok(false);
    }
    // It wavers, so one pass in a few tries is what shows that it never gets there.
    let tree = work.with_bytes(aborted);
    for attempt in 0..3 {
        let task = Task { attempt, ..runner.task.on(Side::Probe, &format!("reach-{attempt}")) };
        if runner.run_only(&[name], &task, &tree)?.cases(name).all_pass() {
            return Ok(false);
        }
    }
    Ok(true)
}
