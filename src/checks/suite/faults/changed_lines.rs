//! The faults on the changed lines, which show how well the work is tested.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::runs::{FaultOutcome, FaultRunner, WORTH_NARROWING};
use crate::checks::notes::is_code;
use crate::checks::suite::change::{Change, is_test_file};
use crate::checks::suite::observations::{NoFaults, PlantedFault};
use crate::checks::suite::reach::{Candidate, seeded};
use crate::checks::suite::run::SuiteRun;
use crate::checks::suite::runner::Runner;
use crate::support::error::Result;
use crate::syntax::{FaultKind, TestName};

const MOST_FAULTS: usize = 12;

/// Returns the faults that count, and the reason if changed code got none.
pub(in crate::checks::suite) fn on_the_changed_lines(
    runner: &Runner<'_>,
    own: &Arc<SuiteRun>,
    change: &Change,
    budget: Duration,
) -> Result<(Vec<PlantedFault>, Option<NoFaults>)> {
    if budget.is_zero() {
        return Ok((Vec::new(), None));
    }
    let candidates = changed_line_candidates(change);
    if candidates.is_empty() || own.took >= budget {
        let why = if candidates.is_empty() { NoFaults::NoPlace } else { NoFaults::NoTime };
        return Ok((Vec::new(), Some(why).filter(|_| change.code_files.iter().any(|path| is_code(path)))));
    }
    let trials = FaultRunner { runner, own, deadline: Instant::now() + budget };
    let likely = if own.took > WORTH_NARROWING { tests_naming(runner, own, change, &candidates)? } else { Vec::new() };
    let likely = trials.control("likely-tests", &likely, &change.after.tree, own)?;
    let outcomes = runner.in_parallel(&candidates, |number, candidate| {
        trials.on_the_work(&format!("fault-{number:02}"), candidate, &change.after.tree, &likely)
    })?;
    let is_void = |(outcome, _): &(FaultOutcome, _)| matches!(outcome, FaultOutcome::Void);
    let why = if outcomes.iter().all(is_void) { NoFaults::NoneBuilt } else { NoFaults::NoTime };
    let counted =
        outcomes.into_iter().filter(|(outcome, _)| matches!(outcome, FaultOutcome::Noticed(_) | FaultOutcome::Missed));
    let faults: Vec<PlantedFault> = counted.map(|(_, fault)| fault).collect();
    let why = faults.is_empty().then_some(why);
    Ok((faults, why))
}

/// Each changed line gets one fault before any gets a second.
fn changed_line_candidates(change: &Change) -> Vec<Candidate> {
    let mut all = Vec::new();
    for (file, outline) in change
        .after
        .sources
        .outlines()
        .filter(|(file, _)| change.code_files.contains(&file.path) && is_product_code(&file.path))
    {
        let lines = change.added_line_numbers(file);
        let faults = outline.faults.iter().filter(|fault| fault.kind != FaultKind::Fine);
        all.extend(faults.filter(|fault| lines.contains(&fault.line)).map(|fault| (file, fault)));
    }
    seeded(&change.after.tree).shuffle(&mut all);
    let mut lines = HashSet::new();
    let (firsts, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(file, fault)| lines.insert((&file.path, fault.line)));
    let chosen = firsts.into_iter().chain(others).take(MOST_FAULTS);
    chosen.map(|(file, fault)| Candidate { file: file.clone(), fault: fault.clone() }).collect()
}

/// No suite is expected to run examples, benchmarks or the settings of tools.
fn is_product_code(path: &str) -> bool {
    let is_aside = path.split('/').any(|part| ["examples", "benches", "benchmarks", "docs", "fuzz"].contains(&part));
    !is_aside && !path.contains(".config.") && !path.ends_with("setup.py")
}

/// The passing tests that name a declaration with one of these faults in it.
fn tests_naming<'a>(
    runner: &Runner<'_>,
    own: &'a SuiteRun,
    change: &Change,
    candidates: &[Candidate],
) -> Result<Vec<&'a TestName>> {
    let around = |candidate: &Candidate| {
        let declarations = candidate.file.outline.iter().flat_map(|outline| &outline.declarations);
        declarations
            .filter(|found| found.range.contains(&candidate.fault.edit.range.start))
            .map(|found| found.name.clone())
            .collect::<Vec<_>>()
    };
    let names: HashSet<String> = candidates.iter().flat_map(around).collect();
    let mut sources = change.after.sources.clone();
    sources.search(
        &change.after.tree,
        |path| is_test_file(runner.criterion, path),
        names.iter().map(String::as_str),
    )?;
    let located = sources
        .locate(own.tests.iter().filter(|(name, cases)| cases.all_pass() && !name.is_doctest).map(|(name, _)| name));
    let mut tests: Vec<&TestName> = located
        .iter()
        .filter(|(_, source)| source.names().any(|name| names.contains(name)))
        .map(|(name, _)| *name)
        .collect();
    tests.sort();
    Ok(tests)
}
