//! Workers' threads behind the operator's own adapter: JSON on its standard input and output.

use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::transport::{OwnedComment, Transport, TransportError};
use crate::contract::{Destination, Marker, Target};
use crate::support::child::{self, Finished};
use crate::support::host::Host;

const TIMEOUT: Duration = Duration::from_mins(1);

const SECRET_VARIABLES: [&str; 3] = ["CROSSCHECK_SIGNING_KEY", "GITHUB_TOKEN", "GH_TOKEN"];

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
        request["protocol"] = 1.into();
        request["operation"] = operation.into();
        request["destination"] = json!(destination);
        let failed = |detail| {
            TransportError::new("The worker command failed.").with_detail(format_args!("{operation}: {detail}"))
        };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &self.command]);
        for variable in SECRET_VARIABLES {
            command.env_remove(variable);
        }
        let ran = child::run(&mut command, format!("{request}\n").as_bytes(), false, TIMEOUT, self.host);
        let Finished { status, stdout, .. } = ran.map_err(|error| failed(error.to_string()).unconfirmed())?;
        if !status.success() {
            return Err(failed(status.to_string()));
        }
        serde_json::from_str(&stdout).map_err(|error| failed(error.to_string()))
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
