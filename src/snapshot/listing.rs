//! The text whose digest identifies uncommitted content. A packet keeps it, to name what changed.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use super::content::{Change, Content};
use super::ids::Mode;

/// A line a path, in byte order: `SHA256 MODE PATH`, or `- gone PATH`.
#[derive(Default)]
pub(crate) struct Listing(pub(crate) String);

impl Listing {
    pub(super) fn of(content: &Content) -> Self {
        let mut text = String::with_capacity(content.changes.len() * 100);
        for (path, Change { now, .. }) in &content.changes {
            let _ = match now {
                Some((Mode::Executable, digest)) => write!(text, "{digest} executable "),
                Some((Mode::Link, digest)) => write!(text, "{digest} link "),
                Some((_, digest)) => write!(text, "{digest} file "),
                None => write!(text, "- gone "),
            };
            // The escapes give each path one line and no two paths the same.
            for chunk in path.as_encoded_bytes().utf8_chunks() {
                for character in chunk.valid().chars() {
                    match character {
                        '\\' | '\n' | '\r' => text.extend(character.escape_default()),
                        _ => text.push(character),
                    }
                }
                text.extend(chunk.invalid().escape_ascii().map(char::from));
            }
            text.push('\n');
        }
        Self(text)
    }

    /// The paths that the two listings describe differently.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let lines = |listing: &'a Self| listing.0.lines().collect::<HashSet<_>>();
        lines(self).symmetric_difference(&lines(other)).filter_map(|line| line.splitn(3, ' ').nth(2)).collect()
    }
}

impl AsRef<[u8]> for Listing {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}
