//! The files that a setup or a build left, kept so that later runs can start from them.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::CacheEntry;
use super::usage::on_disk;
use crate::contract::Digest;
use crate::snapshot::{ObjectId, Version};

const LISTING: &str = "listing";
const FILES: &str = "files";

pub(super) struct Layer {
    pub(super) entry: CacheEntry,
    pub(super) listing: Listing,
    is_damaged: AtomicBool,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Listing {
    /// By their paths in a run directory. Each folder comes before what is in it.
    pub(super) items: Vec<(OsString, Item)>,
    /// The files of the tree that it was made from, by their paths in that tree.
    pub(super) sources: HashMap<OsString, SourceFile>,
    pub(super) commit: Option<ObjectId>,
}

#[derive(Deserialize, Serialize)]
pub(super) enum Item {
    Folder,
    File(LayerFile),
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct LayerFile {
    /// Names its bytes in the layer's folder. A later layer that takes the file over keeps the id.
    pub(super) id: u128,
    pub(super) size: u64,
    pub(super) mode: u32,
    pub(super) modified: SystemTime,
    pub(super) link: Option<OsString>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct SourceFile {
    pub(super) version: Version,
    pub(super) size: u64,
    pub(super) modified: SystemTime,
    pub(super) role: Role,
}

/// What a file of the tree was to the command that made a layer.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum Role {
    Unread,
    Read,
    /// Only the part with this digest can have mattered.
    PartlyRead(Digest),
    Removed,
}

impl Listing {
    /// Writes the listing and its files into a folder, and returns their size.
    ///
    /// `donor` is an earlier layer, with which it shares the files that have not changed.
    pub(super) fn write(&self, run_dir: &Path, donor: Option<&Layer>, folder: &Path) -> io::Result<u64> {
        let files = folder.join(FILES);
        fs::create_dir(&files)?;
        let store = |(path, item): &(OsString, Item)| match item {
            Item::File(file @ LayerFile { link: None, .. }) => {
                let relative = files.join(file.name());
                if donor.is_none_or(|donor| fs::hard_link(donor.path_of(file), &relative).is_err()) {
                    file.copy(File::open(run_dir.join(path))?, &relative)?;
                }
                Ok(on_disk(file.size))
            }
            Item::File(_) | Item::Folder => Ok(0),
        };
        let bytes = self.items.par_iter().map(store).sum::<io::Result<u64>>()?;
        fs::write(folder.join(LISTING), postcard::to_stdvec(self).map_err(io::Error::other)?).map(|()| bytes)
    }

    /// Leaves out the folders that hold no file, such as those that a test made.
    pub(super) fn drop_empty_folders(&mut self) {
        let files = self.items.iter().filter(|(_, item)| matches!(item, Item::File(_)));
        let needed: HashSet<PathBuf> =
            files.flat_map(|(relative, _)| Path::new(relative).ancestors()).map(Path::to_owned).collect();
        self.items.retain(|(relative, _)| needed.contains(Path::new(relative)));
    }

    /// The time after which a source has to be dated in order to look newer than all of this.
    pub(super) fn newest(&self) -> Option<SystemTime> {
        let times = self
            .items
            .iter()
            .filter_map(|(_, item)| if let Item::File(file) = item { Some(file.modified) } else { None });
        // A file that a package dates in the future is no product of any source.
        let now = SystemTime::now();
        times.filter(|time| *time <= now).max()
    }
}

impl Layer {
    pub(super) fn new(entry: CacheEntry, listing: Listing) -> Self {
        Self { entry, listing, is_damaged: AtomicBool::new(false) }
    }

    pub(super) fn open(entry: CacheEntry) -> Option<Self> {
        let listing = postcard::from_bytes(&fs::read(entry.path(LISTING)).ok()?).ok()?;
        Some(Self::new(entry, listing))
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// Copies one of its files out. If that is no longer as it was stored, the whole layer is marked as damaged.
    pub(super) fn restore(&self, file: &LayerFile, to: &Path) -> io::Result<()> {
        if let Some(text) = &file.link {
            return symlink(text, to);
        }
        let is_intact = |stored: &File| {
            stored.metadata().is_ok_and(|status| {
                status.len() == file.size && status.modified().is_ok_and(|time| time == file.modified)
            })
        };
        if let Some(stored) = File::open(self.path_of(file)).ok().filter(is_intact) {
            return file.copy(stored, to);
        }
        self.is_damaged.store(true, Ordering::Relaxed);
        self.entry.discard();
        Err(io::Error::other("a file in the cache is damaged"))
    }

    fn path_of(&self, file: &LayerFile) -> PathBuf {
        self.entry.path(FILES).join(file.name())
    }
}

impl LayerFile {
    fn name(&self) -> String {
        format!("{:x}", self.id)
    }

    /// Keeps the mode and the time, so that build tools see nothing to redo.
    fn copy(&self, mut from: File, to: &Path) -> io::Result<()> {
        let mut copy = File::create_new(to)?;
        io::copy(&mut from, &mut copy)?;
        copy.set_permissions(Permissions::from_mode(self.mode))?;
        copy.set_modified(self.modified)
    }
}
