//! The built-in criterion that the checks saw all that the work changed.
//!
//! A submodule or an LFS file that was never fetched is an empty folder or a pointer in the copy.

use std::ffi::OsString;

use super::check::{Check, CheckResult, Context, built_in};
use crate::contract::{ArtifactKind, Criterion, Finding, Rule};
use crate::plan::WHOLE_COMMIT;
use crate::snapshot::shown;
use crate::support::error::Result;
use crate::support::text::one_line;

pub(super) struct WholeCommit {
    pub(super) unfetched: Vec<OsString>,
}

impl Check for WholeCommit {
    fn criterion(&self) -> Criterion {
        built_in(WHOLE_COMMIT, "The checks saw every submodule and LFS file that the work changes")
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let paths = || self.unfetched.iter().map(|path| shown(path));
        let log: String = paths().map(|path| one_line(&path).into_owned() + " was not fetched\n").collect();
        let mut result = CheckResult::default();
        result.findings.findings.extend(paths().map(|path| Finding::about(Rule::ContentMissing, &path).at(path, None)));
        Ok(result.shown_by(context.write_log(WHOLE_COMMIT, ArtifactKind::TestOutput, &log)?))
    }
}
