//! Writes the files that a user asks for.

use std::path::Path;

use crate::state::refusal::{Refusal, RefusalCode};
use crate::support::durable;
use crate::support::error::IoContext;

/// Writes a file that the user asked for.
pub(crate) fn write(file: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Refusal> {
    durable::put(file, bytes.as_ref())
        .cannot("write", file)
        .map_err(|error| RefusalCode::OutputWriteFailed.after(&error))
}
