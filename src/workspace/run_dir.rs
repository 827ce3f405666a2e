//! A folder in which commands run one after another, and which is put back in order between them.
//!
//! A run directory records what it put at each path, with the file's inode and change time. No command can set
//! a change time, so all that a command wrote is found and removed without reading any file, and
//! only what differs is copied again.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::layer::{Item, LayerFile, Listing, Role, SourceFile};
use super::layout::{Layout, ModifiedTime, PlannedFile, in_run_dir, in_tree};
use super::usage::on_disk;
use crate::sandbox::Folders;
use crate::snapshot::Version;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::{keys, trees};

/// What a run directory's own folder holds.
pub(super) const PARTS: [&str; 2] = [CONTENT, RECORD];
const CONTENT: &str = "copy";
const RECORD: &str = "record";
const FOLDER_MODE: u32 = 0o755;
/// An access time that any read replaces.
const NEVER: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
const OMIT: Timespec = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };

pub(super) struct RunDir {
    pub(super) folders: Folders,
    record: Record,
    /// The record differs from the one on disk.
    is_unsaved: bool,
}

#[derive(Default, Deserialize, Serialize)]
struct Record {
    folders: HashSet<OsString>,
    files: HashMap<OsString, (Origin, Stamp)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
enum Origin {
    Source(Version),
    Product(u128),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
struct Stamp {
    inode: u64,
    size: u64,
    mode: u32,
    modified: SystemTime,
    changed: (i64, i64),
}

/// Which files a sweep examines for writes. It always finds those that were added.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scrutiny {
    Every,
    /// Skips build products, because every file is examined again before the next command.
    Sources,
}

impl Stamp {
    fn of(status: &Metadata) -> Self {
        // A time before 1970 could not be stored.
        let modified = status.modified().map_or(SystemTime::UNIX_EPOCH, |time| time.max(SystemTime::UNIX_EPOCH));
        Self {
            inode: status.ino(),
            size: status.len(),
            mode: status.mode(),
            modified,
            changed: (status.ctime(), status.ctime_nsec()),
        }
    }
}

impl PlannedFile<'_> {
    fn origin(&self) -> Origin {
        match self {
            Self::Source(version, _) => Origin::Source(*version),
            Self::Product(_, file) => Origin::Product(file.id),
        }
    }

    fn is_met_by(&self, (origin, stamp): &(Origin, Stamp)) -> bool {
        self.origin() == *origin
            && match self {
                Self::Source(_, ModifiedTime::At(time)) => stamp.modified == *time,
                Self::Source(_, ModifiedTime::After(time)) => stamp.modified > *time,
                Self::Source(_, ModifiedTime::Any) | Self::Product(..) => true,
            }
    }
}

impl RunDir {
    /// The run directory in a folder, as its last user left it. Without `seen`, commands find it where it lies.
    pub(super) fn open(folder: &Path, seen: Option<&Path>) -> Self {
        let record = fs::read(folder.join(RECORD)).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let real = folder.join(CONTENT);
        Self {
            folders: Folders { seen: seen.unwrap_or(&real).to_owned(), real },
            record: record.unwrap_or_default(),
            is_unsaved: false,
        }
    }

    /// Makes the run directory hold this layout and nothing else.
    pub(super) fn arrange(&mut self, layout: &Layout<'_>, host: &dyn Host) -> Result<()> {
        let root = self.folders.real.clone();
        let recorded = self.record.files.len();
        self.record
            .files
            .retain(|relative, found| layout.files.get(relative).is_some_and(|wanted| wanted.is_met_by(found)));
        self.is_unsaved |= self.record.files.len() != recorded || self.record.folders != layout.folders;
        self.record.folders.clone_from(&layout.folders);
        let present = self.sweep(Scrutiny::Every).cannot("clean", &root)?;

        let mut folders: Vec<_> = layout.folders.iter().filter(|folder| !present.contains(*folder)).collect();
        folders.sort();
        for folder in folders.into_iter().map(|folder| root.join(folder)) {
            fs::create_dir(&folder).and_then(|()| set_folder_mode(&folder)).cannot("create", &folder)?;
        }
        let missing: Vec<_> = layout.files.iter().filter(|(relative, _)| !present.contains(*relative)).collect();
        let sources = missing.iter().filter(|(_, wanted)| matches!(wanted, PlannedFile::Source(..)));
        let sources: HashSet<&OsStr> = sources.filter_map(|(relative, _)| in_tree(relative)).collect();
        layout.tree.content.copy_to(&self.folders.work(), |path| sources.contains(path), host)?;

        let now = SystemTime::now();
        let finish = |&(relative, wanted): &(&OsString, &PlannedFile<'_>)| {
            host.keep_going()?;
            let path = root.join(relative);
            let finished = match wanted {
                PlannedFile::Source(_, ModifiedTime::Any) => Ok(()),
                PlannedFile::Source(_, ModifiedTime::At(time)) => set_modified(&path, *time),
                PlannedFile::Source(_, ModifiedTime::After(time)) => {
                    set_modified(&path, now.max(*time + Duration::from_millis(1)))
                }
                PlannedFile::Product(layer, file) => layer.restore(file, &path),
            };
            let status = finished.and_then(|()| path.symlink_metadata()).cannot("write", &path)?;
            Ok((relative.clone(), (wanted.origin(), Stamp::of(&status))))
        };
        let added: Vec<_> = missing.par_iter().map(finish).collect::<Result<_>>()?;
        self.is_unsaved |= !added.is_empty();
        self.record.files.extend(added);
        Ok(())
    }

    /// Waits for the file system's clock to pass the last recorded change, or a write in the same tick would not show.
    pub(super) fn settle(&self) -> io::Result<()> {
        let latest = self.record.files.values().map(|(_, stamp)| stamp.changed).max();
        let clock = self.folders.real.with_file_name("clock");
        // The bound is for a clock that was set back. Any later change then has another time anyway.
        for _ in 0..2500 {
            fs::write(&clock, b".")?;
            if Some(Stamp::of(&clock.metadata()?).changed) > latest {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Removes what the last command wrote, and saves the record. Returns the run directory's size, if that is new.
    pub(super) fn close(&mut self) -> io::Result<Option<u64>> {
        self.sweep(Scrutiny::Sources)?;
        if !self.is_unsaved {
            return Ok(None);
        }
        let record = postcard::to_stdvec(&self.record).map_err(io::Error::other)?;
        fs::write(self.folders.real.with_file_name(RECORD), record)?;
        Ok(Some(self.record.files.values().map(|(_, stamp)| on_disk(stamp.size)).sum()))
    }

    /// Removes all that is not as it was recorded. Returns the paths that remain.
    fn sweep(&self, scrutiny: Scrutiny) -> io::Result<HashSet<OsString>> {
        fs::create_dir_all(&self.folders.real)?;
        Ok(self.sweep_folder(Path::new(""), scrutiny)?.into_iter().collect())
    }

    fn sweep_folder(&self, folder: &Path, scrutiny: Scrutiny) -> io::Result<Vec<OsString>> {
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(self.folders.real.join(folder))? {
            let entry = entry?;
            let relative = folder.join(entry.file_name()).into_os_string();
            if scrutiny == Scrutiny::Sources && self.is_a_recorded_product(&relative, entry.ino()) {
                files.push(relative);
                continue;
            }
            let status = entry.metadata()?;
            if status.is_dir() && self.record.folders.contains(&relative) {
                if status.mode() & 0o7777 != FOLDER_MODE {
                    set_folder_mode(&entry.path())?;
                }
                folders.push(relative);
            } else if self.is_as_recorded(&relative, &status).is_some() {
                files.push(relative);
            } else {
                trees::remove(&entry.path())?;
            }
        }
        let inner: Vec<_> = folders
            .par_iter()
            .map(|folder| self.sweep_folder(Path::new(folder), scrutiny))
            .collect::<io::Result<_>>()?;
        files.extend(folders.into_iter().chain(inner.into_iter().flatten()));
        Ok(files)
    }

    fn is_a_recorded_product(&self, relative: &OsStr, inode: u64) -> bool {
        matches!(self.record.files.get(relative), Some((Origin::Product(_), stamp)) if stamp.inode == inode)
    }

    fn is_as_recorded(&self, relative: &OsStr, status: &Metadata) -> Option<Origin> {
        self.record.files.get(relative).filter(|(_, stamp)| *stamp == Stamp::of(status)).map(|(origin, _)| *origin)
    }

    /// Resets each source's access time, so that [`Self::survey`] can tell which ones a command reads.
    /// False if this file system does not record reads.
    pub(super) fn watch_reads(&mut self) -> io::Result<bool> {
        let forget_reads = |path: &Path| {
            utimensat(CWD, path, &Timestamps { last_access: NEVER, last_modification: OMIT }, AtFlags::SYMLINK_NOFOLLOW)
        };
        let probe = self.folders.real.with_file_name("clock");
        fs::write(&probe, b".")?;
        forget_reads(&probe)?;
        fs::read(&probe)?;
        if probe.metadata()?.atime() == NEVER.tv_sec {
            return Ok(false);
        }
        let root = &self.folders.real;
        self.record.files.par_iter_mut().try_for_each(|(relative, (_, stamp))| {
            forget_reads(&root.join(relative))?;
            root.join(relative).symlink_metadata().map(|status| *stamp = Stamp::of(&status))
        })?;
        self.is_unsaved = true;
        Ok(true)
    }

    /// Lists what a command has left at the wanted paths, and what it did with each source.
    ///
    /// The listed files are recorded as the listing's, so that they stay in place for the next command.
    pub(super) fn survey(
        &mut self,
        layout: &Layout<'_>,
        is_wanted: impl Fn(&OsStr, bool) -> bool,
    ) -> io::Result<Listing> {
        let mut listing = Listing { commit: layout.tree.commit, ..Listing::default() };
        for (path, version) in layout.tree.content.versions() {
            let Some((version, (_, stamp))) = version.zip(self.record.files.get(&in_run_dir(path))) else { continue };
            listing.sources.insert(
                path.to_owned(),
                SourceFile { version, size: stamp.size, modified: stamp.modified, role: Role::Removed },
            );
        }
        let (history, mut next_id) = (self.folders.work().join(".git"), u128::from_le_bytes(keys::random()) >> 1);
        for entry in
            WalkDir::new(&self.folders.real).min_depth(2).into_iter().filter_entry(|entry| entry.path() != history)
        {
            let entry = entry?;
            let (relative, status): (PathBuf, _) = (entry.relative_path().into(), entry.path().symlink_metadata()?);
            let (relative, stamp) = (relative.into_os_string(), Stamp::of(&status));
            let origin = self.is_as_recorded(&relative, &status);
            if let Some(source) = in_tree(&relative).and_then(|path| listing.sources.get_mut(path)) {
                let is_unread = origin.is_some() && status.is_file() && status.atime() == NEVER.tv_sec;
                source.role = if is_unread { Role::Unread } else { Role::Read };
            }
            if matches!(origin, Some(Origin::Source(_))) || !is_wanted(&relative, status.is_dir()) {
                continue;
            }
            if status.is_dir() {
                listing.items.push((relative, Item::Folder));
            } else if status.is_file() || status.is_symlink() {
                next_id += 1;
                let id = if let Some(Origin::Product(id)) = origin { id } else { next_id };
                let link =
                    status.is_symlink().then(|| fs::read_link(entry.path())).transpose()?.map(PathBuf::into_os_string);
                self.record.files.insert(relative.clone(), (Origin::Product(id), stamp));
                listing.items.push((
                    relative,
                    Item::File(LayerFile {
                        id,
                        size: stamp.size,
                        mode: stamp.mode & 0o777 | 0o400,
                        modified: stamp.modified,
                        link,
                    }),
                ));
            }
        }
        self.record.folders.extend(
            listing.items.iter().filter(|(_, item)| matches!(item, Item::Folder)).map(|(relative, _)| relative.clone()),
        );
        self.is_unsaved = true;
        Ok(listing)
    }
}

fn set_folder_mode(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(FOLDER_MODE))
}

fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let last_modification = Timespec::try_from(since_1970).map_err(io::Error::other)?;
    Ok(utimensat(CWD, path, &Timestamps { last_access: OMIT, last_modification }, AtFlags::SYMLINK_NOFOLLOW)?)
}
