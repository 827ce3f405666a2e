//! Rules about one criterion. Each check stands alone, on the usable artifacts that it cites.

use super::profile::accepted_kinds;
use crate::contract::{
    Artifact, ArtifactKind, Check, CheckStatus, Criterion, Problem, ProblemCode, Profile, Target, Viewport,
};

pub(super) fn problems<'a>(
    target: &Target,
    criterion: &Criterion,
    checks: impl ExactSizeIterator<Item = (&'a Check, &'a [usize])>,
    usable: &[Option<&Artifact>],
) -> Vec<Problem> {
    let id = &criterion.id;
    let mut problems = Vec::new();
    if checks.len() == 0 {
        problems.push(Problem::new(
            ProblemCode::MissingCheck,
            format!("Criterion {id} has no check."),
            format!("Check {id} and record the evidence."),
        ));
    }
    for (check, cited) in checks {
        let proof: Vec<&Artifact> = cited.iter().filter_map(|&artifact| usable[artifact]).collect();
        match (check.status, proof.is_empty()) {
            (CheckStatus::Blocked, _) | (_, true) => {
                problems.push(Problem::reported_by(check, ProblemCode::InconclusiveCheck));
            }
            (CheckStatus::Fail, false) => problems.push(Problem::reported_by(check, ProblemCode::RequiredDefect)),
            (CheckStatus::Pass, false) => {
                let claim = Claim { target, criterion, check, proof };
                problems.extend(claim.profile_gap());
                problems.extend(claim.screenshot_gap());
                problems.extend(claim.sequence_gap());
            }
        }
    }
    for problem in &mut problems {
        problem.criterion_id = Some(id.clone());
    }
    problems
}

/// A check that says `pass`, and what it has to show for that.
struct Claim<'a> {
    target: &'a Target,
    criterion: &'a Criterion,
    check: &'a Check,
    proof: Vec<&'a Artifact>,
}

impl Claim<'_> {
    fn profile_gap(&self) -> Option<Problem> {
        let accepted = accepted_kinds(self.criterion.profile);
        if self.proof.iter().any(|artifact| accepted.contains(&artifact.kind)) {
            return None;
        }
        let kinds: Vec<String> = accepted.iter().map(ToString::to_string).collect();
        Some(self.lacks(ProblemCode::MissingProfileEvidence, &format!("an artifact of kind {}", kinds.join(" or "))))
    }

    fn screenshot_gap(&self) -> Option<Problem> {
        let Criterion { id, visual, profile, viewports, .. } = self.criterion;
        if !visual && *profile != Profile::Ui {
            return None;
        }
        if viewports.is_empty() {
            return Some(Problem::new(
                ProblemCode::MissingCurrentScreenshot,
                format!("Criterion {id} is visual but names no viewport."),
                format!("Name the viewports of {id} and capture a screenshot at each."),
            ));
        }
        let shown = |viewport: &Viewport| {
            self.current(&[ArtifactKind::Screenshot]).any(|shot| shot.media.viewport.size() == viewport.size())
        };
        let missing: Vec<String> = viewports.iter().filter(|wanted| !shown(wanted)).map(ToString::to_string).collect();
        (!missing.is_empty()).then(|| {
            let wanted = format!("a screenshot of this target at {}", missing.join(" and "));
            self.lacks(ProblemCode::MissingCurrentScreenshot, &wanted)
        })
    }

    fn sequence_gap(&self) -> Option<Problem> {
        let mut recordings = self.current(&[ArtifactKind::Video, ArtifactKind::Trace]);
        (self.criterion.sequence && !recordings.any(|recording| recording.media.sequence_proven)).then(|| {
            self.lacks(ProblemCode::MissingInteractionMedia, "a video or trace of this target that proves the sequence")
        })
    }

    /// The media of these kinds that shows this very target.
    fn current(&self, kinds: &[ArtifactKind]) -> impl Iterator<Item = &&Artifact> {
        self.proof.iter().filter(|Artifact { kind, media, .. }| {
            kinds.contains(kind) && media.url == self.target.locator && media.revision == self.target.revision
        })
    }

    fn lacks(&self, code: ProblemCode, wanted: &str) -> Problem {
        Problem::new(
            code,
            format!("Check {} lacks {wanted}.", self.check.id),
            format!("Capture {wanted} for criterion {}.", self.criterion.id),
        )
    }
}
