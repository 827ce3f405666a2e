//! Workers' threads as files in a folder.

use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::transport::{OwnedComment, Transport, TransportError};
use crate::contract::{Destination, DestinationKind, Id, Marker, Target};
use crate::support::durable;
use crate::support::host::Host;

const AUTHOR: &str = "crosscheck";

/// Keeps each producer's thread in `PRODUCER.jsonl`, a message a line. Other lines stay as they are.
pub struct WorkerDir<'a> {
    folder: PathBuf,
    host: &'a dyn Host,
}

#[derive(Deserialize, Serialize)]
struct Message {
    author: String,
    body: String,
}

impl<'a> WorkerDir<'a> {
    /// Threads in this folder, which must exist.
    pub fn new(folder: impl Into<PathBuf>, host: &'a dyn Host) -> Self {
        Self { folder: folder.into(), host }
    }

    fn file(&self, destination: &Destination) -> Result<PathBuf, TransportError> {
        let producer: Id =
            destination.locator.parse().map_err(|_| TransportError::new("The locator is no producer's id."))?;
        Ok(self.folder.join(format!("{producer}.jsonl")))
    }

    fn read(&self, destination: &Destination) -> Result<String, TransportError> {
        match fs::read_to_string(self.file(destination)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(unusable),
        }
    }
}

impl Transport for WorkerDir<'_> {
    fn verify_destination(&mut self, destination: &Destination, _: &Target) -> Result<bool, TransportError> {
        fs::read_dir(&self.folder).map_err(unusable)?;
        Ok(destination.kind == DestinationKind::WorkerThread)
    }

    fn find_owned(
        &mut self,
        destination: &Destination,
        marker: &Marker,
    ) -> Result<Option<OwnedComment>, TransportError> {
        let comment = |body| OwnedComment {
            id: marker.packet_id.to_string(),
            body,
            locator: format!("{}.jsonl#{}", destination.locator, marker.packet_id),
        };
        OwnedComment::only(self.read(destination)?.lines().filter_map(own_body).map(comment), marker)
    }

    fn put(
        &mut self,
        destination: &Destination,
        _: Option<&OwnedComment>,
        body: &str,
        marker: &Marker,
    ) -> Result<String, TransportError> {
        let _lock = durable::lock(&self.folder, self.host).map_err(|error| unusable(error.cause()))?;
        let message = serde_json::to_string(&Message { author: AUTHOR.into(), body: body.into() }).map_err(unusable)?;
        let thread = self.read(destination)?;
        let mut lines: Vec<&str> = thread.split_terminator('\n').collect();
        match lines.iter_mut().find(|line| own_body(line).is_some_and(|earlier| marker.supersedes(&earlier))) {
            Some(earlier) => *earlier = &message,
            None => lines.push(&message),
        }
        durable::replace_under_lock(&self.file(destination)?, (lines.join("\n") + "\n").as_bytes())
            .map_err(unusable)?;
        OwnedComment::confirm(self.find_owned(destination, marker)?, body)
    }
}

fn own_body(line: &str) -> Option<String> {
    let message: Message = serde_json::from_str(line.trim_start_matches('\u{feff}')).ok()?;
    (message.author == AUTHOR).then_some(message.body)
}

fn unusable(detail: impl std::fmt::Display) -> TransportError {
    TransportError::new("The folder of threads cannot be read or written; check --worker-dir.").with_detail(detail)
}
