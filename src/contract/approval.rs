//! A person's consent to publish one exact text in named places.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::Destination;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::input::{SETTINGS_MIB, Source};

/// Consent to publish one exact text in named places. It stays good for retries of that text.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// Must be true.
    pub reviewed: bool,
    /// The digest of the body's UTF-8 bytes.
    pub body_sha256: Digest,
    /// The approved places, each exactly as the manifest has it.
    pub destinations: Vec<Destination>,
}

impl Approval {
    /// Approves this body for these places.
    pub fn of(body: &str, destinations: impl IntoIterator<Item = Destination>) -> Self {
        Self { reviewed: true, body_sha256: Digest::of(body), destinations: destinations.into_iter().collect() }
    }

    /// Reads a JSON file.
    pub fn read(file: &Path) -> Result<Self> {
        Source::read(file, SETTINGS_MIB)?.json()
    }
}
