//! `init`: a first plan, which never takes the place of another.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::ecosystem;
use crate::plan::PLAN_FILE;
use crate::snapshot::Location;
use crate::support::error::{ErrorKind, IoContext, Result};

/// The plan that [`init`] wrote.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct FirstPlan {
    /// Where it lies.
    pub file: PathBuf,
    /// What it says.
    pub text: String,
    /// The ecosystems that it covers. With none, it is all comments.
    pub ecosystems: Vec<&'static str>,
    /// The folder is the top of a git work tree.
    pub is_repository: bool,
    /// That repository has a default base, so an evaluation needs no `--base`.
    pub has_base: bool,
}

/// Writes `crosscheck.toml` for the project in a folder.
pub fn init(folder: &Path) -> Result<FirstPlan> {
    let (file, (text, ecosystems)) = (folder.join(PLAN_FILE), ecosystem::first_plan(folder));
    match File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            return Err(ErrorKind::Input
                .because(format!("{} already exists", file.display()), "Edit it, or move it away first"));
        }
        written => written.cannot("write", &file)?,
    }
    let has_base = Location::find(folder, None, None).is_ok_and(|location| location.repository.is_some());
    Ok(FirstPlan { file, text, ecosystems, is_repository: folder.join(".git").exists(), has_base })
}
