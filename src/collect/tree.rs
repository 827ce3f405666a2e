//! What one command is run on: the work, its base, or a mix of the two.

use std::ffi::{OsStr, OsString};

use crate::contract::Digest;
use crate::target::{Content, ObjectId};

type Selection<'a> = &'a dyn Fn(&OsStr) -> bool;

pub(crate) struct Tree {
    pub(super) content: Content,
    /// The `HEAD` of its `.git`. A tree with none has no `.git`.
    pub(super) commit: Option<ObjectId>,
    files: Digest,
}

impl Tree {
    pub(super) fn new(content: Content, commit: Option<ObjectId>) -> Self {
        Self { files: content.digest(), content, commit }
    }

    /// The same for two trees that a command cannot tell apart.
    pub(super) fn identity(&self) -> String {
        format!("{} {}", self.files, self.commit.map(|commit| commit.to_string()).unwrap_or_default())
    }

    pub(super) fn has_the_files_of(&self, other: &Self) -> bool {
        self.files == other.files
    }

    pub(super) fn has(&self, path: &OsStr) -> bool {
        self.content.has(path)
    }

    /// The selected files alone, with no `.git`.
    pub(super) fn only(&self, selected: Selection<'_>) -> Self {
        Self::new(self.content.only(selected), None)
    }

    /// This tree, with the selected files as the other has them.
    pub(super) fn with_files_of(&self, other: &Self, selected: Selection<'_>) -> Self {
        Self::new(self.content.with_files_of(&other.content, selected), self.commit)
    }

    pub(super) fn differing(&self, other: &Self, selected: Selection<'_>) -> Vec<OsString> {
        self.content.differing(&other.content, selected)
    }
}
