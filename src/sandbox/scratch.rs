//! The private folders in which commands run.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;

use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::{paths, trees};

/// A folder that this process alone uses. A run that was killed leaves its slot unlocked, for the next to take over.
pub(crate) struct Slot {
    pub(crate) path: PathBuf,
    _lock: File,
}

/// A slot in the temporary folder, which starts empty and goes when it is dropped.
pub(crate) struct Scratch(Slot);

/// The folders that one command can write.
#[derive(Clone)]
pub(crate) struct Folders {
    /// Where they lie.
    pub(crate) real: PathBuf,
    /// Where the command finds them. What setup builds often records this path.
    pub(crate) seen: PathBuf,
}

impl Slot {
    /// The first free `NAME-N` in a folder.
    pub(crate) fn claim(folder: &Path, name: &str) -> Result<Self> {
        let mut number = 0;
        loop {
            let path = folder.join(format!("{name}-{number}"));
            if let Some(lock) = lock(&path).cannot("create", &path)? {
                return Ok(Self { path, _lock: lock });
            }
            number += 1;
        }
    }
}

impl Scratch {
    /// The first free `crosscheck-UID-N`, with `suffix` before the number.
    pub(crate) fn claim(target: &Path, suffix: &str) -> Result<Self> {
        let temporary = paths::resolve(&env::temp_dir())?;
        if temporary.starts_with(target) {
            return Err(ErrorKind::Input.because(
                format!("the temporary folder {} lies inside the target", temporary.display()),
                "Set TMPDIR to a folder outside it",
            ));
        }
        let slot = Slot::claim(&temporary, &format!("crosscheck-{}{suffix}", geteuid().as_raw()))?;
        let emptied =
            fs::read_dir(&slot.path).and_then(|mut left| left.try_for_each(|entry| trees::remove(&entry?.path())));
        emptied.cannot("empty", &slot.path).map(|()| Self(slot))
    }

    /// Removes the run directories that killed runs left, since no run may ever ask for the same key again.
    pub(crate) fn remove_abandoned() {
        let prefix = format!("crosscheck-{}-", geteuid().as_raw());
        let is_a_run_dir = |name: &str| {
            let parts = name.strip_prefix(&prefix).and_then(|rest| rest.split_once('-'));
            parts.is_some_and(|(key, number)| {
                key.len() == 12 && hex::decode(key).is_ok() && number.parse::<u32>().is_ok()
            })
        };
        let entries = fs::read_dir(env::temp_dir()).into_iter().flatten().flatten();
        for path in
            entries.filter(|entry| entry.file_name().to_str().is_some_and(is_a_run_dir)).map(|entry| entry.path())
        {
            if let Ok(Some(_lock)) = lock(&path) {
                let _ = trees::remove(&path);
            }
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    pub(super) fn canary(&self) -> PathBuf {
        self.path().join("canary")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = trees::remove(self.path());
    }
}

impl Folders {
    pub(crate) const WORK: &str = "work";
    pub(crate) const HOME: &str = "home";
    pub(crate) const TEMPORARY: &str = "tmp";
    pub(crate) const ALL: [&str; 3] = [Self::WORK, Self::HOME, Self::TEMPORARY];

    pub(crate) fn work(&self) -> PathBuf {
        self.real.join(Self::WORK)
    }

    pub(super) fn writable(&self) -> [PathBuf; 3] {
        Self::ALL.map(|name| self.real.join(name))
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
