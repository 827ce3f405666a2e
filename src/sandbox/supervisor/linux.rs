//! The supervisor on Linux: a subreaper, which also applies Landlock and answers the seccomp filter.

use std::io;
use std::mem;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;

use libc::c_long;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::report::{RefusedSocket, Report, checked};
use crate::sandbox::seccomp::Filter;

const CHILDREN: &std::ffi::CStr = c"/proc/thread-self/children";

/// What is applied between the fork and the command.
#[derive(Default)]
pub(in crate::sandbox) struct Confinement {
    /// Descriptors that the command inherits beside the standard three.
    pub(in crate::sandbox) passed: Vec<OwnedFd>,
    pub(in crate::sandbox) landlock: Option<(OwnedFd, Filter)>,
}

pub(in crate::sandbox) fn landlock_abi() -> Option<u8> {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, ASK_FOR_VERSION) }
        .try_into()
        .ok()
}

/// Makes the command's process a supervisor, whose child is the command.
pub(in crate::sandbox) fn attach(command: &mut Command, confinement: Confinement, lifeline: UnixStream) {
    // SAFETY: `split` makes only system calls, on memory that was prepared before the fork.
    unsafe { command.pre_exec(move || split(&confinement, &lifeline)) };
}

/// Returns only in the process that goes on to execute the command.
fn split(confinement: &Confinement, lifeline: &UnixStream) -> io::Result<()> {
    // Away from the terminal, so that the command can neither type into it nor take its Ctrl-C.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    // This process holds a copy of the verifier's memory, signing key included.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::fs::access(CHILDREN, rustix::fs::Access::EXISTS)?;
    let signals = block_signals()?;
    let sockets = confinement.landlock.as_ref().map(|(_, filter)| install(filter)).transpose()?;
    // SAFETY: this process has one thread, and both sides go on with system calls alone.
    match Pid::from_raw(checked(unsafe { libc::fork() })?) {
        Some(command) => supervise(command, lifeline, &signals, sockets.as_ref()),
        None => confine(confinement),
    }
}

fn confine(confinement: &Confinement) -> io::Result<()> {
    process::setsid()?;
    // SAFETY: an all-zero signal set is the empty one.
    checked(unsafe { libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) })?;
    close_range(3, RawFd::MAX, libc::CLOSE_RANGE_CLOEXEC)?;
    for descriptor in &confinement.passed {
        fcntl_setfd(descriptor, FdFlags::empty())?;
    }
    if let Some((ruleset, _)) = &confinement.landlock {
        // Root that keeps its capabilities can read the verifier's environment in spite of Landlock.
        let none = CapabilitySet::empty();
        thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        // SAFETY: the call takes a descriptor and flags.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
    }
    Ok(())
}

fn supervise(command: Pid, lifeline: &UnixStream, signals: &OwnedFd, sockets: Option<&OwnedFd>) -> ! {
    // Without a filter, the place of its listener is filled by a descriptor that is not polled.
    let watched = [lifeline.as_fd(), signals.as_fd(), sockets.unwrap_or(signals).as_fd()];
    close_all_but(watched.map(|descriptor| descriptor.as_raw_fd()));

    let mut report = Report::KILLED;
    'running: loop {
        let mut events = watched.map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN));
        let polled = poll(&mut events[..2 + usize::from(sockets.is_some())], None);
        let [released, signalled, asked] = events.map(|event| !event.revents().is_empty());
        if released || polled.is_err_and(|error| error != Errno::INTR) {
            let _ = process::kill_process_group(command, Signal::KILL);
            break;
        }
        if let Some(sockets) = sockets.filter(|_| asked) {
            report.refused_socket = report.refused_socket.max(refuse_socket(sockets));
        }
        if signalled {
            let _ = rustix::io::read(signals, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        }
        while let Ok(Some((ended, status))) = process::wait(WaitOptions::NOHANG) {
            if ended == command {
                report.wait_status = status.as_raw();
                break 'running;
            }
        }
    }
    end_descendants();
    report.send_and_exit(lifeline)
}

/// A process group would miss whatever called `setsid`. Orphans come to a subreaper, so killing
/// the children until none is left reaches them all.
fn end_descendants() {
    let mut list = [0; 4096];
    loop {
        let listed = rustix::fs::open(CHILDREN, OFlags::RDONLY, Mode::empty())
            .and_then(|file| rustix::io::read(file, &mut list));
        let Ok(length) = listed else { return };
        // A number with no space after it may have been cut short, and would name a stranger.
        let numbers = list[..length].split_inclusive(|byte| *byte == b' ').filter_map(|word| word.strip_suffix(b" "));
        let children = numbers.filter_map(|digits| Pid::from_raw(str::from_utf8(digits).ok()?.parse().ok()?));
        for child in children.clone() {
            let _ = process::kill_process(child, Signal::KILL);
        }
        for child in children {
            let _ = process::waitpid(Some(child), WaitOptions::empty());
        }
        if process::wait(WaitOptions::NOHANG).is_err() {
            return;
        }
    }
}

/// Blocks every signal, and returns a descriptor from which to read them.
fn block_signals() -> io::Result<OwnedFd> {
    // SAFETY: the set is initialised before it is read, and the new descriptor has no other owner.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&raw mut all);
        checked(libc::sigprocmask(libc::SIG_SETMASK, &raw const all, ptr::null_mut()))?;
        Ok(OwnedFd::from_raw_fd(checked(libc::signalfd(-1, &raw const all, libc::SFD_CLOEXEC))?))
    }
}

/// Installs the filter here, so that the command inherits it and the supervisor keeps the listener.
fn install(filter: &Filter) -> io::Result<OwnedFd> {
    thread::set_no_new_privs(true)?;
    let length = filter.0.len().try_into().or(Err(Errno::INVAL))?;
    let program = libc::sock_fprog { len: length, filter: filter.0.as_ptr().cast_mut() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel copies the program, and the new descriptor has no other owner.
    unsafe {
        let listener =
            checked(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program))?;
        Ok(OwnedFd::from_raw_fd(listener.try_into().or(Err(Errno::BADF))?))
    }
}

fn refuse_socket(listener: &OwnedFd) -> RefusedSocket {
    /// The bits of a socket's type that are not flags.
    const TYPE_MASK: u64 = 0xf;
    // SAFETY: each request is given the structure that it is defined on.
    unsafe {
        let mut call: libc::seccomp_notif = mem::zeroed();
        if libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) == 0 {
            let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: -libc::EACCES, flags: 0 };
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply);
        }
        let is_a_stream = call.data.args[1] & TYPE_MASK == u64::from(libc::SOCK_STREAM.unsigned_abs());
        if is_a_stream { RefusedSocket::Stream } else { RefusedSocket::Other }
    }
}

/// Lets go of the verifier's locks and pipes, which would otherwise stay open while this runs.
fn close_all_but(mut kept: [RawFd; 3]) {
    kept.sort_unstable();
    let mut first = 0;
    for descriptor in kept.into_iter().chain([RawFd::MAX]) {
        if first < descriptor {
            let _ = close_range(first, descriptor - 1, 0);
        }
        first = descriptor.saturating_add(1);
    }
}

fn close_range(first: RawFd, last: RawFd, flags: u32) -> io::Result<c_long> {
    // SAFETY: whatever owns these descriptors is never used or dropped in this process again.
    checked(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) })
}
