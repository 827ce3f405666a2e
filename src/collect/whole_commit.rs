//! The built-in criterion that the checks saw all that the work changed.
//!
//! A submodule or an LFS file that was never fetched is an empty folder or a pointer in the copy.

use std::ffi::OsString;

use super::{Evidence, Finding, Owner, Waivers, built_in};
use crate::contract::{ArtifactKind, Criterion};
use crate::plan::WHOLE_COMMIT;
use crate::support::error::Result;
use crate::support::text::{one_line, some_of};
use crate::target::shown;

pub(crate) fn criterion() -> Criterion {
    built_in(WHOLE_COMMIT, "The checks saw every submodule and LFS file that the work changes")
}

pub(crate) fn check(unseen: Vec<OsString>, waivers: &mut Waivers, evidence: &mut Evidence<'_>) -> Result<Finding> {
    let log: String = unseen.iter().map(|path| one_line(&shown(path)).into_owned() + " was not fetched\n").collect();
    let blocked = waivers.remaining(WHOLE_COMMIT, unseen);
    let finding = if blocked.is_empty() {
        Finding::passed("What was not fetched is waived.")
    } else {
        let (paths, flags) =
            (some_of(blocked.iter().map(|path| shown(path))), Waivers::flags_for(WHOLE_COMMIT, &blocked));
        Finding::blocked(
            format!("content-missing: the work changes {paths}, which this checkout has not fetched."),
            Owner::Verifier,
            format!(
                "Run `git submodule update --init --recursive` or `git lfs pull` in a checkout of it. The merge owner can instead pass {flags}"
            ),
        )
    };
    Ok(finding.shown_by(evidence.write(WHOLE_COMMIT, ArtifactKind::TestOutput, &log)?))
}
