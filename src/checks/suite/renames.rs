//! What the work has only renamed or moved, which its tests may follow.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::change::{Change, Version};
use crate::ecosystem::Files;
use crate::syntax::{Renames, TokenKind};

#[derive(PartialEq, Eq, Hash)]
struct Signature<'a> {
    path: &'a str,
    name: &'a str,
    parameters: Option<usize>,
}

impl Change {
    /// What the work did to the names in its code.
    pub(super) fn renames(&self) -> Renames<'_> {
        let (before, now) = (self.signatures(&self.before), self.signatures(&self.after));
        // They are counted, because two classes of one file may each have a method of one name.
        let fewer = before.iter().filter(|(signature, count)| now.get(signature).is_none_or(|left| left < count));
        let redeclared: HashSet<&str> = fewer.map(|(signature, _)| signature.name).collect();

        let [names_before, names_now]: [HashSet<&str>; 2] =
            [&self.before, &self.after].map(|version| self.names_in_the_code(version).collect());
        let vanished = names_before.difference(&names_now).filter(|name| !name.starts_with(char::is_uppercase));
        Renames {
            changed: vanished.chain(&redeclared).copied().collect(),
            redeclared,
            added: names_now.difference(&names_before).copied().collect(),
            declared: now.keys().map(|signature| signature.name).collect(),
        }
    }

    fn signatures<'a>(&'a self, version: &'a Version) -> HashMap<Signature<'a>, usize> {
        let mut counts = HashMap::new();
        for (file, found) in self.declarations(version, false) {
            let signature = Signature { path: &file.path, name: &found.name, parameters: found.required_parameters };
            *counts.entry(signature).or_default() += 1;
        }
        counts
    }

    fn names_in_the_code<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a str> {
        let code = version.sources.outlines().filter(|(file, _)| self.code_files.contains(&file.path));
        let tokens = code.flat_map(|(_, outline)| &outline.support).filter(|(_, is_test_code)| !is_test_code);
        tokens.filter(|(token, _)| token.kind == TokenKind::Name).map(|(token, _)| &*token.text)
    }

    /// The test files whose whole folder has moved to a new place, at both their paths. A file that moves alone, as
    /// from `valid` to `invalid`, may now mean something else.
    pub(super) fn moved_test_files(&self) -> HashSet<&str> {
        let (before, after) = (&self.before.tree, &self.after.tree);
        let [folders_before, folders_now]: [HashSet<&Path>; 2] =
            [before, after].map(|tree| tree.paths().filter_map(|path| Path::new(path).parent()).collect());
        let lies_in =
            |path: &str, folders: &HashSet<&Path>| Path::new(path).parent().is_some_and(|own| folders.contains(own));
        let mut moves = after.moves_from(before);
        moves.retain(|[from, to]| !lies_in(from, &folders_now) && !lies_in(to, &folders_before));
        moves.into_iter().filter(|paths| paths.iter().all(|path| self.test_files.contains(*path))).flatten().collect()
    }
}
