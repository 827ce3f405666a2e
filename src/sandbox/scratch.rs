//! The private folder in which copies live, and which goes when the run ends.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;

use super::access::Private;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::{paths, trees};

/// The first free `crosscheck-UID-N` in the temporary folder. A run that was killed leaves its
/// slot unlocked, so the next run takes it over and empties it.
pub(crate) struct Scratch {
    root: PathBuf,
    _lock: File,
}

impl Scratch {
    pub(crate) fn claim(private: &Private) -> Result<Self> {
        let temporary = paths::resolve(&env::temp_dir())?;
        if temporary.starts_with(&private.target) {
            return Err(ErrorKind::Input.because(
                format!("the temporary folder {} lies inside the target", temporary.display()),
                "Set TMPDIR to a folder outside it",
            ));
        }
        let mut slot = 0;
        let scratch = loop {
            let root = temporary.join(format!("crosscheck-{}-{slot}", geteuid().as_raw()));
            if let Some(lock) = lock(&root).cannot("create", &root)? {
                break Self { root, _lock: lock };
            }
            slot += 1;
        };
        let emptied =
            fs::read_dir(&scratch.root).and_then(|mut left| left.try_for_each(|entry| trees::remove(&entry?.path())));
        emptied.cannot("empty", &scratch.root)?;
        scratch.reset()?;
        Ok(scratch)
    }

    /// Replaces all that a command could have written with empty folders.
    pub(crate) fn reset(&self) -> Result<()> {
        let made = trees::remove(&self.room()).and_then(|()| self.writable().iter().try_for_each(fs::create_dir_all));
        made.cannot("empty", self.room())
    }

    /// A place for the verifier's own use, which no command sees.
    pub(crate) fn aside(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Holds the folders that a command can write. Every command gets the same paths, because what
    /// setup builds often records where it lies.
    pub(crate) fn room(&self) -> PathBuf {
        self.root.join("room")
    }

    pub(crate) fn work(&self) -> PathBuf {
        self.room().join("work")
    }

    pub(super) fn home(&self) -> PathBuf {
        self.room().join("home")
    }

    pub(super) fn temporary(&self) -> PathBuf {
        self.room().join("tmp")
    }

    pub(super) fn writable(&self) -> [PathBuf; 3] {
        [self.work(), self.home(), self.temporary()]
    }

    /// Empty folders that can lie under the writable ones.
    pub(super) fn empty_layer(&self) -> Result<PathBuf> {
        let layer = self.aside("empty");
        let folders = self.writable().map(|folder| layer.join(folder.file_name().unwrap_or_default()));
        folders.iter().try_for_each(fs::create_dir_all).cannot("create", &layer).map(|()| layer)
    }

    pub(super) fn canary(&self) -> PathBuf {
        self.aside("canary")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = trees::remove(&self.root);
    }
}

/// Locks the folder, unless it is another run's or another user's.
fn lock(folder: &Path) -> io::Result<Option<File>> {
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let open = match rustix::fs::open(folder, flags, Mode::empty()).map(File::from) {
        Err(error @ (rustix::io::Errno::MFILE | rustix::io::Errno::NFILE)) => return Err(error.into()),
        Err(_) => return Ok(None),
        Ok(open) => open,
    };
    let held = open.metadata()?;
    if held.uid() != geteuid().as_raw() || held.mode() & 0o077 != 0 {
        return Ok(None);
    }
    match open.try_lock() {
        Err(fs::TryLockError::Error(error)) => Err(error),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        // The last holder may have removed the folder just before letting go.
        Ok(()) => Ok(folder.symlink_metadata().is_ok_and(|named| named.ino() == held.ino()).then_some(open)),
    }
}
