//! Building a problem, with the parts that follow from its code.

use crate::contract::{Check, Disposition, Id, Problem, ProblemCode, Severity, Text};

impl Problem {
    /// A problem that whoever runs verification can clear.
    pub(super) fn new(code: ProblemCode, observation: impl Into<String>, action: impl Into<String>) -> Self {
        let (disposition, impact) = match code {
            ProblemCode::RequiredDefect => (Disposition::Rework, "The work does not meet this criterion."),
            ProblemCode::StaleTarget | ProblemCode::StaleSession => {
                (Disposition::AskOwner, "The checks say nothing about the target as it is now.")
            }
            ProblemCode::IndependenceUnproven => (Disposition::AskOwner, "The checks are the producer's own word."),
            ProblemCode::ArtifactIntegrity | ProblemCode::StaleEvidence | ProblemCode::InvalidScreenshot => {
                (Disposition::AskOwner, "The evidence cannot be relied on.")
            }
            ProblemCode::PrivacyReview => (Disposition::AskOwner, "Sharing the evidence could leak private data."),
            ProblemCode::MissingCheck
            | ProblemCode::InconclusiveCheck
            | ProblemCode::MissingProfileEvidence
            | ProblemCode::MissingCurrentScreenshot
            | ProblemCode::MissingInteractionMedia => (Disposition::AskOwner, "This criterion is not proved."),
        };
        Self {
            code,
            criterion_id: None,
            severity: Severity::Error,
            disposition,
            observation: Text::known(observation),
            artifact_ids: Vec::new(),
            impact: Text::known(impact),
            owner: Text::known(VERIFIER),
            action: Text::known(action),
        }
    }

    /// A problem in the check's own words.
    pub(super) fn reported_by(check: &Check, code: ProblemCode) -> Self {
        Self {
            owner: check.owner.clone(),
            artifact_ids: check.artifact_ids.clone(),
            ..Self::new(code, &*check.observation, &*check.action)
        }
    }

    pub(super) fn about_artifact(self, id: &Id) -> Self {
        Self { artifact_ids: vec![id.clone()], ..self }
    }
}

/// The owner of what only a new or better run can clear.
pub(crate) const VERIFIER: &str = "whoever runs verification";
