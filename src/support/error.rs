//! The one error type. A failed check is a value; an `Error` means that no verdict was reached.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// The result of a call that can be refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why Crosscheck gave no verdict, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{cause}. {next_step}.")]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    next_step: String,
}

/// The class of an [`Error`], for callers that react to some and not to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file or option is malformed, or contradicts another.
    Input,
    /// The target or its base could not be read.
    Target,
    /// The packet is unsigned, altered, or signed by a key that is not trusted.
    Untrusted,
    /// The packet is genuine, but has expired or describes other work.
    Stale,
    /// The packet depends on something that the caller did not accept, such as a waiver.
    Unaccepted,
    /// The operating system refused an operation.
    Io,
    /// The [`Host`](crate::Host) asked to stop.
    Interrupted,
}

impl ErrorKind {
    pub(crate) fn because(self, cause: impl Display, next_step: impl Display) -> Error {
        Error::new(self, cause, next_step)
    }
}

impl Error {
    /// A refusal, for a callback that has to give one. Neither sentence needs its full stop.
    pub fn new(kind: ErrorKind, cause: impl Display, next_step: impl Display) -> Self {
        Self {
            kind,
            cause: cause.to_string().trim_end_matches(['.', '\n']).to_owned(),
            next_step: next_step.to_string(),
        }
    }

    /// Describes an I/O failure by its operation and its path.
    pub(crate) fn cannot(verb: &str, path: &Path, error: &io::Error) -> Self {
        let next_step = match error.kind() {
            io::ErrorKind::NotFound => "Check the path",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some space there",
            _ => "Check the path and its permissions",
        };
        ErrorKind::Io.because(format!("cannot {verb} {}: {error}", path.display()), next_step)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong. It can quote text from the target or the packet.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What the caller can do about it.
    pub fn next_step(&self) -> &str {
        &self.next_step
    }
}

/// Names the operation and the path in an I/O failure.
pub(crate) trait IoContext<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::cannot(verb, path.as_ref(), &error.into()))
    }
}
