//! Reading a command's output back from the evidence.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anstream::adapter::strip_str;
use bstr::ByteSlice;

/// A longer line arrives in pieces.
const LONGEST_LINE: u64 = 16 << 10;

/// Gives each line as a terminal would show it: no colour codes, and no line end.
pub(super) fn each_line(log: &Path, mut read: impl FnMut(&str)) -> io::Result<()> {
    let (mut log, mut bytes) = (BufReader::with_capacity(64 << 10, File::open(log)?), Vec::new());
    while log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
        let text = bytes.to_str_lossy();
        let line = text.trim_end();
        if line.as_bytes().find_byteset(b"\r\x1b").is_none() {
            read(line);
        } else {
            read(strip_str(line.rsplit('\r').next().unwrap_or_default()).to_string().trim_end());
        }
        bytes.clear();
    }
    Ok(())
}
