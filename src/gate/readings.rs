//! What was read just before a decision.

use crate::contract::{Digest, Target};

/// What was read from the world just before deciding.
#[derive(Clone, Debug)]
pub struct Readings {
    /// The target as it is now.
    pub target: Target,
    /// How the local checkout contradicts that target, if it does.
    pub checkout_difference: Option<String>,
    /// One reading for each artifact of the manifest, in order.
    pub artifacts: Vec<ArtifactReading>,
}

/// What lies at an artifact's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArtifactReading {
    /// A regular file, reached without a link.
    File {
        /// The digest of its bytes.
        sha256: Digest,
        /// How many there are.
        size: u64,
        /// It is an image. Only screenshots are looked at.
        is_image: bool,
    },
    /// Anything else.
    Unreadable,
}
