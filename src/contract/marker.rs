//! The first line of a published comment, by which it is found again.

use std::fmt;

use super::receipt::Receipt;
use super::scalars::Id;
use super::timestamp::Timestamp;
use crate::support::digest::Digest;

const TIME_STAMP: &str = "<!-- crosscheck-checked-at:";

/// `<!-- crosscheck-result:PACKET_ID:TARGET_SHA256 -->`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// Names the piece of work. A destination has one comment for each.
    pub packet_id: Id,
    /// The target that the comment is about.
    pub target_sha256: Digest,
}

impl Marker {
    /// The marker of a receipt's comment.
    pub fn of(receipt: &Receipt) -> Self {
        Self { packet_id: receipt.packet_id.clone(), target_sha256: receipt.target_sha256 }
    }

    /// The marker on a body's first line.
    pub fn heading(body: &str) -> Option<Self> {
        let line = body.lines().next()?.trim_end();
        let (id, digest) = line.strip_prefix("<!-- crosscheck-result:")?.strip_suffix(" -->")?.split_once(':')?;
        Some(Self { packet_id: id.parse().ok()?, target_sha256: digest.parse().ok()? })
    }

    /// The draft's last line, which keeps an older result from replacing a newer one.
    pub(crate) fn time_stamp(checked_at: &Timestamp) -> String {
        format!("{TIME_STAMP}{checked_at} -->")
    }

    pub(crate) fn checked_at(body: &str) -> Option<Timestamp> {
        body.lines().rev().find_map(|line| line.strip_prefix(TIME_STAMP)?.strip_suffix(" -->")?.parse().ok())
    }

    /// Whether a body is a result for the same piece of work, whatever its target. Such a comment
    /// is replaced, so that no outdated PASS stays up.
    pub fn supersedes(&self, body: &str) -> bool {
        Self::heading(body).is_some_and(|other| other.packet_id == self.packet_id)
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<!-- crosscheck-result:{}:{} -->", self.packet_id, self.target_sha256)
    }
}
