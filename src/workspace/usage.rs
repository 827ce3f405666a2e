//! The space that Crosscheck takes: measuring it, bounding it, and removing what no run is using.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::trees;

/// The parts of the cache that the bound covers.
pub(super) const ENTRIES: &str = "kept";
pub(super) const RUN_DIRS: &str = "run-dirs";
/// The file that makes an entry whole.
pub(super) const NOTE: &str = ".note";
/// The file in which an entry or a run directory says how many bytes it takes.
pub(super) const SIZE: &str = ".size";
const LIMIT_VARIABLE: &str = "CROSSCHECK_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u64 = 10 << 10;

/// Removes all that no run is using.
pub(crate) fn clear(cache: &Path) -> Result<()> {
    for part in children(cache).filter(|part| trees::is_folder(part)) {
        for entry in fs::read_dir(&part).cannot("list", &part)?.flatten() {
            evict(&entry.path());
        }
    }
    Ok(())
}

pub(crate) fn limit_mib() -> Result<u64> {
    env::var(LIMIT_VARIABLE).map_or(Ok(DEFAULT_LIMIT_MIB), |text| text.trim().parse()).map_err(|_| {
        ErrorKind::Input
            .because(format!("{LIMIT_VARIABLE} is not a whole number"), "Set it to a number of MiB, or unset it")
    })
}

/// Evicts the least recently used entries and run directories until the rest fit, and any that a killed run left.
pub(super) fn trim(cache: &Path, limit_bytes: u64) {
    // An entry of the index whose packet is gone only takes up room.
    children(&cache.join("packets")).filter(|entry| !entry.exists()).for_each(|entry| evict(&entry));

    let mut entries = Vec::new();
    for part in [ENTRIES, RUN_DIRS] {
        for folder in children(&cache.join(part)) {
            let bytes = fs::read_to_string(folder.join(SIZE)).ok().and_then(|text| text.parse::<u64>().ok());
            match bytes.filter(|_| part == RUN_DIRS || folder.join(NOTE).exists()) {
                Some(bytes) => {
                    entries.push((folder.metadata().and_then(|folder| folder.modified()).ok(), bytes, folder));
                }
                None => evict(&folder),
            }
        }
    }
    entries.sort();
    let mut total = 0_u64;
    for (_, bytes, folder) in entries.iter().rev() {
        match total.checked_add(*bytes).filter(|total| *total <= limit_bytes) {
            Some(with_it) => total = with_it,
            None => evict(folder),
        }
    }
}

pub(super) fn evict(entry: &Path) {
    let lock = trees::is_folder(entry).then(|| File::open(entry).ok()).flatten();
    if lock.as_ref().is_none_or(|lock| lock.try_lock().is_ok()) {
        // The note goes first, so that half an entry is never taken for a whole one.
        let _ = lock.as_ref().map(|_| fs::remove_file(entry.join(NOTE)));
        let _ = trees::remove(entry);
    }
}

/// The space that a file of this length takes.
pub(super) fn on_disk(length: u64) -> u64 {
    length.next_multiple_of(4096)
}

pub(crate) fn size_of_folder(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).min_depth(1).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| on_disk(file.len())).sum()
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
