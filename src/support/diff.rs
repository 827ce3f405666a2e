//! Which lines two versions of a text do not share.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// A run of lines that was replaced by another. Lines count from zero, and either run may be empty.
pub(crate) struct Hunk {
    pub(crate) before: Range<usize>,
    pub(crate) after: Range<usize>,
}

pub(crate) fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let index = |line: u32| usize::try_from(line).expect("a line number fits");
    let widen = |lines: Range<u32>| index(lines.start)..index(lines.end);
    // The histogram algorithm takes quadratic time on a long file with many small edits.
    let diff = Diff::compute(Algorithm::Myers, &InternedInput::new(before, after));
    diff.hunks().map(|hunk| Hunk { before: widen(hunk.before), after: widen(hunk.after) }).collect()
}

/// The lines that only `after` has, each with its number, counted from one.
pub(crate) fn added_lines<'a>(before: &str, after: &'a str) -> Vec<(usize, &'a str)> {
    let lines: Vec<&str> = after.lines().collect();
    hunks(before, after).into_iter().flat_map(|hunk| hunk.after).map(|index| (index + 1, lines[index])).collect()
}
