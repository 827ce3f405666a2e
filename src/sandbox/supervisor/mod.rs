//! A small process between the verifier and a command, which ends all that the command started.
//!
//! It is the fork that [`Command`](std::process::Command) makes, forked once more, so a program that
//! embeds the library needs no helper binary. It ends everything when the command exits or the lifeline
//! closes, and the lifeline closes on a time-out, on Ctrl-C and even on `kill -9` of the verifier.
//!
//! The verifier has threads, so nothing here may allocate, lock or panic after the fork.

#![allow(unsafe_code)]

#[cfg(any(test, not(target_os = "linux")))]
mod group;
#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::os::unix::net::UnixStream;

#[cfg(not(target_os = "linux"))]
pub(super) use group::{Confinement, attach};
#[cfg(target_os = "linux")]
pub(super) use linux::{Confinement, attach, landlock_abi};

/// The supervisor's one message, sent when no process is left.
#[derive(Clone, Copy)]
pub(super) struct Report {
    pub(super) wait_status: i32,
    pub(super) socket_refused: bool,
}

impl Report {
    pub(super) const SIZE: usize = 5;
    const KILLED: Self = Self { wait_status: libc::SIGKILL, socket_refused: false };

    pub(super) fn from_bytes([socket_refused, status @ ..]: [u8; Self::SIZE]) -> Self {
        Self { wait_status: i32::from_ne_bytes(status), socket_refused: socket_refused != 0 }
    }

    fn send_and_exit(self, lifeline: &UnixStream) -> ! {
        let mut bytes = [u8::from(self.socket_refused); Self::SIZE];
        bytes[1..].copy_from_slice(&self.wait_status.to_ne_bytes());
        let _ = rustix::io::write(lifeline, &bytes);
        // SAFETY: `_exit` runs none of the verifier's destructors or exit handlers.
        unsafe { libc::_exit(0) }
    }
}

fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
