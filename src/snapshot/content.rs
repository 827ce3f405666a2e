//! The files of a snapshot, and how their bytes are identified.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::git::{Git, Objects};
use super::ids::{ContentId, Mode};
use crate::support::beneath::{Found, Reader, Root};
use crate::support::digest::Digest;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;

/// Every file that a check would see. Paths are relative to `root`.
#[derive(Clone)]
pub(crate) struct Content {
    pub(super) root: PathBuf,
    /// In the order of their paths, once reading is done.
    pub(super) entries: Vec<Entry>,
    /// How the files differ from the commit. Without a commit, that is all of them.
    pub(super) changes: BTreeMap<OsString, Change>,
    /// Submodules whose commits are not here, so that a check sees an empty folder.
    pub(crate) unfetched: Vec<OsString>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) path: OsString,
    pub(super) mode: Mode,
    pub(super) id: ContentId,
    /// Where to take the bytes from, when they do not lie at the path.
    pub(super) store: Option<Store>,
}

#[derive(Clone)]
pub(super) enum Store {
    Git(Arc<Git>),
    Memory(Arc<[u8]>),
}

/// Equal versions are equal files.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) struct Version(pub(super) Mode, pub(super) ContentId);

#[derive(Clone)]
pub(super) struct Change {
    /// `None` for a file that is gone.
    pub(super) now: Option<(Mode, Digest)>,
    pub(super) tracked: bool,
}

impl Content {
    pub(super) fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), entries: Vec::new(), changes: BTreeMap::new(), unfetched: Vec::new() }
    }

    pub(crate) fn changed_paths(&self) -> impl Iterator<Item = &OsStr> {
        self.changes.keys().map(OsString::as_os_str)
    }

    pub(crate) fn has_only_untracked_changes(&self) -> bool {
        self.changes.values().all(|change| !change.tracked)
    }

    /// Whether this absolute path is one of the files.
    pub(crate) fn holds(&self, file: &Path) -> bool {
        file.strip_prefix(&self.root).is_ok_and(|path| self.has(path.as_os_str()))
    }

    /// Streams the file at this absolute path to `copy`, if its bytes lie in a repository and not at the path. Returns
    /// whether they do.
    pub(crate) fn copy_committed(&self, file: &Path, copy: &Path) -> Result<bool> {
        let path = file.strip_prefix(&self.root).ok();
        match self.entries.iter().find(|entry| entry.store.is_some() && Some(Path::new(&entry.path)) == path) {
            Some(Entry { id: ContentId::Object(id), store: Some(Store::Git(git)), .. }) => {
                let mut copy = std::fs::File::create(copy).cannot("write", copy)?;
                Objects::open(git)?.check_out(*id, &mut copy).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Reads files that no commit vouches for. A tracked one that is missing counts as gone.
    pub(super) fn add_changes(&mut self, mut paths: Vec<OsString>, tracked: bool, host: &dyn Host) -> Result<()> {
        paths.retain(|path| !self.changes.contains_key(path));
        paths.par_sort_unstable();
        paths.dedup();
        let root = Root::open(&self.root).cannot("read", &self.root)?;
        let readings: Result<Vec<_>> = root.read_all(&paths, host, |reader, path| {
            match read_file(reader, path, |_| Sha256::new(), |hasher, bytes| hasher.update(bytes)) {
                Ok(read) => Ok(read.map(|(mode, hasher)| (mode, Digest::from(hasher)))),
                Err(error) => Err(error).cannot("read", self.root.join(path)),
            }
        });
        let mut changes = Vec::with_capacity(paths.len());
        for (path, now) in paths.into_iter().zip(readings?).filter(|(_, now)| tracked || now.is_some()) {
            if let Some((mode, digest)) = now {
                self.entries.push(Entry { path: path.clone(), mode, id: ContentId::Plain(digest), store: None });
            }
            changes.push((path, Change { now, tracked }));
        }
        self.changes.append(&mut changes.into_iter().collect());
        Ok(())
    }

    /// Takes in the content of a submodule.
    pub(super) fn mount(&mut self, folder: &OsStr, inner: Self) {
        let under = |path: OsString| Path::new(folder).join(path).into_os_string();
        self.entries.extend(inner.entries.into_iter().map(|entry| Entry { path: under(entry.path), ..entry }));
        self.unfetched.extend(inner.unfetched.into_iter().map(under));
        self.changes.extend(inner.changes.into_iter().map(|(path, change)| (under(path), change)));
    }
}

/// Streams a file's bytes, or a link's text, into a state that `begin` makes from their size.
pub(super) fn read_file<S>(
    reader: &mut Reader<'_>,
    path: &OsStr,
    begin: impl FnOnce(u64) -> S,
    feed: impl Fn(&mut S, &[u8]),
) -> io::Result<Option<(Mode, S)>> {
    Ok(match reader.find(path)? {
        Found::File(mut file) => {
            let mut state = begin(file.size);
            reader.stream(&mut file, |bytes| {
                feed(&mut state, bytes);
                Ok(())
            })?;
            Some((if file.executable { Mode::Executable } else { Mode::File }, state))
        }
        Found::Link(text) => {
            let mut state = begin(text.len().try_into().map_err(io::Error::other)?);
            feed(&mut state, &text);
            Some((Mode::Link, state))
        }
        Found::Other => None,
    })
}
