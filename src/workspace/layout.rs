//! What a run directory must hold before a command starts: a tree, and the layers around it.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::layer::{Item, Layer, LayerFile, Role};
use super::tree::Tree;
use crate::sandbox::Folders;
use crate::snapshot::Version;
use crate::support::globs::Globs;

pub(super) struct Layout<'a> {
    pub(super) tree: &'a Tree,
    /// Every path is one in the run directory, such as `work/src/lib.rs`.
    pub(super) folders: HashSet<OsString>,
    pub(super) files: HashMap<OsString, PlannedFile<'a>>,
}

pub(super) enum PlannedFile<'a> {
    Source(Version, ModifiedTime),
    Product(&'a Layer, &'a LayerFile),
}

/// When a source file must seem to have been modified.
#[derive(Clone, Copy)]
pub(super) enum ModifiedTime {
    Any,
    /// It is as it was when the products were made, so nothing is built again.
    At(SystemTime),
    /// It is not, so it must look newer than all of them.
    After(SystemTime),
}

/// Build products, and what among them and their sources cannot be trusted for this tree.
pub(super) struct ReusableBuild<'a> {
    pub(super) layer: &'a Layer,
    pub(super) stale: Globs,
}

impl<'a> Layout<'a> {
    pub(super) fn new(tree: &'a Tree, setup: Option<&'a Layer>, reusable_build: Option<&ReusableBuild<'a>>) -> Self {
        let mut layout = Self { tree, folders: Folders::ALL.map(OsString::from).into(), files: HashMap::new() };
        let layers = || setup.into_iter().chain(reusable_build.map(|reusable_build| reusable_build.layer));
        let newest = layers().filter_map(|layer| layer.listing.newest()).max().unwrap_or(SystemTime::UNIX_EPOCH);
        for (path, version) in tree.content.versions() {
            let relative = in_run_dir(path);
            let Some(version) = version else {
                layout.add_folder(Path::new(&relative));
                continue;
            };
            Path::new(&relative).parent().inspect(|folder| layout.add_folder(folder));
            let of_setup = setup.and_then(|layer| layer.listing.sources.get(path));
            if of_setup.is_some_and(|source| source.version == version && source.role == Role::Removed) {
                continue;
            }
            let is_stale = reusable_build.is_some_and(|reusable_build| reusable_build.stale.matches(path));
            let date = match layers().last().map(|layer| layer.listing.sources.get(path)) {
                None => ModifiedTime::Any,
                Some(Some(source)) if source.version == version && !is_stale => ModifiedTime::At(source.modified),
                // Python's bytecode records the time of its source in whole seconds.
                Some(Some(source)) => ModifiedTime::After(newest.max(source.modified + Duration::from_secs(1))),
                Some(None) => ModifiedTime::After(newest),
            };
            layout.files.insert(relative, PlannedFile::Source(version, date));
        }
        if let Some(layer) = setup {
            layout.add_layer(layer, |_| true, true);
        }
        if let Some(ReusableBuild { layer, stale }) = reusable_build {
            layout.add_layer(layer, |relative| !in_tree(relative).is_some_and(|path| stale.matches(path)), false);
        }
        layout
    }

    /// Dates every source alike.
    pub(super) fn dated(mut self, time: SystemTime) -> Self {
        for wanted in self.files.values_mut() {
            if let PlannedFile::Source(_, date) = wanted {
                *date = ModifiedTime::At(time);
            }
        }
        self
    }

    fn add_folder(&mut self, folder: &Path) {
        for folder in folder.ancestors().map(Path::as_os_str).take_while(|folder| !folder.is_empty()) {
            if self.folders.contains(folder) {
                break;
            }
            self.folders.insert(folder.to_owned());
        }
    }

    /// An item is left out if its folder is, so the products of a deleted package do not bring the package back.
    fn add_layer(&mut self, layer: &'a Layer, is_wanted: impl Fn(&OsStr) -> bool, may_rewrite_sources: bool) {
        for (relative, item) in &layer.listing.items {
            let has_its_folder =
                Path::new(relative).parent().is_some_and(|folder| self.folders.contains(folder.as_os_str()));
            if !has_its_folder || self.folders.contains(relative) || !is_wanted(relative) {
                continue;
            }
            let was_made_from = |version: &Version| {
                in_tree(relative)
                    .and_then(|path| layer.listing.sources.get(path))
                    .is_some_and(|source| source.version == *version)
            };
            match (item, self.files.get(relative)) {
                (Item::Folder, None) => drop(self.folders.insert(relative.clone())),
                (Item::Folder, Some(_)) => {}
                (Item::File(_), Some(PlannedFile::Source(version, _)))
                    if !(may_rewrite_sources && was_made_from(version)) => {}
                (Item::File(file), _) => drop(self.files.insert(relative.clone(), PlannedFile::Product(layer, file))),
            }
        }
    }
}

pub(super) fn in_run_dir(path: &OsStr) -> OsString {
    Path::new(Folders::WORK).join(path).into()
}

pub(super) fn in_tree(relative: &OsStr) -> Option<&OsStr> {
    Path::new(relative).strip_prefix(Folders::WORK).ok().map(Path::as_os_str)
}
