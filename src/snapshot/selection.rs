//! Parts of a content, and mixtures of two.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};

use rayon::slice::ParallelSliceMut;
use sha2::{Digest as _, Sha256};

use super::content::{Change, Content, Entry, Store, Version};
use super::ids::{ContentId, Mode};
use crate::support::digest::Digest;

impl Content {
    pub(super) fn sorted(mut self) -> Self {
        self.entries.par_sort_by(|left, right| left.path.cmp(&right.path));
        self
    }

    pub(crate) fn has(&self, path: &OsStr) -> bool {
        self.entry(path).is_some()
    }

    /// Equal digests mean equal files. The reverse need not hold: a commit names its files otherwise.
    pub(crate) fn digest(&self) -> Digest {
        let mut hasher = Sha256::new();
        for Entry { path, mode, id, .. } in &self.entries {
            let (kind, id) = match id {
                ContentId::Object(id) => (id.bytes().len().to_le_bytes(), id.bytes()),
                ContentId::Plain(digest) => (0_usize.to_le_bytes(), digest.bytes()),
            };
            for part in [path.as_encoded_bytes(), b"\0", mode.in_a_tree().as_bytes(), &kind, id] {
                hasher.update(part);
            }
        }
        hasher.into()
    }

    pub(crate) fn only(&self, selected: &dyn Fn(&OsStr) -> bool) -> Self {
        let entries = self.entries.iter().filter(|entry| selected(&entry.path)).cloned().collect();
        Self { entries, ..Self::at(&self.root) }
    }

    /// This content, with the selected paths as another of the same root has them.
    pub(crate) fn with_files_of(&self, other: &Self, selected: &dyn Fn(&OsStr) -> bool) -> Self {
        let mut mixed = Self { changes: self.changes.clone(), ..self.only(&|path| !selected(path)) };
        mixed.entries.extend(other.only(selected).entries);
        mixed.changes.extend(
            self.differing(other, selected).into_iter().map(|path| (path, Change { now: None, tracked: true })),
        );
        mixed.sorted()
    }

    pub(crate) fn differing(&self, other: &Self, selected: &dyn Fn(&OsStr) -> bool) -> Vec<OsString> {
        let version = |content: &Self, path| content.entry(path).map(|entry| (entry.mode, entry.id));
        let paths = self.entries.iter().chain(&other.entries).map(|entry| &*entry.path).filter(|path| selected(path));
        paths
            .filter(|path| version(self, path) != version(other, path))
            .map(OsStr::to_owned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// This content with other bytes at some paths.
    pub(crate) fn with_bytes(&self, files: impl IntoIterator<Item = (OsString, Vec<u8>)>) -> Self {
        let files: BTreeMap<OsString, Vec<u8>> = files.into_iter().collect();
        let mut edited = Self { changes: self.changes.clone(), ..self.only(&|path| !files.contains_key(path)) };
        for (path, bytes) in files {
            let mode = self
                .entry(&path)
                .map(|entry| entry.mode)
                .filter(|mode| *mode == Mode::Executable)
                .unwrap_or(Mode::File);
            let id = ContentId::Plain(Digest::of(&bytes));
            edited.changes.insert(path.clone(), Change { now: None, tracked: true });
            edited.entries.push(Entry { path, mode, id, store: Some(Store::Memory(bytes.into())) });
        }
        edited.sorted()
    }

    /// Each path in order, with its version. A submodule's own entry is a folder, and has none.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (&OsStr, Option<Version>)> {
        self.entries
            .iter()
            .map(|entry| (&*entry.path, (entry.mode != Mode::Submodule).then_some(Version(entry.mode, entry.id))))
    }

    pub(super) fn entry(&self, path: &OsStr) -> Option<&Entry> {
        self.entries.binary_search_by(|entry| entry.path.as_os_str().cmp(path)).ok().map(|index| &self.entries[index])
    }
}
