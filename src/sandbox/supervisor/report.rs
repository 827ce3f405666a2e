//! What a supervisor says when its command has ended.

use std::io;
use std::os::unix::net::UnixStream;

/// The supervisor's one message, sent when no process is left.
#[derive(Clone, Copy)]
pub(in crate::sandbox) struct Report {
    pub(in crate::sandbox) wait_status: i32,
    pub(in crate::sandbox) socket_refused: bool,
}

impl Report {
    pub(in crate::sandbox) const SIZE: usize = 5;
    pub(super) const KILLED: Self = Self { wait_status: libc::SIGKILL, socket_refused: false };

    pub(in crate::sandbox) fn from_bytes([socket_refused, status @ ..]: [u8; Self::SIZE]) -> Self {
        Self { wait_status: i32::from_ne_bytes(status), socket_refused: socket_refused != 0 }
    }

    pub(super) fn send_and_exit(self, lifeline: &UnixStream) -> ! {
        let mut bytes = [u8::from(self.socket_refused); Self::SIZE];
        bytes[1..].copy_from_slice(&self.wait_status.to_ne_bytes());
        let _ = rustix::io::write(lifeline, &bytes);
        // SAFETY: `_exit` runs none of the verifier's destructors or exit handlers.
        unsafe { libc::_exit(0) }
    }
}

pub(super) fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
