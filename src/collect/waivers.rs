//! Waivers, and the record of which ones lifted something.

use std::ffi::{OsStr, OsString};

use crate::contract::{Id, UsedWaiver};
use crate::support::globs::Globs;
use crate::support::text::waive_flag;

/// Past this many, a blocked run offers the criterion's id rather than a flag for each name.
const MOST_FLAGS: usize = 8;

/// A path or a test.
pub(super) trait Waivable {
    /// The names that a waiver may match. The first is the one that is shown.
    fn names(&self) -> impl Iterator<Item = &OsStr>;

    fn name(&self) -> &OsStr {
        self.names().next().unwrap_or_default()
    }
}

impl Waivable for OsString {
    fn names(&self) -> impl Iterator<Item = &OsStr> {
        [self.as_os_str()].into_iter()
    }
}

#[derive(Default)]
pub(crate) struct Waivers {
    globs: Globs,
    pub(crate) used: Vec<UsedWaiver>,
}

impl Waivers {
    pub(crate) fn new(globs: Globs) -> Self {
        Self { globs, used: Vec::new() }
    }

    /// The items that no waiver lifts. A glob that matches the criterion's id lifts them all,
    /// unless it also matches one of them, and so was evidently meant for those.
    pub(super) fn remaining<T: Waivable>(&mut self, criterion: &str, mut items: Vec<T>) -> Vec<T> {
        let Self { globs, used } = self;
        let is_for_items =
            |glob: &str| items.iter().flat_map(T::names).any(|name| globs.matching(name).any(|other| other == glob));
        let blanket = globs.matching(criterion).find(|glob| *glob == criterion || !is_for_items(glob));
        items.retain(|item| {
            let Some(glob) = item.names().find_map(|name| globs.matching(name).next()).or(blanket) else { return true };
            let name = item.name().to_string_lossy().into_owned();
            match used.iter_mut().find(|used| used.glob == glob && *used.criterion_id == *criterion) {
                Some(used) => used.lifted.push(name),
                None => used.push(UsedWaiver {
                    criterion_id: Id::known(criterion),
                    glob: glob.to_owned(),
                    lifted: vec![name],
                }),
            }
            false
        });
        items
    }

    /// Lifts these paths if every one of them is waived, and otherwise none.
    pub(super) fn lift_all(&mut self, criterion: &str, paths: &[OsString]) -> bool {
        paths.iter().all(|path| self.globs.matches(path)) && self.remaining(criterion, paths.to_vec()).is_empty()
    }

    /// The flags that would lift these items.
    pub(super) fn flags_for(criterion: &str, items: &[impl Waivable]) -> String {
        if items.len() > MOST_FLAGS {
            return waive_flag(criterion);
        }
        items.iter().map(|item| waive_flag(&Globs::literal(item.name()))).collect::<Vec<_>>().join(" ")
    }
}
