//! Writes that a crash cannot tear, and locks that a crash cannot leave behind.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::error::{IoContext, Result};
use super::host::Host;

/// Writes and syncs a temporary file beside `path`, with mode 0600, ready to be renamed to it.
pub(crate) fn draft(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(folder_of(path))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Gives a file new content, all or nothing. It keeps its mode.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    persist(path, draft(path, bytes)?)
}

/// Like [`replace`], in a folder that is someone else's and that the caller has locked.
///
/// The draft has no name until it is whole, so a process that is killed while it writes leaves nothing. The name
/// is always the same, so the next writer removes what was left in the instant before the rename.
pub(crate) fn replace_under_lock(path: &Path, bytes: &[u8]) -> io::Result<()> {
    const NAME: &str = ".crosscheck-draft";
    let folder = folder_of(path);
    let _ = fs::remove_file(folder.join(NAME));
    let draft = tempfile::Builder::new().prefix(NAME).rand_bytes(0).make_in(folder, |name| {
        write_then_name(name, bytes).or_else(|_| {
            let file = File::options().write(true).create_new(true).mode(0o600).open(name)?;
            fill(file, bytes).inspect_err(|_| drop(fs::remove_file(name)))
        })
    });
    persist(path, draft?)
}

#[cfg(target_os = "linux")]
fn write_then_name(name: &Path, bytes: &[u8]) -> io::Result<File> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};

    let file = File::options().write(true).mode(0o600).custom_flags(libc::O_TMPFILE).open(folder_of(name))?;
    let file = fill(file, bytes)?;
    linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, name, AtFlags::SYMLINK_FOLLOW)?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn write_then_name(_: &Path, _: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

fn fill(mut file: File, bytes: &[u8]) -> io::Result<File> {
    file.write_all(bytes)?;
    file.sync_all()?;
    Ok(file)
}

/// Like [`replace`], for a file that is not private and whose folder may not exist yet.
pub(crate) fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    put_with(path, |file| file.write_all(bytes))
}

/// Like [`put`], for content that is too large to hold.
pub(crate) fn put_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // A rename would put a plain file in the place of a device or a pipe.
    if path.metadata().is_ok_and(|old| !old.is_file()) {
        return fill(&mut File::create(path)?);
    }
    persist(path, shared_temp_file(path, fill)?)
}

/// Like [`draft`], for a file that is not private.
pub(crate) fn shared_temp_file(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(path))?;
    fill(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Renames a finished temporary file to `path`, with the mode of any file that it replaces.
pub(crate) fn persist(path: &Path, draft: NamedTempFile) -> io::Result<()> {
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

/// Waits until this process alone holds the folder. Dropping the file releases the lock.
pub(crate) fn lock(folder: &Path, host: &dyn Host) -> Result<File> {
    let open = File::open(folder).cannot("lock", folder)?;
    loop {
        match open.try_lock() {
            Ok(()) => return Ok(open),
            Err(TryLockError::WouldBlock) => host.step("waiting for another run"),
            Err(TryLockError::Error(error)) => return Err(error).cannot("lock", folder),
        }
        host.pause(Duration::from_millis(20))?;
    }
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
