//! What a supervisor says when its command has ended.

use std::io;
use std::os::unix::net::UnixStream;

/// The supervisor's one message, sent when no process is left.
#[derive(Clone, Copy)]
pub(in crate::sandbox) struct Report {
    pub(in crate::sandbox) wait_status: i32,
    pub(in crate::sandbox) refused_socket: RefusedSocket,
}

/// The most telling kind of network socket that a command was refused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RefusedSocket {
    None,
    /// The C library opens these whenever it looks up `localhost`, and does without them.
    Other,
    Stream,
}

impl RefusedSocket {
    const ALL: [Self; 3] = [Self::None, Self::Other, Self::Stream];

    fn to_byte(self) -> u8 {
        match self {
            Self::None => 0,
            Self::Other => 1,
            Self::Stream => 2,
        }
    }
}

impl Report {
    pub(in crate::sandbox) const SIZE: usize = 5;
    pub(super) const KILLED: Self = Self { wait_status: libc::SIGKILL, refused_socket: RefusedSocket::None };

    pub(in crate::sandbox) fn from_bytes([socket, status @ ..]: [u8; Self::SIZE]) -> Self {
        let refused_socket = RefusedSocket::ALL.into_iter().find(|kind| kind.to_byte() == socket);
        Self {
            wait_status: i32::from_ne_bytes(status),
            refused_socket: refused_socket.unwrap_or(RefusedSocket::Stream),
        }
    }

    pub(super) fn send_and_exit(self, lifeline: &UnixStream) -> ! {
        let mut bytes = [self.refused_socket.to_byte(); Self::SIZE];
        bytes[1..].copy_from_slice(&self.wait_status.to_ne_bytes());
        let _ = rustix::io::write(lifeline, &bytes);
        // SAFETY: `_exit` runs none of the verifier's destructors or exit handlers.
        unsafe { libc::_exit(0) }
    }
}

pub(super) fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
