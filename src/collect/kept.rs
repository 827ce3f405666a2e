//! Runs on the base and the results of setup, kept under the user's cache folder.
//!
//! An entry is a folder named by the digest of its inputs, with a signed note. Keeping is never
//! needed, so whatever goes wrong here only means that something is run again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::cache::{NOTE, evict, size_of_folder};
use crate::contract::{Digest, Timestamp};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::{canonical, paths};

const SIGNATURE: &str = ".signature";

/// Who may use what is kept.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum Keeper {
    Verifier,
    /// It runs inside the producer's execution, so no receipt may rest on what it kept.
    Hook,
}

pub(crate) struct Kept<'a> {
    pub(crate) keeper: Keeper,
    pub(crate) key: &'a SigningKey,
    /// How old an entry may be. Zero finds none.
    pub(crate) freshness: Duration,
    pub(crate) limit_mib: u64,
    pub(crate) host: &'a dyn Host,
}

/// An entry that is in use, and so is not evicted.
pub(super) struct Held {
    folder: PathBuf,
    _lock: File,
}

#[derive(Deserialize, Serialize)]
struct Note {
    name: Digest,
    made_at: Timestamp,
    bytes: u64,
    /// The files at the entry's top. The folders that setup made are too large to hash each time.
    files: BTreeMap<String, Digest>,
}

impl Held {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn open(folder: PathBuf) -> Option<Self> {
        let lock = File::open(&folder).ok().filter(|lock| lock.try_lock_shared().is_ok())?;
        let _ = lock.set_modified(SystemTime::now());
        Some(Self { folder, _lock: lock })
    }
}

impl Kept<'_> {
    pub(super) fn find(&self, inputs: Digest) -> Option<Held> {
        let name = self.name(inputs);
        let held = Held::open(shelf().ok()?.join(name.to_string()))?;
        let text = fs::read(held.path(NOTE)).ok()?;
        let is_ours = self.key.public().signed(&text, &fs::read(held.path(SIGNATURE)).ok()?);
        let note: Note = serde_json::from_slice(&text).ok().filter(|_| is_ours)?;
        let age = self.host.now().duration_since((&note.made_at).into()).ok()?;
        (note.name == name && age < self.freshness && note.files == digests(&held.folder).ok()?).then_some(held)
    }

    /// Keeps what `fill` writes into a new folder.
    pub(super) fn keep(&self, inputs: Digest, fill: impl FnOnce(&Path) -> io::Result<()>) -> Option<Held> {
        let (entries, name, limit) = (shelf().ok()?, self.name(inputs), self.limit_mib.saturating_mul(1 << 20));
        paths::create_private(&entries).ok()?;
        let draft = tempfile::TempDir::with_prefix_in("draft-", &entries).ok()?;
        let mut held = Held::open(draft.path().to_owned())?;
        fill(draft.path()).ok()?;
        let note = Note {
            name,
            made_at: self.host.now().into(),
            bytes: size_of_folder(draft.path()),
            files: digests(draft.path()).ok()?,
        };
        let text = canonical::of_value(&note);
        fs::write(held.path(NOTE), &text).and_then(|()| fs::write(held.path(SIGNATURE), self.key.sign(&text))).ok()?;
        held.folder = entries.join(name.to_string());
        evict(&held.folder);
        trim(&entries, limit.checked_sub(note.bytes)?);
        fs::rename(draft.path(), &held.folder).ok().map(|()| held)
    }

    fn name(&self, inputs: Digest) -> Digest {
        canonical::fingerprint(&(inputs, self.keeper, self.key.public().id()))
    }
}

fn shelf() -> Result<PathBuf> {
    Ok(paths::cache_folder()?.join("kept"))
}

/// Evicts the least recently used entries until the rest fit, and any that a killed run left.
fn trim(shelf: &Path, room: u64) {
    // The index of packets lies beside the shelf. An entry whose packet is gone only takes up room.
    let index = fs::read_dir(shelf.with_file_name("packets")).into_iter().flatten().flatten().map(|entry| entry.path());
    index.filter(|entry| !entry.exists()).for_each(|entry| evict(&entry));
    let mut entries = Vec::new();
    for folder in fs::read_dir(shelf).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let note = fs::read(folder.join(NOTE)).ok().and_then(|text| serde_json::from_slice::<Note>(&text).ok());
        match note.filter(|note| folder.ends_with(note.name.to_string())) {
            Some(note) => {
                entries.push((folder.metadata().and_then(|folder| folder.modified()).ok(), note.bytes, folder));
            }
            None => evict(&folder),
        }
    }
    entries.sort();
    let mut total = 0_u64;
    for (_, bytes, folder) in entries.iter().rev() {
        total = total.saturating_add(*bytes);
        if total > room {
            evict(folder);
        }
    }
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
