//! Reading a target: a git work tree, a commit, a folder or a file becomes a [`Snapshot`].
//!
//! Content is always read, never inferred from times, sizes or index flags, and nothing that the
//! target's git configuration names is run.

mod content;
mod copy;
mod folder;
mod git;
mod listing;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub(crate) use content::Content;
pub(crate) use git::{History, Repository, checkout_difference};
pub(crate) use listing::Listing;

use crate::contract::{Digest, Text};
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;

/// Where a target is. Finding it reads none of its content.
pub(crate) struct Location {
    /// The file or folder, with links resolved.
    pub(crate) path: PathBuf,
    /// Present for the top of a git work tree.
    pub(crate) repository: Option<Repository>,
}

/// A target's content at one moment.
pub(crate) struct Snapshot {
    pub(crate) content: Content,
    pub(crate) revision: Text,
    /// What the revision's digest covers: all of a folder, or a work tree's uncommitted changes.
    pub(crate) listing: Option<Listing>,
}

impl Location {
    pub(crate) fn find(path: &Path, base: Option<&str>, rev: Option<&str>) -> Result<Self> {
        let path = path.canonicalize().cannot("read the target", path)?;
        let repository = if git::is_work_tree(&path) {
            Some(Repository::open(&path, base, rev)?)
        } else if base.or(rev).is_some() {
            return Err(ErrorKind::Input.because(
                format!("--base and --rev need the top of a git work tree, which {} is not", path.display()),
                "Point --target at the top of the repository",
            ));
        } else {
            None
        };
        Ok(Self { path, repository })
    }

    /// The top of the work tree that a folder or file lies in.
    pub(crate) fn enclosing_work_tree(&self) -> Option<&Path> {
        self.path.ancestors().find(|folder| git::is_work_tree(folder))
    }

    pub(crate) fn locator(&self) -> Text {
        Text::known(self.repository.as_ref().and_then(Repository::origin).unwrap_or("local"))
    }

    pub(crate) fn base(&self) -> Text {
        let merge_base = self.repository.as_ref().map(|repository| repository.base.fork_point.to_string());
        Text::known(merge_base.unwrap_or_else(|| "none".into()))
    }

    pub(crate) fn snapshot(&self, host: &dyn Host) -> Result<Snapshot> {
        host.step("reading the target");
        let content = match &self.repository {
            Some(repository) => repository.content(host),
            None => folder::read(&self.path, host),
        };
        host.keep_going()?;
        let content = content?;
        let listing = (!content.changes.is_empty()).then(|| Listing::of(&content));
        let commit = self.repository.as_ref().map(|repository| repository.commit);
        let revision = match (commit, listing.as_ref().map(Digest::of)) {
            (Some(commit), None) => commit.to_string(),
            (Some(commit), Some(digest)) => format!("{commit}+sha256:{digest}"),
            (None, Some(digest)) => format!("sha256:{digest}"),
            (None, None) => {
                return Err(ErrorKind::Target.because(
                    format!("{} holds no file, or none that a .gitignore leaves in", self.path.display()),
                    "Point --target at the work",
                ));
            }
        };
        Ok(Snapshot { content, revision: Text::known(revision), listing })
    }
}

/// A path of the target as a person reads it.
pub(crate) fn shown(path: &OsStr) -> String {
    path.to_string_lossy().into_owned()
}
