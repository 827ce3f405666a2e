//! Comparing a work tree with its commit, byte by byte.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use super::command::{Git, is_work_tree, records};
use super::conversion;
use super::objects::Objects;
use crate::snapshot::content::{Content, Entry, Store, read_file};
use crate::snapshot::folder;
use crate::snapshot::ids::{ContentId, Mode, ObjectId, Verifier};
use crate::support::beneath::Root;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;

/// Only a `.gitignore` excludes: `.git/info/exclude` and the user's own rules do not travel.
const LIST_FILES: [&str; 6] = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-per-directory=.gitignore"];

/// How what lies at a committed path compares with the commit.
#[derive(Clone, Copy)]
enum OnDisk {
    Same,
    OtherBytes,
    OtherKind,
    Missing,
    Submodule(ObjectId),
}

/// The commit alone, whatever the work tree holds.
pub(super) fn read_commit(git: &Arc<Git>, commit: ObjectId) -> Result<Content> {
    let mut content = Content::at(&git.top);
    for entry in committed(git, commit)? {
        if let (Mode::Submodule, ContentId::Object(commit)) = (entry.mode, entry.id) {
            match submodule(git, &entry.path, commit)? {
                Some(inner) => content.mount(&entry.path, read_commit(&inner, commit)?),
                None => content.unfetched.push(entry.path.clone()),
            }
        }
        content.entries.push(Entry { store: Some(Store::Git(git.clone())), ..entry });
    }
    Ok(content)
}

/// The work tree, and how it differs from the commit.
pub(super) fn read(git: &Arc<Git>, commit: ObjectId, host: &dyn Host) -> Result<Content> {
    let root = Root::open(&git.top).cannot("read", &git.top)?;
    let (listed, compared) = thread::scope(|scope| {
        let listed = scope.spawn(|| git.output(&LIST_FILES));
        let compared = compare(git, &root, commit, host);
        (listed.join().expect("listing files does not panic"), compared)
    });
    let (listed, compared) = (listed?, compared?);
    let listed = Listed::sort(git, &listed, &compared)?;

    let mut content = Content::at(&git.top);
    let (mut changed, mut untracked, mut suspects) = (listed.added, listed.untracked, Vec::new());
    for (entry, on_disk) in compared {
        match on_disk {
            OnDisk::Same => content.entries.push(entry),
            OnDisk::OtherBytes => suspects.push(entry),
            OnDisk::Missing if listed.sparse.contains(&*entry.path) => {
                content.unfetched.extend((entry.mode == Mode::Submodule).then(|| entry.path.clone()));
                content.entries.push(Entry { store: Some(Store::Git(git.clone())), ..entry });
            }
            OnDisk::Missing | OnDisk::OtherKind => changed.push(entry.path),
            OnDisk::Submodule(commit) => {
                if let Some(inner) = submodule(git, &entry.path, commit)? {
                    content.mount(&entry.path, read(&inner, commit, host)?);
                } else {
                    untracked.extend(folder::list(&git.top, entry.path.as_ref())?);
                    content.unfetched.push(entry.path.clone());
                }
                content.entries.push(entry);
            }
        }
    }
    let (converted, edited) = conversion::explain(git, &root, suspects, host)?;
    content.entries.extend(converted);
    changed.extend(edited.into_iter().map(|entry| entry.path));
    content.add_changes(changed, true, host)?;
    content.add_changes(untracked, false, host)?;
    Ok(content)
}

fn committed(git: &Git, commit: ObjectId) -> Result<Vec<Entry>> {
    let tree = Objects::open(git)?.tree(commit)?.into_iter();
    Ok(tree.map(|(path, (mode, id))| Entry { path, mode, id: ContentId::Object(id), store: None }).collect())
}

fn compare(git: &Git, root: &Root, commit: ObjectId, host: &dyn Host) -> Result<Vec<(Entry, OnDisk)>> {
    let entries = committed(git, commit)?;
    let findings: Result<Vec<OnDisk>> = root.read_all(&entries, host, |reader, entry| {
        let read = read_file(reader, &entry.path, |size| entry.id.verifier(size), Verifier::update);
        let read = read.or_else(|error| Err(error).cannot("read", git.top.join(&entry.path)))?;
        Ok(match (read, entry.mode, entry.id) {
            (None, Mode::Submodule, ContentId::Object(commit)) if is_own_folder(git, &entry.path) => {
                OnDisk::Submodule(commit)
            }
            (None, ..) => OnDisk::Missing,
            (Some((mode, _)), ..) if mode != entry.mode => OnDisk::OtherKind,
            (Some((_, verifier)), ..) => {
                if verifier.matches() {
                    OnDisk::Same
                } else {
                    OnDisk::OtherBytes
                }
            }
        })
    });
    Ok(entries.into_iter().zip(findings?).collect())
}

/// What git lists beyond the commit.
#[derive(Default)]
struct Listed<'a> {
    added: Vec<OsString>,
    untracked: Vec<OsString>,
    /// Committed paths that a sparse checkout leaves out.
    sparse: HashSet<&'a OsStr>,
}

impl<'a> Listed<'a> {
    fn sort(git: &Git, output: &'a [u8], committed: &[(Entry, OnDisk)]) -> Result<Self> {
        let mut listed = Self::default();
        for record in records(output) {
            let [tag, b' ', path @ ..] = record else { return Err(git.fault("`git ls-files` gave no tag")) };
            let path = OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path));
            if committed.binary_search_by(|(entry, _)| entry.path.as_os_str().cmp(path)).is_ok() {
                listed.sparse.extend((*tag == b'S').then_some(path));
            } else if is_own_folder(git, path) {
                // Git does not look into a repository that lies inside this one.
                listed.untracked.extend(folder::list(&git.top, Path::new(path))?);
            } else if *tag == b'?' {
                listed.untracked.push(path.to_owned());
            } else if git.top.join(path).symlink_metadata().is_ok() {
                listed.added.push(path.to_owned());
            }
        }
        // The flag can also be set by hand, to hide a deletion.
        if !listed.sparse.is_empty() && !git.is_on("core.sparseCheckout")? {
            listed.sparse.clear();
        }
        Ok(listed)
    }
}

/// True for a folder that is reached through no link.
fn is_own_folder(git: &Git, path: &OsStr) -> bool {
    let folder = git.top.join(path);
    folder.is_dir() && folder.canonicalize().is_ok_and(|real| real == folder)
}

/// The submodule's own repository, if it is checked out and has the commit.
fn submodule(git: &Git, path: &OsStr, commit: ObjectId) -> Result<Option<Arc<Git>>> {
    let inner = git.submodule(path);
    let usable =
        is_own_folder(git, path) && is_work_tree(&inner.top) && Objects::open(&inner)?.read(commit, "commit").is_ok();
    Ok(usable.then(|| Arc::new(inner)))
}
