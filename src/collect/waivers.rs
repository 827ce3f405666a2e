//! Waivers, and the record of which ones lifted something.

use crate::contract::UsedWaiver;
use crate::support::globs::Globs;
use crate::support::text::waive_flag;
use std::ffi::OsStr;

/// Past this many, a blocked run offers the criterion's id rather than a flag for each name.
const MOST_FLAGS: usize = 8;

pub(crate) struct Waivers {
    globs: Globs,
    pub(crate) used: Vec<UsedWaiver>,
}

impl Waivers {
    pub(crate) fn new(globs: Globs) -> Self {
        Self { globs, used: Vec::new() }
    }

    /// The names that no waiver lifts. A glob that matches the criterion's id lifts them all,
    /// unless it matches one of the names, and so was evidently meant for those.
    pub(super) fn remaining<T: AsRef<OsStr>>(&mut self, criterion: &str, mut names: Vec<T>) -> Vec<T> {
        let is_for_names = |glob: &&str| names.iter().any(|name| self.globs.matching(name).any(|other| other == *glob));
        let blanket = self.globs.matching(criterion).find(|glob| !is_for_names(glob));
        names.retain(|name| {
            let Some(glob) = self.globs.matching(name).next().or(blanket) else { return true };
            let name = name.as_ref().to_string_lossy().into_owned();
            match self.used.iter_mut().find(|used| used.glob == glob) {
                Some(used) => used.lifted.push(name),
                None => self.used.push(UsedWaiver { glob: glob.to_owned(), lifted: vec![name] }),
            }
            false
        });
        names
    }

    /// The flags that would lift these names.
    pub(super) fn flags_for(criterion: &str, names: &[impl AsRef<OsStr>]) -> String {
        if names.len() > MOST_FLAGS {
            return waive_flag(criterion);
        }
        names.iter().map(|name| waive_flag(&Globs::literal(name))).collect::<Vec<_>>().join(" ")
    }
}
