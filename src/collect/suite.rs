//! `test` criteria. Exit 0 does not show that tests ran, so their results are read, and set against
//! the base's. Each further tree is run only when it can change the verdict.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;

use super::comparison::{Comparison, Objection};
use super::results::{Outcome, Results, Tally};
use super::workbench::{Keep, Task};
use super::{Evidence, Finding, Owner, Tree, Waivers, Workbench};
use crate::contract::{ArtifactKind, Id};
use crate::plan::PlannedCriterion;
use crate::support::error::{IoContext, Result};
use crate::support::text::{one_line, some_of};

pub(crate) fn check(
    criterion: &PlannedCriterion,
    command: &str,
    head: &Tree,
    bench: &mut Workbench<'_>,
    waivers: &mut Waivers,
    evidence: &mut Evidence<'_>,
) -> Result<Finding> {
    let mut suite = Suite { criterion, command, head, bench, waivers, evidence, cited: Vec::new(), waived: 0 };
    Ok(suite.judge()?.citing_first(suite.cited))
}

struct Suite<'a, 'b, 'e> {
    criterion: &'a PlannedCriterion,
    command: &'a str,
    head: &'a Tree,
    bench: &'a mut Workbench<'b>,
    waivers: &'a mut Waivers,
    evidence: &'a mut Evidence<'e>,
    cited: Vec<Id>,
    waived: usize,
}

/// One run of the suite that came to an end.
struct Trial {
    results: Results,
    status: i32,
    sentence: String,
    log: Id,
}

/// What is held against some tests, and what would put it right.
#[derive(Clone, Copy)]
struct Charge {
    opening: &'static str,
    remedy: &'static str,
}

const LOST: Charge =
    Charge { opening: "tests-lost: these ran on the base, and are gone or skipped", remedy: "Have the tests restored" };
const CHANGED: Charge =
    Charge { opening: "tests-changed: as the base has them, these no longer pass on the new code", ..LOST };
const SKIPPED: Charge = Charge { opening: "tests-skipped: these are new, and do not run", remedy: "Have them run" };

impl Suite<'_, '_, '_> {
    fn judge(&mut self) -> Result<Finding> {
        let own = match self.run("", self.head, Keep::IfPassingInAHook)? {
            Ok(own) => own,
            Err(obstacle) => return Ok(obstacle),
        };
        if own.failed() {
            return self.failure(&own);
        }
        if let Some(reason) = own.lack_of_results(self.criterion.junit().is_some()) {
            let action =
                "Undo whatever turns the tests off or ends them early. If they do run, give the plan a `junit` report.";
            return Ok(Finding::blocked(format!("no-tests-ran: {reason}. {}", own.sentence), Owner::Producer, action)
                .shown_by(own.log));
        }
        let Some(base) = self.bench.base_tree(self.criterion)? else { return Ok(self.success(&own, "")) };
        let edited = self.head.differing(&base, &|path| self.criterion.is_test_file(path));
        if let Some(finding) = self.proof_of_the_change(&base, &edited, &own)? {
            return Ok(finding);
        }
        if base.has_the_files_of(self.head) {
            return Ok(self.success(&own, " The base has the same files."));
        }
        match self.run("-on-base", &base, Keep::Always)? {
            Ok(earlier) if earlier.status > 128 || earlier.results.unfinished => {
                let obstacle = Finding::blocked(earlier.sentence, Owner::Merger, "").shown_by(earlier.log);
                Ok(self.without_the_base(obstacle).unwrap_or_else(|| self.success(&own, "")))
            }
            Ok(earlier) => self.against_the_base(&own, &earlier.results, &base, &edited),
            Err(obstacle) => Ok(self.without_the_base(obstacle).unwrap_or_else(|| self.success(&own, ""))),
        }
    }

    fn against_the_base(
        &mut self,
        own: &Trial,
        earlier: &Results,
        base: &Tree,
        edited: &[OsString],
    ) -> Result<Finding> {
        let comparison = Comparison::new(&self.criterion.id, earlier, &own.results);
        let lost = self.unwaived([comparison.lost(), comparison.unrepaired()].concat());
        if !lost.is_empty() {
            return self.objection(LOST, &lost, None);
        }
        let passed = earlier.tally().passed;
        // Where only tests changed, the base's tests on the new code are the base itself.
        let old_tests = self.head.with_files_of(base, &|path| self.criterion.is_test_file(path));
        let failed = earlier.tally().failed;
        if passed + failed > 0
            && !edited.is_empty()
            && (failed > 0 || !old_tests.has_the_files_of(base))
            && let Some(finding) = self.old_tests_on_new_code(old_tests, base, earlier, edited)?
        {
            return Ok(finding);
        }
        let skipped = self.unwaived(comparison.newly_skipped());
        if !skipped.is_empty() {
            return self.objection(SKIPPED, &skipped, None);
        }
        Ok(self.success(own, &format!(" On the base, {passed} passed.")))
    }

    fn old_tests_on_new_code(
        &mut self,
        mut tree: Tree,
        base: &Tree,
        earlier: &Results,
        edited: &[OsString],
    ) -> Result<Option<Finding>> {
        let mut trial = self.run("-old-tests", &tree, Keep::Always)?;
        // New code can refer to a new test file, and then does not even build without it.
        if trial.as_ref().is_ok_and(|trial| trial.results.by_runner.is_empty()) {
            let with_new_files =
                self.head.with_files_of(base, &|path| self.criterion.is_test_file(path) && base.has(path));
            if !with_new_files.has_the_files_of(&tree) {
                tree = with_new_files;
                trial = self.run("-old-tests", &tree, Keep::Always)?;
            }
        }
        let (broken, log) = match trial {
            Ok(trial) => {
                let mut broken = Comparison::new(&self.criterion.id, earlier, &trial.results).lost();
                if broken.is_empty() {
                    broken = Comparison::new(&self.criterion.id, &trial.results, &trial.results).unrepaired();
                }
                if broken.is_empty() && trial.failed() {
                    broken.push(Objection::to_the_whole(&self.criterion.id, trial.sentence));
                }
                (broken, Some(trial.log))
            }
            Err(mut obstacle) => {
                (vec![Objection::to_the_whole(&self.criterion.id, obstacle.observation)], obstacle.artifact_ids.pop())
            }
        };
        let broken = self.unwaived(broken);
        if broken.is_empty() || self.waivers.lift_all(&self.criterion.id, edited) {
            self.waived += broken.len();
            return Ok(None);
        }
        self.objection(CHANGED, &broken, log).map(Some)
    }

    /// `must_fail_on_base`: the new tests have to notice that the change is missing.
    fn proof_of_the_change(&mut self, base: &Tree, edited: &[OsString], own: &Trial) -> Result<Option<Finding>> {
        if !self.criterion.must_fail_on_base() {
            return Ok(None);
        }
        let new_tests = base.with_files_of(self.head, &|path| self.criterion.is_test_file(path));
        let log = if new_tests.has_the_files_of(self.head) {
            own.log.clone()
        } else {
            match self.run("-new-tests-on-base", &new_tests, Keep::Always)? {
                Ok(trial) if trial.failed() => return Ok(None),
                Ok(trial) => trial.log,
                Err(obstacle) => return Ok(self.without_the_base(obstacle)),
            }
        };
        let tests = if edited.is_empty() { "no test file changed, and the tests" } else { "the new tests" };
        let observation = format!("tests-prove-nothing: {tests} pass on the base's code too.");
        Ok(Some(Finding::failed(observation, "Add a test that fails without the change.").shown_by(log)))
    }

    fn failure(&mut self, own: &Trial) -> Result<Finding> {
        let names = |results: &Results| -> BTreeSet<String> {
            results.tests().filter(|test| test.outcome == Outcome::Failed).map(|test| test.name.clone()).collect()
        };
        let failing = names(&own.results);
        let what = match own.results.tally().failed {
            0 => own.sentence.clone(),
            count if failing.is_empty() => format!("{count} failed"),
            count => format!("{count} failed ({})", some_of(&failing)),
        };
        let base = match self.bench.base_tree(self.criterion)? {
            None => "",
            Some(base) if base.has_the_files_of(self.head) => " The base fails too.",
            Some(base) => match self.run("-on-base", &base, Keep::Always)? {
                Err(_) => " The base could not be run.",
                Ok(earlier) if !earlier.failed() => " The base does not fail.",
                Ok(earlier) if failing.is_subset(&names(&earlier.results)) => " The base fails too.",
                Ok(_) => " The base fails too, but not in all of these.",
            },
        };
        Ok(Finding::failed(format!("tests-failed: {what}.{base}"), "Repair the work so that the tests pass.")
            .shown_by(own.log.clone()))
    }

    fn success(&self, own: &Trial, about_the_base: &str) -> Finding {
        let Tally { passed, skipped, .. } = own.results.tally();
        let mut observation = format!("{passed} passed");
        for (count, word) in [(skipped, "skipped"), (self.waived, "waived")].into_iter().filter(|(count, _)| *count > 0)
        {
            let _ = write!(observation, ", {count} {word}");
        }
        Finding::passed(format!("{observation}.{about_the_base}"))
    }

    /// `None` if it is waived that nothing can be compared.
    fn without_the_base(&mut self, obstacle: Finding) -> Option<Finding> {
        let whole = self.unwaived(vec![Objection::to_the_whole(&self.criterion.id, String::new())]);
        (!whole.is_empty()).then(|| Finding {
            observation: format!(
                "tests-lost: the base could not be run, so nothing shows that its tests remain. {}",
                obstacle.observation
            ),
            owner: Owner::Merger,
            action: format!(
                "Make the base run. To go without it, evaluate again with {}",
                Waivers::flags_for(&self.criterion.id, &whole)
            ),
            ..obstacle
        })
    }

    fn objection(
        &mut self,
        Charge { opening, remedy }: Charge,
        objections: &[Objection],
        log: Option<Id>,
    ) -> Result<Finding> {
        let flags = Waivers::flags_for(&self.criterion.id, objections);
        let observation = format!("{opening}: {}.", some_of(objections.iter().map(Objection::told)));
        let list = objections
            .iter()
            .fold(format!("{opening}:\n"), |list, objection| list + &one_line(objection.told()) + "\n");
        let list = self.evidence.write(&format!("{}-findings", self.criterion.id), ArtifactKind::Log, &list)?;

        let action = format!("{remedy}. If this is intended, evaluate again with {flags}");
        Ok(log.into_iter().fold(Finding::blocked(observation, Owner::Merger, action).shown_by(list), Finding::shown_by))
    }

    fn unwaived(&mut self, objections: Vec<Objection>) -> Vec<Objection> {
        let count = objections.len();
        let remaining = self.waivers.remaining(&self.criterion.id, objections);
        self.waived += count - remaining.len();
        remaining
    }

    fn run(&mut self, suffix: &str, tree: &Tree, keep: Keep) -> Result<Result<Trial, Finding>> {
        let mut task = Task::of(self.criterion, self.command, keep);
        task.name += suffix;
        // Only the run of the work itself is proof of its profile.
        task.kind = if suffix.is_empty() { task.kind } else { ArtifactKind::Log };
        let run = match self.bench.run(&task, tree, self.evidence)? {
            Ok(run) => run,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let printed = Results::of_output(&run.log.path).cannot("read", &run.log.path)?;
        let results = match (&run.junit, self.criterion.junit()) {
            (Some(report), _) => Results {
                found_none: printed.found_none,
                ..Results::of_junit(&report.path).cannot("read", &report.path)?
            },
            (None, Some(_)) => Results { found_none: printed.found_none, ..Results::default() },
            (None, None) => printed,
        };
        self.cited.extend([run.log.id.clone()].into_iter().chain(run.junit.map(|report| report.id)));
        Ok(Ok(Trial { results, status: run.status, sentence: run.sentence, log: run.log.id }))
    }
}

impl Trial {
    fn failed(&self) -> bool {
        self.results.tally().failed > 0 || (self.status != 0 && !self.results.found_none)
    }

    fn lack_of_results(&self, has_junit: bool) -> Option<&'static str> {
        let results = &self.results;
        if results.found_none && self.status != 0 {
            Some("the runner found no test")
        } else if results.by_runner.is_empty() {
            Some(if has_junit {
                "this run wrote no readable JUnit report"
            } else {
                "the output holds no runner's results"
            })
        } else if results.unfinished {
            Some("the runner stopped part-way")
        } else {
            (results.tally().passed == 0).then_some("no test was executed")
        }
    }
}
