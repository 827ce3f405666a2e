//! A repository, the commit under check and its base.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use super::command::{Git, is_work_tree};
use super::history::History;
use super::objects::{Objects, Tree};
use super::refs::Base;
use super::{refs, work_tree};
use crate::snapshot::content::{Content, Entry};
use crate::snapshot::ids::{ContentId, Mode, ObjectId};
use crate::snapshot::shown;
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::input::Source;
use crate::support::paths;
use crate::support::remote;
use crate::support::text::some_of;

pub(super) const ORIGIN: &str = "remote.origin.url";

/// A repository, the commit under check and its base.
pub(crate) struct Repository {
    pub(super) git: Arc<Git>,
    pub(crate) commit: ObjectId,
    pub(crate) base: Base,
    /// The branch by which the commit was named, if it was.
    pub(super) branch: Option<String>,
    pub(super) origin: Option<String>,
    pub(super) reads_work_tree: bool,
}

/// The remote of the work tree that a folder lies in.
pub(crate) fn origin_of(folder: &Path) -> Result<Option<String>> {
    let folder = paths::resolve(folder)?;
    folder.ancestors().find(|top| is_work_tree(top)).map_or(Ok(None), |top| Git::at(top)?.setting(ORIGIN))
}

impl Repository {
    pub(in crate::snapshot) fn open(top: &Path, base: Option<&str>, rev: Option<&str>) -> Result<Self> {
        let git = Arc::new(Git::at(top)?);
        let (named, base_ref) = rayon::join(
            || refs::resolve(&git, rev.unwrap_or("HEAD")),
            || git.setting(ORIGIN).map(|origin| (refs::base_tip(&git, base, origin.is_some()), origin)),
        );
        let (named, (tip, origin)) = (named?, base_ref?);
        Ok(Self {
            base: Base::find(&git, &tip?, base, origin.is_some(), named.commit)?,
            commit: named.commit,
            branch: named.branch(),
            origin: origin.as_deref().and_then(remote::web_address),
            reads_work_tree: rev.is_none(),
            git,
        })
    }

    /// The branch by which the commit was named, or else one whose tip it is.
    pub(crate) fn branch(&self) -> Option<String> {
        self.branch.clone().or_else(|| refs::branch_at(&self.git, self.commit))
    }

    pub(in crate::snapshot) fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    pub(in crate::snapshot) fn content(&self, host: &dyn Host) -> Result<Content> {
        if self.reads_work_tree {
            work_tree::read(&self.git, self.commit, host)
        } else {
            work_tree::read_commit(&self.git, self.commit)
        }
    }

    /// A text file as the base's tip has it.
    pub(crate) fn file_at_tip(&self, path: &str) -> Result<Option<Source>> {
        let mut objects = Objects::open(&self.git)?;
        let name = format!("{}:{path}", self.base.name);
        match objects.entry(self.base.tip, path)? {
            None => Ok(None),
            Some((Mode::File | Mode::Executable, id)) => Source::decode(&name, objects.read(id, "blob")?).map(Some),
            Some(_) => Err(ErrorKind::Input.because(format!("{name} is not a regular file"), "Commit the file itself")),
        }
    }

    /// The blob that each of these commits has at a path.
    pub(crate) fn versions<const N: usize>(&self, path: &str, commits: [ObjectId; N]) -> Result<[Option<ObjectId>; N]> {
        let (mut objects, mut blobs) = (Objects::open(&self.git)?, [None; N]);
        for (blob, commit) in blobs.iter_mut().zip(commits) {
            *blob = objects.entry(commit, path)?.map(|(_, id)| id);
        }
        Ok(blobs)
    }

    /// A line for each file at the base's tip that `globs` cover, to be hashed.
    pub(crate) fn describe_at_tip(&self, globs: &Globs) -> Result<String> {
        let mut text = String::new();
        for (path, (mode, id)) in self.covered(self.base.tip, globs)? {
            let _ = writeln!(text, "{} {id} {}", mode.in_a_tree(), path.as_encoded_bytes().escape_ascii());
        }
        Ok(text)
    }

    /// The covered paths in which `content` differs from another commit.
    pub(crate) fn differences(&self, content: &Content, other: ObjectId, globs: &Globs) -> Result<BTreeSet<OsString>> {
        let mut paths = differing(&self.covered(self.commit, globs)?, &self.covered(other, globs)?);
        paths.extend(content.changed_paths().filter(|path| globs.matches(path)).map(OsStr::to_owned));
        Ok(paths)
    }

    /// The paths in which the commit differs from an earlier one, if that is still to be found.
    pub(crate) fn changed_since(&self, commit: &str) -> Option<BTreeSet<OsString>> {
        let mut objects = Objects::open(&self.git).ok()?;
        Some(differing(&objects.tree(ObjectId::from_hex(commit)?).ok()?, &objects.tree(self.commit).ok()?))
    }

    /// The submodules and LFS files that the commit changes and that `content` lacks.
    pub(crate) fn changed_but_unfetched(&self, content: &Content) -> Result<Vec<OsString>> {
        let mut suspects = content.unfetched.clone();
        let uses_attributes = |entry: &Entry| entry.path.as_encoded_bytes().ends_with(b".gitattributes");
        if self.commit == self.base.fork_point || (suspects.is_empty() && !content.entries.iter().any(uses_attributes))
        {
            return Ok(Vec::new());
        }
        let mut objects = Objects::open(&self.git)?;
        let own = objects.tree(self.commit)?;
        let changed = differing(&own, &objects.tree(self.base.fork_point)?);
        suspects.retain(|path| Path::new(path).ancestors().any(|part| changed.contains(part.as_os_str())));
        for entry in
            content.entries.iter().filter(|entry| entry.mode != Mode::Submodule && changed.contains(&entry.path))
        {
            // A file that LFS has filled in is identified by its own digest, not as a blob.
            let ContentId::Object(blob) = entry.id else { continue };
            if let Some(pointer) = objects.pointer(blob)?
                && (entry.store.is_none() || !pointer.is_fetched(&self.git)?)
            {
                suspects.push(entry.path.clone());
            }
        }
        Ok(suspects)
    }

    pub(crate) fn contains_tip(&self) -> bool {
        self.base.fork_point == self.base.tip
    }

    /// How many commits the base ref has gained since the merge base.
    pub(crate) fn base_moved_by(&self) -> Option<u64> {
        if self.contains_tip() {
            return Some(0);
        }
        let range = format!("{}..{}", self.base.fork_point, self.base.tip);
        self.git.answer(&["rev-list", "--count", &range]).ok()??.parse().ok()
    }

    pub(crate) fn history(&self) -> Result<History> {
        History::of(&self.git, &self.base)
    }

    pub(crate) fn content_at(&self, commit: ObjectId) -> Result<Content> {
        Ok(work_tree::read_commit(&self.git, commit)?.sorted())
    }

    pub(crate) fn resolve(&self, name: &str) -> Result<ObjectId> {
        Ok(refs::resolve(&self.git, name)?.commit)
    }

    /// The branch's own commits, oldest first.
    pub(crate) fn branch_commits(&self) -> Result<Vec<ObjectId>> {
        let range = format!("{}..{}", self.base.fork_point, self.commit);
        let listed = self.git.answer(&["rev-list", "--first-parent", "--reverse", &range])?.unwrap_or_default();
        Ok(listed.lines().filter_map(ObjectId::from_hex).collect())
    }

    /// The texts that the branch's own commits have had at the wanted paths, up to a number.
    pub(crate) fn texts_on_the_branch(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        most: usize,
    ) -> Result<Vec<(String, String)>> {
        const LARGEST: usize = 1 << 20;
        let range = format!("{}..{}", self.base.fork_point, self.commit);
        let listed = self
            .git
            .answer(&["rev-list", "--objects", "--first-parent", "--missing=allow-any", &range])?
            .unwrap_or_default();
        let blobs =
            listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, path)| is_wanted(path)).take(most);
        let read = |(id, path): (&str, &str)| {
            let bytes = Objects::open(&self.git).ok()?.read_small(ObjectId::from_hex(id)?, LARGEST).ok()??;
            Some((path.to_owned(), String::from_utf8(bytes).ok()?))
        };
        Ok(blobs.filter_map(read).collect())
    }

    /// Whether a commit is in the history of the merge base.
    pub(crate) fn precedes_the_base(&self, commit: ObjectId) -> bool {
        let [commit, base] = [commit, self.base.fork_point].map(|id| id.to_string());
        commit == base
            || self.git.answer(&["merge-base", "--is-ancestor", &commit, &base]).is_ok_and(|answer| answer.is_some())
    }

    pub(super) fn covered(&self, commit: ObjectId, globs: &Globs) -> Result<Tree> {
        if globs.is_empty() {
            return Ok(Tree::new());
        }
        let mut tree = Objects::open(&self.git)?.tree(commit)?;
        // A new commit of a submodule can change any path that a glob could match inside it.
        tree.retain(|path, (mode, _)| globs.matches(path) || (*mode == Mode::Submodule && globs.could_match_in(path)));
        Ok(tree)
    }
}

pub(super) fn differing(left: &Tree, right: &Tree) -> BTreeSet<OsString> {
    left.keys().chain(right.keys()).filter(|path| left.get(*path) != right.get(*path)).cloned().collect()
}

/// How a checkout contradicts the commit that a manifest names. `None` if it is no checkout.
pub(crate) fn checkout_difference(top: &Path, named: &str, host: &dyn Host) -> Result<Option<String>> {
    if !is_work_tree(top) {
        return Ok(None);
    }
    let git = Arc::new(Git::at(top)?);
    let head = refs::lookup(&git, "HEAD")?.map(|head| head.commit);
    let Some(head) = head.filter(|head| Some(*head) == ObjectId::from_hex(named)) else {
        let head = head.map_or("no commit".into(), |head| head.to_string());
        return Ok(Some(format!("The checkout is at {head}, not at {named}.")));
    };
    let content = work_tree::read(&git, head, host)?;
    let changed = some_of(content.changes.iter().filter(|(_, change)| change.tracked).map(|(path, _)| shown(path)));
    Ok((!changed.is_empty()).then(|| format!("The checkout has changes to tracked files: {changed}.")))
}
