//! A file that a verifier captured itself, as evidence for a record.

use std::path::PathBuf;

use super::evidence::Evidence;
use crate::contract::{ArtifactKind, CheckStatus, Count, Digest, Id, Review, ReviewStatus, Sharing, Text, Viewport};
use crate::packet::image_size;
use crate::support::error::{ErrorKind, Result};

/// A file that a verifier captured, and what it makes of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attachment {
    /// The file, which is copied into the packet.
    pub file: PathBuf,
    /// What it is.
    pub kind: ArtifactKind,
    /// What it shows of the criterion.
    pub status: CheckStatus,
    /// What the verifier saw.
    pub observation: Text,
    /// The viewport of a screenshot, video or trace. A screenshot's default is its own size.
    pub viewport: Option<Viewport>,
    /// A video or trace shows the steps in order.
    pub sequence_proven: bool,
    /// Given only for a file that may leave the packet.
    pub clearance: Option<Clearance>,
}

/// A privacy review that lets a file be shared.
#[derive(Clone, Debug)]
pub struct Clearance {
    /// Whether it is as captured, or redacted.
    pub sharing: Sharing,
    /// Who reviewed it.
    pub reviewer: Text,
    /// The digest of the bytes that they saw.
    pub sha256: Digest,
}

impl Attachment {
    /// An attachment that stays local.
    pub fn new(file: impl Into<PathBuf>, kind: ArtifactKind, status: CheckStatus, observation: Text) -> Self {
        Self { file: file.into(), kind, status, observation, viewport: None, sequence_proven: false, clearance: None }
    }
}

/// A record cannot be taken back, so whatever the gate would reject for good is refused here.
pub(super) fn attach(attachment: &Attachment, evidence: &mut Evidence<'_>) -> Result<Id> {
    let Attachment { file, kind, clearance, .. } = attachment;
    let refuse = |fault: &str, next_step| ErrorKind::Input.because(format!("{} {fault}", file.display()), next_step);
    let stored = evidence.copy(&file.file_name().unwrap_or_default().to_string_lossy(), *kind, file)?.clone();
    let mut viewport = attachment.viewport.clone();
    if *kind == ArtifactKind::Screenshot {
        let size = std::fs::File::open(evidence.path_of(&stored)).ok().and_then(|image| image_size(&image));
        let own =
            size.and_then(|(width, height)| Some(Viewport { width: Count::new(width)?, height: Count::new(height)? }));
        let own = own.ok_or_else(|| refuse("is not a whole image", "Capture the screenshot again"))?;
        let (sha256, viewport) = (stored.sha256, viewport.get_or_insert(own));
        let mut earlier =
            evidence.artifacts.iter().rev().skip(1).filter(|other| other.kind == *kind && other.sha256 == sha256);
        if earlier.any(|other| !other.media.viewport.has_the_shape_of(viewport)) {
            return Err(refuse("was already recorded for a viewport of another shape", "Capture this viewport itself"));
        }
    }

    let artifact = evidence.artifacts.last_mut().expect("one has just been stored");
    artifact.tool =
        crate::contract::Tool { name: Text::known("attached by the verifier"), version: Text::known("unknown") };
    artifact.media.sequence_proven = attachment.sequence_proven;
    artifact.media.viewport = viewport.unwrap_or_else(|| artifact.media.viewport.clone());
    if let Some(Clearance { sharing, reviewer, sha256 }) = clearance.clone() {
        if sha256 != artifact.sha256 {
            return Err(refuse(
                "is not the file that was reviewed",
                "Have these exact bytes reviewed, or leave out --sharing",
            ));
        }
        (artifact.sharing, artifact.review) = (sharing, Review { status: ReviewStatus::Approved, reviewer, sha256 });
    }
    Ok(stored.id)
}
