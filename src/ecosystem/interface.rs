//! What an ecosystem has to say about itself.

use std::path::Path;

pub(super) use super::folder::Files;
use super::folder::Folder;
use super::recipe::Recipe;
use super::results::{Reader, Results};
use super::settings::Settings;
use crate::contract::Shard;
use crate::support::text::file_name;
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

/// More names would make a command line too long, and save little.
pub(super) const MOST_NAMES: usize = 60;

pub(super) trait Ecosystem: Sync {
    /// How to set up, test and lint each of its projects in a repository.
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe>;
    /// Whether its projects often just call another ecosystem's tools, whose own recipe then comes first.
    fn wraps_others(&self) -> bool {
        false
    }
    /// One reader for each of its runners.
    fn readers(&self) -> Vec<Box<dyn Reader>> {
        Vec::new()
    }

    /// The results in a JSON report, if one of its runners wrote it in a format of its own.
    fn read_json_report(&self, _file: &Path) -> Option<Results> {
        None
    }

    /// Whether a file of this name belongs to the test side, wherever it lies.
    fn is_test_file(&self, _name: &str) -> bool {
        false
    }
    fn settings(&self) -> &'static [Settings] {
        &[]
    }
    /// The names by which code on the test side decides which tests are run.
    fn selection_hooks(&self) -> &'static [&'static str] {
        &[]
    }
    fn suite_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// If this starts one of its runners, the arguments that leave out most other tests.
    fn narrow(&self, _command: &SimpleCommand, _tests: &[&TestName], _files: &dyn Files) -> Option<Vec<String>> {
        None
    }
    /// Whether this starts a runner that [`shard`](Self::shard) has arguments for.
    fn can_shard(&self, _command: &SimpleCommand) -> bool {
        false
    }
    /// The arguments that leave out the other shards' tests. Every test must fall to some shard.
    fn shard(&self, _shard: Shard, _files: &dyn Files) -> Vec<String> {
        Vec::new()
    }
    /// If this starts one of its runners, whether that stops at the first failure.
    fn fails_fast(&self, _command: &SimpleCommand) -> Option<bool> {
        None
    }
    /// Whether this starts a runner whose tests are whole programs, of which it knows only the exit status.
    fn runs_programs(&self, _command: &SimpleCommand) -> bool {
        false
    }
    /// If this starts its build tool in this folder, the tool's files that it obeys.
    fn build_files(&self, _call: &SimpleCommand, _folder: &Folder<'_>) -> Vec<String> {
        Vec::new()
    }
    /// If this starts its build tool in these folders, an edit of the tool's files that could weaken the tests.
    fn suspect_build_edit(
        &self,
        _call: &SimpleCommand,
        _before: &Folder<'_>,
        _after: &Folder<'_>,
    ) -> Option<BuildEdit> {
        None
    }

    /// Whether this is one of its package managers, installing.
    fn installs(&self, _command: &SimpleCommand) -> bool {
        false
    }
    fn may_declare_the_version(&self, _path: &str) -> bool {
        false
    }
    /// If an install reads this source only for the project's version, the lines that could declare it.
    fn version_part(&self, _setup: &str, _path: &str, _text: &str) -> Option<String> {
        None
    }

    fn compilers(&self) -> &'static [&'static str] {
        &[]
    }
    fn products(&self) -> &'static [Product] {
        &[]
    }
    /// Globs for the sources and products that its build tool would wrongly take to be current.
    fn stale(&self, _differences: &[Difference<'_>], _files: &dyn Files) -> Vec<String> {
        Vec::new()
    }
}

/// A folder in which a tool keeps what it has built, and checks by itself whether that is still current.
pub(crate) struct Product {
    /// Its name, or the last parts of its path.
    pub(crate) folder: &'static str,
    /// Whether a file, by its path inside the folder, is the tool's own and not something that a test left there.
    pub(crate) holds: fn(&str) -> bool,
}

/// An edit of a file that says both how the code is built and how it is tested.
pub(crate) struct BuildEdit {
    pub(crate) path: String,
    pub(crate) line: Option<usize>,
    /// What it does, starting with a verb.
    pub(crate) what: String,
}

/// A file that is not as it was when the products were built.
pub(crate) struct Difference<'a> {
    pub(crate) path: &'a str,
    pub(crate) is_added_or_removed: bool,
}

pub(super) fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// The different values that these tests give, in order.
pub(super) fn distinct<'a>(tests: &[&'a TestName], part: impl Fn(&'a TestName) -> &'a str) -> Vec<&'a str> {
    tests.iter().map(|test| part(test)).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl SimpleCommand {
    /// The words after this program's name, which may follow a launcher such as `uv run` or `python -m`.
    pub(super) fn arguments_of(&self, program: &str) -> Option<&[String]> {
        let position = self.words.iter().position(|word| file_name(word) == program)?;
        let is_an_operand =
            ["install", "add", "echo"].iter().any(|verb| self.words[..position].iter().any(|word| word == verb));
        (!is_an_operand).then(|| &self.words[position + 1..])
    }

    /// Whether any word is one of these flags, with or without a value.
    pub(super) fn has_flag(&self, flags: &[&str]) -> bool {
        self.words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
    }
}
