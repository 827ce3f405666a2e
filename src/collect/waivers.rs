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

    /// Whether a waiver covers this name, or the whole criterion that it came up in.
    pub(super) fn lift(&mut self, criterion: &str, name: &OsStr) -> bool {
        let Some(glob) = self.globs.matching(name).or_else(|| self.globs.matching(criterion)) else {
            return false;
        };
        let name = name.to_string_lossy().into_owned();
        match self.used.iter_mut().find(|used| used.glob == glob) {
            Some(used) => used.lifted.push(name),
            None => self.used.push(UsedWaiver { glob: glob.to_owned(), lifted: vec![name] }),
        }
        true
    }

    /// The flags that would lift these names.
    pub(super) fn flags_for(criterion: &str, names: &[impl AsRef<OsStr>]) -> String {
        if names.len() > MOST_FLAGS {
            return waive_flag(criterion);
        }
        names.iter().map(|name| waive_flag(&Globs::literal(name))).collect::<Vec<_>>().join(" ")
    }
}
