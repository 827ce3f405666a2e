//! How the state commands print results and refusals.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crosscheck::state::{Refusal, RefusalCode, RunReceipt};
use serde::Serialize;

/// The status of a run that gave no result.
pub(in crate::cli) const REFUSED: u8 = 3;

/// The exit status, or why there is no result.
pub(super) type Exit = Result<u8, Refusal>;

/// Where a command's result and its messages go.
pub(in crate::cli) struct Streams<'a> {
    pub(in crate::cli) out: &'a mut dyn Write,
    pub(in crate::cli) err: &'a mut dyn Write,
}

impl Streams<'_> {
    pub(super) fn standard<T>(work: impl FnOnce(&mut Streams<'_>) -> T) -> T {
        work(&mut Streams { out: &mut io::stdout(), err: &mut io::stderr() })
    }

    pub(super) fn print(&mut self, document: &impl Serialize) -> Result<(), Refusal> {
        self.print_with(|out| serde_json::to_writer(out, document).map_err(io::Error::from))
    }

    pub(super) fn print_with(
        &mut self,
        write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
    ) -> Result<(), Refusal> {
        let mut out: BufWriter<&mut dyn Write> = BufWriter::with_capacity(1 << 16, &mut *self.out);
        match write(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(RefusalCode::InternalError
                .because(format!("cannot print the result: {error}. Check where the output goes."))),
            _ => Ok(()),
        }
    }

    /// Prints a message as a line, in one write.
    pub(in crate::cli) fn print_message(&mut self, text: impl Display) {
        let _ = self.err.write_all(format!("{text}\n").as_bytes());
    }
}

pub(super) fn print(document: &impl Serialize) -> Result<(), Refusal> {
    Streams::standard(|streams| streams.print(document))
}

pub(super) fn print_message(text: impl Display) {
    Streams::standard(|streams| streams.print_message(text));
}

/// The first fault is the one to report, even if its receipt cannot be written either.
pub(super) fn note_refusal(refusal: &Refusal, receipt: &RunReceipt, folder: &Path) {
    let _ = receipt.write(folder, Err(refusal.code()), REFUSED);
}

pub(super) fn refuse(refusal: &Refusal) -> u8 {
    print_message(refusal.envelope());
    REFUSED
}
