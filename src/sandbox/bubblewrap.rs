//! The first choice: new namespaces that hold only what is allowed, and a loopback of their own.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::access::{Allowed, Mount, MountKind};
use super::process::Launch;
use super::scratch::Scratch;
use super::seccomp::{Action, Filter};
use crate::support::{paths, trees};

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
    access: &Allowed,
    scratch: &Scratch,
    under: Option<&Path>,
    network: bool,
) -> io::Result<Launch> {
    let mut command = Command::new(program);
    command.args(ISOLATION).args(network.then_some("--share-net"));
    for Mount { at, kind } in access.mounts(network) {
        match kind {
            MountKind::Readable(real) => command.arg("--ro-bind").args([real, at]),
            MountKind::Link(text) => command.arg("--symlink").args([text, at]),
        };
    }
    for folder in scratch.writable() {
        let name = folder.file_name().unwrap_or_default();
        if let Some(under) = under {
            let overlays_own = scratch.aside("overlay").join(name);
            trees::remove(&overlays_own).and_then(|()| std::fs::create_dir_all(&overlays_own))?;
            command.arg("--overlay-src").arg(under.join(name)).arg("--overlay").args([&folder, &overlays_own, &folder]);
        } else {
            command.arg("--bind").args([&folder, &folder]);
        }
    }
    command.args(["--remount-ro", "/", "--chdir"]).arg(scratch.work());

    // A virtual machine's sockets reach its host, whatever the namespace.
    let (filter, mut filter_writer) = io::pipe()?;
    filter_writer.write_all(&Filter::new(&[(libc::AF_VSOCK, Action::Refuse)], Action::Allow).to_bytes())?;
    let (status, status_writer) = io::pipe()?;
    command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
    command.arg("--json-status-fd").arg(status_writer.as_raw_fd().to_string());
    command.arg("--").args(shell);

    let mut launch = Launch::plain(command);
    launch.confinement.passed = vec![filter.into(), status_writer.into()];
    // Bubblewrap exits 1 for its own failure too, but reports an exit code only if the command ran.
    launch.started = Some(Box::new(|| io::read_to_string(status).is_ok_and(|report| report.contains("\"exit-code\""))));
    Ok(launch)
}
