//! The supervisor where there is no subreaper, as on macOS. It ends the command's process group, so a
//! process that leaves the group lives on, inside its sandbox.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::report::{Report, checked};

const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
const MOST_DESCRIPTORS: i32 = 1 << 16;

/// Seatbelt confines the command itself, so nothing is applied after the fork.
#[derive(Default)]
pub(in crate::sandbox) struct Confinement;

pub(in crate::sandbox) fn attach(command: &mut Command, _: Confinement, lifeline: UnixStream) {
    // SAFETY: `split` makes only system calls.
    unsafe { command.pre_exec(move || split(&lifeline)) };
}

/// Returns only in the process that goes on to execute the command.
fn split(lifeline: &UnixStream) -> io::Result<()> {
    process::setsid()?;
    // SAFETY: this process has one thread, and both sides go on with system calls alone. Whatever owns the
    // descriptors that are closed is never used or dropped in this process again.
    unsafe {
        let descriptors = libc::getdtablesize().min(MOST_DESCRIPTORS);
        let Some(command) = Pid::from_raw(checked(libc::fork())?) else {
            for descriptor in 3..descriptors {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            return Ok(process::setsid().map(drop)?);
        };
        for descriptor in (0..descriptors).filter(|descriptor| *descriptor != lifeline.as_raw_fd()) {
            libc::close(descriptor);
        }
        supervise(command, lifeline)
    }
}

fn supervise(command: Pid, lifeline: &UnixStream) -> ! {
    let mut report = Report::KILLED;
    while !poll(&mut [PollFd::new(lifeline, PollFlags::IN)], Some(&GLANCE)).is_ok_and(|ready| ready > 0) {
        if let Ok(Some((_, status))) = process::waitpid(Some(command), WaitOptions::NOHANG) {
            report.wait_status = status.as_raw();
            break;
        }
    }
    let _ = process::kill_process_group(command, Signal::KILL);
    let _ = process::waitpid(Some(command), WaitOptions::empty());
    report.send_and_exit(lifeline)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::Shutdown;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{ExitStatus, Stdio};

    use super::*;

    #[test]
    fn the_group_ends_with_the_command_or_with_the_lifeline() {
        for (script, lets_go, code) in [("sleep 600 & exit 7", false, Some(7)), ("sleep 600 & sleep 600", true, None)] {
            let ((mut lifeline, far_end), mut command) = (UnixStream::pair().unwrap(), Command::new("sh"));
            attach(command.args(["-c", script]).stdout(Stdio::piped()), Confinement, far_end);
            let child = command.spawn().unwrap();
            if lets_go {
                lifeline.shutdown(Shutdown::Write).unwrap();
            }
            let mut report = [0; Report::SIZE];
            lifeline.read_exact(&mut report).unwrap();
            assert_eq!(ExitStatus::from_raw(Report::from_bytes(report).wait_status).code(), code);
            // The output ends only once no `sleep` holds it.
            assert!(child.wait_with_output().unwrap().stdout.is_empty());
        }
    }
}
