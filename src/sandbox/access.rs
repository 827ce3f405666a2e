//! What a command may read. It has the verifier's user id, so this is a list of what is allowed.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use super::mirrors;
use super::scratch::Scratch;
use super::toolchains::Toolchains;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::paths;

const SYSTEM: [&str; 10] =
    ["/usr", "/opt/google/chrome", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];

/// The parts of `/etc` that programs need and that hold no secret.
const SYSTEM_SETTINGS: [&str; 25] = [
    "alternatives",
    "ca-certificates",
    "chromium.d",
    "crypto-policies",
    "debian_version",
    "fonts",
    "group",
    "hosts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "localtime",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
];
/// Debian keeps parts of these runtimes in `/etc`, in folders named by version.
const RUNTIME_SETTINGS: [&str; 5] = ["gradle", "java", "maven", "perl", "python3"];
const RESOLVER: [&str; 3] = ["/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf"];

/// Where toolchains keep registry tokens, relative to their roots.
const CREDENTIAL_FILES: [&str; 14] = [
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

/// What the plan and the target add to the defaults.
pub(crate) struct Grants<'a> {
    pub(crate) read: &'a [PathBuf],
    /// Each with its value, unless that is the verifier's own.
    pub(crate) variables: Vec<(&'a str, Option<&'a str>)>,
    /// Folders to show under another name, so that a command does not learn where they lie.
    pub(crate) renamed: Vec<(PathBuf, &'a Path)>,
}

/// What no command may see, with links resolved.
pub(crate) struct Private {
    pub(crate) target: PathBuf,
    /// The target, the packet, the keys and earlier packets.
    secrets: Vec<PathBuf>,
    /// Named parts of it may be shown, but never the whole.
    pub(super) home: Option<PathBuf>,
}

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

pub(super) struct Allowed {
    always: Vec<Mount>,
    with_network: Vec<Mount>,
    /// The plan's `read` paths.
    pub(super) granted: Vec<PathBuf>,
    /// The machine's own, for a back end that cannot make another. Parallel test runners need it.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) shared_memory: Option<&'static Path>,
}

impl Private {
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
    fn show(&self, path: &Path, mounts: &mut Vec<Mount>) {
        let Ok(real) = path.canonicalize() else { return };
        let credentials = CREDENTIAL_FILES.iter().map(|name| real.join(name)).filter(|file| file.is_file());
        self.show_around(&real, &credentials.collect::<Vec<_>>(), mounts);
        if real != path && !path.components().any(|part| part == Component::ParentDir) {
            mounts.push(Mount { at: path.to_owned(), kind: MountKind::Link(real) });
        }
    }

    /// Landlock cannot mask a path, so a folder that holds something private is shown child by child.
    fn show_around(&self, real: &Path, credentials: &[PathBuf], mounts: &mut Vec<Mount>) {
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
    fn granted(&self, path: &Path) -> Result<PathBuf> {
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

impl Allowed {
    pub(super) fn new(
        grants: &Grants<'_>,
        toolchains: &Toolchains,
        private: &Private,
        scratch: &Scratch,
    ) -> Result<Self> {
        let etc = Path::new("/etc");
        let runtimes = fs::read_dir(etc).into_iter().flatten().flatten().filter(|entry| {
            RUNTIME_SETTINGS.iter().any(|runtime| entry.file_name().as_encoded_bytes().starts_with(runtime.as_bytes()))
        });
        let system = SYSTEM.iter().map(PathBuf::from).chain(SYSTEM_SETTINGS.iter().map(|name| etc.join(name)));
        let mut always = vec![Mount { at: scratch.canary(), kind: MountKind::Readable(scratch.canary()) }];
        for path in system.chain(runtimes.map(|entry| entry.path())).chain(toolchains.readable()) {
            private.show(&path, &mut always);
        }
        let granted: Vec<PathBuf> = grants.read.iter().map(|path| private.granted(path)).collect::<Result<_>>()?;
        for path in &granted {
            let real = paths::resolve(path)?;
            private.show(path, &mut always);
            // The plan asked for all of it, so files that look like credentials stay in.
            always.push(Mount { at: real.clone(), kind: MountKind::Readable(real) });
        }
        for (at, real) in &grants.renamed {
            // Where nothing can be mounted, the link gives the name.
            symlink(real, at).cannot("create", at)?;
            always.push(Mount { at: at.clone(), kind: MountKind::Readable(real.to_path_buf()) });
        }
        let mut with_network = Vec::new();
        for path in RESOLVER.iter().map(PathBuf::from).chain(mirrors::certificate_paths()) {
            private.show(&path, &mut with_network);
        }
        let holds_nothing_of_ours =
            |folder: &&Path| private.revealed_by(folder).is_none() && !scratch.path().starts_with(folder);
        Ok(Self {
            always,
            with_network,
            granted,
            shared_memory: Some(Path::new("/dev/shm")).filter(holds_nothing_of_ours),
        })
    }

    /// The mounts in order, without those that an earlier one contains.
    pub(super) fn mounts(&self, network: bool) -> Vec<&Mount> {
        let mut mounts: Vec<&Mount> = self.always.iter().chain(self.with_network.iter().filter(|_| network)).collect();
        mounts.sort_by_key(|mount| &mount.at);
        mounts.dedup_by(|later, earlier| later.at.starts_with(&earlier.at));
        mounts
    }
}
