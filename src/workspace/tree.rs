//! What one command is run on: the work, its base, or a mix of the two.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};

use crate::contract::Digest;
use crate::ecosystem::Files;
use crate::plan::PlannedCriterion;
use crate::snapshot::{Content, ObjectId, Repository};
use crate::support::error::Result;
use crate::support::text::file_name;

type Selection<'a> = &'a dyn Fn(&OsStr) -> bool;

#[derive(Clone)]
pub(crate) struct Tree {
    pub(super) content: Content,
    /// The `HEAD` of its `.git`. A tree with none has no `.git`.
    pub(super) commit: Option<ObjectId>,
    files: Digest,
}

impl Tree {
    pub(crate) fn new(content: Content, commit: Option<ObjectId>) -> Self {
        Self { files: content.digest(), content, commit }
    }

    /// The files of the base's tip, from which a plan is inferred.
    pub(crate) fn at_tip(repository: &Repository) -> Result<Self> {
        Ok(Self::new(repository.content_at(repository.base.tip)?, None))
    }

    /// Some content as a criterion sees it. History would show the files that it does not see, so that goes too.
    pub(crate) fn seen_by(criterion: &PlannedCriterion, content: &Content, commit: Option<ObjectId>) -> Self {
        match criterion.view() {
            (None, None) => Self::new(content.clone(), commit),
            _ => Self::new(content.only(&|path| criterion.sees(path)), None),
        }
    }

    /// The same for two trees that a command cannot tell apart.
    pub(crate) fn identity(&self) -> String {
        format!("{} {}", self.files, self.commit.map(|commit| commit.to_string()).unwrap_or_default())
    }

    /// The digest of its files alone.
    pub(crate) fn digest(&self) -> Digest {
        self.files
    }

    pub(crate) fn has_the_files_of(&self, other: &Self) -> bool {
        self.files == other.files
    }

    pub(crate) fn has(&self, path: impl AsRef<OsStr>) -> bool {
        self.content.has(path.as_ref())
    }

    /// The selected files alone, with no `.git`.
    pub(super) fn only(&self, selected: Selection<'_>) -> Self {
        Self::new(self.content.only(selected), None)
    }

    /// This tree, with the selected files as the other has them.
    pub(crate) fn with_files_of(&self, other: &Self, selected: Selection<'_>) -> Self {
        Self::new(self.content.with_files_of(&other.content, selected), self.commit)
    }

    pub(crate) fn with_bytes<P: Into<OsString>, B: Into<Vec<u8>>>(
        &self,
        files: impl IntoIterator<Item = (P, B)>,
    ) -> Self {
        Self::new(
            self.content.with_bytes(files.into_iter().map(|(path, bytes)| (path.into(), bytes.into()))),
            self.commit,
        )
    }

    /// The paths in which two trees differ, in order.
    pub(crate) fn differing(&self, other: &Self) -> Vec<String> {
        let paths = self.content.differing(&other.content, &|_| true);
        paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
    }

    /// The old and the new path of each file that has the same name and content in another folder.
    pub(crate) fn moves_from<'a>(&'a self, other: &'a Self) -> Vec<[&'a str; 2]> {
        let only_in = |tree: &'a Self, other: &Self| -> HashMap<_, &'a str> {
            let own = tree.content.versions().filter(|(path, _)| !other.has(path));
            let named = own.filter_map(|(path, version)| path.to_str().zip(version));
            named.map(|(path, version)| ((file_name(path), version), path)).collect()
        };
        let added = only_in(self, other);
        only_in(other, self).into_iter().filter_map(|(file, from)| Some([from, *added.get(&file)?])).collect()
    }

    /// The text at each path. `None` stands for a file that is missing, very large or not UTF-8.
    pub(crate) fn texts(&self, paths: &[impl AsRef<OsStr>]) -> Result<Vec<Option<String>>> {
        let files = self.content.read(paths.iter().map(AsRef::as_ref))?;
        Ok(files.into_iter().map(|bytes| String::from_utf8(bytes?).ok()).collect())
    }
}

impl Files for Tree {
    fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.content.versions().filter_map(|(path, _)| path.to_str()))
    }

    fn text(&self, path: &str) -> Option<String> {
        self.texts(&[path]).ok()?.pop()?
    }
}
