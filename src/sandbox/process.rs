//! The verifier's side of a running command: its output, its time limit and how it ended.

use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::process_counter::ProcessCounter;
use super::supervisor::{self, Confinement, RefusedSocket, Report};
use crate::support::host::{Host, TICK};

/// A command that prints more is stopped, before it fills the disk.
pub(crate) const OUTPUT_LIMIT_MIB: usize = 1024;

pub(crate) struct Ran {
    pub(crate) ending: Ending,
    /// What the command asked for, where the back end has no loopback to offer.
    pub(crate) refused_socket: RefusedSocket,
    pub(crate) took: Duration,
}

pub(crate) enum Ending {
    /// Death by a signal counts as 128 and its number, as in a shell.
    Exited(i32),
    TimedOut,
    TooMuchOutput,
    TooManyProcesses,
    /// The sandbox failed, so nothing is known about the command.
    Broken(String),
}

pub(super) struct Launch {
    pub(super) command: Command,
    pub(super) confinement: Confinement,
    /// Asked afterwards, where the exit status could be the back end's own.
    pub(super) started: Option<Box<dyn FnOnce() -> bool>>,
}

impl Launch {
    pub(super) fn plain(command: Command) -> Self {
        Self { command, confinement: Confinement::default(), started: None }
    }

    pub(super) fn of(words: &[&str]) -> Self {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        Self::plain(command)
    }

    /// Returns once the command and all that it started have ended.
    pub(super) fn run(
        self,
        input: Stdio,
        timeout: Duration,
        output: &mut dyn Write,
        host: &dyn Host,
    ) -> io::Result<Ran> {
        let Self { mut command, confinement, started } = self;
        let (printed, writer) = io::pipe()?;
        let (mut lifeline, supervisors_end) = UnixStream::pair()?;
        command.stdin(input).stdout(writer.try_clone()?).stderr(writer);
        supervisor::attach(&mut command, confinement, supervisors_end);
        let began = Instant::now();
        let spawned = command.spawn();
        // It holds our copies of the pipes' other ends.
        drop(command);
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => {
                return Ok(Ran {
                    ending: Ending::Broken(error.to_string()),
                    refused_socket: RefusedSocket::None,
                    took: began.elapsed(),
                });
            }
        };

        let mut processes = ProcessCounter::of(child.id());
        let cut_short = relay(printed, &lifeline, output, || {
            let is_out_of_time = began.elapsed() > timeout || host.interrupted();
            is_out_of_time
                .then_some(Ending::TimedOut)
                .or_else(|| processes.is_overrun().then_some(Ending::TooManyProcesses))
        });
        // Closing the lifeline is the order to end everything.
        let _ = lifeline.shutdown(Shutdown::Write);
        let mut report = [0; Report::SIZE];
        let report = lifeline.read_exact(&mut report).ok().map(|()| Report::from_bytes(report));
        child.wait()?;

        let ending = match (cut_short?, report) {
            (Some(ending), _) => ending,
            (None, None) => Ending::Broken("its supervisor was killed".into()),
            (None, Some(_)) if started.is_some_and(|started| !started()) => {
                Ending::Broken("the command never started".into())
            }
            (None, Some(report)) => {
                let status = ExitStatus::from_raw(report.wait_status);
                Ending::Exited(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
            }
        };
        let refused_socket = report.map_or(RefusedSocket::None, |report| report.refused_socket);
        Ok(Ran { ending, refused_socket, took: began.elapsed() })
    }
}

/// Copies output until the supervisor reports. Returns an ending if the command must be cut short.
fn relay(
    mut printed: PipeReader,
    lifeline: &UnixStream,
    output: &mut dyn Write,
    mut cause_to_stop: impl FnMut() -> Option<Ending>,
) -> io::Result<Option<Ending>> {
    let mut buffer = vec![0; 64 << 10];
    let (mut total, mut open) = (0, true);
    loop {
        if let Some(ending) = cause_to_stop() {
            return Ok(Some(ending));
        }
        let mut events = [PollFd::new(lifeline, PollFlags::IN), PollFd::new(&printed, PollFlags::IN)];
        match poll(&mut events[..=usize::from(open)], Timespec::try_from(TICK).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [reported, has_output] = events.map(|event| !event.revents().is_empty());
        if has_output {
            let count = printed.read(&mut buffer)?;
            output.write_all(&buffer[..count])?;
            (total, open) = (total + count, count > 0);
            if total > OUTPUT_LIMIT_MIB << 20 {
                return Ok(Some(Ending::TooMuchOutput));
            }
        } else if reported {
            return Ok(None);
        }
    }
}
