//! Writing a disposable copy of a snapshot. Every byte is checked against the snapshot on its way.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use rayon::prelude::*;

use super::content::{Content, Entry, Store};
use super::git::Objects;
use super::ids::{ContentId, Mode};
use crate::support::beneath::{Found, Reader, Root};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;

impl Content {
    /// Writes the wanted files into `to`, where none of them may exist yet, and no link may stand for a folder.
    pub(crate) fn copy_to(&self, to: &Path, wanted: impl Fn(&OsStr) -> bool, host: &dyn Host) -> Result<()> {
        let entries: Vec<&Entry> = self.entries.iter().filter(|entry| wanted(&entry.path)).collect();
        // With every folder made before any link, no write can pass through a link.
        let mut folders: Vec<&Path> = entries.iter().filter_map(|entry| entry.folder()).collect();
        folders.dedup();
        for folder in BTreeSet::from_iter(folders).into_iter().chain([Path::new("")]) {
            fs::create_dir_all(to.join(folder)).cannot("create", to.join(folder))?;
        }
        let files = entries.into_iter().filter(|entry| entry.mode != Mode::Submodule);
        let (stored, on_disk): (Vec<_>, Vec<_>) = files.partition(|entry| entry.store.is_some());
        let copied = self.copy_from_disk(&on_disk, to, host).and_then(|()| copy_from_stores(&stored, to, host));
        host.keep_going().and(copied)
    }

    fn copy_from_disk(&self, entries: &[&Entry], to: &Path, host: &dyn Host) -> Result<()> {
        let root = Root::open(&self.root).cannot("read", &self.root)?;
        root.read_all(entries, host, |reader, entry| {
            if entry.copy_from_disk(reader, to).cannot("copy", self.root.join(&entry.path))? {
                return Ok(());
            }
            Err(entry.changed())
        })
    }
}

fn copy_from_stores(entries: &[&Entry], to: &Path, host: &dyn Host) -> Result<()> {
    let share = entries.len().div_ceil(rayon::current_num_threads()).max(256);
    entries.par_chunks(share).try_for_each(|share| {
        for entry in share {
            host.keep_going()?;
            match &entry.store {
                Some(Store::Git(git)) => entry.copy_from_store(&mut Objects::open(git)?, to)?,
                Some(Store::Memory(bytes)) => {
                    entry
                        .create_file(to)
                        .and_then(|mut file| file.write_all(bytes))
                        .cannot("write", to.join(&entry.path))?;
                }
                None => {}
            }
        }
        Ok(())
    })
}

impl Entry {
    fn folder(&self) -> Option<&Path> {
        let path = Path::new(&self.path);
        if self.mode == Mode::Submodule { Some(path) } else { path.parent() }
    }

    /// False when what lies on disk is no longer what the snapshot saw.
    fn copy_from_disk(&self, reader: &mut Reader<'_>, to: &Path) -> io::Result<bool> {
        match (reader.find(&self.path)?, self.mode) {
            (Found::Link(text), Mode::Link) => {
                let mut verifier = self.id.verifier(text.len().try_into().map_err(io::Error::other)?);
                verifier.update(&text);
                self.create_link(to, &text)?;
                Ok(verifier.matches())
            }
            (Found::File(mut original), Mode::File | Mode::Executable) => {
                let (mut verifier, mut copy) = (self.id.verifier(original.size), self.create_file(to)?);
                reader.stream(&mut original, |bytes| {
                    verifier.update(bytes);
                    copy.write_all(bytes)
                })?;
                Ok(verifier.matches())
            }
            _ => Ok(false),
        }
    }

    fn copy_from_store(&self, objects: &mut Objects<'_>, to: &Path) -> Result<()> {
        let ContentId::Object(id) = self.id else { unreachable!("only git objects lie in a store") };
        if self.mode == Mode::Link {
            return self.create_link(to, &objects.read(id, "blob")?).cannot("copy", &self.path);
        }
        objects.check_out(id, &mut self.create_file(to).cannot("copy", &self.path)?)
    }

    fn create_file(&self, to: &Path) -> io::Result<File> {
        let mode = if self.mode == Mode::Executable { 0o755 } else { 0o644 };
        File::options().write(true).create_new(true).mode(mode).open(to.join(&self.path))
    }

    fn create_link(&self, to: &Path, text: &[u8]) -> io::Result<()> {
        symlink(OsStr::from_bytes(text), to.join(&self.path))
    }
}
