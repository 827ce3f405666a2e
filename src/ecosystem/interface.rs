//! What an ecosystem has to say about itself.

use std::path::Path;

use super::results::Reader;
use super::settings::Settings;
use crate::support::input::{SETTINGS_MIB, Source};
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

/// More names would make a command line too long, and save little.
pub(super) const MOST_NAMES: usize = 60;

pub(super) trait Ecosystem: Sync {
    /// How to set up and test the project in a folder, if it is one of this ecosystem's.
    fn recipe(&self, project: &Project<'_>) -> Option<Recipe>;
    /// One reader for each of its runners.
    fn readers(&self) -> Vec<Box<dyn Reader>>;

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
    /// If this starts one of its runners, whether that stops at the first failure.
    fn fails_fast(&self, _command: &SimpleCommand) -> Option<bool> {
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

/// A file that is not as it was when the products were built.
pub(crate) struct Difference<'a> {
    pub(crate) path: &'a str,
    pub(crate) is_added_or_removed: bool,
}

/// The files of a tree.
pub(crate) trait Files {
    fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_>;
    fn text(&self, path: &str) -> Option<String>;
}

/// How one ecosystem's tests are run. It names the runner itself, and not a script that a change could redefine.
#[derive(Default)]
pub(super) struct Recipe {
    pub(super) ecosystem: &'static str,
    pub(super) test: String,
    pub(super) setup: String,
    /// All that setup needs. Empty when it needs the whole tree.
    pub(super) setup_inputs: Vec<String>,
    pub(super) protect: Vec<String>,
}

pub(super) struct Project<'a>(pub(super) &'a Path);

impl Project<'_> {
    pub(super) fn has(&self, path: &str) -> bool {
        self.0.join(path).exists()
    }

    pub(super) fn source(&self, path: &str) -> Option<Source> {
        Source::read(&self.0.join(path), SETTINGS_MIB).ok()
    }

    pub(super) fn text(&self, path: &str) -> String {
        self.source(path).map(|source| source.text).unwrap_or_default()
    }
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
        let position = self.words.iter().position(|word| word.rsplit('/').next() == Some(program))?;
        let is_an_operand =
            ["install", "add", "echo"].iter().any(|verb| self.words[..position].iter().any(|word| word == verb));
        (!is_an_operand).then(|| &self.words[position + 1..])
    }

    /// Whether any word is one of these flags, with or without a value.
    pub(super) fn has_flag(&self, flags: &[&str]) -> bool {
        self.words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
    }
}
