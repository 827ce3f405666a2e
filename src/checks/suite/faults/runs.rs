//! Running a suite with one fault in it, and reading what came of that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::checks::suite::observations::PlantedFault;
use crate::checks::suite::reach::Candidate;
use crate::checks::suite::run::SuiteRun;
use crate::checks::suite::runner::Runner;
use crate::contract::{Place, Rewrite, Rule};
use crate::ecosystem;
use crate::support::error::Result;
use crate::support::text::{collapse_whitespace, shorten};
use crate::syntax::{self, Edit, TestName};
use crate::workspace::{Task, Tree, TreeKind};

/// A quicker suite is run whole, since a narrowed run that misses a fault has to be followed by a whole one.
pub(super) const WORTH_NARROWING: Duration = Duration::from_secs(3);

/// What one run made of a fault.
pub(super) enum FaultOutcome {
    /// These tests fail with it and pass without it. There are none if the run only timed out.
    Noticed(Vec<TestName>),
    Missed,
    /// It did not build, so it counts for nothing.
    Void,
    /// The likeliest tests missed it, and there was no time to run the others.
    MissedSoFar,
    OutOfTime,
}

/// Runs trees with faults in them, until a deadline.
pub(super) struct FaultRunner<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) own: &'a Arc<SuiteRun>,
    pub(super) deadline: Instant,
}

impl FaultRunner<'_> {
    pub(super) fn try_fault(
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
    pub(super) fn control(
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
    pub(super) fn on_the_work(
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
    pub(super) fn planted_in(&self, tree: &Tree, others: &[Edit]) -> Tree {
        tree.with_bytes([(
            self.file.path.clone(),
            syntax::apply(&self.file.text, others.iter().chain([&self.fault.edit])),
        )])
    }
}
