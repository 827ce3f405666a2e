//! Reading some files of a snapshot into memory. Their bytes are checked against the snapshot.

use std::ffi::OsStr;

use super::content::{Content, Entry, Store, read_file};
use super::git::Objects;
use super::ids::{ContentId, Mode};
use crate::support::beneath::{Found, Reader, Root};
use crate::support::error::Error;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Unattended;

/// A larger file is data or generated code, and is treated as one in an unknown language.
const LARGEST_FILE: usize = 8 << 20;

impl Content {
    /// The bytes at each path. `None` stands for what is missing, too large or no regular file.
    pub(crate) fn read<'a>(&self, paths: impl IntoIterator<Item = &'a OsStr>) -> Result<Vec<Option<Vec<u8>>>> {
        let root = Root::open(&self.root).cannot("read", &self.root)?;
        let mut reader = root.reader(&Unattended);
        let read = |path| {
            let Some(entry) = self.entry(path).filter(|entry| matches!(entry.mode, Mode::File | Mode::Executable))
            else {
                return Ok(None);
            };
            match (&entry.store, entry.id) {
                (Some(Store::Memory(bytes)), _) => Ok(Some(bytes.to_vec())),
                (Some(Store::Git(git)), ContentId::Object(id)) => Objects::open(git)?.read_small(id, LARGEST_FILE),
                _ => read_from_disk(&mut reader, entry),
            }
        };
        paths.into_iter().map(read).collect()
    }
}

fn read_from_disk(reader: &mut Reader<'_>, entry: &Entry) -> Result<Option<Vec<u8>>> {
    let is_large = |size| usize::try_from(size).map_or(true, |size| size > LARGEST_FILE);
    if matches!(reader.find(&entry.path).cannot("read", &entry.path)?, Found::File(open) if is_large(open.size)) {
        return Ok(None);
    }
    let begin = |size| (entry.id.verifier(size), Vec::new());
    let read = read_file(reader, &entry.path, begin, |(verifier, bytes), more| {
        verifier.update(more);
        bytes.extend_from_slice(more);
    });
    let intact =
        read.cannot("read", &entry.path)?.and_then(|(_, (verifier, bytes))| verifier.matches().then_some(bytes));
    intact.map(Some).ok_or_else(|| entry.changed())
}

impl Entry {
    pub(super) fn changed(&self) -> Error {
        let cause = format!("{} changed while the target was being checked", self.path.display());
        ErrorKind::Stale.because(cause, "Let the producer finish, then evaluate again")
    }
}
