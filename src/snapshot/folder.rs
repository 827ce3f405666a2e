//! A folder or file that no commit describes.

use std::ffi::OsString;
use std::path::Path;

use ignore::gitignore::Gitignore;
use walkdir::WalkDir;

use super::content::Content;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;

const IGNORE_FILE: &str = ".gitignore";

pub(super) fn read(target: &Path, host: &dyn Host) -> Result<Content> {
    let (root, paths) = match (target.parent(), target.file_name()) {
        (Some(folder), Some(name)) if !target.is_dir() => (folder, vec![name.to_owned()]),
        _ => (target, list(target, Path::new(""))?),
    };
    let mut content = Content::at(root);
    content.add_changes(paths, false, host)?;
    Ok(content)
}

/// The files and links in `root/folder`, less `.git` and what a `.gitignore` in there excludes.
pub(super) fn list(root: &Path, folder: &Path) -> Result<Vec<OsString>> {
    let top = root.join(folder);
    let mut paths = Vec::new();
    let mut rules: Vec<(usize, Gitignore)> = Vec::new();
    let mut walk = WalkDir::new(&top).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.cannot("list", &top)?;
        let (kind, name, depth) = (entry.file_type(), entry.file_name(), entry.depth());
        rules.retain(|(found_at, _)| *found_at < depth);
        let mut verdicts = rules.iter().rev().map(|(_, rules)| rules.matched(entry.path(), kind.is_dir()));
        let ignored = verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore());
        // An ignore file always counts, or one could hide itself along with new files.
        let left_out = (depth > 0 && name == ".git") || (ignored && name != IGNORE_FILE);
        match (kind.is_dir(), left_out) {
            (true, true) => walk.skip_current_dir(),
            (true, false) => {
                let file = entry.path().join(IGNORE_FILE);
                if file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
                    // As in git, a line that is no valid pattern excludes nothing.
                    rules.push((depth, Gitignore::new(file).0));
                }
            }
            (false, false) if kind.is_file() || kind.is_symlink() => {
                paths.push(folder.join(entry.relative_path()).into_os_string());
            }
            (false, _) => {}
        }
    }
    Ok(paths)
}
