//! `init --github`: the two workflows that make Crosscheck a required check.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::snapshot::Location;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::{durable, home};

const FILES: [(&str, &str); 2] = [
    ("crosscheck.yml", include_str!("../../examples/workflows/crosscheck.yml")),
    ("crosscheck-verify.yml", include_str!("../../examples/workflows/crosscheck-verify.yml")),
];
/// What the examples say in the places that differ from one repository to the next.
const ACTION: &str = "OWNER/crosscheck@v0.5.0";
const BRANCHES: &str = "branches: [main]";

/// What [`write_workflows`] wrote.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Workflows {
    /// Where they lie.
    pub files: Vec<PathBuf>,
    /// The status for the default branch's protection to require.
    pub status: String,
    /// The Action that they use. `None` if this build does not know where it is published, and they say `OWNER`.
    pub action: Option<String>,
}

/// Writes the workflows into the repository around a folder. It never replaces one that says something else.
///
/// `action` is `OWNER/NAME@REF`. The default is this release's own.
pub fn write_workflows(folder: &Path, action: Option<&str>) -> Result<Workflows> {
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c));
    if let Some(given) = action.filter(|given| !is_plain(given) || !given.contains('/') || !given.contains('@')) {
        return Err(ErrorKind::Input.because(format!("--action {given} names no action"), "Give OWNER/NAME@REF"));
    }
    let own = || home::repository().map(|name| format!("{name}@v{}", home::VERSION));
    let (action, top) = (action.map(str::to_owned).or_else(own), Location::top_around(folder)?);
    let branch = default_branch(&top);
    let branches = format!("branches: [{}]", serde_json::Value::from(&*branch));

    let filled = |text: &str| text.replace(ACTION, action.as_deref().unwrap_or(ACTION)).replace(BRANCHES, &branches);
    let files = FILES.map(|(name, text)| (top.join(".github/workflows").join(name), filled(text)));
    let says_something_else = |(file, text): &&(PathBuf, String)| {
        file.symlink_metadata().is_ok() && fs::read(file).ok().as_deref() != Some(text.as_bytes())
    };
    if let Some((file, _)) = files.iter().find(says_something_else) {
        return Err(
            ErrorKind::Input.because(format!("{} already exists", file.display()), "Edit it, or move it away first")
        );
    }
    files.iter().try_for_each(|(file, text)| durable::put(file, text.as_bytes()).cannot("write", file))?;
    Ok(Workflows { files: files.map(|(file, _)| file).into(), status: format!("Crosscheck ({branch})"), action })
}

/// The default base, or else the only branch there is.
fn default_branch(top: &Path) -> String {
    let repository = |base| Location::find(top, base, None).ok()?.repository;
    let base = repository(None).map(|repository| repository.base.name);
    let name = base.or_else(|| repository(Some("HEAD"))?.branch()).unwrap_or_else(|| "main".into());
    name.strip_prefix("origin/").unwrap_or(&name).to_owned()
}
