//! One transport for each kind of destination.

use super::transport::{OwnedComment, Transport, TransportError};
use crate::contract::{Destination, DestinationKind, Marker, Target};

/// Sends each destination to the transport for its kind. One that has none fails; no other place
/// is ever used instead.
#[derive(Default)]
pub struct Routes<'a> {
    /// For pull requests and issues.
    pub github: Option<Box<dyn Transport + 'a>>,
    /// For the producer's thread.
    pub worker: Option<Box<dyn Transport + 'a>>,
}

impl<'a> Routes<'a> {
    fn to(&mut self, destination: &Destination) -> Result<&mut (dyn Transport + 'a), TransportError> {
        let (transport, why_missing) = match destination.kind {
            DestinationKind::GithubPr | DestinationKind::GithubIssue => {
                (&mut self.github, "There is no GitHub client.")
            }
            DestinationKind::WorkerThread => {
                (&mut self.worker, "Nothing reaches the worker's thread; pass --worker-dir or --worker-command.")
            }
        };
        transport.as_deref_mut().ok_or(TransportError::new(why_missing))
    }
}

impl Transport for Routes<'_> {
    fn current_target(&mut self) -> Result<Option<Target>, TransportError> {
        let mut readers = self.github.iter_mut().chain(&mut self.worker);
        readers.find_map(|transport| transport.current_target().transpose()).transpose()
    }

    fn verify_destination(&mut self, destination: &Destination, target: &Target) -> Result<bool, TransportError> {
        self.to(destination)?.verify_destination(destination, target)
    }

    fn find_owned(
        &mut self,
        destination: &Destination,
        marker: &Marker,
    ) -> Result<Option<OwnedComment>, TransportError> {
        self.to(destination)?.find_owned(destination, marker)
    }

    fn put(
        &mut self,
        destination: &Destination,
        existing: Option<&OwnedComment>,
        body: &str,
        marker: &Marker,
    ) -> Result<String, TransportError> {
        self.to(destination)?.put(destination, existing, body, marker)
    }
}
