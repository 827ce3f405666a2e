//! Copying, merging and removing folders that a check has had its hands on.
//!
//! No link is followed. The check's processes have all ended, so nothing moves underfoot.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use rayon::prelude::*;
use walkdir::WalkDir;

use super::host::Host;

/// Copies a folder, keeping modes and file times so that build tools see nothing to redo.
pub(crate) fn copy(from: &Path, to: &Path, host: &dyn Host) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let (kind, copy) = (entry.file_type(), to.join(entry.relative_path()));
        if kind.is_dir() {
            fs::create_dir(copy)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if kind.is_file() {
            files.push((entry.into_path(), copy));
        }
    }
    files.par_iter().try_for_each(|(original, copy)| {
        host.keep_going().map_err(io::Error::other)?;
        let mut original = File::open(original)?;
        let (metadata, mut copy) = (original.metadata()?, File::create_new(copy)?);
        io::copy(&mut original, &mut copy)?;
        copy.set_permissions(metadata.permissions())?;
        copy.set_modified(metadata.modified()?)
    })
}

/// Moves all that `from` holds into `into`, replacing whatever stands in the way.
pub(crate) fn merge(from: &Path, into: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let place = into.join(entry.file_name());
        if entry.file_type()?.is_dir() && is_folder(&place) {
            merge(&entry.path(), &place)?;
        } else {
            remove(&place)?;
            fs::rename(entry.path(), place)?;
        }
    }
    fs::remove_dir(from)
}

/// Removes a file or folder if it exists, read-only folders included.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_err() || remove_in_parallel(path, 4).is_ok() {
        return Ok(());
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        if is_folder(&folder) {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            folders.extend(fs::read_dir(folder)?.flatten().map(|entry| entry.path()));
        }
    }
    remove_in_parallel(path, 0)
}

fn remove_in_parallel(path: &Path, levels: u8) -> io::Result<()> {
    if !is_folder(path) {
        return fs::remove_file(path);
    }
    if levels > 0 {
        let entries = fs::read_dir(path)?.flatten();
        let folders: Vec<_> = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).collect();
        folders.par_iter().try_for_each(|folder| remove_in_parallel(&folder.path(), levels - 1))?;
    }
    fs::remove_dir_all(path)
}

/// True for a real folder, not for a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
