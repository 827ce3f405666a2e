//! Writes the files that a user asks for. None of them replaces a file that Crosscheck did not write.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use crate::state::refusal::{Refusal, RefusalCode};
use crate::support::durable;
use crate::support::error::Error;

/// This many bytes of a file are enough to tell who wrote it.
const BEGINNING: u64 = 4096;

pub(crate) fn write(file: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Refusal> {
    write_with(file, |out| out.write_all(bytes.as_ref()))
}

/// Writes a file piece by piece. It appears whole or not at all.
pub(crate) fn write_with(file: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    let buffered = |out: &mut File| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        produce(&mut out).and_then(|()| out.flush())
    };
    durable::put_with(file, buffered).map_err(|error| write_failed(file, &error))
}

pub(crate) fn write_failed(file: &Path, error: &io::Error) -> Refusal {
    RefusalCode::OutputWriteFailed.after(&Error::cannot("write", file, error))
}

/// Refuses if the file has content that `is_own` does not recognise. `kind` says what such a file would be.
pub(crate) fn refuse_foreign(
    file: &Path,
    kind: &str,
    is_own: impl FnOnce(&mut File) -> io::Result<bool>,
) -> Result<(), Refusal> {
    let has_content = file.metadata().is_ok_and(|old| old.is_file() && old.len() > 0);
    if !has_content || File::open(file).and_then(|mut old| is_own(&mut old)).unwrap_or(false) {
        return Ok(());
    }
    let fault = format!("{} is not {kind}, and would be overwritten. Name another path, or remove it.", file.display());
    Err(RefusalCode::CliUsage.because(fault))
}

/// Whether the first few lines of a file hold one of these texts.
pub(crate) fn begins_with_mark(file: &mut File, marks: &[&str]) -> io::Result<bool> {
    let mut beginning = Vec::new();
    file.take(BEGINNING).read_to_end(&mut beginning)?;
    let beginning = String::from_utf8_lossy(&beginning);
    Ok(marks.iter().any(|mark| beginning.contains(mark)))
}
