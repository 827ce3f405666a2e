//! One `[[criterion]]` of a plan or a handoff.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::span::Span;
use crate::contract::{Criterion, Digest, Id, Profile, Text, first_repeat};
use crate::support::canonical;

/// The id of the built-in criterion that guards protected paths.
pub(crate) const PROTECT: &str = "protect";
/// The id of the built-in criterion that `up_to_date` turns on.
pub(crate) const UP_TO_DATE: &str = "up-to-date";

/// Something that must hold, and how to check it.
// What is not written is not serialized, so a new optional key leaves old fingerprints as they are.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedCriterion {
    /// Unique among the criteria.
    pub(crate) id: Id,
    /// What must hold, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<Text>,
    /// When false, the criterion is reported but cannot change the verdict. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    required: Option<bool>,
    /// Selects the kind of evidence. The default is `code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Profile>,
    /// A command for `sh -c`, whose exit status decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<Text>,
    /// How long the command may take. The default is "20m".
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<Span>,
    /// Let the command reach the network. The default is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<bool>,
}

impl PlannedCriterion {
    pub(crate) const DEFAULT_TIMEOUT: Span = Span::minutes(20);

    pub(crate) fn required(&self) -> bool {
        self.required.unwrap_or(true)
    }

    pub(crate) fn profile(&self) -> Profile {
        self.profile.unwrap_or_default()
    }

    pub(crate) fn command(&self) -> Option<&str> {
        self.run.as_deref()
    }

    pub(crate) fn timeout(&self) -> Span {
        self.timeout.unwrap_or(Self::DEFAULT_TIMEOUT)
    }

    pub(crate) fn network(&self) -> bool {
        self.network.unwrap_or(false)
    }

    pub(crate) fn fingerprint(&self) -> Digest {
        canonical::fingerprint(self)
    }

    /// The criterion as the manifest states it.
    pub(crate) fn stated(&self) -> Criterion {
        let description =
            self.description.clone().unwrap_or_else(|| Text::known(format!("The {} check passes", self.id)));
        Criterion {
            id: self.id.clone(),
            description,
            required: self.required(),
            profile: self.profile(),
            visual: false,
            sequence: false,
            viewports: Vec::new(),
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        match self.command() {
            _ if [PROTECT, UP_TO_DATE].contains(&&*self.id) => Err("this id is built in; choose another"),
            Some(command) if command.trim().is_empty() => Err("`run` is blank"),
            Some(_) if self.profile() == Profile::Ui => Err("a command's output cannot prove the `ui` profile"),
            None if self.description.is_none() => Err("give it a `run` command, or a `description` for the verifier"),
            _ => Ok(()),
        }
    }
}

pub(super) fn check_all(criteria: &[PlannedCriterion]) -> Result<(), String> {
    if let Some(index) = first_repeat(criteria.iter().map(|criterion| &criterion.id)) {
        return Err(format!("criterion `{}` is given twice", criteria[index].id));
    }
    criteria
        .iter()
        .try_for_each(|criterion| criterion.check().map_err(|fault| format!("criterion `{}`: {fault}", criterion.id)))
}
