//! The faults that show whether a suite still notices what its gone and edited tests did.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::rewritten::RewrittenTests;
use super::runs::{FaultOutcome, FaultRunner};
use crate::checks::suite::change::{Change, is_test_file};
use crate::checks::suite::observations::{Baseline, GuardedFault};
use crate::checks::suite::reach::{Candidate, faults_near};
use crate::checks::suite::run::SuiteRun;
use crate::checks::suite::runner::Runner;
use crate::checks::suite::tracking::TrackedTest;
use crate::support::error::Result;
use crate::syntax::{Renames, TestName};

/// The size of the sample for tests that were rewritten.
const MOST_SAMPLED: usize = 20;
/// A sample would miss what only a dropped test noticed. So every fault that it reaches is tried, if there are no more.
const MOST_FOR_DROPPED: usize = 40;
/// These faults decide a verdict, so they have their own, longer limit.
const TIME: Duration = Duration::from_mins(5);
/// A slow suite gets the time for this many whole runs instead, since only a whole run shows that no test notices.
const WHOLE_RUNS: u32 = 3;

/// The tests to compare with the work's suite, and the faults to do it by.
#[derive(Default)]
struct Selection<'a> {
    tests: Vec<&'a TestName>,
    candidates: Vec<Candidate>,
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

impl<'a> Selection<'a> {
    fn of(runner: &Runner<'_>, baseline: &'a Baseline) -> Result<Self> {
        let has_passed = |test: &&TrackedTest| test.old.all_pass() && test.before.cases.ran() > 0;
        let known = baseline.tests.known.iter().filter(has_passed);
        let (mut gone, mut edited): (Vec<_>, Vec<_>) = known.partition(|test| test.is_gone_or_skipped());
        gone.retain(|test| !baseline.is_covered_by_another_test(test));
        edited.retain(|test| baseline.edited.contains(&test.before.name));
        // A large edit has more tests than faults, so those that lost an input or an expected value come first.
        edited.sort_by_cached_key(|test| {
            test.sources().is_some_and(|(was, is)| is.has_the_values_of(was, &Renames::default()))
        });
        let change = &baseline.change;
        let rewritten = LazyCell::new(|| RewrittenTests::of(baseline));
        let (merged, dropped): (Vec<_>, Vec<_>) = gone.into_iter().partition(|test| rewritten.take_over(test));

        let mut selection = Self::near(runner, change, &[merged, edited].concat(), MOST_SAMPLED)?;
        let every_fault = Self::near(runner, change, &dropped, MOST_FOR_DROPPED + 1)?;
        if every_fault.candidates.len() <= MOST_FOR_DROPPED {
            selection.candidates.retain(|candidate| !every_fault.candidates.contains(candidate));
            selection.candidates.extend(every_fault.candidates);
            selection.tests.extend(every_fault.tests);
        }
        Ok(selection)
    }

    fn near(runner: &Runner<'_>, change: &Change, tests: &[&'a TrackedTest], most: usize) -> Result<Self> {
        let with_source = tests.iter().filter_map(|test| Some((&test.before.name, test.before.source.as_ref()?)));
        let (tests, sources): (Vec<&TestName>, Vec<_>) = with_source.unzip();
        if tests.is_empty() {
            return Ok(Self::default());
        }
        let is_a_test_file = |path: &str| change.test_files.contains(path) || is_test_file(runner.criterion, path);
        let after = &change.after;
        let candidates = faults_near(&sources, &after.tree, after.sources.clone(), &is_a_test_file, most)?;
        Ok(Self { tests, candidates })
    }
}

/// Finds which faults the old versions of gone and edited tests notice, and whether the work's suite still does.
pub(in crate::checks::suite) fn for_gone_and_edited_tests(
    runner: &Runner<'_>,
    own: &Arc<SuiteRun>,
    baseline: &mut Baseline,
) -> Result<()> {
    let Selection { tests, candidates } = Selection::of(runner, baseline)?;
    if candidates.is_empty() {
        return Ok(());
    }
    let (change, old_tests) = (&baseline.change, &baseline.old_tests);
    let trials = FaultRunner { runner, own, deadline: Instant::now() + TIME.max(own.took * WHOLE_RUNS) };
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
