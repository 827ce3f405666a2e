//! How the bytes of a file are identified and verified.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest as _, Sha256};

use crate::support::digest::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(super) enum Mode {
    File,
    Executable,
    Link,
    Submodule,
}

/// The id of a git object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) enum ObjectId {
    Sha1([u8; 20]),
    Sha256([u8; 32]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(super) enum ContentId {
    /// Equal to the commit, so one pass of git's own hash is enough.
    Object(ObjectId),
    Plain(Digest),
}

impl ObjectId {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().map(Self::Sha1).or_else(|_| bytes.try_into().map(Self::Sha256)).ok()
    }

    pub(crate) fn from_hex(digits: impl AsRef<[u8]>) -> Option<Self> {
        Self::from_bytes(&hex::decode(digits).ok()?)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Sha1(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        }
    }

    /// Starts to test bytes against this id, as an object of this kind and size.
    pub(super) fn verifier(self, kind: &str, size: impl fmt::Display) -> Verifier {
        let mut verifier = match self {
            Self::Sha1(id) => Verifier::Sha1(Sha1::new(), id),
            Self::Sha256(id) => Verifier::Sha256(Sha256::new(), id.into()),
        };
        verifier.update(format!("{kind} {size}\0").as_bytes());
        verifier
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&hex::encode(self.bytes()))
    }
}

impl ContentId {
    pub(super) fn verifier(self, size: u64) -> Verifier {
        match self {
            Self::Object(id) => id.verifier("blob", size),
            Self::Plain(digest) => Verifier::Sha256(Sha256::new(), digest),
        }
    }
}

/// A running hash, and the value that it must reach.
pub(super) enum Verifier {
    Sha1(Sha1, [u8; 20]),
    Sha256(Sha256, Digest),
}

impl Verifier {
    pub(super) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher, _) => hasher.update(bytes),
            Self::Sha256(hasher, _) => hasher.update(bytes),
        }
    }

    pub(super) fn matches(self) -> bool {
        match self {
            Self::Sha1(hasher, expected) => hasher.finalize()[..] == expected,
            Self::Sha256(hasher, expected) => Digest::from(hasher) == expected,
        }
    }
}
