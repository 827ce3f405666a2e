//! Files that differ from their commit only because git converted them on checkout.

use std::sync::Arc;

use super::command::{Git, records};
use super::objects::Objects;
use crate::snapshot::content::{Entry, Store, read_file};
use crate::snapshot::ids::{ContentId, ObjectId, Verifier};
use crate::support::beneath::{Reader, Root};
use crate::support::digest::Digest;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;

/// How git may have converted a file, and what undoing that must give.
enum Conversion {
    LineEnds(ObjectId),
    Lfs(Digest),
}

/// Splits files that differ from their blobs into those that a conversion explains, and the rest.
pub(super) fn explain(
    git: &Arc<Git>,
    root: &Root,
    files: Vec<Entry>,
    host: &dyn Host,
) -> Result<(Vec<Entry>, Vec<Entry>)> {
    if files.is_empty() {
        return Ok((Vec::new(), files));
    }
    let conversions = conversions(git, &files)?;
    let suspects: Vec<(Entry, Option<Conversion>)> = files.into_iter().zip(conversions).collect();
    let undone: Result<Vec<bool>> = root.read_all(&suspects, host, |reader, (entry, conversion)| {
        let Some(conversion) = conversion else { return Ok(false) };
        undoes(reader, entry, conversion).cannot("read", git.top.join(&entry.path))
    });
    let (mut explained, mut changed) = (Vec::new(), Vec::new());
    for ((entry, conversion), undone) in suspects.into_iter().zip(undone?) {
        match conversion.filter(|_| undone) {
            // Checks see the committed bytes, so that one revision is one input on every machine.
            Some(Conversion::LineEnds(_)) => explained.push(Entry { store: Some(Store::Git(git.clone())), ..entry }),
            Some(Conversion::Lfs(sha256)) => explained.push(Entry { id: ContentId::Plain(sha256), ..entry }),
            None => changed.push(entry),
        }
    }
    Ok((explained, changed))
}

fn conversions(git: &Git, files: &[Entry]) -> Result<Vec<Option<Conversion>>> {
    let paths = files.iter().map(|entry| entry.path.as_os_str());
    let output = git.output_for(&["check-attr", "-z", "--stdin", "filter", "text", "eol"], paths)?;
    // Each answer is three records: the path, the attribute and its value.
    let values: Vec<&[u8]> = records(&output).skip(2).step_by(3).collect();
    if values.len() != files.len() * 3 {
        return Err(git.fault("`git check-attr` left some files out"));
    }
    let autocrlf = git.is_on("core.autocrlf")?;
    let mut objects = Objects::open(git)?;
    let conversions = files.iter().zip(values.as_chunks().0).map(|(entry, attributes)| {
        let ContentId::Object(blob) = entry.id else { return Ok(None) };
        Ok(match attributes {
            [b"lfs", _, _] => objects.pointer(blob)?.map(|pointer| Conversion::Lfs(pointer.sha256)),
            [_, b"unset", _] => None,
            [_, b"unspecified", b"unspecified"] if !autocrlf => None,
            _ => Some(Conversion::LineEnds(blob)),
        })
    });
    conversions.collect()
}

fn undoes(reader: &mut Reader<'_>, entry: &Entry, conversion: &Conversion) -> std::io::Result<bool> {
    let verifier = match *conversion {
        Conversion::Lfs(sha256) => {
            let begin = |size| ContentId::Plain(sha256).verifier(size);
            read_file(reader, &entry.path, begin, Verifier::update)?.map(|(_, verifier)| verifier)
        }
        Conversion::LineEnds(blob) => {
            // A blob's hash starts with its size, so the first pass only counts.
            let Some(size) = read_with_lf(reader, entry, 0, |size, bytes| *size += bytes.len())? else {
                return Ok(false);
            };
            read_with_lf(reader, entry, blob.verifier("blob", size), Verifier::update)?
        }
    };
    Ok(verifier.is_some_and(Verifier::matches))
}

/// Streams a file with each CRLF turned into LF.
fn read_with_lf<S>(
    reader: &mut Reader<'_>,
    entry: &Entry,
    state: S,
    feed: impl Fn(&mut S, &[u8]),
) -> std::io::Result<Option<S>> {
    let read = read_file(
        reader,
        &entry.path,
        |_| (state, false),
        |(state, held_cr), bytes| {
            for piece in bytes.split_inclusive(|byte| *byte == b'\r') {
                if *held_cr && !piece.starts_with(b"\n") {
                    feed(state, b"\r");
                }
                *held_cr = piece.ends_with(b"\r");
                feed(state, piece.strip_suffix(b"\r").unwrap_or(piece));
            }
        },
    )?;
    Ok(read.map(|(_, (mut state, held_cr))| {
        feed(&mut state, if held_cr { b"\r" } else { b"" });
        state
    }))
}
