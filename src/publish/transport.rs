//! What publishing needs from a place that takes comments.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::contract::{Destination, Marker, Target};

/// A way to reach destinations. Crosscheck keeps the order of calls, and reads the target again
/// between them.
pub trait Transport {
    /// The live target, never a cached one. With the default, `None`, Crosscheck reads it itself.
    fn current_target(&mut self) -> Result<Option<Target>, TransportError> {
        Ok(None)
    }

    /// True only if this exact place belongs to this exact target.
    fn verify_destination(&mut self, destination: &Destination, target: &Target) -> Result<bool, TransportError>;

    /// The comment by this identity that the marker [supersedes](Marker::supersedes). All of the
    /// place must be searched, and two are an error: see [`OwnedComment::only`].
    fn find_owned(
        &mut self,
        destination: &Destination,
        marker: &Marker,
    ) -> Result<Option<OwnedComment>, TransportError>;

    /// Creates the comment or replaces `existing`, reads it back, and returns its lasting address.
    fn put(
        &mut self,
        destination: &Destination,
        existing: Option<&OwnedComment>,
        body: &str,
        marker: &Marker,
    ) -> Result<String, TransportError>;
}

/// A comment that this publisher wrote.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct OwnedComment {
    /// Whatever the transport needs to update it.
    pub id: String,
    /// Its text as it is stored.
    pub body: String,
    /// Its lasting address, which goes into the receipt.
    pub locator: String,
}

impl OwnedComment {
    /// The one of our own comments that the marker supersedes.
    pub fn only(own: impl IntoIterator<Item = Self>, marker: &Marker) -> Result<Option<Self>, TransportError> {
        let mut superseded = own.into_iter().filter(|comment| marker.supersedes(&comment.body));
        match (superseded.next(), superseded.next()) {
            (_, Some(_)) => Err(TransportError::new("Two of our comments carry this packet's marker; delete one.")),
            (found, None) => Ok(found),
        }
    }

    /// Whether it holds this body, allowing for what servers do to line ends.
    pub fn says(&self, body: &str) -> bool {
        self.body.trim_end().lines().eq(body.trim_end().lines())
    }

    /// Its address, if it holds what was just written.
    pub(super) fn confirm(found: Option<Self>, body: &str) -> Result<String, TransportError> {
        let confirmed = found.filter(|comment| comment.says(body)).map(|comment| comment.locator);
        confirmed.ok_or(TransportError::new("The comment that was read back is not the one that was sent."))
    }
}

/// Why a destination could not be served.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct TransportError {
    pub(super) reason: &'static str,
    pub(super) detail: String,
    pub(super) unconfirmed: bool,
    /// Nothing was written, and the transport has waited until it may try again.
    pub(super) waited: bool,
}

impl TransportError {
    /// The reason goes into the receipt. It is a constant, so that no server's words can.
    pub const fn new(reason: &'static str) -> Self {
        Self { reason, detail: String::new(), unconfirmed: false, waited: false }
    }

    /// Adds what the caller may see and the packet may not.
    #[must_use]
    pub fn with_detail(self, detail: impl Display) -> Self {
        Self { detail: detail.to_string(), ..self }
    }

    /// Says that a write may still take effect. A retry then waits for it before writing again.
    #[must_use]
    pub fn unconfirmed(self) -> Self {
        Self { unconfirmed: true, ..self }
    }
}
