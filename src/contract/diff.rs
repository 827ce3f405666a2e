//! The lines in which the work differs from its merge base, as a packet stores them for its page.

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Diff {
    pub(crate) files: Vec<FileDiff>,
    /// How many more files differ.
    pub(crate) files_left_out: usize,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct FileDiff {
    pub(crate) path: String,
    /// There are no hunks for a file that is not text, or whose text is the same.
    pub(crate) hunks: Vec<Vec<DiffLine>>,
    /// More lines differ than the hunks show.
    pub(crate) is_cut: bool,
}

/// An added line has no number before the change, and a removed one has none after it.
#[derive(Deserialize, Serialize)]
pub(crate) struct DiffLine {
    pub(crate) before: Option<usize>,
    pub(crate) after: Option<usize>,
    pub(crate) text: String,
}

impl Diff {
    /// The end of the name of the artifact that holds it.
    pub(crate) const FILE_NAME: &str = "change-diff.json";
}
