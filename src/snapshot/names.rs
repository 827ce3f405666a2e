//! Paths as people are shown them.

use std::ffi::OsStr;

/// A path of the target as a person reads it.
pub(crate) fn shown(path: &OsStr) -> String {
    path.to_string_lossy().into_owned()
}
