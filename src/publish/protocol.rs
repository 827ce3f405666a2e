//! The order of calls that publishing makes.
//!
//! For each destination it looks for an earlier comment, and then writes. The target is read again before, between and
//! after those two steps, and the evidence at the very start and end. Once the result is stale, nothing more is sent.

use std::path::Path;

use super::journal::WriteJournal;
use super::transport::{Transport, TransportError};
use crate::contract::{
    Approval, CheckedManifest, Destination, DestinationKind, Id, Marker, Problem, ProblemCode, Publication,
    PublicationStatus, Receipt, Target,
};
use crate::gate::{self, Decision, Readings};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;

const NOT_APPROVED: TransportError = TransportError::new("The approval does not name this destination.");
const UNBOUND: TransportError = TransportError::new(
    "The place does not belong to this target: it must be an issue of the same repository, an open pull request \
     whose head is the checked commit, or the producer's own thread.",
);
const NO_ADDRESS: TransportError = TransportError::new("The transport gave no address for the comment.");
const UNREADABLE: TransportError = TransportError::new("The freshness read of the target failed; publish again.");
const SUPERSEDED: TransportError = TransportError::new("A later result for the same target is already there.");
const MOST_ATTEMPTS: usize = 4;
const STALE: &str = "The result stopped being true. Any comment that was posted needs a person's attention.";

/// Reads the target and the evidence again, so that the gate can decide again.
pub(crate) trait TargetReader {
    /// `target` is the transport's own reading, if it has one.
    fn read(&mut self, target: Option<Target>, depth: Depth) -> Result<Readings>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// The evidence is hashed too. That is done before the first destination and after the last.
    Everything,
    TargetOnly,
}

pub(crate) struct Delivery<'a> {
    pub(crate) manifest: &'a CheckedManifest,
    /// Its publication states are kept up to date.
    pub(crate) receipt: Receipt,
    pub(crate) packet: &'a Path,
    pub(crate) transport: &'a mut dyn Transport,
    pub(crate) target_reader: &'a mut dyn TargetReader,
    pub(crate) host: &'a dyn Host,
    /// What went wrong, in words that must stay out of the packet.
    pub(crate) details: Vec<(Id, String)>,
}

/// Why the work on a destination stopped.
enum Halt {
    Stale(Box<Decision>),
    Failed(TransportError),
}

impl From<TransportError> for Halt {
    fn from(error: TransportError) -> Self {
        Self::Failed(error)
    }
}

impl Delivery<'_> {
    /// Takes the first reading. Returns `None` if the result is already stale.
    pub(crate) fn open(&mut self) -> Result<Option<Readings>> {
        let unreadable = |_| {
            ErrorKind::Target
                .because("the live target could not be read", "Nothing was sent; publish again once it can be")
        };
        let readings =
            self.target_reader.read(self.transport.current_target().map_err(unreadable)?, Depth::Everything)?;
        if let Err(Halt::Stale(fresh)) = self.expect_fresh(&readings) {
            self.mark_stale(*fresh);
            return Ok(None);
        }
        Ok(Some(readings))
    }

    /// Sends the body to each destination, then takes the last reading. The caller has checked the body and approval.
    pub(crate) fn deliver(&mut self, body: &str, approval: &Approval) {
        let destinations = self.manifest.destinations.iter().enumerate();
        for (index, destination) in destinations.filter(|(_, destination)| destination.authorized) {
            self.host.step(&format!("publishing to {}", destination.id));
            let delivered = if approval.destinations.contains(destination) {
                self.deliver_to(index, body)
            } else {
                Err(NOT_APPROVED.into())
            };
            match delivered {
                Ok(()) => self.receipt.publication[index].set_status(PublicationStatus::Published, None),
                Err(Halt::Failed(error)) => self.fail(index, error),
                Err(Halt::Stale(fresh)) => return self.mark_stale(*fresh),
            }
        }
        match self.read_again(Depth::Everything) {
            Ok(()) => {}
            Err(Halt::Stale(fresh)) => self.mark_stale(*fresh),
            Err(Halt::Failed(error)) => {
                for index in 0..self.receipt.publication.len() {
                    if self.receipt.publication[index].status == PublicationStatus::Published {
                        self.fail(index, UNREADABLE.with_detail(&error.detail));
                    }
                }
            }
        }
    }

    fn deliver_to(&mut self, index: usize, body: &str) -> Result<(), Halt> {
        for _ in 1..MOST_ATTEMPTS {
            match self.attempt(index, body) {
                // The target may have moved while the transport waited.
                Err(Halt::Failed(error)) if error.waited => {}
                done => return done,
            }
        }
        self.attempt(index, body)
    }

    fn attempt(&mut self, index: usize, body: &str) -> Result<(), Halt> {
        let destination = &self.manifest.destinations[index];
        let marker = Marker::of(&self.receipt);
        let journal = WriteJournal::new(self.packet, destination, &marker);
        self.confirm(destination)?;
        let existing = journal.find(self.transport, self.host)?;
        if let Some(comment) = &existing {
            self.record(index, &comment.locator)?;
            let is_later =
                Marker::checked_at(&comment.body).is_some_and(|time| time > self.manifest.session.finished_at);
            if is_later && Marker::heading(&comment.body).as_ref() == Some(&marker) {
                return Err(SUPERSEDED.into());
            }
        }
        self.confirm(destination)?;
        if !existing.as_ref().is_some_and(|comment| comment.says(body)) {
            let locator = journal.put(self.transport, existing.as_ref(), body)?;
            self.record(index, &locator)?;
        }
        self.confirm(destination)
    }

    /// Checks the destination and then the target. In that order, a slow answer cannot hide that the target has moved.
    fn confirm(&mut self, destination: &Destination) -> Result<(), Halt> {
        let is_foreign_thread = destination.kind == DestinationKind::WorkerThread
            && *destination.locator != *self.manifest.session.producer_id;
        let bound = !is_foreign_thread && self.transport.verify_destination(destination, &self.manifest.target)?;
        self.read_again(Depth::TargetOnly)?;
        if bound { Ok(()) } else { Err(UNBOUND.into()) }
    }

    fn read_again(&mut self, depth: Depth) -> Result<(), Halt> {
        let target = self.transport.current_target()?;
        let readings = self.target_reader.read(target, depth).map_err(|error| UNREADABLE.with_detail(error.cause()))?;
        self.expect_fresh(&readings)
    }

    fn expect_fresh(&self, readings: &Readings) -> Result<(), Halt> {
        let fresh = gate::decide(self.manifest, readings, &self.host.now().into());
        let problems = &fresh.receipt.problems;
        if *problems != self.receipt.problems || is_stale(problems) {
            return Err(Halt::Stale(fresh.into()));
        }
        Ok(())
    }

    fn record(&mut self, index: usize, locator: &str) -> Result<(), TransportError> {
        if locator.trim().is_empty() {
            return Err(NO_ADDRESS);
        }
        self.receipt.publication[index].comment_locator = Some(locator.to_owned());
        Ok(())
    }

    fn fail(&mut self, index: usize, error: TransportError) {
        let entry = &mut self.receipt.publication[index];
        entry.set_status(PublicationStatus::Failed, Some(error.reason));
        self.details.extend((!error.detail.is_empty()).then(|| (entry.destination_id.clone(), error.detail)));
    }

    fn mark_stale(&mut self, fresh: Decision) {
        let mut publication = std::mem::take(&mut self.receipt.publication);
        for entry in publication.iter_mut().filter(|entry| entry.status != PublicationStatus::NotAuthorized) {
            entry.set_status(PublicationStatus::Stale, Some(STALE));
        }
        // A target that has moved back does not turn a BLOCKED into a PASS: only a new run can.
        if is_stale(&fresh.receipt.problems) {
            self.receipt = fresh.receipt;
        }
        self.receipt.publication = publication;
    }
}

impl Publication {
    fn set_status(&mut self, status: PublicationStatus, reason: Option<&str>) {
        self.status = status;
        self.reason = reason.map(str::to_owned);
    }
}

fn is_stale(problems: &[Problem]) -> bool {
    use ProblemCode::{ArtifactIntegrity, StaleEvidence, StaleSession, StaleTarget};
    let mut codes = problems.iter().map(|problem| problem.code);
    codes.any(|code| matches!(code, StaleTarget | StaleSession | StaleEvidence | ArtifactIntegrity))
}
