//! What Crosscheck knows of each ecosystem: how to find it, its recipe, its test side, its caches and its runners.
//!
//! A new one implements [`Ecosystem`] and joins the list below.

mod cargo;
mod cmake;
mod draft;
mod folder;
mod formats;
mod go;
mod interface;
mod java;
mod make;
mod members;
mod node;
mod programs;
mod python;
mod reading;
mod recipe;
mod results;
mod ruby;
mod settings;

use std::io;
use std::path::Path;

pub(crate) use draft::DraftPlan;
pub(crate) use folder::Files;
use folder::Index;
use formats::read_jest_json;
pub(crate) use formats::read_junit;
use interface::{BuildEdit, Ecosystem};
pub(crate) use interface::{Difference, Product};
pub(crate) use programs::{exits_with_success, is_counted_as_one, reporting_its_end};
pub(crate) use recipe::Recipe;
pub(crate) use results::{Outcome, Results, Test};
pub(crate) use settings::{Purpose, Settings};

use crate::contract::Shard;
use crate::support::text::shell_word;
use crate::syntax::{self, Edit, TestName, shell};

const ECOSYSTEMS: &[&dyn Ecosystem] =
    &[&cargo::Cargo, &go::Go, &python::Python, &node::Node, &cmake::CMake, &java::Java, &ruby::Ruby, &make::Make];

const TEST_FOLDERS: [&str; 9] =
    ["test", "tests", "spec", "testdata", "fixtures", "__tests__", "__fixtures__", "__mocks__", "__snapshots__"];

/// A first plan for the projects among these files.
pub(crate) fn first_plan(files: &dyn Files) -> DraftPlan {
    let mut draft = DraftPlan::find(files, ECOSYSTEMS);
    draft.criteria.iter_mut().for_each(|(_, recipe)| recipe.protect_named_tests(is_test_file));
    draft
}

/// What every runner in a command's output reported.
pub(crate) fn read_output(log: &Path) -> io::Result<Results> {
    reading::read(log, || {
        ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.readers()).chain([formats::tap_reader()]).collect()
    })
}

/// A JSON report in an ecosystem's own format, or else in Jest's, which several runners write.
pub(crate) fn read_json_report(file: &Path) -> io::Result<Results> {
    ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.read_json_report(file)).map_or_else(|| read_jest_json(file), Ok)
}

/// The default for a criterion's `test_files`.
pub(crate) fn is_test_file(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    folders.split('/').any(|folder| TEST_FOLDERS.contains(&folder))
        || ["_test.", ".test.", ".spec."].iter().any(|mark| name.contains(mark))
        || [".snap", ".golden"].iter().any(|ending| name.ends_with(ending))
        || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.is_test_file(name))
}

/// Whether the source of a test file has a hook that decides which tests are run.
pub(crate) fn chooses_tests(text: &str) -> bool {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.selection_hooks()).any(|hook| text.contains(hook))
}

/// The settings for a purpose that a file may hold.
pub(crate) fn settings_in(path: &str, purpose: Purpose) -> impl Iterator<Item = &'static Settings> {
    let all = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.settings());
    all.filter(move |settings| settings.purpose == purpose && settings.lie_in(path))
}

/// The change's version of a file with these settings as the base has them. `None` if they are the same already.
pub(crate) fn restore<'a>(
    settings: impl Iterator<Item = &'a Settings>,
    path: &str,
    own: &str,
    base: &str,
    command: &str,
) -> Option<String> {
    settings.fold(None, |restored: Option<String>, settings| {
        settings.restore(path, restored.as_deref().unwrap_or(own), base, command).or(restored)
    })
}

/// The command with its runner told to run little more than these tests. `None` if no runner in it can be told.
pub(crate) fn narrow(command: &str, tests: &[&TestName], files: &dyn Files) -> Option<String> {
    let narrowing = |simple: shell::SimpleCommand| {
        let arguments = ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.narrow(&simple, tests, files))?;
        Some(appending(&simple, &arguments))
    };
    // With two runners, neither is known to hold the tests.
    let [edit] = &shell::commands(command).into_iter().filter_map(narrowing).collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(syntax::apply(command, [edit]))
}

/// Whether [`shard`] leaves any test out.
pub(crate) fn can_shard(command: &str) -> bool {
    runner_to_shard(command).is_some()
}

/// The command with its runner told to run one shard's share of the tests.
pub(crate) fn shard(command: &str, shard: Shard, files: &dyn Files) -> String {
    let edit = runner_to_shard(command).map(|(runner, ecosystem)| appending(&runner, &ecosystem.shard(shard, files)));
    syntax::apply(command, &edit)
}

/// Only a runner that ends the command is split, since one with an empty share may fail and keep the rest from running.
fn runner_to_shard(command: &str) -> Option<(shell::SimpleCommand, &'static dyn Ecosystem)> {
    let last = shell::commands(command).into_iter().find(|simple| simple.range.end >= command.trim_end().len())?;
    let ecosystem = ECOSYSTEMS.iter().find(|ecosystem| ecosystem.can_shard(&last))?;
    Some((last, *ecosystem))
}

fn appending(command: &shell::SimpleCommand, arguments: &[String]) -> Edit {
    let text = arguments.iter().fold(String::new(), |text, argument| text + " " + &shell_word(argument));
    Edit::insert(command.range.end, text)
}

/// Whether a failing test keeps the rest of the command from running.
pub(crate) fn stops_at_a_failure(command: &str) -> bool {
    let stops = |simple: &shell::SimpleCommand| {
        let mut ecosystems = ECOSYSTEMS.iter().filter_map(|ecosystem| ecosystem.fails_fast(simple));
        ecosystems.any(|fails_fast| fails_fast || simple.guards_the_rest)
    };
    shell::commands(command).iter().any(stops)
}

/// Whether the command's tests are whole programs, which pass if they exit with success.
pub(crate) fn runs_programs(command: &str) -> bool {
    let runs_them = |simple: &shell::SimpleCommand| ECOSYSTEMS.iter().any(|ecosystem| ecosystem.runs_programs(simple));
    is_counted_as_one(command) || shell::commands(command).iter().any(runs_them)
}

/// The files whose edits [`suspect_build_edit`] judges. They list sources, so they are code even among tests.
pub(crate) fn build_files(command: &str, dir: &str, files: &dyn Files) -> Vec<String> {
    let index = Index::of(files);
    let folder = index.top().child(dir);
    let calls = shell::commands(command);
    calls.iter().flat_map(|call| ECOSYSTEMS.iter().flat_map(|tool| tool.build_files(call, &folder))).collect()
}

/// An edit of the build files that a command in `dir` obeys, if it could change what the tests show.
pub(crate) fn suspect_build_edit(command: &str, dir: &str, before: &dyn Files, after: &dyn Files) -> Option<BuildEdit> {
    let (before, after) = (Index::of(before), Index::of(after));
    let (before, after) = (before.top().child(dir), after.top().child(dir));
    let calls = shell::commands(command);
    calls.iter().find_map(|call| ECOSYSTEMS.iter().find_map(|tool| tool.suspect_build_edit(call, &before, &after)))
}

/// Whether most of the command's time goes into building, so that it gains from waiting for the base's build.
pub(crate) fn compiles(command: &str) -> bool {
    let words = || command.split(|c: char| c.is_whitespace() || "/;&|(".contains(c));
    ECOSYSTEMS.iter().any(|ecosystem| words().any(|word| ecosystem.compilers().contains(&word)))
}

/// Whether a setup only calls package managers, which take no source file from git or from a folder's listing.
pub(crate) fn only_installs(setup: &str) -> bool {
    let installs = |simple: &shell::SimpleCommand| ECOSYSTEMS.iter().any(|ecosystem| ecosystem.installs(simple));
    let commands = shell::commands(setup);
    !commands.is_empty()
        && commands.iter().all(|simple| installs(simple) || ["cd", ".", "test"].contains(&simple.program()))
}

/// Whether [`part_read_by_setup`] could leave out some of this file.
pub(crate) fn is_partly_read_by_setup(path: &str) -> bool {
    let has_settings =
        [Purpose::Tests, Purpose::Lint].iter().flat_map(|purpose| settings_in(path, *purpose)).any(Settings::are_keys);
    has_settings || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.may_declare_the_version(path))
}

/// What a setup that only installs can depend on in a file that it reads.
pub(crate) fn part_read_by_setup(setup: &str, path: &str, text: &str) -> String {
    if let Some(part) = ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.version_part(setup, path, text)) {
        return part;
    }
    let settings = [Purpose::Tests, Purpose::Lint].into_iter().flat_map(|purpose| settings_in(path, purpose));
    settings.fold(text.to_owned(), |text, settings| settings.removed_from(&text).unwrap_or(text))
}

pub(crate) fn products() -> impl Iterator<Item = &'static Product> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.products())
}

/// Globs for the sources that must look changed and the products that must go, because the build tool would not
/// notice these differences by itself.
pub(crate) fn stale(differences: &[Difference<'_>], files: &dyn Files) -> Vec<String> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.stale(differences, files)).collect()
}

/// The variables that a suite runs with.
pub(crate) fn suite_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.suite_variables()).copied()
}

#[cfg(test)]
mod tests;
