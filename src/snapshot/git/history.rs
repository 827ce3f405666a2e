//! The fresh `.git` of a copy: history and tags, but no configuration and no hooks.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::refs::Base;
use crate::snapshot::content::Content;
use crate::snapshot::ids::{Mode, ObjectId};
use crate::support::digest::Digest;
use crate::support::error::{IoContext, Result};
use crate::support::input::{self, DOCUMENT_MIB, SETTINGS_MIB};
use crate::support::trees;

pub(crate) struct History {
    git: Git,
    packed_refs: Vec<u8>,
    shallow: Option<Vec<u8>>,
    /// The folders of objects that a copy borrows. Copying them could take minutes.
    pub(crate) object_folders: Vec<PathBuf>,
}

impl History {
    pub(super) fn of(git: &Git, base: &Base) -> Result<Self> {
        let tags = || git.output(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"]);
        let (packed_refs, objects) = rayon::join(tags, || git.own_path("objects"));
        let (mut packed_refs, objects) = (packed_refs?, objects?);
        // At the merge base, so that other people's merges change nothing that a check sees.
        let base_ref = base.full_name.as_ref().filter(|name| !name.starts_with("refs/tags/"));
        packed_refs.extend(base_ref.map(|name| format!("{} {name}\n", base.fork_point)).unwrap_or_default().bytes());

        Ok(Self {
            git: git.clone(),
            packed_refs,
            shallow: read_if_file(&objects.with_file_name("shallow"), DOCUMENT_MIB)?,
            object_folders: object_folders(objects)?,
        })
    }

    pub(crate) fn fingerprint(&self) -> Digest {
        Digest::of([&self.packed_refs[..], self.shallow.as_deref().unwrap_or_default()].concat())
    }

    /// Reads every file of a copy once, so that git takes none of them for changed and reads none again.
    pub(crate) fn refresh_index(&self, copy: &Path) -> Result<()> {
        self.git.for_own(copy).answer(&["update-index", "-q", "--refresh"]).map(drop)
    }

    /// Gives a copy its `.git`, which finds the object folders at the paths in `borrowed`.
    pub(crate) fn write(&self, copy: &Path, commit: ObjectId, content: &Content, borrowed: &[PathBuf]) -> Result<()> {
        let folder = copy.join(".git");
        let format = match commit {
            ObjectId::Sha1(_) => "repositoryformatversion = 0\n",
            ObjectId::Sha256(_) => "repositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n",
        };
        // Inside the sandbox the files have another owner than the index records.
        let config = format!("[core]\n\tcheckStat = minimal\n\ttrustctime = false\n\t{format}");
        let alternates: Vec<&[u8]> = borrowed.iter().map(|folder| folder.as_os_str().as_bytes()).collect();
        let write = || {
            trees::remove(&folder)?;
            for part in ["refs", "objects/info", "hooks"] {
                fs::create_dir_all(folder.join(part))?;
            }
            fs::write(folder.join("HEAD"), format!("{commit}\n"))?;
            fs::write(folder.join("config"), config)?;
            fs::write(folder.join("packed-refs"), &self.packed_refs)?;
            fs::write(folder.join("objects/info/alternates"), alternates.join(&b'\n'))?;
            self.shallow.iter().try_for_each(|shallow| fs::write(folder.join("shallow"), shallow))
        };
        write().cannot("write", &folder)?;

        let git = self.git.for_own(copy);
        git.output(&["read-tree", "HEAD"])?;
        // With uncommitted work staged, `git ls-files` shows a check all that there is to check.
        let submodules: Vec<_> = content.entries.iter().filter(|entry| entry.mode == Mode::Submodule).collect();
        let is_own = |path: &&OsStr| !submodules.iter().any(|inner| Path::new(path).starts_with(&inner.path));
        if !content.changes.is_empty() {
            let stage = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            git.output_for(&stage, content.changed_paths().filter(is_own))?;
        }
        Ok(())
    }
}

/// The repository's object folder, and those that it borrows from in turn.
fn object_folders(own: PathBuf) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![own]);
    while let Some(folder) = pending.pop() {
        // The producer writes these paths, and must not get to show a check any folder it likes.
        let is_new_store =
            |real: &PathBuf| real.ends_with("objects") && real.with_file_name("HEAD").exists() && !found.contains(real);
        let Some(folder) = folder.canonicalize().ok().filter(is_new_store) else { continue };
        let listed = read_if_file(&folder.join("info/alternates"), SETTINGS_MIB)?.unwrap_or_default();
        pending.extend(listed.split(|byte| *byte == b'\n').map(|line| folder.join(OsStr::from_bytes(line))));
        found.push(folder);
    }
    Ok(found)
}

fn read_if_file(path: &Path, limit_mib: u64) -> Result<Option<Vec<u8>>> {
    let is_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    is_file.then(|| input::read_bytes(path, limit_mib)).transpose()
}
