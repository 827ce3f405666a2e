//! One run of a suite, with its cases grouped by test.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use crate::contract::Finding;
use crate::ecosystem::{self, Outcome, Results, Test};
use crate::syntax::TestName;
use crate::workspace::{Attempt, CommandResult};

/// A run that was stopped has an `abort`, and whatever results it had printed by then.
#[derive(Default)]
pub(super) struct SuiteRun {
    /// `results.tests` is empty, because `read` groups the cases into `tests`.
    pub(super) results: Results,
    pub(super) tests: BTreeMap<TestName, Cases>,
    pub(super) status: i32,
    pub(super) took: Duration,
    pub(super) sentence: String,
    pub(super) abort: Option<Finding>,
    /// Why a failure may be the machine's doing.
    pub(super) inconclusive: Option<Finding>,
    /// What findings call its output.
    pub(super) log: Option<String>,
}

/// How the cases of one test came out.
#[derive(Clone, Default)]
pub(super) struct Cases {
    pub(super) passed: usize,
    pub(super) skipped: usize,
    /// The parameters of each case that failed.
    pub(super) failed: Vec<String>,
    pub(super) printed: Vec<String>,
    /// The runner itself tried a case again.
    pub(super) was_retried: bool,
}

impl Cases {
    pub(super) fn ran(&self) -> usize {
        self.passed + self.failed.len()
    }

    pub(super) fn all_pass(&self) -> bool {
        self.passed > 0 && self.failed.is_empty()
    }

    /// Whether some case fails here that does not fail in the other.
    pub(super) fn fail_beyond(&self, other: &Self) -> bool {
        self.failed.iter().any(|parameters| !other.failed.contains(parameters))
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.passed += other.passed;
        self.skipped += other.skipped;
        self.failed.extend(other.failed);
        self.printed.extend(other.printed);
        self.was_retried |= other.was_retried;
    }

    fn add(&mut self, test: Test) {
        match test.outcome {
            Outcome::Passed => self.passed += 1,
            Outcome::Skipped => self.skipped += 1,
            Outcome::Failed => self.failed.push(test.parameters),
        }
        self.printed.push(test.printed);
        self.was_retried |= test.attempts > 1;
    }
}

impl SuiteRun {
    /// `needs_a_report` if the plan names one, so that printed passes do not count.
    pub(super) fn read(attempt: Attempt, needs_a_report: bool) -> io::Result<Self> {
        let mut run = match attempt {
            Attempt::Finished(result) => Self {
                results: results_of(&result, needs_a_report)?,
                status: result.status,
                took: result.took,
                log: Some(result.log.key()),
                inconclusive: result.inconclusive.map(|finding| finding.shown_by(&result.log)),
                sentence: result.sentence,
                ..Self::default()
            },
            Attempt::Stopped(abort) => {
                // A time-out may be a planted fault at work, but only if the tests had begun.
                let printed =
                    abort.log.as_ref().filter(|_| abort.is_a_time_out()).map(|log| ecosystem::read_output(&log.path));
                let results = Results {
                    has_a_runner: printed.transpose()?.is_some_and(|printed| printed.has_a_runner),
                    ..Results::default()
                };
                Self {
                    results,
                    status: -1,
                    sentence: abort.finding.line(),
                    log: abort.finding.evidence.clone(),
                    abort: Some(abort.finding),
                    ..Self::default()
                }
            }
        };
        for test in std::mem::take(&mut run.results.tests) {
            run.tests.entry(test.name.clone()).or_default().add(test);
        }
        Ok(run)
    }

    pub(super) fn cases(&self, name: &TestName) -> &Cases {
        static NONE: Cases =
            Cases { passed: 0, skipped: 0, failed: Vec::new(), printed: Vec::new(), was_retried: false };
        self.tests.get(name).unwrap_or(&NONE)
    }

    pub(super) fn failing(&self) -> impl Iterator<Item = (&TestName, &Cases)> {
        self.tests.iter().filter(|(_, cases)| !cases.failed.is_empty())
    }

    pub(super) fn passed(&self) -> usize {
        self.tests.values().map(|cases| cases.passed).fold(self.results.unnamed.passed, usize::saturating_add)
    }

    pub(super) fn failed(&self) -> usize {
        self.tests.values().map(|cases| cases.failed.len()).fold(self.results.unnamed.failed, usize::saturating_add)
    }

    pub(super) fn skipped(&self) -> usize {
        self.tests.values().map(|cases| cases.skipped).fold(self.results.unnamed.skipped, usize::saturating_add)
    }

    pub(super) fn ran(&self) -> usize {
        self.passed().saturating_add(self.failed())
    }

    /// Whether its results say why it is not green.
    pub(super) fn shows_a_failure(&self) -> bool {
        self.failed() > 0 || !self.results.load_errors.is_empty()
    }

    pub(super) fn is_red(&self) -> bool {
        self.shows_a_failure() || (self.status != 0 && !self.results.found_none)
    }

    /// Whether some of its tests have no result because they did not build or load.
    pub(super) fn did_not_load(&self) -> bool {
        self.abort.is_none()
            && (!self.results.load_errors.is_empty() || (self.status != 0 && !self.results.has_a_runner))
    }

    pub(super) fn shown_in(&self, finding: Finding) -> Finding {
        Finding { evidence: self.log.clone(), ..finding }
    }
}

/// A report outranks what was printed, but cannot hide a printed failure or an early end.
fn results_of(result: &CommandResult, needs_a_report: bool) -> io::Result<Results> {
    let printed = ecosystem::read_output(&result.log.path)?;
    if result.reports.is_empty() && !needs_a_report {
        return Ok(printed);
    }
    let mut results = Results::default();
    for report in &result.reports {
        let is_json = report.file_name.rsplit('.').next() == Some("json");
        results.merge(if is_json {
            ecosystem::read_json_report(&report.path)
        } else {
            ecosystem::read_junit(&report.path)
        }?);
    }
    let key = |test: &Test| (test.name.to_string(), test.parameters.clone());
    let with = |tests: &[Test], outcome| {
        tests.iter().filter(|test| test.outcome == outcome).map(key).collect::<std::collections::HashSet<_>>()
    };
    // pytest reports a test with one skipped subtest as skipped, and prints that it passed.
    let (printed_passes, printed_skips) =
        (with(&printed.tests, Outcome::Passed), with(&printed.tests, Outcome::Skipped));
    let is_pytests = |test: &Test| !test.name.scope.is_empty() && !test.printed.contains(" > ");
    for test in results.tests.iter_mut().filter(|test| test.outcome == Outcome::Skipped && is_pytests(test)) {
        if printed_passes.contains(&key(test)) && !printed_skips.contains(&key(test)) {
            test.outcome = Outcome::Passed;
        }
    }
    if results.tally().failed == 0 && results.load_errors.is_empty() {
        results.tests.extend(printed.tests.into_iter().filter(|test| test.outcome == Outcome::Failed));
        (results.unnamed.failed, results.load_errors) = (printed.unnamed.failed, printed.load_errors);
    }
    results.found_none |= printed.found_none;
    results.stopped_at_a_failure |= printed.stopped_at_a_failure;
    Ok(results)
}
