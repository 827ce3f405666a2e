//! Remembers a write whose answer never came.
//!
//! A publisher that is killed may leave a request in flight. If a retry looked for the comment before that request
//! arrived, it would post a second one. So a file in the packet marks each write until its answer has come.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::transport::{OwnedComment, Transport, TransportError};
use crate::contract::{Destination, Marker};
use crate::support::host::Host;

/// GitHub ends a request after this long.
const LONGEST_REQUEST: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct WriteJournal<'a> {
    file: PathBuf,
    destination: &'a Destination,
    marker: &'a Marker,
}

impl<'a> WriteJournal<'a> {
    pub(super) fn new(packet: &Path, destination: &'a Destination, marker: &'a Marker) -> Self {
        Self { file: packet.join(format!(".sending-{}", destination.id)), destination, marker }
    }

    /// Looks for our comment until any earlier write has had time to land.
    pub(super) fn find(
        &self,
        transport: &mut dyn Transport,
        host: &dyn Host,
    ) -> Result<Option<OwnedComment>, TransportError> {
        let sent = self.file.metadata().and_then(|metadata| metadata.modified()).ok();
        let mut pause = FIRST_PAUSE;
        loop {
            let age = sent.and_then(|sent| sent.elapsed().ok());
            let still_possible = age.and_then(|age| LONGEST_REQUEST.checked_sub(age));
            let found = transport.find_owned(self.destination, self.marker)?;
            let Some(still_possible) = still_possible.filter(|_| found.is_none()) else {
                let _ = fs::remove_file(&self.file);
                return Ok(found);
            };
            host.step("waiting for an earlier attempt to land");
            host.pause(pause.min(still_possible)).map_err(|_| TransportError::new("The run was interrupted."))?;
            pause *= 2;
        }
    }

    pub(super) fn put(
        &self,
        transport: &mut dyn Transport,
        existing: Option<&OwnedComment>,
        body: &str,
    ) -> Result<String, TransportError> {
        // This also finds a packet that could not be updated, while nothing has been sent.
        File::create(&self.file)
            .map_err(|error| TransportError::new("The packet's folder cannot be written.").with_detail(error))?;
        let written = transport.put(self.destination, existing, body, self.marker);
        // A request that timed out may be running still, so the wait starts again from now.
        let _ = match &written {
            Err(error) if error.unconfirmed => fs::write(&self.file, "unconfirmed"),
            _ => fs::remove_file(&self.file),
        };
        written
    }
}
