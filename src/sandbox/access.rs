//! What a command may read. It has the verifier's user id, so this is a list of what is allowed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::mirrors;
use super::private::PrivatePaths;
use super::private::{Mount, MountKind};
use super::scratch::Scratch;
use super::toolchains::Toolchains;
use crate::support::error::{IoContext, Result};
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

/// What the plan and the target add to the defaults.
pub(crate) struct Grants<'a> {
    pub(crate) read: &'a [PathBuf],
    /// Each with its value, unless that is the verifier's own.
    pub(crate) variables: Vec<(&'a str, Option<&'a str>)>,
    /// Folders to show under another name, so that a command does not learn where they lie.
    pub(crate) renamed: Vec<(PathBuf, &'a Path)>,
}

pub(super) struct ReadablePaths {
    always: Vec<Mount>,
    with_network: Vec<Mount>,
    /// The plan's `read` paths.
    pub(super) granted: Vec<PathBuf>,
    /// The machine's own, for a back end that cannot make another. Parallel test runners need it.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) shared_memory: Option<&'static Path>,
}

impl ReadablePaths {
    pub(super) fn new(
        grants: &Grants<'_>,
        toolchains: &Toolchains,
        private: &PrivatePaths,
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
