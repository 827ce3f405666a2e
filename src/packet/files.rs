//! The names of the files in a packet, and what their absence or alteration means.

use std::path::Path;

use crate::support::error::{ErrorKind, Result};

pub(super) const MANIFEST: &str = "evidence-manifest.json";

pub(super) const RECEIPT: &str = "crosscheck-receipt.json";

/// Present only between `start` and `evaluate`.
pub(super) const PROGRESS: &str = "open.json";

pub(super) const REPORT: &str = "qa-report.md";

pub(super) const ENVELOPE: &str = "crosscheck-receipt.dsse.json";

/// The refusal of a packet that is not as its signer left it.
pub(crate) fn altered(cause: impl std::fmt::Display) -> crate::support::error::Error {
    ErrorKind::Untrusted.because(cause, "Use the packet as the verifier wrote it, or evaluate again")
}

/// Returns the path if it is a regular file. A packet comes from elsewhere, so any of its files may be missing, or be
/// a pipe that would never end.
pub(super) fn existing(path: &Path) -> Result<&Path> {
    if path.is_file() {
        Ok(path)
    } else if path.with_file_name(PROGRESS).exists() {
        Err(ErrorKind::Input.because("the packet is still open", "Finish it with `crosscheck evaluate PACKET`"))
    } else {
        Err(altered(format!("the packet is incomplete: {} is missing", path.display())))
    }
}
