//! Workers' threads behind the operator's own adapter: JSON on its standard input and output.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::transport::{OwnedComment, Transport, TransportError};
use crate::contract::{Destination, Marker, Target};
use crate::support::host::Host;

const TIMEOUT: Duration = Duration::from_mins(1);
const LARGEST_REPLY: u64 = 16 << 20;
const WITHHELD: [&str; 3] = ["CROSSCHECK_SIGNING_KEY", "GITHUB_TOKEN", "GH_TOKEN"];

/// Runs a command with `sh -c` once for each operation.
pub struct WorkerCommand<'a> {
    command: String,
    host: &'a dyn Host,
}

impl<'a> WorkerCommand<'a> {
    /// An adapter that this shell command starts. Nothing from a packet is ever added to it.
    pub fn new(command: impl Into<String>, host: &'a dyn Host) -> Self {
        Self { command: command.into(), host }
    }

    fn ask<T: DeserializeOwned>(
        &self,
        operation: &str,
        destination: &Destination,
        mut request: Value,
    ) -> Result<T, TransportError> {
        (request["protocol"], request["operation"], request["destination"]) =
            (1.into(), operation.into(), json!(destination));
        let failed = |detail| {
            TransportError::new("The worker command failed.").with_detail(format_args!("{operation}: {detail}"))
        };
        let (status, reply) = self.run(&request).map_err(|error| failed(error.to_string()).unconfirmed())?;
        if !status.success() {
            return Err(failed(status.to_string()));
        }
        serde_json::from_reader(io::BufReader::new(reply.take(LARGEST_REPLY)))
            .map_err(|error| failed(error.to_string()))
    }

    /// Files stand in for pipes, so that neither side can block the other.
    fn run(&self, request: &Value) -> io::Result<(ExitStatus, File)> {
        let (mut input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
        io::Write::write_all(&mut input, format!("{request}\n").as_bytes())?;
        input.rewind()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &self.command]).stdin(input).stdout(output.try_clone()?).process_group(0);
        let mut child = WITHHELD.iter().fold(&mut command, Command::env_remove).spawn()?;
        let began = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                return output.rewind().map(|()| (status, output));
            }
            if began.elapsed() > TIMEOUT || self.host.pause(Duration::from_millis(2)).is_err() {
                kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                child.wait()?;
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }
}

impl Transport for WorkerCommand<'_> {
    fn verify_destination(&mut self, destination: &Destination, target: &Target) -> Result<bool, TransportError> {
        #[derive(Deserialize)]
        struct Reply {
            bound: bool,
        }
        self.ask("verify_destination", destination, json!({"target": target})).map(|Reply { bound }| bound)
    }

    fn find_owned(
        &mut self,
        destination: &Destination,
        marker: &Marker,
    ) -> Result<Option<OwnedComment>, TransportError> {
        #[derive(Deserialize)]
        struct Reply {
            comments: Vec<OwnedComment>,
        }
        let Reply { comments } = self.ask("find_owned", destination, json!({"packet_id": marker.packet_id}))?;
        OwnedComment::only(comments, marker)
    }

    fn put(
        &mut self,
        destination: &Destination,
        existing: Option<&OwnedComment>,
        body: &str,
        marker: &Marker,
    ) -> Result<String, TransportError> {
        let existing_id = existing.map(|comment| &comment.id);
        let request =
            json!({"packet_id": marker.packet_id, "existing_id": existing_id, "key": marker.to_string(), "body": body});
        let IgnoredAny = self.ask("put", destination, request)?;
        OwnedComment::confirm(self.find_owned(destination, marker)?, body)
    }
}
