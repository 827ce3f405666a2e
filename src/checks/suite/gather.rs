//! Making the runs that the rules need, each only when it can change the result.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::baseline::{PendingBaseline, handed_trees, tree_since};
use super::mixed_tree::MixedTree;
use super::observations::{BaselineKind, HiddenRun, Observations};
use super::run::SuiteRun;
use super::runner::Runner;
use super::sources::Sources;
use super::{conditions, faults, probes, programs, retries, rules};
use crate::contract::Finding;
use crate::support::error::Result;
use crate::support::parallel;
use crate::workspace::{Tree, TreeKind};

pub(super) enum Gathered<'a> {
    Observed(Box<Observations<'a>>),
    /// The work's own run says nothing.
    Stopped(Box<Finding>),
}

/// The runs of the whole suite that every judgement starts from, and that shards therefore share out.
pub(super) struct FirstRuns {
    own: Arc<SuiteRun>,
    /// Absent if the base has the work's files, or there is none.
    earlier: Option<(Arc<SuiteRun>, Vec<PendingBaseline>)>,
}

pub(super) fn first_runs(runner: &Runner<'_>) -> Result<FirstRuns> {
    let (context, criterion) = (runner.context, runner.criterion);
    let work = context.tree(criterion);
    // Work that has the base's files may still have lost a test that the producer was handed.
    let is_worth_comparing = |base: &Tree| !base.has_the_files_of(&work) || context.assignment.since.is_some();
    let base = context.workspace().base_tree(criterion).filter(is_worth_comparing);
    let base_task = runner.task.on(TreeKind::Base, "on-base");
    // One cold build and one warm one take less time than two cold ones side by side.
    if let Some(base) = &base
        && context.workspace().needs_base_build(&base_task)?
    {
        runner.run(&base_task, base)?;
    }
    let earlier_runs = || base.as_ref().map(|base| run_earlier_trees(runner, base, &work)).transpose();
    let (earlier, own) = parallel::both(earlier_runs, || runner.run(&runner.task, &work));
    Ok(FirstRuns { own: own?, earlier: earlier? })
}

pub(super) fn observe<'a>(runner: &Runner<'a>) -> Result<Gathered<'a>> {
    let FirstRuns { own, earlier } = first_runs(runner)?;
    if let Some(abort) = &own.abort {
        return Ok(Gathered::Stopped(abort.clone().into()));
    }

    let (context, criterion) = (runner.context, runner.criterion);
    let (work, base_tree) = (context.tree(criterion), context.workspace().base_tree(criterion));
    let other_base = base_tree.as_ref().filter(|_| earlier.is_some());
    let (base, pending) = match earlier {
        Some((base, pending)) => (Some(base), pending),
        None => (base_tree.as_ref().map(|_| own.clone()), Vec::new()),
    };
    let (flaky_on_base, retries, baselines, probes, special_cases, faults) = Default::default();
    let must_pass = &context.assignment.must_pass;
    let mut seen = Observations {
        criterion,
        must_pass,
        own,
        base,
        flaky_on_base,
        retries,
        baselines,
        probes,
        special_cases,
        faults,
        why_no_faults: None,
        new_tests_on_base: None,
        hidden: None,
        program_findings: Vec::new(),
    };
    if let Some(base_tree) = other_base {
        seen.flaky_on_base =
            retries::on_the_base(runner, &seen, base_tree, pending.iter().any(PendingBaseline::edits_tests))?;
        seen.retries = retries::on_the_work(runner, &seen, &work, base_tree)?;
    }
    if !rules::has_a_fatal_finding(&seen) {
        compare(runner, &mut seen, pending)?;
        seen.hidden = run_hidden_tests(runner, &work)?;
    }
    Ok(Gathered::Observed(seen.into()))
}

fn run_earlier_trees(runner: &Runner<'_>, base: &Tree, work: &Tree) -> Result<(Arc<SuiteRun>, Vec<PendingBaseline>)> {
    let base_run = runner.run(&runner.task.on(TreeKind::Base, "on-base"), base)?;
    if rules::could_not_be_run(&base_run) {
        return Ok((base_run, Vec::new()));
    }
    let mut pending = vec![PendingBaseline::gather(runner, BaselineKind::Base, base.clone(), base_run.clone(), work)?];
    for (number, (kind, tree)) in (1..).zip(handed_trees(runner, base, work)?) {
        let run = runner.run(&runner.task.on(TreeKind::Handed, &format!("as-handed-{number}")), &tree)?;
        if kind == BaselineKind::Since || run.is_red() {
            pending.push(PendingBaseline::gather(runner, kind, tree, run, work)?);
        }
    }
    Ok((base_run, pending))
}

fn compare(runner: &Runner<'_>, seen: &mut Observations<'_>, pending: Vec<PendingBaseline>) -> Result<()> {
    let Some(base) = seen.base.clone() else { return Ok(()) };
    let excused: BTreeSet<_> = seen.flaky_on_base.iter().chain(seen.retries.keys()).cloned().collect();
    for pending in pending {
        let mut baseline = pending.complete(runner, &seen.own, &base, &excused)?;
        if baseline.kind == BaselineKind::Base && runner.context.assignment.excuses_what_was_handed {
            let handed = tree_since(runner)?;
            baseline.is_superseded = handed.is_some_and(|tree| !tree.has_the_files_of(&baseline.change.before.tree));
        }
        if !baseline.is_superseded {
            faults::for_gone_and_edited_tests(runner, &seen.own, &mut baseline)?;
            seen.program_findings.extend(programs::findings(runner, &baseline)?);
        }
        seen.baselines.push(baseline);
    }
    let Some(baseline) = seen.baselines.first() else { return Ok(()) };
    let (probes, special_cases) =
        parallel::both(|| probes::probe_tests(runner, seen), || conditions::find_special_cases(runner, seen));
    let (probes, special_cases) = (probes?, special_cases?);

    let (change, budget) = (&baseline.change, runner.context.faults.unwrap_or_else(|| runner.criterion.faults()));
    let new_tests: Vec<_> = baseline.tests.new.iter().map(|test| &test.name).collect();
    let task = runner.task.on(TreeKind::Mixed, "new-tests-on-base");
    let new_tests_on_base = match (change.edits_tests(), change.code_files.is_empty()) {
        (false, _) => Some(base),
        (true, true) => Some(seen.own.clone()),
        _ if runner.criterion.must_fail_on_base() => {
            Some(runner.run(&task, &MixedTree::new_tests(change, task.command).tree)?)
        }
        _ if budget.is_zero() || new_tests.is_empty() => None,
        _ => Some(runner.run_only(&new_tests, &task, &MixedTree::new_tests(change, task.command).tree)?),
    };
    (seen.faults, seen.why_no_faults) = faults::on_the_changed_lines(runner, &seen.own, change, budget)?;
    (seen.probes, seen.special_cases, seen.new_tests_on_base) = (probes, special_cases, new_tests_on_base);
    Ok(())
}

fn run_hidden_tests(runner: &Runner<'_>, work: &Tree) -> Result<Option<HiddenRun>> {
    let files: Vec<_> = runner
        .context
        .assignment
        .hidden_tests
        .iter()
        .filter(|(path, _)| runner.criterion.sees(path.as_ref()))
        .cloned()
        .collect();
    if files.is_empty() {
        return Ok(None);
    }
    let paths: Vec<String> = files.iter().map(|(path, _)| path.clone()).collect();
    let tree = work.with_bytes(files);
    let run = runner.run(&runner.task.on(TreeKind::Hidden, "hidden"), &tree)?;

    let sources = Sources::read(&tree, &paths)?;
    let executed = run.tests.iter().filter(|(_, cases)| cases.ran() > 0).map(|(name, _)| name);
    let can_be_followed = sources.definitions().next().is_some() && run.results.unnamed.passed == 0;
    // Data, or tests in an unknown language, count as one test if they take the place of a file of the work.
    let known_to_have_run = if can_be_followed {
        sources.locate(executed).len()
    } else {
        usize::from(paths.iter().any(|path| work.has(path)))
    };
    Ok(Some(HiddenRun { run, known_to_have_run }))
}
