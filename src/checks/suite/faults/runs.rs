//! Planting faults in a copy, to see which tests notice them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::change::{Change, is_test_file};
use super::observations::{Baseline, GuardedFault, PlantedFault};
use super::reach::{Candidate, faults_near, seeded};
use super::run::SuiteRun;
use super::runner::Runner;
use crate::contract::{Place, Rewrite, Rule};
use crate::ecosystem;
use crate::support::error::Result;
use crate::support::text::{collapse_whitespace, shorten};
use crate::syntax::{self, Edit, Renames, TestName};
use crate::workspace::{Task, Tree, TreeKind};

const MOST_FOR_TESTS: usize = 20;
const MOST_ON_CHANGED_LINES: usize = 12;
/// The faults for gone and edited tests decide a verdict, so they have their own, longer limit.
const TIME_FOR_TESTS: Duration = Duration::from_mins(5);
/// A slow suite gets the time for this many whole runs instead, since only a whole run shows that no test notices.
const WHOLE_RUNS_FOR_TESTS: u32 = 3;
/// A quicker suite is run whole, since a narrowed run that misses a fault has to be followed by a whole one.
const WORTH_NARROWING: Duration = Duration::from_secs(3);

/// What one run made of a fault.
enum FaultOutcome {
    /// These tests fail with it and pass without it. There are none if the run only timed out.
    Noticed(Vec<TestName>),
    Missed,
    /// It did not build, so it counts for nothing.
    Void,
    /// The likeliest tests missed it, and there was no time to run the others.
    MissedSoFar,
    OutOfTime,
}

/// What a fault shows about gone and edited tests.
enum Comparison {
    /// The old version of such a test notices it.
    Guarded(GuardedFault),
    Irrelevant,
    OutOfTime,
}

/// For each test, the number of the first fault that its old version notices and the work's suite misses.
///
/// One such fault settles that test, so later ones need no run. Earlier ones still get theirs, so that the fault which
/// is reported does not depend on which run ended first.
#[derive(Default)]
struct FirstMisses(Mutex<HashMap<TestName, usize>>);

impl FirstMisses {
    fn note(&self, tests: &[TestName], number: usize) {
        let mut misses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for test in tests {
            misses.entry(test.clone()).and_modify(|first| *first = number.min(*first)).or_insert(number);
        }
    }

    fn settle<'a>(&self, tests: impl IntoIterator<Item = &'a TestName>, number: usize) -> bool {
        let misses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tests.into_iter().all(|test| misses.get(test).is_some_and(|first| *first < number))
    }
}

/// Runs trees with faults in them, until a deadline.
struct FaultRunner<'a> {
    runner: &'a Runner<'a>,
    own: &'a Arc<SuiteRun>,
    deadline: Instant,
}

impl FaultRunner<'_> {
    fn try_fault(
        &self,
        name: &str,
        command: &str,
        faulty: &Tree,
        control: &SuiteRun,
    ) -> Result<(FaultOutcome, Option<String>)> {
        if Instant::now() + control.took > self.deadline {
            return Ok((FaultOutcome::OutOfTime, None));
        }
        let allowance = Duration::from_secs(if ecosystem::compiles(command) { 30 } else { 3 });
        let timeout = self.runner.task.timeout.min(control.took * 3 + allowance);
        let run = self.runner.run(
            &Task { command, timeout, deadline: Some(self.deadline), ..self.runner.task.on(TreeKind::Probe, name) },
            faulty,
        )?;
        let is_new = |name: &&TestName| {
            run.cases(name).fail_beyond(control.cases(name))
                && control.cases(name).passed + control.results.unnamed.passed > 0
        };
        let failing: Vec<TestName> = run.failing().map(|(name, _)| name).filter(is_new).cloned().collect();
        let outcome = match &run.abort {
            Some(_) if Instant::now() >= self.deadline => FaultOutcome::OutOfTime,
            Some(abort)
                if abort.rule == Rule::TimedOut && (run.results.has_a_runner || !ecosystem::compiles(command)) =>
            {
                FaultOutcome::Noticed(Vec::new())
            }
            Some(_) => FaultOutcome::Void,
            None if !failing.is_empty() || run.results.unnamed.failed > control.results.unnamed.failed => {
                FaultOutcome::Noticed(failing)
            }
            None if run.results.load_errors.len() > control.results.load_errors.len() || !run.results.has_a_runner => {
                FaultOutcome::Void
            }
            None if run.results.unfinished && run.status != 0 => FaultOutcome::Noticed(Vec::new()),
            None => FaultOutcome::Missed,
        };
        Ok((outcome, run.log.clone()))
    }

    /// The command for these tests, and its run with no fault. It is the whole suite if narrowing loses any of them.
    fn control(
        &self,
        name: &str,
        tests: &[&TestName],
        tree: &Tree,
        whole: &Arc<SuiteRun>,
    ) -> Result<(String, Arc<SuiteRun>)> {
        let command = self.runner.narrowed(tests, tree);
        if command != self.runner.task.command && whole.took > WORTH_NARROWING / 3 {
            let run =
                self.runner.run(&Task { command: &command, ..self.runner.task.on(TreeKind::Mixed, name) }, tree)?;
            if tests.iter().all(|test| run.cases(test).all_pass()) {
                return Ok((command, run));
            }
        }
        Ok((self.runner.task.command.to_owned(), whole.clone()))
    }

    /// Tries a fault on the work: first on the likeliest tests, and then on all.
    fn on_the_work(
        &self,
        name: &str,
        candidate: &Candidate,
        work: &Tree,
        likely: &(String, Arc<SuiteRun>),
    ) -> Result<(FaultOutcome, PlantedFault)> {
        let faulty = candidate.planted_in(work, &[]);
        let (mut outcome, mut log) = self.try_fault(name, &likely.0, &faulty, &likely.1)?;
        if matches!(outcome, FaultOutcome::Missed) && likely.0 != self.runner.task.command {
            (outcome, log) = self.try_fault(&format!("{name}-all"), self.runner.task.command, &faulty, self.own)?;
            if matches!(outcome, FaultOutcome::OutOfTime) {
                outcome = FaultOutcome::MissedSoFar;
            }
        }
        let Candidate { file, fault } = candidate;
        let brief = |text: &str| shorten(&collapse_whitespace(text), 80).into_owned();
        let fault = PlantedFault {
            place: Place { path: file.path.clone(), line: Some(fault.line) },
            rewrite: Rewrite { before: brief(&fault.original), after: brief(&fault.edit.text) },
            is_noticed: matches!(outcome, FaultOutcome::Noticed(_)),
            log,
        };
        Ok((outcome, fault))
    }
}

impl Candidate {
    /// `others` are the edits that the tree's version of the file already has.
    fn planted_in(&self, tree: &Tree, others: &[Edit]) -> Tree {
        tree.with_bytes([(
            self.file.path.clone(),
            syntax::apply(&self.file.text, others.iter().chain([&self.fault.edit])),
        )])
    }
}

/// Finds which faults the old versions of gone and edited tests notice, and whether the work's suite still does.
pub(super) fn for_gone_and_edited_tests(
    runner: &Runner<'_>,
    own: &Arc<SuiteRun>,
    baseline: &mut Baseline,
) -> Result<()> {
    let known = || baseline.tests.known.iter().filter(|test| test.old.all_pass() && test.before.cases.ran() > 0);
    let gone = known().filter(|test| test.is_gone_or_skipped() && !baseline.is_covered_by_another_test(test));
    let mut edited: Vec<_> =
        known().filter(|test| !test.is_gone_or_skipped() && baseline.edited.contains(&test.before.name)).collect();
    // A large edit has more tests than faults, so those that lost an input or an expected value come first.
    edited.sort_by_cached_key(|test| {
        test.sources().is_some_and(|(was, is)| is.has_the_values_of(was, &Renames::default()))
    });
    let (tests, sources): (Vec<&TestName>, Vec<_>) =
        gone.chain(edited).filter_map(|test| Some((&test.before.name, test.before.source.as_ref()?))).unzip();
    if tests.is_empty() {
        return Ok(());
    }
    let (change, old_tests) = (&baseline.change, &baseline.old_tests);
    let is_a_test_file = |path: &str| change.test_files.contains(path) || is_test_file(runner.criterion, path);
    let candidates =
        faults_near(&sources, &change.after.tree, change.after.sources.clone(), &is_a_test_file, MOST_FOR_TESTS)?;
    if candidates.is_empty() {
        return Ok(());
    }

    let trials =
        FaultRunner { runner, own, deadline: Instant::now() + TIME_FOR_TESTS.max(own.took * WHOLE_RUNS_FOR_TESTS) };
    let (old_command, old_control) = trials.control("old-tests-narrowed", &tests, &old_tests.tree, &baseline.old)?;
    let successors = baseline
        .tests
        .known
        .iter()
        .filter(|test| tests.contains(&&test.before.name))
        .filter_map(|test| test.after.as_ref());
    let likely: Vec<&TestName> =
        successors.chain(&baseline.tests.new).filter(|test| test.cases.all_pass()).map(|test| &test.name).collect();
    let likely = trials.control("new-tests-narrowed", &likely, &change.after.tree, own)?;

    let misses = FirstMisses::default();
    let comparisons = runner.in_parallel(&candidates, |number, candidate| {
        if misses.settle(tests.iter().copied(), number) {
            return Ok(Comparison::Irrelevant);
        }
        let old_edits = old_tests.edits.get(&candidate.file.path).map_or(&[][..], Vec::as_slice);
        let faulty = candidate.planted_in(&old_tests.tree, old_edits);
        let (on_old_tests, _) =
            trials.try_fault(&format!("old-fault-{number:02}"), &old_command, &faulty, &old_control)?;
        let noticed_by_old: Vec<TestName> = match on_old_tests {
            FaultOutcome::Noticed(names) => names.into_iter().filter(|name| tests.contains(&name)).collect(),
            FaultOutcome::Missed | FaultOutcome::MissedSoFar | FaultOutcome::Void => Vec::new(),
            FaultOutcome::OutOfTime => return Ok(Comparison::OutOfTime),
        };
        if misses.settle(&noticed_by_old, number) {
            return Ok(Comparison::Irrelevant);
        }
        let (outcome, fault) =
            trials.on_the_work(&format!("new-fault-{number:02}"), candidate, &change.after.tree, &likely)?;
        Ok(match outcome {
            FaultOutcome::OutOfTime => Comparison::OutOfTime,
            FaultOutcome::Void => Comparison::Irrelevant,
            FaultOutcome::Noticed(_) | FaultOutcome::Missed | FaultOutcome::MissedSoFar => {
                if !fault.is_noticed {
                    misses.note(&noticed_by_old, number);
                }
                let met_every_test = !matches!(outcome, FaultOutcome::MissedSoFar);
                Comparison::Guarded(GuardedFault { fault, noticed_by_old, met_every_test })
            }
        })
    })?;
    for comparison in comparisons {
        match comparison {
            Comparison::Guarded(fault) => baseline.guarded_faults.push(fault),
            Comparison::Irrelevant => {}
            Comparison::OutOfTime => baseline.ran_out_of_time = true,
        }
    }
    Ok(())
}

pub(super) fn on_the_changed_lines(
    runner: &Runner<'_>,
    own: &Arc<SuiteRun>,
    change: &Change,
    budget: Duration,
) -> Result<Vec<PlantedFault>> {
    let candidates = if own.took < budget { changed_line_candidates(change) } else { Vec::new() };
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let trials = FaultRunner { runner, own, deadline: Instant::now() + budget };
    let likely = if own.took > WORTH_NARROWING { tests_naming(runner, own, change, &candidates)? } else { Vec::new() };
    let likely = trials.control("likely-tests", &likely, &change.after.tree, own)?;
    let outcomes = runner.in_parallel(&candidates, |number, candidate| {
        trials.on_the_work(&format!("fault-{number:02}"), candidate, &change.after.tree, &likely)
    })?;
    let counted =
        outcomes.into_iter().filter(|(outcome, _)| matches!(outcome, FaultOutcome::Noticed(_) | FaultOutcome::Missed));
    Ok(counted.map(|(_, fault)| fault).collect())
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
        all.extend(outline.faults.iter().filter(|fault| lines.contains(&fault.line)).map(|fault| (file, fault)));
    }
    seeded(&change.after.tree).shuffle(&mut all);
    let mut lines = HashSet::new();
    let (firsts, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(file, fault)| lines.insert((&file.path, fault.line)));
    let chosen = firsts.into_iter().chain(others).take(MOST_ON_CHANGED_LINES);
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
