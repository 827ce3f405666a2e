//! Reading git objects. Git does not check an object against its id when it reads one, and the
//! producer can write to `.git/objects`, so every object is checked here.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::cat_file::CatFile;
use super::command::Git;
use super::lfs::Pointer;
use crate::snapshot::ids::{Mode, ObjectId};
use crate::support::error::{Error, ErrorKind, Result};

/// Every file of a commit. A submodule is one entry.
pub(super) type Tree = BTreeMap<OsString, (Mode, ObjectId)>;

/// A few small trees that name each other can describe more files than any disk holds.
const MOST_ENTRIES: usize = 5_000_000;
/// Asking ahead saves a switch of process an object. This many ids fit in the smallest pipe.
const MOST_REQUESTS_AHEAD: usize = 60;
const LARGEST_OBJECT_IN_MEMORY_MIB: usize = 64;

/// A `git cat-file` on loan from its repository.
pub(in crate::snapshot) struct Objects<'a> {
    git: &'a Git,
    cat_file: Option<CatFile>,
}

/// An entry of one tree object. A folder has no mode.
type TreeEntry = (Option<Mode>, OsString, ObjectId);

impl Mode {
    pub(in crate::snapshot) fn in_a_tree(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Submodule => "160000",
        }
    }
}

impl<'a> Objects<'a> {
    pub(in crate::snapshot) fn open(git: &'a Git) -> Result<Self> {
        let start = || CatFile::start(git.command(&["cat-file", "--batch"])).map_err(|error| git.fault(error));
        Ok(Self { git, cat_file: Some(git.cat_files.take().map_or_else(start, Ok)?) })
    }

    pub(in crate::snapshot) fn read(&mut self, id: ObjectId, kind: &str) -> Result<Vec<u8>> {
        self.ask([id])?;
        self.receive_whole(id, kind)
    }

    /// A blob's bytes, unless there are more than `limit`.
    pub(in crate::snapshot) fn read_small(&mut self, id: ObjectId, limit: usize) -> Result<Option<Vec<u8>>> {
        self.ask([id])?;
        let (size, mut bytes) = (self.receive_size(id, "blob")?, Vec::new());
        if size > limit {
            return self.receive(id, "blob", size, &mut io::sink()).map(|()| None);
        }
        self.receive(id, "blob", size, &mut bytes).map(|()| Some(bytes))
    }

    /// The LFS pointer that a blob holds, if it is one.
    pub(super) fn pointer(&mut self, id: ObjectId) -> Result<Option<Pointer>> {
        self.pointer_or_copy(id, &mut io::sink()).map(|found| found.map(|(pointer, _)| pointer))
    }

    /// Writes a blob as a checkout has it: an LFS pointer becomes its file, if that was fetched.
    pub(in crate::snapshot) fn check_out(&mut self, id: ObjectId, out: &mut File) -> Result<()> {
        match self.pointer_or_copy(id, out)? {
            Some((pointer, text)) if !pointer.copy_file(self.git, out)? => {
                out.write_all(&text).map_err(|e| self.git.fault(e))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn tree(&mut self, commit: ObjectId) -> Result<Tree> {
        let mut files = Vec::new();
        let mut folders = vec![(PathBuf::new(), self.top_tree(commit)?)];
        let mut count = 0;
        while !folders.is_empty() {
            let batch = folders.split_off(folders.len().saturating_sub(MOST_REQUESTS_AHEAD));
            self.ask(batch.iter().map(|(_, id)| *id))?;
            for (folder, id) in batch {
                for (mode, name, id) in self.receive_entries(id)? {
                    count += 1;
                    match mode {
                        Some(mode) => files.push((folder.join(name).into_os_string(), (mode, id))),
                        None => folders.push((folder.join(name), id)),
                    }
                }
            }
            if count > MOST_ENTRIES {
                return Err(self.git.fault(format!("commit {commit} has more than {MOST_ENTRIES} files and folders")));
            }
        }
        Ok(Tree::from_iter(files))
    }

    /// One file of a commit.
    pub(super) fn entry(&mut self, commit: ObjectId, path: &str) -> Result<Option<(Mode, ObjectId)>> {
        let (mut mode, mut id) = (None, self.top_tree(commit)?);
        for part in Path::new(path) {
            if mode.is_some() {
                return Ok(None);
            }
            self.ask([id])?;
            let Some(found) = self.receive_entries(id)?.into_iter().find(|(_, name, _)| name == part) else {
                return Ok(None);
            };
            (mode, _, id) = found;
        }
        Ok(mode.map(|mode| (mode, id)))
    }

    fn top_tree(&mut self, commit: ObjectId) -> Result<ObjectId> {
        let text = self.read(commit, "commit")?;
        let digits = text.strip_prefix(b"tree ").and_then(|rest| rest.get(..commit.bytes().len() * 2));
        digits.and_then(ObjectId::from_hex).ok_or_else(|| self.damaged(commit))
    }

    fn receive_entries(&mut self, tree: ObjectId) -> Result<Vec<TreeEntry>> {
        let bytes = self.receive_whole(tree, "tree")?;
        parse_tree(&bytes, tree.bytes().len()).ok_or_else(|| self.damaged(tree))
    }

    fn receive_whole(&mut self, id: ObjectId, kind: &str) -> Result<Vec<u8>> {
        let size = self.receive_size(id, kind)?;
        if size > LARGEST_OBJECT_IN_MEMORY_MIB << 20 {
            return Err(self.git.fault(format!("{kind} {id} is larger than {LARGEST_OBJECT_IN_MEMORY_MIB} MiB")));
        }
        let mut bytes = Vec::with_capacity(size);
        self.receive(id, kind, size, &mut bytes).map(|()| bytes)
    }

    /// Returns a pointer with its text, and writes any other blob to `out`.
    fn pointer_or_copy(&mut self, id: ObjectId, out: &mut impl Write) -> Result<Option<(Pointer, Vec<u8>)>> {
        self.ask([id])?;
        let size = self.receive_size(id, "blob")?;
        if size > Pointer::LONGEST {
            return self.receive(id, "blob", size, out).map(|()| None);
        }
        let mut text = Vec::new();
        self.receive(id, "blob", size, &mut text)?;
        match Pointer::parse(&text) {
            Some(pointer) => Ok(Some((pointer, text))),
            None => out.write_all(&text).map(|()| None).map_err(|error| self.git.fault(error)),
        }
    }

    fn ask(&mut self, ids: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        let lines: String = ids.into_iter().map(|id| id.to_string() + "\n").collect();
        self.cat_file().unanswered += lines.lines().count();
        self.cat_file().requests.write_all(lines.as_bytes()).map_err(|error| self.git.fault(error))
    }

    fn receive_size(&mut self, id: ObjectId, kind: &str) -> Result<usize> {
        let mut header = String::new();
        self.cat_file().replies.read_line(&mut header).map_err(|error| self.git.fault(error))?;
        let size = header.trim_end().strip_prefix(&format!("{id} {kind} ")).and_then(|size| size.parse().ok());
        size.ok_or_else(|| {
            ErrorKind::Target.because(
                format!("the repository at {} lacks {kind} {id}", self.git.top.display()),
                "Fetch it (a partial clone needs `git fetch --refetch --no-filter`), or verify a full clone",
            )
        })
    }

    fn receive(&mut self, id: ObjectId, kind: &str, size: usize, out: &mut impl Write) -> Result<()> {
        let mut verifier = id.verifier(kind, size);
        let replies = &mut self.cat_file().replies;
        let mut copy = || {
            let mut left = size;
            while left > 0 {
                let buffered = replies.fill_buf()?;
                let count = buffered.len().min(left);
                if count == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                verifier.update(&buffered[..count]);
                out.write_all(&buffered[..count])?;
                replies.consume(count);
                left -= count;
            }
            replies.skip_until(b'\n')
        };
        copy().map_err(|error| self.git.fault(format!("{kind} {id}: {error}")))?;
        self.cat_file().unanswered -= 1;
        if verifier.matches() { Ok(()) } else { Err(self.damaged(id)) }
    }

    fn cat_file(&mut self) -> &mut CatFile {
        self.cat_file.as_mut().expect("it is only given back when the loan ends")
    }

    fn damaged(&self, id: ObjectId) -> Error {
        self.git.fault(format!("object {id} is damaged or forged"))
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        if let Some(cat_file) = self.cat_file.take() {
            self.git.cat_files.give_back(cat_file);
        }
    }
}

fn parse_tree(mut rest: &[u8], id_length: usize) -> Option<Vec<TreeEntry>> {
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (label, tail) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
        let (mode, name) = label.split_at(label.iter().position(|byte| *byte == b' ')?);
        let (id, tail) = tail[1..].split_at_checked(id_length)?;
        let name = &name[1..];
        // Git refuses these names too: a copy that held them could reach outside itself.
        if matches!(name, b"" | b"." | b"..") || name.eq_ignore_ascii_case(b".git") || name.contains(&b'/') {
            return None;
        }
        let bits = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
        let mode = match bits >> 12 {
            0o04 => None,
            0o10 if bits & 0o100 == 0 => Some(Mode::File),
            0o10 => Some(Mode::Executable),
            0o12 => Some(Mode::Link),
            0o16 => Some(Mode::Submodule),
            _ => return None,
        };
        entries.push((mode, OsStr::from_bytes(name).to_owned(), ObjectId::from_bytes(id)?));
        rest = tail;
    }
    Some(entries)
}
