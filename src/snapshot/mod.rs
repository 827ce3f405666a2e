//! Reading a target: a work tree, commit, pull request, folder, file or URL becomes a [`Snapshot`].
//!
//! Content is always read, never inferred from times, sizes or index flags, and nothing that the
//! target's git configuration names is run.

mod content;
mod copy;
mod folder;
mod git;
mod ids;
mod listing;
mod names;
mod page;
mod pull_request;
mod selection;
mod texts;

use std::path::{Path, PathBuf};

pub(crate) use content::{Content, Version};
pub(crate) use git::{History, Repository, checkout_difference};
pub(crate) use ids::ObjectId;
pub(crate) use listing::Listing;
pub(crate) use pull_request::{PullRequest, identify as identify_pull_request};
use tempfile::TempDir;
use url::Url;

use crate::contract::{Digest, Text};
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;
pub(crate) use names::shown;

/// Where a target is. Finding it reads none of its content.
pub(crate) struct Location {
    /// The file or folder, with links resolved. For a remote target, Crosscheck's own folder for it.
    pub(crate) path: PathBuf,
    /// Present for the top of a git work tree, and for a pull request.
    pub(crate) repository: Option<Repository>,
    remote: Option<Remote>,
}

enum Remote {
    PullRequest(Box<PullRequest>),
    Page { url: Url, _folder: TempDir },
}

/// A target's content at one moment.
pub(crate) struct Snapshot {
    pub(crate) content: Content,
    pub(crate) revision: Text,
    /// What the revision's digest covers: all of a folder, or a work tree's uncommitted changes.
    pub(crate) listing: Option<Listing>,
}

impl Location {
    pub(crate) fn find(target: &Path, base: Option<&str>, rev: Option<&str>) -> Result<Self> {
        let location = if let Some(url) = page::address(target)? {
            let folder = TempDir::with_prefix("crosscheck-page-").cannot("write in", std::env::temp_dir())?;
            Self { path: folder.path().into(), repository: None, remote: Some(Remote::Page { url, _folder: folder }) }
        } else {
            let path = Self::name(target)?;
            let repository = git::is_work_tree(&path).then(|| Repository::open(&path, base, rev)).transpose()?;
            Self { path, repository, remote: None }
        };
        if location.repository.is_none() && base.or(rev).is_some() {
            return Err(ErrorKind::Input.because(
                format!("--base and --rev need the top of a git work tree, which {} is not", target.display()),
                "Point --target at the top of the repository",
            ));
        }
        Ok(location)
    }

    pub(crate) fn of_pull_request(pull: PullRequest, host: &dyn Host) -> Result<Self> {
        let repository = Some(pull.fetch(host)?);
        Ok(Self { path: pull.mirror.folder(), repository, remote: Some(Remote::PullRequest(pull.into())) })
    }

    /// One name for a target, however it was spelt.
    pub(crate) fn name(target: &Path) -> Result<PathBuf> {
        match page::address(target)? {
            Some(url) => Ok(url.as_str().into()),
            None => target.canonicalize().cannot("read the target", target),
        }
    }

    pub(crate) fn pull_request(&self) -> Option<&PullRequest> {
        match &self.remote {
            Some(Remote::PullRequest(pull)) => Some(pull),
            _ => None,
        }
    }

    pub(crate) fn url(&self) -> Option<&Url> {
        match &self.remote {
            Some(Remote::Page { url, .. }) => Some(url),
            _ => None,
        }
    }

    /// The top of the work tree that a path lies in, or else the path itself.
    pub(crate) fn top_around(path: &Path) -> Result<PathBuf> {
        let path = Self::name(path)?;
        Ok(path.ancestors().find(|folder| git::is_work_tree(folder)).unwrap_or(&path).to_owned())
    }

    pub(crate) fn locator(&self) -> Text {
        let origin = self.repository.as_ref().and_then(Repository::origin);
        Text::known(self.url().map(Url::as_str).or(origin).unwrap_or("local"))
    }

    pub(crate) fn base(&self) -> Text {
        let merge_base = self.repository.as_ref().map(|repository| repository.base.fork_point.to_string());
        Text::known(merge_base.unwrap_or_else(|| "none".into()))
    }

    pub(crate) fn snapshot(&self, host: &dyn Host) -> Result<Snapshot> {
        host.step("reading the target");
        let content = match (&self.repository, self.url()) {
            (Some(repository), _) => repository.content(host),
            (None, Some(url)) => page::read(url, &self.path, host),
            (None, None) => folder::read(&self.path, host),
        };
        host.keep_going()?;
        let content = content?.sorted();
        if let Some(body) = self.url().and_then(|_| content.changes.values().next()?.now) {
            return Ok(Snapshot { content, revision: Text::known(body.1.to_string()), listing: None });
        }
        let listing = (!content.changes.is_empty()).then(|| Listing::of(&content));
        let commit = self.repository.as_ref().map(|repository| repository.commit);
        let revision = match (commit, listing.as_ref().map(Digest::of)) {
            (Some(commit), None) => commit.to_string(),
            (Some(commit), Some(digest)) => format!("{commit}+{digest}"),
            (None, Some(digest)) => digest.to_string(),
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

/// The files of a folder that is no target, such as one with hidden tests.
pub(crate) fn read_folder(folder: &Path, host: &dyn Host) -> Result<Content> {
    Ok(folder::read(folder, host)?.sorted())
}
