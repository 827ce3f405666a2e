//! Starting `git` so that the repository's configuration can neither run a program nor fetch.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use super::cat_file::IdleCatFiles;
use crate::support::error::{Error, ErrorKind, IoContext, Result};
use crate::support::{child, paths};

const SETTINGS: [&str; 6] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    // Caches that the producer could have written must not answer for the objects and files.
    "core.commitGraph=false",
    "core.untrackedCache=false",
    "core.ignoreCase=false",
    "core.warnAmbiguousRefs=true",
];

const VARIABLES: [(&str, &str); 6] = [
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("LC_ALL", "C"),
];

/// The user's own settings say whether line ends were converted.
const INHERITED: [&str; 5] = ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"];

#[derive(Clone)]
pub(in crate::snapshot) struct Git {
    program: PathBuf,
    pub(super) top: PathBuf,
    reads_user_settings: bool,
    pub(super) cat_files: Arc<IdleCatFiles>,
}

impl Git {
    pub(super) fn at(top: &Path) -> Result<Self> {
        let top = top.canonicalize().cannot("read", top)?;
        let missing = || ErrorKind::Target.because("git is not on PATH", "Install git 2.31 or later");
        let program = paths::find_program("git", &top).ok_or_else(missing)?;
        Ok(Self { program, top, reads_user_settings: true, cat_files: Arc::default() })
    }

    pub(super) fn submodule(&self, path: &OsStr) -> Self {
        Self { top: self.top.join(path), cat_files: Arc::default(), ..self.clone() }
    }

    /// Git for a repository that Crosscheck made, which no setting of the user's may affect.
    pub(super) fn for_own(&self, top: &Path) -> Self {
        Self { top: top.to_owned(), reads_user_settings: false, cat_files: Arc::default(), ..self.clone() }
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.top).env_clear().envs(VARIABLES).stdin(Stdio::null());
        command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        if !self.reads_user_settings {
            command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        }
        // Naming both overrides `core.worktree`, and lets a verifier read another user's checkout.
        command.args(["--git-dir=.git", "--work-tree=."]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command
    }

    /// What a command prints. Its failure is an error.
    pub(super) fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.succeed(self.run(&mut self.command(arguments))?)
    }

    /// The same, for a command that reads NUL-terminated paths.
    pub(super) fn output_for<'a>(&self, arguments: &[&str], paths: impl Iterator<Item = &'a OsStr>) -> Result<Vec<u8>> {
        let list: Vec<u8> = paths.flat_map(|path| path.as_bytes().iter().chain(b"\0")).copied().collect();
        // A file, unlike a pipe, cannot fill up while git waits for its output to be read.
        let input = child::input_file(&list);
        self.succeed(self.run(self.command(arguments).stdin(input.cannot("write in", env::temp_dir())?))?)
    }

    /// What a command prints, trimmed, or `None` when it answers "no" with status 1.
    pub(super) fn answer(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.run(&mut self.command(arguments))?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&self.succeed(output)?).trim().to_owned()))
    }

    pub(super) fn setting(&self, name: &str) -> Result<Option<String>> {
        self.answer(&["config", "--get", name])
    }

    pub(super) fn is_on(&self, name: &str) -> Result<bool> {
        let value = self.answer(&["config", "--type=bool-or-str", "--get", name])?;
        Ok(value.is_some_and(|value| value != "false"))
    }

    /// A file or folder of the repository, wherever a linked work tree keeps it.
    pub(super) fn own_path(&self, name: &str) -> Result<PathBuf> {
        let folder = self.output(&["rev-parse", "--git-common-dir"])?;
        Ok(self.top.join(OsStr::from_bytes(folder.trim_ascii_end())).join(name))
    }

    pub(super) fn fault(&self, fault: impl std::fmt::Display) -> Error {
        ErrorKind::Target.because(
            format!("git cannot read the repository at {}: {fault}", self.top.display()),
            "Repair it, or verify a fresh clone",
        )
    }

    fn run(&self, command: &mut Command) -> Result<Output> {
        command.output().cannot("run", &self.program)
    }

    fn succeed(&self, output: Output) -> Result<Vec<u8>> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(self.fault(String::from_utf8_lossy(&output.stderr).trim()))
    }
}

/// The items of NUL-terminated output.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).filter_map(|record| record.strip_suffix(b"\0"))
}

pub(in crate::snapshot) fn is_work_tree(path: &Path) -> bool {
    path.join(".git").symlink_metadata().is_ok()
}
