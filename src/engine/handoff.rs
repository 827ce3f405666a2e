//! `handoff`: a pipeline's output, bound to the target as it is now.

use std::path::Path;

use super::subject::Subject;
use crate::plan::Handoff;
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;

/// Turns the output of `no-mistakes axi run` into a handoff, if it is a sound `checks-passed` for the target's head.
pub fn handoff_from_no_mistakes(output: &Path, subject: &Subject, host: &dyn Host) -> Result<Handoff> {
    let location = subject.find(host)?;
    let snapshot = location.snapshot(host)?;
    if location.repository.is_none() || snapshot.listing.is_some() {
        let cause = "the target is not a commit, which is all that the pipeline can have checked";
        return Err(ErrorKind::Stale.because(cause, "Name a work tree with no changes, or pass --rev or --pr"));
    }
    Ok(Handoff { base: Some(location.base()), ..Handoff::of_no_mistakes(output, &snapshot.revision)? })
}
