//! What a sandbox is asked to run.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// One command for `sh -c`.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) command: &'a str,
    pub(crate) network: bool,
    pub(crate) timeout: Duration,
    /// Where it starts, inside the copy.
    pub(crate) dir: &'a str,
    /// Beyond those that every command gets.
    pub(crate) variables: &'a [(&'a str, OsString)],
    pub(crate) companion: Option<Companion<'a>>,
    /// A script that prepares for the command, which it is given as its arguments.
    pub(crate) wrapper: Option<&'a str>,
}

/// A program of the verifier's own that runs beside a command. The job ends when it does, or when the command fails.
#[derive(Clone, Copy)]
pub(crate) struct Companion<'a> {
    pub(crate) command: &'a str,
    /// Its descriptors 3 and 4. Unlike a pipe, a socket cannot be opened again through `/proc`.
    pub(crate) channel: &'a UnixStream,
}

impl<'a> Job<'a> {
    pub(super) fn probe(command: &'a str) -> Self {
        Self {
            command,
            network: false,
            timeout: Duration::from_secs(30),
            dir: "",
            variables: &[],
            companion: None,
            wrapper: None,
        }
    }
}
