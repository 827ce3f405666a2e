//! What must hold: the plan of a project, and the handoff for one piece of work.

mod criterion;
mod handoff;
mod limits;
mod no_mistakes;
mod page;
mod service;
mod span;
mod state;
mod variables;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

pub use criterion::PlannedCriterion;
pub(crate) use criterion::{ALL_PARTS, ALL_SEEN, ASSIGNMENT, Method, PROTECT, Setup, UP_TO_DATE, WHOLE_COMMIT};
pub use handoff::Handoff;
pub(crate) use page::PagePlan;
pub(crate) use service::{Service, ServiceKind};
use span::Span;
pub(crate) use state::StatePlan;
use variables::Variables;

use crate::contract::{Digest, Id, Manifest, Profile, Text, first_repeat};
use crate::support::error::Result;
use crate::support::globs::Globs;
use crate::support::input::Source;
use crate::support::keys::PublicKey;

/// The plan's name at the top of a repository.
pub(crate) const PLAN_FILE: &str = "crosscheck.toml";

/// What must hold for any change to a project: `crosscheck.toml`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Plan {
    /// The kind of target, which sets the scope of a PASS.
    pub(crate) kind: Profile,
    /// A name for where the checks run.
    pub(crate) environment: Text,
    /// How long a receipt holds, from 1s to 30d.
    pub(crate) freshness: Span,
    /// Block a target that does not contain the base's tip.
    pub(crate) up_to_date: bool,
    /// Paths in which a change is blocked until it is waived.
    protect: Globs,
    /// The public keys whose receipts are trusted.
    #[schemars(with = "Vec<String>")]
    pub(crate) verifiers: Vec<PublicKey>,
    /// The logins that may waive, by a review of a pull request's head.
    pub(crate) approvers: Vec<String>,
    /// What commands get beyond a copy of the target.
    pub(crate) sandbox: SandboxSettings,
    /// Servers that criteria can name in `services`.
    #[serde(rename = "service")]
    pub(crate) services: Vec<Service>,
    /// What must hold.
    #[serde(rename = "criterion")]
    pub(crate) criteria: Vec<PlannedCriterion>,
    #[serde(skip)]
    pub(crate) sha256: Digest,
    /// Its text, if no file holds it because it was inferred from the base's files.
    #[serde(skip)]
    pub(crate) inferred: Option<String>,
}

/// What commands get beyond a copy of the target.
#[derive(Debug, Default, Deserialize, serde::Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxSettings {
    /// Runs first, with the network. The checks inherit its files and its home folder.
    pub(crate) setup: Option<Text>,
    /// If given, the only files that setup sees.
    pub(crate) setup_inputs: Option<Globs>,
    /// More paths to read, absolute or starting with `~/`.
    pub(crate) read: Vec<PathBuf>,
    /// A list of variables to pass in, or a table that gives their values.
    pub(crate) env: Variables,
}

impl SandboxSettings {
    /// The setup that comes before a criterion's command: its own, or else this one.
    pub(crate) fn setup_for<'a>(&'a self, criterion: &'a PlannedCriterion) -> Option<Setup<'a>> {
        let shared =
            self.setup.as_deref().map(|command| Setup { command, inputs: self.setup_inputs.as_ref(), dir: "" });
        criterion.own_setup().or(shared)
    }
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            kind: Profile::Code,
            environment: Text::known("sandbox"),
            freshness: Span::minutes(24 * 60),
            up_to_date: false,
            protect: Globs::default(),
            verifiers: Vec::new(),
            approvers: Vec::new(),
            sandbox: SandboxSettings::default(),
            services: Vec::new(),
            inferred: None,
            criteria: Vec::new(),
            sha256: Digest::default(),
        }
    }
}

impl Plan {
    pub(crate) fn parse(source: &Source) -> Result<Self> {
        let plan: Self = source.toml()?;
        plan.check().map_err(|fault| source.fault(fault))?;
        let sha256 = Digest::of(source.with_plain_line_ends());
        Ok(Self { sha256, ..plan })
    }

    /// Returns the paths of `protect`, and the workflows too if any of these criteria relies on CI.
    pub(crate) fn protected(&self, criteria: &[PlannedCriterion]) -> Globs {
        if !criteria.iter().any(|criterion| matches!(criterion.method(), Some(Method::Ci(_)))) {
            return self.protect.clone();
        }
        let patterns = [self.protect.patterns(), &[".github/workflows/**".into()]].concat();
        patterns.try_into().expect("each glob has been compiled before")
    }

    /// The paths whose version at the base's tip is part of a target's identity.
    pub(crate) fn configuration(&self) -> Globs {
        let mut patterns = self.protected(&self.criteria).patterns().to_vec();
        patterns.extend(registries(&self.criteria).map(Globs::literal));
        patterns.try_into().expect("each glob has been compiled before, or is escaped")
    }

    fn check(&self) -> Result<(), String> {
        criterion::check_all(&self.criteria)?;
        let is_a_login = |login: &&String| {
            !login.is_empty() && login.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if let Some(login) = self.approvers.iter().find(|login| !is_a_login(login)) {
            return Err(format!("`approvers`: `{login}` must be one person's login, with no `@`, team or bot"));
        }
        let freshness = self.freshness.duration();
        if freshness.subsec_nanos() != 0 || freshness.as_secs() > Manifest::LONGEST_FRESHNESS_SECONDS {
            return Err("`freshness` must be whole seconds, and at most \"30d\"".into());
        }
        let SandboxSettings { setup, setup_inputs, read, env } = &self.sandbox;
        limits::check_argument("sandbox.setup", setup.as_deref().unwrap_or_default())?;
        if setup.is_none() && setup_inputs.is_some() {
            return Err("`sandbox.setup_inputs` needs a `sandbox.setup`".into());
        }
        if let Some(path) = read.iter().find(|path| !path.is_absolute() && !path.starts_with("~")) {
            return Err(format!("`sandbox.read`: {} must be absolute or start with ~/", path.display()));
        }
        env.check().map_err(|fault| format!("`sandbox.env`: {fault}"))?;
        self.check_services()
    }

    fn check_services(&self) -> Result<(), String> {
        if self.services.len() > limits::MOST_SERVICES {
            return Err(format!("a plan can have at most {} services", limits::MOST_SERVICES));
        }
        if let Some(index) = first_repeat(self.services.iter().map(|service| &service.id)) {
            return Err(format!("service `{}` is given twice", self.services[index].id));
        }
        for service in &self.services {
            service.check().map_err(|fault| format!("service `{}`: {fault}", service.id))?;
        }
        for criterion in &self.criteria {
            let is_unknown = |id: &&Id| self.services.iter().all(|service| service.id != **id);
            if let Some(id) = criterion.services().iter().find(is_unknown) {
                return Err(format!(
                    "criterion `{}`: `services` names `{id}`, and no [[service]] has that id",
                    criterion.id
                ));
            }
        }
        Ok(())
    }
}

/// The registries in the target that these criteria rely on.
pub(crate) fn registries(criteria: &[PlannedCriterion]) -> impl Iterator<Item = &str> {
    criteria.iter().filter_map(|criterion| criterion.state()?.registry_in_the_target())
}
