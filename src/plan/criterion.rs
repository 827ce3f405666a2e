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

/// The id of the built-in criterion for changed content that was never fetched.
pub(crate) const WHOLE_COMMIT: &str = "whole-commit";

/// How Crosscheck itself checks a criterion.
#[derive(Clone, Copy)]
pub(crate) enum Method<'a> {
    Run(&'a str),
    Ci(&'a [Text]),
}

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
    /// The names of GitHub check runs that must have succeeded on this exact commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    ci: Option<Vec<Text>>,
    /// The slug or id of the app that makes those check runs. The default is GitHub Actions.
    #[serde(skip_serializing_if = "Option::is_none")]
    ci_app: Option<Text>,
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

    /// `None` where the verifier must record a check of its own.
    pub(crate) fn method(&self) -> Option<Method<'_>> {
        self.methods().next()
    }

    fn methods(&self) -> impl Iterator<Item = Method<'_>> {
        [self.run.as_deref().map(Method::Run), self.ci.as_deref().map(Method::Ci)].into_iter().flatten()
    }

    pub(crate) fn ci_app(&self) -> Option<&str> {
        self.ci_app.as_deref()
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
        match self.method() {
            _ if [PROTECT, UP_TO_DATE, WHOLE_COMMIT].contains(&&*self.id) => Err("this id is built in; choose another"),
            _ if self.methods().count() > 1 => Err("give it one kind of check, not two"),
            _ if self.ci_app.is_some() && self.ci.is_none() => Err("`ci_app` needs `ci`"),
            Some(Method::Run(command)) if command.trim().is_empty() => Err("`run` is blank"),
            Some(Method::Ci([])) => Err("`ci` names no check run"),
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
