//! What an exit status does not show: that each test program got to its end, and that the build still heeds it.

use super::change::{Change, Version, is_test_file};
use super::observations::Baseline;
use super::run::SuiteRun;
use super::runner::Runner;
use crate::checks::notes::{is_code, is_prose};
use crate::contract::{Finding, Rule};
use crate::ecosystem::{self, Files};
use crate::support::error::Result;
use crate::support::parallel;
use crate::workspace::{Tree, TreeKind};

/// How JavaScript runners are told to run some tests and no others.
const FOCUS_MARKS: [&str; 3] = [".only(", " fit(", "fdescribe("];

/// A test program of the base, made to report its end under a name.
struct Program<'a> {
    path: &'a str,
    name: String,
    text: String,
}

pub(super) fn findings(runner: &Runner<'_>, baseline: &Baseline) -> Result<Vec<Finding>> {
    let (change, command) = (&baseline.change, runner.task.command);
    let edit = ecosystem::suspect_build_edit(command, runner.criterion.dir(), &change.before.tree, &change.after.tree);
    let mut findings = Vec::from_iter(edit.map(|edit| {
        let detail = format!("it {}, which could change what the tests show", edit.what);
        Finding::about(Rule::ProtectedPath, &edit.path).at(edit.path, edit.line).saying(detail)
    }));
    // An old test that fails has been reported, and keeps later ones from their ends.
    if ecosystem::runs_programs(command) && baseline.old.failed() <= baseline.run.failed() {
        findings.extend(cut_short(runner, baseline)?);
    }
    if ecosystem::is_counted_as_one(command) {
        findings.extend(turned_off(change));
    }
    Ok(findings)
}

/// A script that counts as one test may hold many, and only their source shows that some no longer run.
fn turned_off(change: &Change) -> Option<Finding> {
    let running = |version: &Version| version.sources.definitions().filter(|test| test.parked.is_none()).count();
    let focused = |version: &Version| -> usize {
        let texts = change.edited_test_files().map(|path| version.sources.text(path));
        texts.flat_map(|text| FOCUS_MARKS.map(|mark| text.matches(mark).count())).sum()
    };
    let detail = match running(&change.before).saturating_sub(running(&change.after)) {
        _ if focused(&change.after) > focused(&change.before) => "a test is marked to run alone.".to_owned(),
        0 => return None,
        fewer => format!("the test files have {fewer} fewer that run."),
    };
    Some(Finding::whole(Rule::TestsLost, detail))
}

fn cut_short(runner: &Runner<'_>, baseline: &Baseline) -> Result<Vec<Finding>> {
    let (change, base) = (&baseline.change, &baseline.change.before.tree);
    let programs = programs_in(runner, base);
    let gained_a_test = change.test_files.iter().any(|path| is_code(path) && !base.has(path));
    let is_removed = |program: &Program<'_>| !gained_a_test && !change.after.tree.has(program.path);
    if change.code_files.iter().all(|path| is_prose(path)) && !programs.iter().any(is_removed) {
        return Ok(Vec::new());
    }
    if programs.is_empty() {
        return Ok(added_exits(change));
    }

    let run = |tree: &Tree, name| {
        let reporting = tree.with_bytes(programs.iter().map(|program| (program.path, &*program.text)));
        runner.run(&runner.task.on(TreeKind::Mixed, name), &reporting)
    };
    let (before, after) = parallel::both(|| run(base, "ends-on-base"), || run(&baseline.old_tests.tree, "ends"));
    let (before, after) = (before?, after?);
    if programs.iter().all(|program| program.ends_in(&before) == 0) {
        return Ok(added_exits(change));
    }
    let finding = |program: &Program<'_>| {
        let (was, is) = (program.ends_in(&before), program.ends_in(&after));
        let what = match is {
            _ if was > 0 && is_removed(program) => "it is gone".to_owned(),
            _ if is >= was => return None,
            0 => "it no longer runs to its end".to_owned(),
            _ => format!("it ran to its end {was} times, and now does {is} times"),
        };
        Some(after.shown_in(Finding::about(Rule::TestsLost, program.path).at(program.path, None).saying(what)))
    };
    Ok(programs.iter().filter_map(finding).collect())
}

fn programs_in<'a>(runner: &Runner<'_>, tree: &'a Tree) -> Vec<Program<'a>> {
    let program = |(number, path): (usize, &'a str)| {
        let name = format!("crosscheck_end_{number}");
        let text = ecosystem::reporting_its_end(path, || tree.text(path), &name)?;
        Some(Program { path, name, text })
    };
    tree.paths().filter(|path| is_test_file(runner.criterion, path)).enumerate().filter_map(program).collect()
}

impl Program<'_> {
    fn ends_in(&self, run: &SuiteRun) -> usize {
        run.tests.iter().filter(|(test, _)| test.name == self.name).map(|(_, cases)| cases.passed).sum()
    }
}

/// Where no program can report its end, only the code shows whether one might be cut short.
fn added_exits(change: &Change) -> Vec<Finding> {
    let finding = |path: &String| {
        let [before, after] = [&change.before, &change.after].map(|version| version.sources.text(path));
        let exits = |text: &str| text.lines().filter(|line| ecosystem::exits_with_success(line)).count();
        let is_added = |line: &str| ecosystem::exits_with_success(line) && !before.lines().any(|old| old == line);
        let line = after.lines().position(is_added).map(|index| index + 1);
        let detail = format!("{path} gains an exit with success, and nothing shows that the tests run to their end.");
        (exits(after) > exits(before)).then(|| Finding::whole(Rule::TestsLost, detail).at(path, line))
    };
    change.code_files.iter().filter(|path| is_code(path)).filter_map(finding).collect()
}
