//! How the work differs from another tree, split into its code and its test side.

use std::collections::{BTreeSet, HashSet};

use super::run::SuiteRun;
use super::sources::{SourceFile, Sources, TestSource};
use crate::ecosystem::{self, Files, Purpose};
use crate::plan::PlannedCriterion;
use crate::support::diff::added_lines;
use crate::support::error::Result;
use crate::support::text::file_name;
use crate::syntax::{self, Declaration, Edit, RegionKind, Token, TokenKind};
use crate::workspace::Tree;

/// One tree, with those of its files that differ from the other's.
pub(super) struct Version {
    pub(super) tree: Tree,
    pub(super) sources: Sources,
}

pub(super) struct Change {
    pub(super) before: Version,
    pub(super) after: Version,
    /// The differing files that belong to the test side as a whole.
    pub(super) test_files: BTreeSet<String>,
    /// The other differing files in which tests or a runner's settings differ.
    pub(super) mixed_files: BTreeSet<String>,
    /// The differing files in which anything else differs.
    pub(super) code_files: BTreeSet<String>,
}

/// Whether a path belongs to the test side by its name alone.
pub(super) fn is_test_file(criterion: &PlannedCriterion, path: &str) -> bool {
    criterion.test_files().map_or_else(|| ecosystem::is_test_file(path), |globs| globs.matches(path))
        || ecosystem::settings_in(path, Purpose::Tests).any(ecosystem::Settings::fill_the_file)
}

impl Change {
    /// `run` is a run of `before`, whose runner may name test files that are in no usual place.
    pub(super) fn read(
        criterion: &PlannedCriterion,
        before: Tree,
        after: Tree,
        run: Option<&SuiteRun>,
    ) -> Result<Self> {
        let paths = after.differing(&before);
        let version = |tree: Tree| Sources::read(&tree, &paths).map(|sources| Version { tree, sources });
        let (test_files, mixed_files, code_files) = Default::default();
        let mut change = Self { before: version(before)?, after: version(after)?, test_files, mixed_files, code_files };
        let named = run.map(|run| change.files_named_by(run, &paths)).unwrap_or_default();
        let modules = change.test_modules(&paths)?;
        let command = criterion.command().unwrap_or_default();
        let build_files = ecosystem::build_files(command, criterion.dir(), &change.before.tree);
        for path in paths {
            let is_named_for_tests = is_test_file(criterion, &path) && !build_files.contains(&path);
            if is_named_for_tests || named.contains(&path) || modules.contains(&path) {
                change.test_files.insert(path);
                continue;
            }
            let [before, after] = [&change.before, &change.after].map(|version| version.sources.get(&path));
            let settings = ecosystem::settings_in(&path, Purpose::Tests);
            let edits_settings = after.is_some_and(|own| {
                ecosystem::restore(settings, &path, &own.text, change.before.sources.text(&path), command).is_some()
            });
            let edits_tests = before.map(|file| file.inline_tests()).unwrap_or_default()
                != after.map(|file| file.inline_tests()).unwrap_or_default();
            let keeps_its_code =
                edits_tests && before.zip(after).is_some_and(|(before, after)| before.code() == after.code());
            if edits_settings || edits_tests {
                change.mixed_files.insert(path.clone());
            }
            if !keeps_its_code {
                change.code_files.insert(path);
            }
        }
        Ok(change)
    }

    /// Files that hold tests which ran and no code that is tested, such as a README with doctests.
    fn files_named_by(&self, run: &SuiteRun, paths: &[String]) -> HashSet<String> {
        let groups: HashSet<&str> = run.tests.keys().map(|test| &*test.group).collect();
        let is_a_test = |path: &&String| groups.contains(&***path) || self.bends_an_included_example(path, run);
        let documents = paths.iter().filter(|path| syntax::language_of(path).is_none()).filter(is_a_test).cloned();
        let located =
            self.before.sources.locate(run.tests.keys().filter(|test| !test.is_doctest && !test.group.is_empty()));
        let is_inline = |file: &SourceFile| {
            file.outline
                .iter()
                .flat_map(|outline| &outline.regions)
                .any(|region| matches!(region.kind, RegionKind::Items { .. }))
        };
        located
            .values()
            .filter(|test| !is_inline(&test.file))
            .map(|test| test.file.path.clone())
            .chain(documents)
            .collect()
    }

    /// Whether this is a document whose examples Rust runs as doctests of another file, and one has lost a value.
    fn bends_an_included_example(&self, path: &str, run: &SuiteRun) -> bool {
        let literals = |version: &Version| syntax::literals_in_examples(version.sources.text(path));
        if syntax::is_subsequence(literals(&self.before), literals(&self.after)) {
            return false;
        }
        let (tree, name) = (&self.before.tree, file_name(path));
        let includes_it = |source: &str| {
            let text = tree.text(source).unwrap_or_default();
            text.lines().any(|line| line.contains("doc = include_str!") && line.contains(name))
        };
        // Rustdoc names either the document or the file that includes it, and either from its own folder.
        let doctests = run.tests.keys().filter(|test| test.is_doctest);
        let named: BTreeSet<&str> = doctests.filter_map(|test| test.group.rsplit(' ').next()).collect();
        named.into_iter().filter(|file| !file.is_empty()).any(|file| {
            file_name(file) == name || tree.paths().filter(|source| source.ends_with(file)).any(includes_it)
        })
    }

    /// Files that are only compiled for tests, because of how another file declares them.
    fn test_modules(&self, paths: &[String]) -> Result<HashSet<String>> {
        let declarations = |path: &str| {
            syntax::language_of(path).map(|language| language.module_declarations(path)).unwrap_or_default()
        };
        let mut modules = HashSet::new();
        for (version, is_the_base) in [(&self.before, true), (&self.after, false)] {
            let own: Vec<&String> = paths.iter().filter(|path| self.before.tree.has(path) == is_the_base).collect();
            let parents: BTreeSet<String> =
                own.iter().flat_map(|path| declarations(path)).map(|(parent, _)| parent).collect();
            let parents = Sources::read(
                &version.tree,
                &parents.into_iter().filter(|parent| version.tree.has(parent)).collect::<Vec<_>>(),
            )?;
            let is_declared = |(parent, declaration): &(String, String)| {
                parents
                    .get(parent)
                    .is_some_and(|file| file.inline_tests().iter().any(|item| item.ends_with(declaration)))
            };
            modules.extend(own.into_iter().filter(|path| declarations(path).iter().any(is_declared)).cloned());
        }
        Ok(modules)
    }

    pub(super) fn edits_tests(&self) -> bool {
        !self.test_files.is_empty() || !self.mixed_files.is_empty()
    }

    /// The lines that only the work's version of a file has, counted from one.
    pub(super) fn added_line_numbers(&self, file: &SourceFile) -> HashSet<usize> {
        let added = added_lines(self.before.sources.text(&file.path), &file.text);
        added.into_iter().map(|(number, _)| number).collect()
    }

    pub(super) fn edited_test_files(&self) -> impl Iterator<Item = &String> {
        self.test_files.union(&self.mixed_files)
    }

    /// The tests that only the work defines, and that a run of it did not execute.
    pub(super) fn new_tests_left_out_of(&self, run: &SuiteRun) -> Vec<TestSource> {
        let names = run.tests.iter().filter(|(_, cases)| cases.ran() > 0).map(|(name, _)| name);
        let located = self.after.sources.locate(names);
        let executed: HashSet<_> = located.values().map(TestSource::key).collect();
        let title = |test: &TestSource| (test.scope.clone(), test.name.clone());
        let old: HashSet<_> = self.before.sources.definitions().map(|test| title(&test)).collect();
        let new = self.after.sources.definitions().filter(|test| !test.is_doctest && !old.contains(&title(test)));
        new.filter(|test| !executed.contains(&test.key())).collect()
    }

    /// The declarations of the differing files, on the test side or in the code.
    pub(super) fn declarations<'a>(
        &'a self,
        version: &'a Version,
        on_the_test_side: bool,
    ) -> impl Iterator<Item = (&'a SourceFile, &'a Declaration)> {
        let all = version
            .sources
            .outlines()
            .flat_map(|(file, outline)| outline.declarations.iter().map(move |declaration| (&**file, declaration)));
        all.filter(move |(file, declaration)| {
            (declaration.is_test_code || self.test_files.contains(&file.path)) == on_the_test_side
        })
    }

    /// The tokens on the test side of the differing files that are in no test: helpers, fixtures and constants.
    pub(super) fn support<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a Token> {
        version.sources.outlines().flat_map(move |(file, outline)| {
            let is_a_test_file = self.test_files.contains(&file.path);
            outline
                .support
                .iter()
                .filter(move |(_, is_test_code)| is_a_test_file || *is_test_code)
                .map(|(token, _)| token)
        })
    }

    /// The names by which tests could use a helper or a data file that was edited, and not only added to.
    pub(super) fn edited_support(&self) -> HashSet<&str> {
        let now: HashSet<(&str, &[Token])> =
            self.declarations(&self.after, true).map(|(_, found)| (&*found.name, &*found.tokens)).collect();
        let still_named: HashSet<&str> = now.iter().map(|(name, _)| *name).collect();
        let is_a_value = |found: &Declaration| found.required_parameters.is_none();
        let has_only_grown = |old: &Declaration| {
            is_a_value(old)
                && now.iter().any(|(name, new)| *name == old.name && syntax::is_subsequence(&old.tokens, *new))
        };
        let helpers = self.declarations(&self.before, true).map(|(_, old)| old);
        let helpers = helpers.filter(|old| {
            still_named.contains(&*old.name) && !now.contains(&(&*old.name, &*old.tokens)) && !has_only_grown(old)
        });

        let data =
            self.test_files.iter().filter(|path| syntax::language_of(path).is_none() && self.before.tree.has(path));
        let data = data.filter(|path| {
            !syntax::is_subsequence(self.before.sources.text(path).lines(), self.after.sources.text(path).lines())
        });
        helpers
            .map(|old| &*old.name)
            .chain(data.filter_map(|path| file_name(path).split('.').next()))
            .filter(|name| !name.is_empty())
            .collect()
    }
}

impl SourceFile {
    /// The test items and the doctests of a source file.
    pub(super) fn inline_tests(&self) -> Vec<&str> {
        let Some(outline) = &self.outline else { return Vec::new() };
        let items = outline.regions.iter().filter(|region| matches!(region.kind, RegionKind::Items { .. }));
        let doctests = outline.tests.iter().filter(|test| test.is_doctest);
        items.map(|region| &self.text[region.range.clone()]).chain(doctests.map(|test| &*test.text)).collect()
    }

    /// Returns the lines outside its tests, so that an edit to tests alone is not taken for a change of code.
    fn code(&self) -> Vec<String> {
        let regions = self.outline.iter().flat_map(|outline| &outline.regions);
        let tests =
            regions.filter(|region| !matches!(region.kind, RegionKind::Documentation { has_examples: false, .. }));
        let removals: Vec<Edit> =
            tests.map(|region| Edit { range: region.range.clone(), text: String::new() }).collect();
        syntax::apply(&self.text, &removals).lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect()
    }
}

/// Whether a test names one of these, as an identifier or inside a string.
pub(super) fn mentions<'a>(tokens: impl IntoIterator<Item = &'a Token>, names: &HashSet<&str>) -> bool {
    tokens.into_iter().any(|token| match token.kind {
        TokenKind::Name => names.contains(&*token.text),
        TokenKind::Text => token.text.split(['/', '.']).any(|part| names.contains(part)),
        TokenKind::Number | TokenKind::Constant | TokenKind::Symbol => false,
    })
}
