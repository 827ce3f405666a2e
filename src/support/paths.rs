//! Where things are: the user's folders, programs, and what a path really names.

use std::env;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, access};

use super::error::{ErrorKind, IoContext, Result};

/// Crosscheck's folder under `XDG_CONFIG_HOME`.
pub(crate) fn config_folder() -> Result<PathBuf> {
    user_folder("XDG_CONFIG_HOME", ".config")
}

/// Crosscheck's folder under `XDG_STATE_HOME`.
pub(crate) fn state_folder() -> Result<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state")
}

/// Crosscheck's folder under `XDG_CACHE_HOME`. All of it can be deleted.
pub(crate) fn cache_folder() -> Result<PathBuf> {
    user_folder("XDG_CACHE_HOME", ".cache")
}

fn user_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let folder = from_variable(variable).or_else(|| Some(env::home_dir()?.join(under_home)));
    let no_home = || ErrorKind::Input.because("this user has no home folder", format!("Set HOME or {variable}"));
    Ok(folder.ok_or_else(no_home)?.join("crosscheck"))
}

/// The absolute path that a variable holds.
pub(crate) fn from_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Makes a folder and any missing parents, for this user alone.
pub(crate) fn create_private(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).cannot("create", folder)
}

/// The absolute path with links and `..` resolved, whether or not all of it exists yet.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).cannot("resolve", path)?.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// The folders of `PATH`, less any that the author of `target` could have filled.
pub(crate) fn search_path(target: &Path) -> Vec<PathBuf> {
    let outside = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| !real.starts_with(target));
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|folder| folder.is_absolute() && outside(folder)).collect()
}

pub(crate) fn find_program(name: &str, target: &Path) -> Option<PathBuf> {
    let mut candidates = search_path(target).into_iter().map(|folder| folder.join(name));
    candidates.find(|program| program.is_file() && access(program, Access::EXEC_OK).is_ok())
}
