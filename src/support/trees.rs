//! Removes folders that a check could write to.
//!
//! No link is followed. The check's processes have all ended, so nothing changes during the removal.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rayon::prelude::*;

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
