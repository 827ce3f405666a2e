//! The cache folder as a whole: its size, its bound, and removing what no run is using.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::{paths, trees};

/// The file that makes an entry whole.
pub(super) const NOTE: &str = ".note";
const LIMIT_VARIABLE: &str = "CROSSCHECK_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u64 = 10 << 10;

/// What Crosscheck has kept. All of it can be deleted at any time.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Cache {
    /// Where it lies.
    pub folder: PathBuf,
    /// The space that it takes.
    pub bytes: u64,
    /// The bound on runs and setups, from `CROSSCHECK_CACHE_MIB`. The least recently used go first.
    pub limit_mib: u64,
}

impl Cache {
    /// Measures the cache.
    pub fn read() -> Result<Self> {
        let folder = paths::cache_folder()?;
        Ok(Self { bytes: size_of_folder(&folder), limit_mib: limit_mib()?, folder })
    }

    /// Removes all that no run is using.
    pub fn clear() -> Result<Self> {
        let folder = paths::cache_folder()?;
        let parts = fs::read_dir(&folder).into_iter().flatten().flatten().map(|part| part.path());
        for part in parts.filter(|part| trees::is_folder(part)) {
            for entry in fs::read_dir(&part).cannot("list", &part)?.flatten() {
                evict(&entry.path());
            }
        }
        Self::read()
    }
}

pub(crate) fn limit_mib() -> Result<u64> {
    env::var(LIMIT_VARIABLE).map_or(Ok(DEFAULT_LIMIT_MIB), |text| text.trim().parse()).map_err(|_| {
        ErrorKind::Input
            .because(format!("{LIMIT_VARIABLE} is not a whole number"), "Set it to a number of MiB, or unset it")
    })
}

pub(super) fn evict(entry: &Path) {
    let lock = trees::is_folder(entry).then(|| File::open(entry).ok()).flatten();
    if lock.as_ref().is_none_or(|lock| lock.try_lock().is_ok()) {
        // The note goes first, so that half an entry is never taken for a whole one.
        let _ = lock.as_ref().map(|_| fs::remove_file(entry.join(NOTE)));
        let _ = trees::remove(entry);
    }
}

pub(super) fn size_of_folder(folder: &Path) -> u64 {
    const BLOCK: u64 = 4096;
    let entries = WalkDir::new(folder).min_depth(1).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.len().next_multiple_of(BLOCK)).sum()
}
