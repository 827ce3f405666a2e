//! The fallback where namespaces are refused: Landlock for files, seccomp for sockets.
//!
//! Landlock's network rules name ports and not addresses, so without the network a command gets no
//! internet socket at all, loopback included.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};

use super::access::ReadablePaths;
use super::private::MountKind;
use super::process::Launch;
use super::scratch::Folders;
use super::seccomp::{Action, Filter};
use super::supervisor;
use crate::support::secrets::redact;

/// The first ABI that can refuse to truncate a file.
const OLDEST_ABI: u8 = 3;
/// The first ABI that can refuse to connect to a socket file.
const SOCKET_FILES_ABI: u8 = 9;
/// The crate drops whatever the kernel is too old for.
const WANTED: ABI = ABI::V9;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub(super) fn abi() -> Result<u8, String> {
    let abi = supervisor::landlock_abi().filter(|abi| *abi >= OLDEST_ABI);
    abi.ok_or_else(|| format!("this kernel lacks Landlock ABI {OLDEST_ABI} (Linux 6.2)"))
}

pub(super) fn launch(
    abi: u8,
    shell: &[&str],
    access: &ReadablePaths,
    folders: &Folders,
    network: bool,
) -> io::Result<Launch> {
    let (read_only, write) = (AccessFs::from_read(WANTED), AccessFs::from_all(WANTED));
    let mut rules = vec![(Path::new("/proc"), read_only)];
    rules.extend(access.mounts(network).into_iter().filter_map(|mount| match &mount.kind {
        MountKind::Readable(real) => Some((real.as_path(), read_only)),
        MountKind::Link(_) => None,
    }));
    rules.extend(harmless_git_settings().map(|file| (file, read_only)));
    let writable = folders.writable();
    rules.extend(DEVICES.iter().map(Path::new).chain(writable.iter().map(AsRef::as_ref)).map(|path| (path, write)));
    rules.extend(access.shared_memory.map(|folder| (folder, write)));

    let local = (libc::AF_UNIX, if abi >= SOCKET_FILES_ABI { Action::Allow } else { Action::Refuse });
    let sockets = if network {
        Filter::new(&[local, (libc::AF_VSOCK, Action::Refuse)], Action::Allow)
    } else {
        Filter::new(&[local], Action::Report)
    };

    let mut launch = Launch::of(shell);
    let ruleset = ruleset(&rules).map_err(io::Error::other)?;
    launch.confinement.landlock =
        Some((ruleset.ok_or_else(|| io::Error::other("Landlock made no rule set"))?, sockets));
    Ok(launch)
}

/// Git gives up on a settings file that exists and cannot be read, and some tools drop the variable that skips this one.
fn harmless_git_settings() -> Option<&'static Path> {
    let file = Path::new("/etc/gitconfig");
    let text = std::fs::read_to_string(file).ok()?;
    let may_hold_a_secret = redact(&text) != text || text.to_lowercase().contains("extraheader") || text.contains('@');
    (!may_hold_a_secret).then_some(file)
}

fn ruleset(rules: &[(&Path, BitFlags<AccessFs>)]) -> Result<Option<OwnedFd>, RulesetError> {
    let mut ruleset =
        Ruleset::default().handle_access(AccessFs::from_all(WANTED))?.scope(Scope::from_all(WANTED))?.create()?;
    for (path, access) in rules {
        if let Ok(open) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(open, *access))?;
        }
    }
    Ok(ruleset.into())
}
