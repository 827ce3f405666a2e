//! The first choice: new namespaces that hold only what is allowed, and a loopback of their own.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::access::ReadablePaths;
use super::private::{Mount, MountKind};
use super::process::Launch;
use super::scratch::Folders;
use super::seccomp::{Action, Filter};
use super::user;
use crate::support::paths;

const ISOLATION: [&str; 12] = [
    "--unshare-all",
    "--unshare-user",
    "--die-with-parent",
    "--new-session",
    "--cap-drop",
    "ALL",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "--tmpfs",
    "/tmp",
];

pub(super) fn find(target: &Path) -> Result<PathBuf, String> {
    paths::find_program("bwrap", target).ok_or_else(|| "bubblewrap is not installed".into())
}

pub(super) fn launch(
    program: &Path,
    shell: &[&str],
    access: &ReadablePaths,
    folders: &Folders,
    dir: &str,
    network: bool,
) -> io::Result<Launch> {
    let mut command = Command::new(program);
    command.args(ISOLATION).args(network.then_some("--share-net"));
    command.args(["--uid", user::ID, "--gid", user::ID]);
    let accounts = user::account_files(&folders.seen.join(Folders::HOME));
    let mut passed = Vec::new();
    for (path, text) in &accounts {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(text.as_bytes())?;
        command.args(["--ro-bind-data", &reader.as_raw_fd().to_string(), path]);
        passed.push(reader.into());
    }
    let is_replaced = |mount: &&Mount| accounts.iter().any(|(path, _)| mount.at == Path::new(path));
    for Mount { at, kind } in access.mounts(network).into_iter().filter(|mount| !is_replaced(mount)) {
        match kind {
            MountKind::Readable(real) => command.arg("--ro-bind").args([real, at]),
            MountKind::Link(text) => command.arg("--symlink").args([text, at]),
        };
    }
    for name in Folders::ALL {
        command.arg("--bind").args([folders.real.join(name), folders.seen.join(name)]);
    }
    command
        .args(["--remount-ro", "/", "--chdir"])
        .arg(folders.seen.join(Folders::WORK).join(dir).components().as_path());

    // A virtual machine's sockets reach its host, whatever the namespace.
    let (filter, mut filter_writer) = io::pipe()?;
    filter_writer.write_all(&Filter::new(&[(libc::AF_VSOCK, Action::Refuse)], Action::Allow).to_bytes())?;
    let (status, status_writer) = io::pipe()?;
    command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
    command.arg("--json-status-fd").arg(status_writer.as_raw_fd().to_string());
    command.arg("--").args(shell);

    let mut launch = Launch::plain(command);
    passed.extend([filter.into(), status_writer.into()]);
    launch.confinement.passed = passed;
    // Bubblewrap exits 1 for its own failure too, but reports an exit code only if the command ran.
    launch.started = Some(Box::new(|| io::read_to_string(status).is_ok_and(|report| report.contains("\"exit-code\""))));
    Ok(launch)
}
