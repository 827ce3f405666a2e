//! Running one of the operator's own programs, with a time limit and a way to stop it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::host::Host;

const MOST_OUTPUT: u64 = 16 << 20;

pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    /// This is empty unless the caller asked to capture it.
    pub(crate) stderr: String,
}

/// Runs a command to its end. Its input and output go through files and not pipes, so that neither side can block the
/// other.
pub(crate) fn run(
    command: &mut Command,
    input: &[u8],
    capture_stderr: bool,
    limit: Duration,
    host: &dyn Host,
) -> io::Result<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(input_file(input)?).stdout(stdout.try_clone()?).process_group(0);
    if capture_stderr {
        command.stderr(stderr.try_clone()?);
    }
    let mut child = command.spawn()?;
    let began = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Finished { status, stdout: text(stdout)?, stderr: text(stderr)? });
        }
        if began.elapsed() > limit || host.pause(Duration::from_millis(2)).is_err() {
            kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}

pub(crate) fn input_file(input: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind().map(|()| file)
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
