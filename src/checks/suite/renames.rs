//! What the work has only renamed or moved, which its tests may follow.

use std::collections::HashSet;

use super::change::{Change, Version};
use crate::syntax::{Renames, TokenKind};

impl Change {
    /// What the work did to the names in its code.
    pub(super) fn renames(&self) -> Renames<'_> {
        let signatures = |version| {
            self.declarations(version, false)
                .map(|(file, found)| (&*file.path, &*found.name, found.required_parameters))
        };
        let now: HashSet<_> = signatures(&self.after).collect();
        let mut changed: HashSet<&str> =
            signatures(&self.before).filter(|signature| !now.contains(signature)).map(|(_, name, _)| name).collect();
        // Attributes and keyword parameters have no declaration, but their names vanish from the code.
        let words_now: HashSet<&str> = self.names_in_the_code(&self.after).collect();
        let vanished = self.names_in_the_code(&self.before).filter(|name| !words_now.contains(name));
        changed.extend(vanished.filter(|name| !name.starts_with(char::is_uppercase)));
        Renames { changed, declared: now.into_iter().map(|(_, name, _)| name).collect() }
    }

    fn names_in_the_code<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a str> {
        let code = version.sources.outlines().filter(|(file, _)| self.code_files.contains(&file.path));
        let tokens = code.flat_map(|(_, outline)| &outline.support).filter(|(_, is_test_code)| !is_test_code);
        tokens.filter(|(token, _)| token.kind == TokenKind::Name).map(|(token, _)| &*token.text)
    }

    /// The test files that have only moved to another folder, at both their paths.
    pub(super) fn moved_test_files(&self) -> HashSet<&str> {
        let moves = self.after.tree.moves_from(&self.before.tree).into_iter();
        moves.filter(|paths| paths.iter().all(|path| self.test_files.contains(*path))).flatten().collect()
    }
}
