//! The source files of a tree that have been read, and which of their definitions each test is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use rayon::prelude::*;

use crate::contract::Finding;
use crate::ecosystem::Files;
use crate::support::error::Result;
use crate::syntax::{self, Definition, Outline, TestName};
use crate::workspace::Tree;

/// A search for a name reads no more files, so that a huge tree cannot stall it.
const MOST_FILES_SEARCHED: usize = 20_000;
const MOST_FILES_PARSED: usize = 1000;

pub(super) struct SourceFile {
    pub(super) path: String,
    pub(super) text: String,
    /// `None` for data, for an unknown language and for a file that does not parse.
    pub(super) outline: Option<Outline>,
}

#[derive(Clone, Default)]
pub(super) struct Sources(BTreeMap<String, Arc<SourceFile>>);

/// A definition, and the file that it is in.
#[derive(Clone)]
pub(super) struct TestSource {
    pub(super) file: Arc<SourceFile>,
    index: usize,
}

impl Deref for TestSource {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.file.outline.as_ref().expect("a definition comes from an outline").tests[self.index]
    }
}

impl TestSource {
    /// The same for all the tests that one definition makes.
    pub(super) fn key(&self) -> (&str, usize) {
        (&self.file.path, self.index)
    }

    pub(super) fn place(&self, finding: Finding) -> Finding {
        finding.at(&self.file.path, Some(self.line))
    }
}

impl Sources {
    pub(super) fn read(tree: &Tree, paths: &[String]) -> Result<Self> {
        let mut sources = Self::default();
        sources.add(tree, paths, |_| true)?;
        Ok(sources)
    }

    /// Also reads the wanted source files that hold any of these words.
    pub(super) fn search<'a>(
        &mut self,
        tree: &Tree,
        is_wanted: impl Fn(&str) -> bool,
        words: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let Ok(words) = AhoCorasick::new(words.into_iter().filter(|word| !word.is_empty())) else { return Ok(()) };
        let unread = tree.paths().filter(|path| words.patterns_len() > 0 && !self.0.contains_key(*path));
        let paths: Vec<String> = unread
            .filter(|path| syntax::language_of(path).is_some() && is_wanted(path))
            .take(MOST_FILES_SEARCHED)
            .map(str::to_owned)
            .collect();
        let mut room = MOST_FILES_PARSED;
        self.add(tree, &paths, |text| {
            words.is_match(text) && room.checked_sub(1).inspect(|left| room = *left).is_some()
        })
    }

    /// Also reads the files that may define these tests.
    pub(super) fn search_for(&mut self, tree: &Tree, tests: &[&TestName]) -> Result<()> {
        let may_hold = |path: &str| {
            let language = syntax::language_of(path);
            language.is_some_and(|language| {
                tests
                    .iter()
                    .any(|test| (0..=test.scope.len()).any(|inner| language.may_hold(path, &test.scope[inner..], test)))
            })
        };
        self.search(tree, may_hold, tests.iter().filter_map(|test| test.name.split(' ').max_by_key(|word| word.len())))
    }

    fn add(&mut self, tree: &Tree, paths: &[String], mut is_wanted: impl FnMut(&str) -> bool) -> Result<()> {
        for paths in paths.chunks(512) {
            let texts = paths
                .iter()
                .zip(tree.texts(paths)?)
                .filter_map(|(path, text)| Some((path, text.filter(|text| is_wanted(text))?)));
            let parse = |(path, text): (&String, String)| {
                (path.clone(), Arc::new(SourceFile { path: path.clone(), outline: syntax::outline(path, &text), text }))
            };
            self.0.par_extend(texts.collect::<Vec<_>>().into_par_iter().map(parse));
        }
        Ok(())
    }

    pub(super) fn get(&self, path: &str) -> Option<&Arc<SourceFile>> {
        self.0.get(path)
    }

    pub(super) fn text(&self, path: &str) -> &str {
        self.get(path).map_or("", |file| &file.text)
    }

    pub(super) fn outlines(&self) -> impl Iterator<Item = (&Arc<SourceFile>, &Outline)> {
        self.0.values().filter_map(|file| Some((file, file.outline.as_ref()?)))
    }

    pub(super) fn definitions(&self) -> impl Iterator<Item = TestSource> {
        self.outlines()
            .flat_map(|(file, outline)| (0..outline.tests.len()).map(|index| TestSource { file: file.clone(), index }))
    }

    /// The definition of each of these tests, as far as the files that have been read hold it.
    pub(super) fn locate<'a>(
        &self,
        tests: impl IntoIterator<Item = &'a TestName>,
    ) -> HashMap<&'a TestName, TestSource> {
        let definitions: Vec<TestSource> = self.definitions().collect();
        let mut by_last_word: HashMap<Option<&str>, Vec<&TestSource>> = HashMap::new();
        definitions
            .iter()
            .for_each(|definition| by_last_word.entry(definition.last_word()).or_default().push(definition));
        let candidates = |test: &'a TestName| {
            // A module's doctest is named after the module, or not at all.
            let words = [test.name.rsplit(' ').next(), None].into_iter().chain(test.is_doctest.then_some(Some("")));
            words
                .flat_map(|word| by_last_word.get(&word))
                .flatten()
                .copied()
                .filter(|definition| definition.is_doctest == test.is_doctest)
        };

        let (mut found, mut unmatched) = (HashMap::new(), Vec::new());
        for test in tests {
            let title = test.title();
            let is_it = |definition: &&TestSource| {
                let path = &definition.file.path;
                let is_its_file =
                    syntax::language_of(path).is_some_and(|language| language.may_hold(path, &definition.scope, test));
                is_its_file && (test.is_doctest || definition.answers_to(&title))
            };
            let precision = |definition: &&TestSource| {
                (
                    definition.name == test.name,
                    definition.scope.len(),
                    definition.name.len(),
                    definition.file.path.matches('/').count(),
                )
            };
            match candidates(test).filter(is_it).max_by_key(precision) {
                Some(definition) => drop(found.insert(test, definition.clone())),
                None => unmatched.push(test),
            }
        }
        // A test that is inherited runs under another class's name, and perhaps in another file.
        let claimed: HashSet<(String, usize)> =
            found.values().map(|definition: &TestSource| (definition.file.path.clone(), definition.index)).collect();
        for test in unmatched.into_iter().filter(|test| !test.scope.is_empty() && !test.is_doctest) {
            let is_inherited = |definition: &&TestSource| {
                definition.name == test.name
                    && !definition.scope.is_empty()
                    && !claimed.contains(&(definition.file.path.clone(), definition.index))
            };
            found.extend(candidates(test).find(is_inherited).map(|definition| (test, definition.clone())));
        }
        found
    }
}
