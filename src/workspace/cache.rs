//! The one cache of runs, setups and build products, under the user's cache folder.
//!
//! An entry is a folder named by the digest of its inputs, with a signed note. Nothing depends on
//! the cache, so whatever goes wrong here only means that something is run again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::usage::{self, NOTE, SIZE};
use crate::contract::{Digest, Timestamp};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::{canonical, paths};

const SIGNATURE: &str = ".signature";

/// Who may use an entry.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum CacheScope {
    Verifier,
    /// It runs inside the producer's execution, so no receipt may rest on what it stored.
    Hook,
}

pub(crate) struct RunCache<'a> {
    pub(super) scope: CacheScope,
    key: &'a SigningKey,
    /// How old an entry may be. Zero finds none.
    freshness: Duration,
    limit_bytes: u64,
    /// `None` if there is no folder that can be written.
    folder: Option<PathBuf>,
    has_grown: AtomicBool,
    host: &'a dyn Host,
}

/// An entry that is in use, and so is not evicted.
pub(super) struct CacheEntry {
    folder: PathBuf,
    pub(super) made_at: Timestamp,
    _lock: File,
    /// Removes an entry that could not be kept.
    _temporary: Option<TempDir>,
}

#[derive(Deserialize, Serialize)]
struct Note {
    name: Digest,
    made_at: Timestamp,
    /// The files at the entry's top. A layer lists the sizes and times of the many in its folder.
    files: BTreeMap<String, Digest>,
}

impl CacheEntry {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Keeps later runs from finding it.
    pub(super) fn discard(&self) {
        let _ = fs::remove_file(self.path(NOTE));
    }
}

impl<'a> RunCache<'a> {
    pub(crate) fn open(
        scope: CacheScope,
        key: &'a SigningKey,
        freshness: Duration,
        target: &Path,
        host: &'a dyn Host,
    ) -> Result<Self> {
        let is_usable = |folder: &PathBuf| {
            !folder.starts_with(target) && paths::create_private(&folder.join(usage::ENTRIES)).is_ok()
        };
        let folder = paths::cache_folder().and_then(|folder| paths::resolve(&folder)).ok();
        let folder = folder.filter(is_usable);
        let limit_bytes = usage::limit_mib()?.saturating_mul(1 << 20);
        Ok(Self { scope, key, freshness, limit_bytes, folder, has_grown: AtomicBool::new(false), host })
    }

    pub(super) fn is_on(&self) -> bool {
        self.folder.is_some() && !self.freshness.is_zero()
    }

    /// The folder in which run directories wait for their next run.
    pub(super) fn run_dirs(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(usage::RUN_DIRS)).filter(|folder| paths::create_private(folder).is_ok())
    }

    /// What tells one scope's and one key's entries from all others.
    pub(super) fn name(&self, inputs: &impl Serialize) -> Digest {
        canonical::fingerprint(&(inputs, self.scope, self.key.public().id()))
    }

    /// The newest entry for these inputs, if it is intact and fresh.
    pub(super) fn find(&self, inputs: Digest) -> Option<CacheEntry> {
        let name = self.name(&inputs);
        let folder = self.entries_named(name).max()?;
        let lock = lock(&folder).ok()?;
        let text = fs::read(folder.join(NOTE)).ok()?;
        let is_ours = self.key.public().signed(&text, &fs::read(folder.join(SIGNATURE)).ok()?);
        let note: Note = serde_json::from_slice(&text).ok().filter(|_| is_ours)?;
        let age = self.host.now().duration_since((&note.made_at).into()).ok()?;
        let is_sound = note.name == name && age < self.freshness && note.files == digests(&folder).ok()?;
        is_sound.then_some(CacheEntry { folder, made_at: note.made_at, _lock: lock, _temporary: None })
    }

    /// Makes an entry of what `fill` writes. Without `inputs`, or without room, it lasts only while it is held.
    pub(super) fn store(
        &self,
        inputs: Option<Digest>,
        made_at: Option<Timestamp>,
        fill: impl FnOnce(&Path) -> io::Result<u64>,
    ) -> io::Result<CacheEntry> {
        let entries = self.folder.as_ref().map(|folder| folder.join(usage::ENTRIES));
        let in_the_cache = entries.as_ref().and_then(|entries| TempDir::with_prefix_in("draft-", entries).ok());
        let draft = in_the_cache.map_or_else(|| TempDir::with_prefix("crosscheck-"), Ok)?;
        let (lock, made_at) = (lock(draft.path())?, made_at.unwrap_or_else(|| self.host.now().into()));
        let bytes = fill(draft.path())?;

        let commit = |inputs| {
            self.forget(inputs);
            let (name, now) = (self.name(&inputs), Timestamp::from(SystemTime::now()));
            let note =
                canonical::of_value(&Note { name, made_at: made_at.clone(), files: digests(draft.path()).ok()? });
            let files =
                [(SIZE, bytes.to_string().into_bytes()), (SIGNATURE, self.key.sign(&note).into()), (NOTE, note)];
            files.iter().try_for_each(|(file, text)| fs::write(draft.path().join(file), text)).ok()?;
            let folder = entries.filter(|_| bytes <= self.limit_bytes)?.join(format!("{name}-{}", now.sortable()));
            self.note_growth();
            fs::rename(draft.path(), &folder).ok().map(|()| folder)
        };
        let folder = inputs.and_then(commit).unwrap_or_else(|| draft.path().to_owned());
        Ok(CacheEntry { folder, made_at, _lock: lock, _temporary: Some(draft) })
    }

    /// Drops what is stored for these inputs, so that an older result cannot outlive a newer one.
    pub(super) fn forget(&self, inputs: Digest) {
        for folder in self.entries_named(self.name(&inputs)) {
            let _ = fs::remove_file(folder.join(NOTE));
            usage::evict(&folder);
        }
    }

    pub(super) fn note_growth(&self) {
        self.has_grown.store(true, Ordering::Relaxed);
    }

    /// Brings the cache back within its bound.
    pub(super) fn trim(&self) {
        if let Some(folder) = self.folder.as_ref().filter(|_| self.has_grown.load(Ordering::Relaxed)) {
            usage::trim(folder, self.limit_bytes);
        }
    }

    fn entries_named(&self, name: Digest) -> impl Iterator<Item = PathBuf> {
        let (entries, name) = (self.folder.as_ref().map(|folder| folder.join(usage::ENTRIES)), name.to_string());
        let all = entries.into_iter().flat_map(fs::read_dir).flatten().flatten();
        all.filter(move |entry| entry.file_name().as_encoded_bytes().starts_with(name.as_bytes()))
            .map(|entry| entry.path())
    }
}

/// Marks a folder as in use, and as used just now.
fn lock(folder: &Path) -> io::Result<File> {
    let lock = File::open(folder)?;
    lock.try_lock_shared()?;
    let _ = lock.set_modified(SystemTime::now());
    Ok(lock)
}

fn digests(folder: &Path) -> io::Result<BTreeMap<String, Digest>> {
    let mut digests = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && !entry.file_type()?.is_dir() {
            digests.insert(name, Digest::of_file(&entry.path())?);
        }
    }
    Ok(digests)
}
