//! The places that no command may see, and the mounts that go around them.

use std::env;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::paths;

/// What no command may see, with links resolved.
pub(crate) struct PrivatePaths {
    pub(crate) target: PathBuf,
    /// The target, the packet, the keys and earlier packets.
    pub(super) secrets: Vec<PathBuf>,
    /// Named parts of it may be shown, but never the whole.
    pub(super) home: Option<PathBuf>,
}

impl PrivatePaths {
    pub(crate) fn new(target: &Path, packet: &Path, key_file: Option<&Path>) -> Self {
        let own_folders = [paths::config_folder(), paths::state_folder(), paths::cache_folder()].into_iter().flatten();
        let secrets = [target, packet].into_iter().chain(key_file).map(Path::to_owned).chain(own_folders);
        Self {
            target: target.to_owned(),
            secrets: secrets.filter_map(|secret| paths::resolve(&secret).ok()).collect(),
            home: env::home_dir().and_then(|home| home.canonicalize().ok()),
        }
    }

    pub(crate) fn hide(&mut self, path: &Path) {
        self.secrets.extend(paths::resolve(path));
    }

    /// The private path that showing `real` would give away.
    pub(super) fn revealed_by(&self, real: &Path) -> Option<&PathBuf> {
        let secret = self.secrets.iter().find(|secret| secret.starts_with(real) || real.starts_with(secret));
        secret.or(self.home.as_ref().filter(|home| home.starts_with(real)))
    }

    /// Shows a path, less whatever is private in it.
    pub(super) fn show(&self, path: &Path, mounts: &mut Vec<Mount>) {
        let Ok(real) = path.canonicalize() else { return };
        let credentials = CREDENTIAL_FILES.iter().map(|name| real.join(name)).filter(|file| file.is_file());
        self.show_around(&real, &credentials.collect::<Vec<_>>(), mounts);
        if real != path && !path.components().any(|part| part == Component::ParentDir) {
            mounts.push(Mount { at: path.to_owned(), kind: MountKind::Link(real) });
        }
    }

    /// Landlock cannot mask a path, so a folder that holds something private is shown child by child.
    pub(super) fn show_around(&self, real: &Path, credentials: &[PathBuf], mounts: &mut Vec<Mount>) {
        if self.home.as_deref() == Some(real)
            || self.secrets.iter().chain(credentials).any(|hidden| real.starts_with(hidden))
        {
            return;
        }
        if self.revealed_by(real).is_none() && !credentials.iter().any(|file| file.starts_with(real)) {
            return mounts.push(Mount { at: real.to_owned(), kind: MountKind::Readable(real.to_owned()) });
        }
        for child in fs::read_dir(real).into_iter().flatten().flatten().map(|entry| entry.path()) {
            match fs::read_link(&child) {
                Ok(text) => mounts.push(Mount { at: child, kind: MountKind::Link(text) }),
                Err(_) => self.show_around(&child, credentials, mounts),
            }
        }
    }

    /// A `read` path of the plan, which is refused rather than trimmed.
    pub(super) fn granted(&self, path: &Path) -> Result<PathBuf> {
        let path = match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        };
        match self.revealed_by(&path.canonicalize().cannot("find the plan's `sandbox.read` path", &path)?) {
            None => Ok(path),
            Some(private) => Err(ErrorKind::Input.because(
                format!("the plan's `sandbox.read` path {} would reveal {}", path.display(), private.display()),
                "Name a narrower path, away from the target, the packet and the signing key",
            )),
        }
    }
}

/// Where toolchains keep registry tokens, relative to their roots.
pub(super) const CREDENTIAL_FILES: [&str; 14] = [
    ".condarc",
    ".env",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "condarc",
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "etc/pip.conf",
    "local/etc/npmrc",
    "pip.conf",
    "settings.xml",
    "uv.toml",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Mount {
    /// Where the command finds it.
    pub(super) at: PathBuf,
    pub(super) kind: MountKind,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum MountKind {
    /// This file or folder, read-only.
    Readable(PathBuf),
    /// A link with this text, which grants nothing.
    Link(PathBuf),
}
