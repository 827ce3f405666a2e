//! How one project is set up and checked.

use super::folder::Folder;
use crate::support::globs::Globs;

/// One criterion of a first plan. It names the runner itself, and not a script that a change could redefine.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(super) ecosystem: &'static str,
    pub(super) dir: String,
    /// The last part of its id.
    pub(super) name: String,
    pub(super) kind: RecipeKind,
    pub(super) command: String,
    pub(super) setup: Option<Install>,
    pub(super) junit: Option<&'static str>,
    /// Empty when it sees every file.
    pub(super) inputs: Vec<String>,
    pub(super) protect: Vec<String>,
    /// The tests that a command with no runner names. Those that are not on the test side are protected.
    pub(super) named_tests: Vec<String>,
    /// Whether the project has any tests yet.
    pub(super) has_tests: bool,
    /// Another way to run it, which `init` tries if this one does not pass on the base.
    pub(super) fallback: Option<Box<Recipe>>,
    pub(crate) known_failures: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RecipeKind {
    Suite,
    /// A required command whose exit status decides.
    Command,
    Linter,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Install {
    pub(super) dir: String,
    pub(super) command: String,
    /// A command that asks for less, which `init` tries if the first fails on the base.
    pub(super) lenient: Option<String>,
    /// Empty when it sees every file.
    pub(super) inputs: Vec<String>,
}

impl Install {
    pub(super) fn new(folder: &Folder<'_>, command: impl Into<String>) -> Self {
        Self { dir: folder.path.clone(), command: command.into(), lenient: None, inputs: Vec::new() }
    }
}

impl Recipe {
    pub(super) fn suite(ecosystem: &'static str, folder: &Folder<'_>, command: impl Into<String>) -> Self {
        Self {
            ecosystem,
            dir: folder.path.clone(),
            name: "tests".into(),
            kind: RecipeKind::Suite,
            command: command.into(),
            setup: None,
            junit: None,
            inputs: Vec::new(),
            protect: Vec::new(),
            named_tests: Vec::new(),
            has_tests: true,
            fallback: None,
            known_failures: Vec::new(),
        }
    }

    /// A linter or type checker of the same project.
    pub(super) fn linter(&self, name: &str, command: impl Into<String>) -> Self {
        let (name, command) = (name.to_owned(), command.into());
        Self { name, kind: RecipeKind::Linter, command, junit: None, fallback: None, ..self.clone() }
    }

    pub(crate) fn is_advisory(&self) -> bool {
        self.kind == RecipeKind::Linter
    }

    /// Whether it or its setup sees only some files.
    pub(crate) fn is_narrow(&self) -> bool {
        !self.inputs.is_empty() || self.setup.as_ref().is_some_and(|setup| !setup.inputs.is_empty())
    }

    /// No run takes these from the base, so an edit could gut them unseen.
    pub(super) fn protect_named_tests(&mut self, is_on_the_test_side: fn(&str) -> bool) {
        self.protect.extend(self.named_tests.iter().filter(|path| !is_on_the_test_side(path)).map(Globs::literal));
        self.fallback.iter_mut().for_each(|next| next.protect_named_tests(is_on_the_test_side));
    }

    /// The same, with this to try after its other fallbacks.
    pub(super) fn or_else(mut self, last: Self) -> Self {
        self.fallback = Some(self.fallback.take().map_or(last.clone(), |next| next.or_else(last)).into());
        self
    }

    /// The same with its lenient setup, if it has one.
    pub(crate) fn with_lenient_setup(&self) -> Option<Self> {
        let own = self.setup.as_ref()?;
        let setup = Some(Install { command: own.lenient.clone()?, lenient: None, ..own.clone() });
        let fallback = self.fallback.as_ref().and_then(|next| next.with_lenient_setup()).map(Box::new);
        Some(Self { setup, fallback, ..self.clone() })
    }

    /// What to try if it does not pass: its fallback, with every file in view.
    pub(crate) fn next_try(&self) -> Option<Self> {
        let mut other = self.fallback.as_deref().or(self.is_narrow().then_some(self))?.clone();
        other.inputs.clear();
        other.setup.iter_mut().for_each(|setup| setup.inputs.clear());
        Some(other)
    }
}

/// A glob for each of these names in a folder.
pub(super) fn globs_in(folder: &Folder<'_>, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| Globs::literal(folder.path_of(name))).collect()
}
