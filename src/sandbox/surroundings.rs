//! A digest of the tools and files that commands can see, so that a result is not reused after
//! any of them has changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::support::digest::Digest;
use crate::support::parallel;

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

/// The sizes and times of the files of every installed package, so that an edit inside one is noticed.
pub(super) fn packages(toolchains: &[PathBuf]) -> Digest {
    let roots = toolchains.iter().map(PathBuf::as_path).chain(["/usr", "/usr/local"].map(Path::new));
    let folders = roots.flat_map(|root| PACKAGE_FOLDERS.iter().flat_map(move |pattern| expand(root, pattern)));
    let folders: BTreeSet<PathBuf> = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
    let packages: Vec<PathBuf> = folders.iter().flat_map(|folder| expand(folder, "*")).collect();
    // A sum does not depend on the order in which a folder lists its files.
    let sum = |package: &PathBuf| {
        let entries =
            WalkDir::new(package).into_iter().filter_entry(|entry| entry.file_name() != "__pycache__").flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        let hashes = files.filter_map(|file| {
            let status = file.path().symlink_metadata().ok()?;
            Some(BuildHasherDefault::<DefaultHasher>::new().hash_one((
                file.path(),
                status.len(),
                status.mtime(),
                status.mtime_nsec(),
            )))
        });
        hashes.fold(0, u64::wrapping_add)
    };
    // This goes on beside the checks, and would keep their copies waiting if it took the shared pool.
    Digest::of(parallel::map(&packages, 2, sum).into_iter().fold(0, u64::wrapping_add).to_le_bytes())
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
