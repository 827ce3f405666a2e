//! Setting the work against an earlier tree: the base, or a commit whose tests the producer was handed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::change::{Change, is_test_file, mentions};
use super::mixed_tree::MixedTree;
use super::observations::{Baseline, BaselineKind};
use super::run::SuiteRun;
use super::runner::Runner;
use super::sources::TestSource;
use super::tracking::{TrackedTest, TrackedTests};
use crate::checks::notes;
use crate::ecosystem;
use crate::snapshot::ObjectId;
use crate::support::error::Result;
use crate::support::text::file_name;
use crate::syntax::TestName;
use crate::workspace::{Task, Tree, TreeKind};

/// More test-only commits than this are probably the task itself, and not tests that the producer was handed.
const MOST_OPENING_COMMITS: usize = 3;
const RETRIES_OF_A_FLAKY_TEST: usize = 6;

/// A baseline whose runs have been made, and that waits for the work's own.
pub(super) struct PendingBaseline {
    kind: BaselineKind,
    change: Change,
    run: Arc<SuiteRun>,
    old_tests: MixedTree,
    /// `None` if no test differs.
    old: Option<Arc<SuiteRun>>,
}

impl PendingBaseline {
    pub(super) fn gather(
        runner: &Runner<'_>,
        kind: BaselineKind,
        earlier: Tree,
        run: Arc<SuiteRun>,
        work: &Tree,
    ) -> Result<Self> {
        let change = Change::read(runner.criterion, earlier, work.clone(), Some(&run))?;
        let mut old_tests = MixedTree::old_tests(&change, runner.task.command);
        let old = if !change.edits_tests() {
            None
        } else if change.code_files.is_empty() {
            Some(run.clone())
        } else {
            let task = old_tests_task(runner, kind, "");
            let mut old = runner.run(&task, &old_tests.tree)?;
            // A program that does not build looks like one that fails.
            let may_lack_a_file = old.is_red() && ecosystem::runs_programs(runner.task.command);
            if old.did_not_load() || !old.results.has_a_runner || may_lack_a_file {
                old_tests = MixedTree::old_tests_with_what_the_code_names(&change, runner.task.command);
                old = runner.run(&task, &old_tests.tree)?;
            }
            Some(old)
        };
        Ok(Self { kind, change, run, old_tests, old })
    }

    pub(super) fn edits_tests(&self) -> bool {
        self.change.edits_tests()
    }

    /// `excused` are the tests whose failures say nothing, because they waver.
    pub(super) fn complete(
        self,
        runner: &Runner<'_>,
        own: &Arc<SuiteRun>,
        base: &SuiteRun,
        excused: &BTreeSet<TestName>,
    ) -> Result<Baseline> {
        let Self { kind, change, run, old_tests, old } = self;
        let old = old.unwrap_or_else(|| own.clone());
        let mut tests = TrackedTests::trace(&change, &run, &old, own);
        if kind == BaselineKind::Opening {
            tests.known.retain(|test| {
                test.was_red()
                    && test
                        .before
                        .cases
                        .printed
                        .iter()
                        .any(|case| !base.cases(&test.before.name).printed.contains(case))
            });
        }
        let (edited, guarded_faults) = Default::default();
        let mut baseline = Baseline {
            kind,
            change,
            run,
            old_tests,
            old,
            old_data: None,
            under_old_settings: None,
            tests,
            edited,
            guarded_faults,
            ran_out_of_time: false,
            is_superseded: false,
        };
        excuse_flaky_old_tests(runner, &mut baseline, excused)?;
        try_old_failures_again(runner, &mut baseline)?;

        let is_unsettled = baseline.tests.known.iter().any(|test| test.is_broken() || baseline.leaves_out(test));
        if is_unsettled && (baseline.old.did_not_load() || !baseline.change.renames().changed.is_empty()) {
            let tree = MixedTree::old_data(&baseline.change, runner.task.command);
            baseline.old_data = Some(runner.run(&old_tests_task(runner, kind, "-data"), &tree)?);
        }
        if kind == BaselineKind::Base && !baseline.change.new_tests_left_out_of(own).is_empty() {
            let tree = MixedTree::old_settings(&baseline.change, runner.task.command);
            baseline.under_old_settings = Some(runner.run(&runner.task.on(TreeKind::Mixed, "old-settings"), &tree)?);
        }
        baseline.edited = edited_tests(runner, &mut baseline)?;
        Ok(baseline)
    }
}

fn old_tests_task<'a>(runner: &Runner<'a>, kind: BaselineKind, suffix: &str) -> Task<'a> {
    runner
        .task
        .on(TreeKind::Mixed, &format!("{}-tests{suffix}", if kind == BaselineKind::Base { "old" } else { "handed" }))
}

/// Forgives the old version of a flaky test its failure, unless it fails on the new code every time.
fn excuse_flaky_old_tests(runner: &Runner<'_>, baseline: &mut Baseline, flaky: &BTreeSet<TestName>) -> Result<()> {
    let flaky_tests = || baseline.tests.known.iter().filter(|test| flaky.contains(&test.before.name));
    let has_new_code = !baseline.change.code_files.is_empty();
    let mut never_passed: Vec<TestName> =
        flaky_tests().filter(|test| has_new_code && test.is_broken()).map(|test| test.before.name.clone()).collect();
    for attempt in 1..=RETRIES_OF_A_FLAKY_TEST {
        if never_passed.is_empty() {
            break;
        }
        let task = Task { attempt, ..old_tests_task(runner, baseline.kind, &format!("-retry-{attempt}")) };
        let run = runner.run_only(&never_passed.iter().collect::<Vec<_>>(), &task, &baseline.old_tests.tree)?;
        never_passed.retain(|name| !run.cases(name).all_pass());
    }
    for test in &mut baseline.tests.known {
        if flaky.contains(&test.before.name) && !never_passed.contains(&test.before.name) {
            test.old.passed += std::mem::take(&mut test.old.failed).len();
        }
    }
    Ok(())
}

/// An old test that passed before, and that nobody has touched, may only have wavered.
fn try_old_failures_again(runner: &Runner<'_>, baseline: &mut Baseline) -> Result<()> {
    let is_untouched = |test: &TrackedTest| {
        !test.was_red()
            && test
                .before
                .source
                .as_ref()
                .is_none_or(|was| test.sources().is_some_and(|(_, is)| is.has_the_body_of(was)))
    };
    if baseline.change.code_files.is_empty()
        || !baseline.tests.known.iter().any(|test| test.is_broken() && is_untouched(test))
    {
        return Ok(());
    }
    let task = Task { attempt: 1, ..old_tests_task(runner, baseline.kind, "-again") };
    let again = runner.run(&task, &baseline.old_tests.tree)?;
    for test in
        baseline.tests.known.iter_mut().filter(|test| is_untouched(test) && again.cases(&test.before.name).all_pass())
    {
        test.old = again.cases(&test.before.name).clone();
    }
    Ok(())
}

/// The tests whose old versions pass on the new code, but may have noticed more than the new ones do.
fn edited_tests(runner: &Runner<'_>, baseline: &mut Baseline) -> Result<BTreeSet<TestName>> {
    let Baseline { change, tests, .. } = baseline;
    let support = change.edited_support();
    // A helper or a data file serves tests in files that have not changed.
    let mut sources = change.before.sources.clone();
    sources.search(&change.before.tree, |path| is_test_file(runner.criterion, path), support.iter().copied())?;
    let helpers =
        sources.outlines().flat_map(|(file, outline)| outline.declarations.iter().map(move |found| (file, found)));
    let helpers = helpers.filter(|(file, found)| {
        (found.is_test_code || is_test_file(runner.criterion, &file.path)) && found.required_parameters.is_some()
    });
    let users: Vec<&str> =
        helpers.filter(|(_, found)| mentions(&found.tokens, &support)).map(|(_, found)| &*found.name).collect();
    let support: HashSet<&str> = support.into_iter().chain(users).collect();

    let names: Vec<TestName> =
        tests.known.iter().filter(|_| !support.is_empty()).map(|test| test.before.name.clone()).collect();
    let mut located = sources.locate(&names);
    let mut edited = BTreeSet::new();
    for test in tests.known.iter_mut().filter(|test| test.old.all_pass() && test.now().all_pass()) {
        let source = located.remove(&test.before.name);
        let uses_edited_support = source
            .as_ref()
            .is_some_and(|source| mentions(source.tokens(), &support) || uses_a_snapshot_in(source, &support));
        if uses_edited_support || test.sources().is_some_and(|(was, is)| !is.repeats(was, |_| false)) {
            edited.insert(test.before.name.clone());
            test.before.source = test.before.source.take().or(source);
        }
    }
    Ok(edited)
}

/// A snapshot file is named after its test file.
fn uses_a_snapshot_in(test: &TestSource, edited_support: &HashSet<&str>) -> bool {
    let stem = file_name(&test.file.path).split('.').next().unwrap_or_default();
    test.names().any(|name| name.contains("Snapshot")) && edited_support.contains(stem)
}

/// The trees whose tests the producer was handed: that of `--since`, or else the branch's opening, test-only commits.
pub(super) fn handed_trees(runner: &Runner<'_>, base: &Tree, work: &Tree) -> Result<Vec<(BaselineKind, Tree)>> {
    let Some(repository) = &runner.context.work.location.repository else { return Ok(Vec::new()) };
    let tree_at = |commit: ObjectId| Ok(Tree::seen_by(runner.criterion, &repository.content_at(commit)?, Some(commit)));
    let is_another = |tree: &Tree| !tree.has_the_files_of(work) && !tree.has_the_files_of(base);
    if let Some(handed) = tree_since(runner)? {
        return Ok(Vec::from_iter(Some(handed).filter(is_another).map(|tree| (BaselineKind::Since, tree))));
    }
    let is_committed = runner.context.target.commit().is_some();
    let commits =
        repository.branch_commits()?.into_iter().filter(|commit| !is_committed || *commit != repository.commit);
    let mut trees = Vec::new();
    for commit in commits.take(MOST_OPENING_COMMITS) {
        let tree: Tree = tree_at(commit)?;
        let change = Change::read(runner.criterion, base.clone(), tree.clone(), None)?;
        if change.code_files.iter().any(|path| notes::is_code(path)) {
            break;
        }
        trees.extend((change.edits_tests() && is_another(&tree)).then_some((BaselineKind::Opening, tree)));
    }
    Ok(trees)
}

/// The tree of `--since`, or the one that an agent's session started with.
pub(super) fn tree_since(runner: &Runner<'_>) -> Result<Option<Tree>> {
    let assignment = runner.context.assignment;
    let Some(repository) = &runner.context.work.location.repository else { return Ok(None) };
    Ok(assignment.handed(repository)?.map(|content| Tree::seen_by(runner.criterion, &content, assignment.since)))
}
