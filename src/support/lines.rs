//! Reading a command's output back from the evidence.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;

use super::text::without_colour;

/// A longer line arrives in pieces.
const LONGEST_LINE: u64 = 16 << 10;

/// Gives each line as a terminal would show it: no colour codes, and no line end.
pub(crate) fn each_line(log: &Path, mut read: impl FnMut(&str)) -> io::Result<()> {
    let mut log = BufReader::with_capacity(64 << 10, File::open(log)?);
    let mut bytes = Vec::new();
    while log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
        as_shown(&bytes, &mut read);
        bytes.clear();
    }
    Ok(())
}

/// Gives only the lines that hold one of these marks, and skips each block that holds none.
pub(crate) fn each_line_with(log: &Path, marks: &[&str], mut read: impl FnMut(&str)) -> io::Result<()> {
    let marks = AhoCorasick::new(marks).map_err(io::Error::other)?;
    let mut log = BufReader::new(File::open(log)?);
    let mut block = Vec::new();
    while log.by_ref().take(256 << 10).read_to_end(&mut block)? > 0 {
        log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut block)?;
        if marks.is_match(&block) {
            ByteSlice::lines(&block[..]).filter(|line| marks.is_match(line)).for_each(|line| as_shown(line, &mut read));
        }
        block.clear();
    }
    Ok(())
}

fn as_shown(bytes: &[u8], read: &mut impl FnMut(&str)) {
    let text = bytes.to_str_lossy();
    let line = text.trim_end();
    if line.as_bytes().find_byteset(b"\r\x1b").is_none() {
        read(line);
    } else {
        // A progress bar draws over what came before its last carriage return.
        let last_drawn = line.rsplit('\r').next().unwrap_or_default();
        read(without_colour(last_drawn).trim_end());
    }
}
