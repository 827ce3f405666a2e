//! Rules about each artifact, cited or not. An artifact gets only the first that applies.

use std::collections::HashMap;

use super::ArtifactReading;
use crate::contract::{
    Artifact, ArtifactKind, Digest, Manifest, Origin, Problem, ProblemCode, ReviewStatus, Session, Sharing, Viewport,
};

/// Adds the artifacts' problems to the list. Returns one entry for each artifact, which is `None` unless it can serve
/// as proof.
pub(super) fn inspect<'a>(
    manifest: &'a Manifest,
    target_sha256: Digest,
    readings: &[ArtifactReading],
    problems: &mut Vec<Problem>,
) -> Vec<Option<&'a Artifact>> {
    let mut first_viewports = HashMap::new();
    let mut usable = Vec::with_capacity(manifest.artifacts.len());
    for (index, artifact) in manifest.artifacts.iter().enumerate() {
        let reading = readings.get(index).copied().unwrap_or(ArtifactReading::Unreadable);
        let problem = integrity(artifact, reading)
            .or_else(|| staleness(artifact, target_sha256, &manifest.session))
            .or_else(|| privacy(artifact))
            .or_else(|| screenshot(artifact, reading, &mut first_viewports));
        let is_own = artifact.origin == Origin::Verifier && artifact.session_id == manifest.session.verifier_id;
        usable.push((is_own && problem.is_none()).then_some(artifact));
        problems.extend(problem.map(|problem| problem.about_artifact(&artifact.id)));
    }
    usable
}

fn integrity(artifact: &Artifact, reading: ArtifactReading) -> Option<Problem> {
    let fault = match reading {
        ArtifactReading::File { sha256, size, .. } if sha256 == artifact.sha256 && size == artifact.size.get() => {
            return None;
        }
        ArtifactReading::File { .. } => "does not have its recorded size and digest",
        ArtifactReading::Unreadable => "is missing, unreadable, not a regular file, or behind a link or `..`",
    };
    let Artifact { id, path, .. } = artifact;
    Some(Problem::new(
        ProblemCode::ArtifactIntegrity,
        format!("Artifact {id} ({path}) {fault}."),
        format!("Restore {path} as it was captured, or capture {id} again."),
    ))
}

fn staleness(artifact: &Artifact, target_sha256: Digest, session: &Session) -> Option<Problem> {
    let fault = if artifact.target_sha256 != target_sha256 {
        "from another target"
    } else if artifact.captured_at < session.started_at || artifact.captured_at > session.finished_at {
        "outside the session"
    } else {
        return None;
    };
    Some(Problem::new(
        ProblemCode::StaleEvidence,
        format!("Artifact {} was captured {fault}.", artifact.id),
        format!("Capture {} again, from this target and within the session.", artifact.id),
    ))
}

fn privacy(artifact: &Artifact) -> Option<Problem> {
    let Artifact { id, sharing, review, .. } = artifact;
    let approved = review.status == ReviewStatus::Approved && review.sha256 == artifact.sha256;
    (*sharing != Sharing::LocalOnly && !approved).then(|| {
        Problem::new(
            ProblemCode::PrivacyReview,
            format!("Artifact {id} is marked {sharing}, but nobody approved these exact bytes."),
            format!("Have {id} reviewed as it is stored, or mark it local-only."),
        )
    })
}

fn screenshot<'a>(
    artifact: &'a Artifact,
    reading: ArtifactReading,
    first_viewports: &mut HashMap<Digest, &'a Viewport>,
) -> Option<Problem> {
    if artifact.kind != ArtifactKind::Screenshot {
        return None;
    }
    let (id, viewport) = (&artifact.id, &artifact.media.viewport);
    let first = *first_viewports.entry(artifact.sha256).or_insert(viewport);
    let fault = if !matches!(reading, ArtifactReading::File { is_image: true, .. }) {
        "is not an image".to_owned()
    } else if !first.has_the_shape_of(viewport) {
        format!("is the image that was already offered for {first}")
    } else {
        return None;
    };
    Some(Problem::new(
        ProblemCode::InvalidScreenshot,
        format!("Screenshot {id} {fault}."),
        format!("Capture {id} again at {viewport}."),
    ))
}
