//! Carrying out checks. Each kind of check is one file, and turns a criterion into a [`Finding`].

mod cache;
pub(crate) mod ci;
pub(crate) mod command;
mod comparison;
mod evidence;
mod junit_files;
mod kept;
mod missing;
mod output;
pub(crate) mod page;
pub(crate) mod protect;
pub(crate) mod record;
pub(crate) mod results;
mod run;
mod setup;
pub(crate) mod state;
pub(crate) mod suite;
pub(crate) mod test_changes;
mod tree;
pub(crate) mod up_to_date;
mod waivers;
pub(crate) mod whole_commit;
mod workbench;

pub use cache::Cache;
pub(crate) use cache::limit_mib;
pub(crate) use evidence::Evidence;
pub(crate) use kept::{Keeper, Kept};
pub use record::{Attachment, Clearance};
pub(crate) use tree::Tree;
pub(crate) use waivers::Waivers;
pub(crate) use workbench::{Materials, Workbench};

use crate::contract::{ArtifactKind, Check, CheckStatus, Criterion, Id, Profile, Text};
use crate::gate::VERIFIER;
use crate::gate::profile::accepted_kinds;
use crate::plan::PlannedCriterion;

/// What a check found.
#[derive(Clone)]
pub(crate) struct Finding {
    status: CheckStatus,
    observation: String,
    owner: Owner,
    action: String,
    artifact_ids: Vec<Id>,
}

/// Who must act on a finding.
#[derive(Clone, Copy)]
enum Owner {
    Producer,
    Verifier,
    Merger,
}

impl Finding {
    fn passed(observation: impl Into<String>) -> Self {
        Self { status: CheckStatus::Pass, ..Self::blocked(observation, Owner::Producer, "Nothing is needed.") }
    }

    fn failed(observation: impl Into<String>, action: impl Into<String>) -> Self {
        Self { status: CheckStatus::Fail, ..Self::blocked(observation, Owner::Producer, action) }
    }

    fn blocked(observation: impl Into<String>, owner: Owner, action: impl Into<String>) -> Self {
        Self {
            status: CheckStatus::Blocked,
            observation: observation.into(),
            owner,
            action: action.into(),
            artifact_ids: Vec::new(),
        }
    }

    /// The observation, unless the check passed.
    fn objection(self) -> Option<String> {
        (self.status != CheckStatus::Pass).then_some(self.observation)
    }

    fn shown_by(mut self, artifact: Id) -> Self {
        self.artifact_ids.push(artifact);
        self
    }

    /// The artifact that explains a finding stays last, where the terminal looks for it.
    fn citing_first(mut self, mut others: Vec<Id>) -> Self {
        others.retain(|id| !self.artifact_ids.contains(id));
        self.artifact_ids.splice(..0, others);
        self
    }

    pub(crate) fn into_check(self, criterion: &Id, producer: &Id) -> Check {
        Check {
            id: criterion.clone(),
            criterion_id: criterion.clone(),
            status: self.status,
            observation: Text::known(self.observation),
            artifact_ids: self.artifact_ids,
            owner: Text::known(match self.owner {
                Owner::Producer => producer,
                Owner::Verifier => VERIFIER,
                Owner::Merger => "the merge owner",
            }),
            action: Text::known(self.action),
        }
    }
}

impl PlannedCriterion {
    /// What the output of its check counts as.
    fn evidence_kind(&self) -> ArtifactKind {
        accepted_kinds(self.profile())[0]
    }
}

fn built_in(id: &str, description: &str) -> Criterion {
    Criterion {
        id: Id::known(id),
        description: Text::known(description),
        required: true,
        profile: Profile::Code,
        visual: false,
        sequence: false,
        viewports: Vec::new(),
    }
}
