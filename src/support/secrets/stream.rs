//! Redacts a command's output while it is being written.

use std::io::{self, Write};
use std::ops::Range;

use super::redactor::{LONGEST_SHAPE, Redactor, write_without};

/// How many bytes before a start decide whether a word begins there.
const LOOK_BEHIND: usize = 2;

/// Redacts a stream. The output is the same however the input is cut into writes.
///
/// The last bytes could be the first half of a secret, so only [`RedactingWriter::finish`] writes them.
pub(crate) struct RedactingWriter<W: Write> {
    inner: W,
    redactor: Redactor,
    buffer: Vec<u8>,
    /// How much of the buffer has been searched, and how much has been written.
    searched: usize,
    written: usize,
    /// Secrets that have been found and lie past what has been written.
    secrets: Vec<Range<usize>>,
}

impl<W: Write> RedactingWriter<W> {
    pub(super) const BLOCK: usize = 256 << 10;

    /// Replaces the well-known shapes, and those of `known_values` that are too long to be ordinary words.
    pub(crate) fn new(inner: W, known_values: &[String]) -> Self {
        let mut redactor = Redactor::new(known_values);
        redactor.spares_test_names = true;
        Self { inner, redactor, buffer: Vec::new(), searched: 0, written: 0, secrets: Vec::new() }
    }

    /// Writes what was held back, flushes, and returns the inner writer.
    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.release(self.buffer.len())?;
        self.inner.flush()?;
        Ok(self.inner)
    }

    fn held_back(&self) -> usize {
        LONGEST_SHAPE.max(self.redactor.starts.max_pattern_len())
    }

    fn release(&mut self, end: usize) -> io::Result<()> {
        self.redactor.find(&self.buffer, self.searched..end, &mut self.secrets);
        let written = write_without(&self.secrets, &self.buffer, self.written..end, &mut self.inner)?;
        let dropped = end.saturating_sub(LOOK_BEHIND);
        self.buffer.drain(..dropped);
        self.secrets.retain(|secret| secret.start >= end);
        for secret in &mut self.secrets {
            *secret = secret.start - dropped..secret.end - dropped;
        }
        self.searched = end - dropped;
        self.written = written - dropped;
        Ok(())
    }
}

impl<W: Write> Write for RedactingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let capacity = Self::BLOCK + self.held_back();
        if self.buffer.len() == capacity {
            self.release(Self::BLOCK)?;
        }
        let taken = bytes.len().min(capacity - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
