//! A tree with the code of one version and the test side of the other.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;

use super::change::{Change, Version};
use super::sources::SourceFile;
use crate::ecosystem::{self, Purpose};
use crate::support::text::file_name;
use crate::syntax::{self, Edit, Region, RegionKind};
use crate::workspace::Tree;

pub(super) struct MixedTree {
    pub(super) tree: Tree,
    /// What gave each source file the other version's inline tests, as edits to its own text.
    pub(super) edits: BTreeMap<String, Vec<Edit>>,
}

impl MixedTree {
    /// The work's code under the other tree's tests.
    pub(super) fn old_tests(change: &Change, command: &str) -> Self {
        Self::of(change, &change.after, &change.before, command, |_| true)
    }

    /// The other tree's code under the work's tests.
    pub(super) fn new_tests(change: &Change, command: &str) -> Self {
        Self::of(change, &change.before, &change.after, command, |_| true)
    }

    /// As [`old_tests`](Self::old_tests), but with the new test files that the new code names, and may need in order to build.
    pub(super) fn old_tests_with_what_the_code_names(change: &Change, command: &str) -> Self {
        let is_named = |path: &str| {
            let name = file_name(path);
            // A makefile names a program, and leaves it to a pattern to find the source.
            let name = [".c", ".cc", ".cpp"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
            syntax::language_of(path).is_none()
                && change.code_files.iter().any(|code| change.after.sources.text(code).contains(name))
        };
        Self::of(change, &change.after, &change.before, command, |path| change.before.tree.has(path) || !is_named(path))
    }

    /// The work's tests, where they take the place of old ones, on the other tree's data, settings and plug-ins.
    pub(super) fn old_data(change: &Change, command: &str) -> Tree {
        let is_rewritten = |path: &str| {
            let outline = change
                .after
                .sources
                .get(path)
                .or(change.before.sources.get(path))
                .and_then(|file| file.outline.as_ref());
            let is_a_setting = ecosystem::settings_in(path, Purpose::Tests).next().is_some();
            !is_a_setting && outline.is_some_and(|outline| change.before.tree.has(path) || !outline.tests.is_empty())
        };
        // Data that has moved with its tests is still the old data.
        let moved = change.moved_test_files();
        let is_restored = |path: &OsStr| {
            path.to_str()
                .is_some_and(|path| change.test_files.contains(path) && !is_rewritten(path) && !moved.contains(path))
        };
        change.after.tree.with_files_of(&change.before.tree, &is_restored).with_bytes(settings(
            change,
            &change.after,
            &change.before,
            command,
        ))
    }

    /// The work under the other tree's settings and plug-ins, such as a `conftest.py` that says what to collect.
    pub(super) fn old_settings(change: &Change, command: &str) -> Tree {
        let is_a_setting = |path: &str| {
            let ignores_tests = || ecosystem::chooses_tests(change.after.sources.text(path));
            change.test_files.contains(path)
                && (ecosystem::settings_in(path, Purpose::Tests).next().is_some() || ignores_tests())
        };
        let restored =
            change.after.tree.with_files_of(&change.before.tree, &|path| path.to_str().is_some_and(is_a_setting));
        restored.with_bytes(settings(change, &change.after, &change.before, command))
    }

    fn of(change: &Change, code: &Version, tests: &Version, command: &str, is_swapped: impl Fn(&str) -> bool) -> Self {
        let is_the_tests =
            |path: &OsStr| change.test_files.contains(&*path.to_string_lossy()) && is_swapped(&path.to_string_lossy());
        let edits = inline_edits(change, code, tests);
        let sources = edits.iter().map(|(path, edits)| (path.clone(), syntax::apply(code.sources.text(path), edits)));
        let tree = code
            .tree
            .with_files_of(&tests.tree, &is_the_tests)
            .with_bytes(sources.chain(settings(change, code, tests, command)));
        Self { tree, edits }
    }
}

fn settings(change: &Change, code: &Version, tests: &Version, command: &str) -> Vec<(String, String)> {
    let restore = |path: &String| {
        let settings = ecosystem::settings_in(path, Purpose::Tests);
        Some((
            path.clone(),
            ecosystem::restore(settings, path, &code.sources.get(path)?.text, tests.sources.text(path), command)?,
        ))
    };
    change.mixed_files.iter().filter_map(restore).collect()
}

fn inline_edits(change: &Change, code: &Version, tests: &Version) -> BTreeMap<String, Vec<Edit>> {
    let (hosts, donors) = (mixed_sources(change, code), mixed_sources(change, tests));
    let mut edits: BTreeMap<String, Vec<Edit>> = BTreeMap::new();
    for host in &hosts {
        let items = regions(host).filter(|region| matches!(region.kind, RegionKind::Items { .. }));
        edits
            .entry(host.path.clone())
            .or_default()
            .extend(items.map(|region| Edit { range: region.range.clone(), text: String::new() }));
    }
    for donor in &donors {
        let namesake = hosts.iter().copied().find(|host| host.path == donor.path);
        let new_home = home_of_the_tests(donor, namesake, &hosts);
        for region in regions(donor) {
            let text = &donor.text[region.range.clone()];
            let placed = match &region.kind {
                // A declaration of another file stays beside that file.
                RegionKind::Items { container } if text.ends_with(';') && text.contains("mod ") => {
                    namesake.and_then(|host| append(host, container, text))
                }
                RegionKind::Items { container } => new_home.and_then(|host| append(host, container, text)),
                RegionKind::Documentation { item, has_examples: true } => {
                    let others = hosts.iter().copied().filter(|host| {
                        !item.ends_with("::")
                            && !item.is_empty()
                            && tests.sources.get(&host.path).is_none_or(|old| documentation(old, item).is_none())
                    });
                    let mut homes = namesake.into_iter().chain(others);
                    homes.find_map(|host| {
                        Some((host, Edit { range: documentation(host, item)?.range.clone(), text: text.to_owned() }))
                    })
                }
                RegionKind::Documentation { has_examples: false, .. } => None,
            };
            if let Some((host, edit)) = placed {
                edits.entry(host.path.clone()).or_default().push(edit);
            }
        }
    }
    edits.retain(|_, edits| !edits.is_empty());
    edits
}

fn mixed_sources<'a>(change: &Change, version: &'a Version) -> Vec<&'a SourceFile> {
    change
        .mixed_files
        .iter()
        .filter_map(|path| version.sources.get(path))
        .map(|file| &**file)
        .filter(|file| file.outline.is_some())
        .collect()
}

fn regions(file: &SourceFile) -> impl Iterator<Item = &Region> {
    file.outline.iter().flat_map(|outline| &outline.regions)
}

fn documentation<'a>(file: &'a SourceFile, of: &str) -> Option<&'a Region> {
    let mut all =
        regions(file).filter(|region| matches!(&region.kind, RegionKind::Documentation { item, .. } if item == of));
    let first = all.next()?;
    // Two items of one path, such as the halves of a `cfg` pair, cannot be told apart.
    all.find(|region| matches!(region.kind, RegionKind::Documentation { has_examples: true, .. })).or(Some(first))
}

/// An inline test follows its code: to the file that now has most of the tests, once its own has none of them.
fn home_of_the_tests<'a>(
    donor: &SourceFile,
    namesake: Option<&'a SourceFile>,
    hosts: &[&'a SourceFile],
) -> Option<&'a SourceFile> {
    let names = |file: &SourceFile| -> HashSet<String> {
        file.outline
            .iter()
            .flat_map(|outline| &outline.tests)
            .filter(|test| !test.is_doctest)
            .map(|test| test.name.clone())
            .collect()
    };
    let wanted = names(donor);
    let shared = |host: &SourceFile| names(host).intersection(&wanted).count();
    let moved = || hosts.iter().copied().max_by_key(|host| shared(host)).filter(|host| shared(host) > 0);
    namesake.filter(|host| shared(host) > 0).or_else(moved).or(namesake).or_else(|| renamed(donor, hosts))
}

/// The file whose inline tests have most of the donor's lines. Tests that a macro makes have no names to follow.
fn renamed<'a>(donor: &SourceFile, hosts: &[&'a SourceFile]) -> Option<&'a SourceFile> {
    fn lines(file: &SourceFile) -> HashSet<&str> {
        file.inline_tests().into_iter().flat_map(str::lines).map(str::trim).collect()
    }
    let wanted = lines(donor);
    let shared = |host: &SourceFile| lines(host).intersection(&wanted).count();
    hosts.iter().copied().max_by_key(|host| shared(host)).filter(|host| shared(host) * 2 > wanted.len())
}

fn append<'a>(host: &'a SourceFile, container: &str, item: &str) -> Option<(&'a SourceFile, Edit)> {
    let (_, end) = host.outline.as_ref()?.containers.iter().find(|(path, _)| path == container)?;
    Some((host, Edit::insert(*end, format!("\n{item}\n"))))
}
