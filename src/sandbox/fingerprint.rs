//! A digest of the tools and files that commands can see, so that a result is not reused after
//! any of them has changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::support::digest::Digest;

/// A toolchain has too many files to look at them all. Its top is looked at, and then the places
/// that change when a version or a package is installed.
const TOP_LEVELS: usize = 2;
const MOST_AT_THE_TOP: usize = 2000;
/// What tools rewrite whenever they run.
const CHURN: [&str; 5] = ["__pycache__", ".git", "downloads", "tmp", "update-hashes"];
const TELLING_PLACES: [&str; 8] = [
    "toolchains/*/bin/*",
    "versions/*/bin",
    "versions/*/lib/*/site-packages",
    "installs/*/*/bin",
    "lib/*/site-packages",
    "lib/*/dist-packages",
    "*/site-packages",
    "node_modules/*",
];
const PACKAGE_FOLDERS: [&str; 7] = [
    "versions/*/lib/*/site-packages",
    "lib/*/site-packages",
    "lib/*/dist-packages",
    "*/site-packages",
    "*/dist-packages",
    "lib/node_modules",
    "node_modules",
];
const SYSTEM_PLACES: [&str; 9] = [
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib/node_modules/*",
    "/usr/local/lib/*/dist-packages",
    "/var/lib/dpkg/status",
    "/var/lib/rpm/*",
    "/var/lib/pacman/local",
    "/lib/apk/db/installed",
];

/// Toolchains count by their sizes and times, and the plan's `read` paths by their content.
pub(super) fn describe(toolchains: &[PathBuf], read: &[PathBuf]) -> String {
    let mut places: Vec<PathBuf> = SYSTEM_PLACES.iter().flat_map(|pattern| expand(Path::new("/"), pattern)).collect();
    for folder in toolchains {
        let top = WalkDir::new(folder).max_depth(TOP_LEVELS).sort_by_file_name().into_iter();
        let top = top
            .filter_entry(|entry| entry.depth() == 0 || !CHURN.iter().any(|name| entry.file_name() == *name))
            .flatten();
        places.extend(
            top.take(MOST_AT_THE_TOP)
                .filter(|entry| !entry.file_type().is_dir() || entry.depth() == TOP_LEVELS)
                .map(walkdir::DirEntry::into_path),
        );
        places.extend(TELLING_PLACES.iter().flat_map(|pattern| expand(folder, pattern)));
    }
    let tools = places.par_iter().filter_map(|path| {
        let status = path.metadata().ok()?;
        Some(format!(
            "{} {} {} {} {}\n",
            path.display(),
            status.mode(),
            status.len(),
            status.mtime(),
            status.mtime_nsec()
        ))
    });
    let files: Vec<_> = read
        .iter()
        .flat_map(|path| WalkDir::new(path).sort_by_file_name())
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .collect();
    let contents = files.par_iter().map(|path| {
        let (mode, link) = (path.metadata().map(|status| status.mode()).ok(), fs::read_link(path).ok());
        let bytes = path.is_file().then(|| Digest::of_file(path).ok());
        format!("{} {mode:?} {link:?} {bytes:?}\n", path.display())
    });
    tools.chain(contents).collect()
}

/// When a file of an installed package was last written, added or removed. No program can set a change time back.
pub(super) fn last_package_change(toolchains: &[PathBuf]) -> SystemTime {
    let roots = toolchains.iter().map(PathBuf::as_path).chain(["/usr", "/usr/local"].map(Path::new));
    let folders = roots.flat_map(|root| PACKAGE_FOLDERS.iter().flat_map(move |pattern| expand(root, pattern)));
    let folders: BTreeSet<PathBuf> = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
    let packages: Vec<PathBuf> = folders.iter().flat_map(|folder| expand(folder, "*")).collect();
    let last_change = |package: &PathBuf| {
        let entries = WalkDir::new(package).into_iter().filter_entry(|entry| entry.file_name() != "__pycache__");
        entries.flatten().filter_map(|entry| changed_at(&entry.path().symlink_metadata().ok()?)).max()
    };
    packages.par_iter().filter_map(last_change).max().unwrap_or(SystemTime::UNIX_EPOCH)
}

fn changed_at(status: &fs::Metadata) -> Option<SystemTime> {
    let since_1970 = Duration::new(status.ctime().try_into().ok()?, status.ctime_nsec().try_into().ok()?);
    Some(SystemTime::UNIX_EPOCH + since_1970)
}

/// The paths under a folder that a pattern with whole-part `*` names.
fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    Path::new(pattern).iter().fold(vec![folder.to_owned()], |paths, part: &OsStr| {
        if part != "*" {
            return paths.iter().map(|path| path.join(part)).collect();
        }
        let mut children: Vec<_> =
            paths.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
        children.sort();
        children
    })
}
