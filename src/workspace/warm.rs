//! Build products that start from the base's.
//!
//! Only the base's build is cached, so that one change cannot affect the run of another.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::executor::Executor;
use super::layer::Layer;
use super::layout::{Layout, PlannedFile, ReusableBuild};
use super::run_dir::RunDir;
use super::tree::Tree;
use crate::contract::Digest;
use crate::ecosystem::{self, Difference};
use crate::snapshot::Repository;
use crate::support::globs::Globs;

/// The products of each command, once they have been looked for or built.
#[derive(Default)]
pub(super) struct Builds(Mutex<HashMap<Digest, Option<Arc<Layer>>>>);

impl Builds {
    /// The products of this base, or of one in its history.
    pub(super) fn find(&self, key: Digest, executor: &Executor<'_>, repository: &Repository) -> Option<Arc<Layer>> {
        let from_the_cache = || {
            let layer = Layer::open(executor.cache.find(executor.inputs(&key)?)?)?;
            layer.listing.commit.is_some_and(|commit| repository.precedes_the_base(commit)).then(|| layer.into())
        };
        self.known().entry(key).or_insert_with(from_the_cache).clone().filter(|layer| !layer.is_damaged())
    }

    /// Keeps what a run on the base has built. `donor` is what it started from.
    pub(super) fn keep(&self, key: Digest, executor: &Executor<'_>, built: BaseBuild<'_>) -> io::Result<()> {
        let BaseBuild { run_dir, layout, donor, repository } = built;
        let is_the_setups = |relative: &OsStr| matches!(layout.files.get(relative), Some(PlannedFile::Product(layer, _)) if donor.is_none_or(|donor| !std::ptr::eq(*layer, donor)));
        let mut listing = run_dir
            .survey(layout, |relative, is_a_folder| is_a_product(relative, is_a_folder) && !is_the_setups(relative))?;
        listing.drop_empty_folders();
        listing.commit = Some(repository.base.fork_point);
        // An incremental build keeps the first build's expiry, so that unused products are dropped in time.
        let made_at = donor.map(|donor| donor.entry.made_at.clone());
        let entry = executor
            .cache
            .store(executor.inputs(&key), made_at, |folder| listing.write(&run_dir.folders.real, donor, folder))?;
        self.known().insert(key, Some(Layer::new(entry, listing).into()));
        Ok(())
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Digest, Option<Arc<Layer>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A run directory in which a command has just run on the base.
pub(super) struct BaseBuild<'a> {
    pub(super) run_dir: &'a mut RunDir,
    pub(super) layout: &'a Layout<'a>,
    pub(super) donor: Option<&'a Layer>,
    pub(super) repository: &'a Repository,
}

/// How far a layer's products can be trusted for a tree. `None` if not at all.
pub(super) fn reusable_build<'a>(layer: &'a Layer, tree: &Tree) -> Option<ReusableBuild<'a>> {
    let sources = &layer.listing.sources;
    let differing = tree.content.versions().filter_map(|(path, version)| match sources.get(path) {
        Some(source) if Some(source.version) == version => None,
        source => version.map(|_| (path, source.is_none())),
    });
    let removed = sources.keys().filter(|path| !tree.has(path)).map(|path| (&**path, true));
    let differences = differing
        .chain(removed)
        .map(|(path, is_added_or_removed)| Some(Difference { path: path.to_str()?, is_added_or_removed }));
    let stale = Globs::try_from(ecosystem::stale(&differences.collect::<Option<Vec<_>>>()?, tree)).ok()?;
    Some(ReusableBuild { layer, stale })
}

fn is_a_product(relative: &OsStr, is_a_folder: bool) -> bool {
    let Some(relative) = relative.to_str() else { return false };
    ecosystem::products().any(|product| {
        // A cache in the home folder needs the folders on the way to it, which no tree or setup supplies.
        let leads_to_it = relative.strip_prefix("home/").is_some_and(|rest| {
            is_a_folder && product.folder.strip_prefix(rest).is_some_and(|end| end.starts_with('/'))
        });
        let mut inside =
            relative.match_indices(product.folder).filter(|(at, _)| *at == 0 || relative[..*at].ends_with('/'));
        leads_to_it
            || inside.any(|(at, folder)| match relative[at + folder.len()..].strip_prefix('/') {
                Some(rest) => is_a_folder || (product.holds)(rest),
                None => is_a_folder && relative.len() == at + folder.len(),
            })
    })
}
