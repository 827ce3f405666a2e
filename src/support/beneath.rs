//! Reading files under a folder that someone else controls: no link is followed, no pipe blocks.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{self, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::host::{Host, Unattended};

/// The buffer is small enough to stay in the CPU's cache between the read and the hash.
const BUFFER_BYTES: usize = 128 << 10;
const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// An open folder. It may itself be reached through a link; nothing below it may.
pub(crate) struct Root(OwnedFd);

/// What a path under a [`Root`] names.
pub(crate) enum Found {
    File(OpenFile),
    Link(Vec<u8>),
    /// Nothing, a folder, a pipe or a device, or a path that passes through a link or `..`.
    Other,
}

pub(crate) struct OpenFile {
    pub(crate) file: File,
    pub(crate) size: u64,
    pub(crate) executable: bool,
}

/// One thread's view of a [`Root`], with its buffer and the folder that it last used.
pub(crate) struct Reader<'a> {
    root: BorrowedFd<'a>,
    host: &'a dyn Host,
    folder: Option<(OsString, OwnedFd)>,
    buffer: Vec<u8>,
}

impl Root {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::openat(CWD, path, FOLDER, Mode::empty())?))
    }

    pub(crate) fn reader<'a>(&'a self, host: &'a dyn Host) -> Reader<'a> {
        Reader { root: self.0.as_fd(), host, folder: None, buffer: vec![0; BUFFER_BYTES] }
    }

    /// Opens a regular file under `root`. Returns `None` for anything else, and for any error.
    pub(crate) fn open_file(root: &Path, path: &str) -> Option<OpenFile> {
        match Self::open(root).ok()?.reader(&Unattended).find(path.as_ref()).ok()? {
            Found::File(open) => Some(open),
            Found::Link(_) | Found::Other => None,
        }
    }

    /// Reads every item on all cores, keeping their order.
    pub(crate) fn read_all<T: Sync, R: Send, C: FromParallelIterator<R>>(
        &self,
        items: &[T],
        host: &dyn Host,
        read: impl Fn(&mut Reader<'_>, &T) -> R + Sync + Send,
    ) -> C {
        // Small batches keep the cores equally busy when the large files lie together.
        let batch = items.len().div_ceil(rayon::current_num_threads() * 32);
        let items = items.par_iter().with_max_len(batch.max(1));
        items.map_init(|| self.reader(host), read).collect()
    }
}

impl Reader<'_> {
    pub(crate) fn find(&mut self, path: &OsStr) -> io::Result<Found> {
        match self.open(path.as_bytes()) {
            // `NXIO` is what opening a socket gives.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(Found::Other),
            found => Ok(found?),
        }
    }

    /// Feeds the file's bytes to `sink` and returns how many there were.
    pub(crate) fn stream(
        &mut self,
        open: &mut OpenFile,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<u64> {
        let mut total = 0;
        loop {
            self.host.keep_going().map_err(io::Error::other)?;
            let count = open.file.read(&mut self.buffer)?;
            sink(&self.buffer[..count])?;
            total += u64::try_from(count).map_err(io::Error::other)?;
            // A short read that reaches the known size saves the call that would report the end.
            if count == 0 || (count < BUFFER_BYTES && total == open.size) {
                return Ok(total);
            }
        }
    }

    fn open(&mut self, path: &[u8]) -> Result<Found, Errno> {
        let name_starts = path.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let (folder, name) = path.split_at(name_starts);
        let folder = self.enter(OsStr::from_bytes(folder))?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match fs::openat(folder, name, flags, Mode::empty()) {
            Err(Errno::LOOP) => {
                return Ok(Found::Link(fs::readlinkat(folder, name, Vec::new())?.into_bytes()));
            }
            opened => opened?,
        };
        let status = fs::fstat(&file)?;
        Ok(match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile => Found::File(OpenFile {
                file: file.into(),
                size: status.st_size.unsigned_abs(),
                executable: Mode::from_raw_mode(status.st_mode).contains(Mode::XUSR),
            }),
            _ => Found::Other,
        })
    }

    fn enter(&mut self, folder: &OsStr) -> Result<BorrowedFd<'_>, Errno> {
        if self.folder.as_ref().is_none_or(|(last, _)| last != folder) {
            let mut open: Option<OwnedFd> = None;
            for part in folder.as_bytes().split(|byte| *byte == b'/').filter(|part| !part.is_empty()) {
                if part == b".." {
                    return Err(Errno::NOENT);
                }
                let parent = open.as_ref().map_or(self.root, AsFd::as_fd);
                open = Some(fs::openat(parent, part, FOLDER | OFlags::NOFOLLOW, Mode::empty())?);
            }
            self.folder = open.map(|open| (folder.to_owned(), open));
        }
        Ok(self.folder.as_ref().map_or(self.root, |(_, open)| open.as_fd()))
    }
}
