//! The `state` table of a criterion.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::has_a_parent_step;
use crate::contract::Text;

/// An agent's tool calls, which the stores must bear out.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StatePlan {
    /// The workflow whose calls are checked. A capture needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    workflow_id: Option<Text>,
    /// The events file, relative to the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Text>,
    /// An agent's raw log, instead of `events`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) capture: Option<Text>,
    /// The registry. In a repository it is read from the base, and is protected.
    pub(crate) registry: Text,
    /// A SQLite file, relative to the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) db: Option<Text>,
    /// The environment variable that holds the database's URL or path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) db_env: Option<Text>,
    /// A snapshot from before the run, relative to the target. With it, every change must have a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) before: Option<Text>,
    /// With `before`, only these tables are the agent's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tables: Vec<Text>,
    /// With `before`, changes in each `TABLE` or `TABLE.COLUMN` are not the agent's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ignore: Vec<Text>,
    /// Tools that must each have a verified call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tools: Vec<Text>,
}

impl StatePlan {
    pub(crate) fn workflow_id(&self) -> Option<&str> {
        self.workflow_id.as_deref()
    }

    /// The file that holds the calls.
    pub(crate) fn calls(&self) -> &str {
        self.events.as_deref().or(self.capture.as_deref()).unwrap_or_default()
    }

    /// The registry's path in the repository, unless it is the operator's own file.
    pub(crate) fn registry_in_the_target(&self) -> Option<&str> {
        Some(self.registry.trim_start_matches("./")).filter(|path| Path::new(path).is_relative())
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        let has_a_database = self.db.is_some() || self.db_env.is_some();
        let has_a_scope = !self.tables.is_empty() || !self.ignore.is_empty();
        let files = [self.calls(), &self.registry, self.before.as_deref().unwrap_or_default()];
        if self.db.is_some() && self.db_env.is_some() {
            Err("`state` takes `db` or `db_env`, not both")
        } else if self.db.as_ref().is_some_and(|db| db.contains("://")) {
            Err("a URL in `db` would be published; name a variable with `db_env`")
        } else if self.events.is_some() == self.capture.is_some() {
            Err("`state` takes either `events` or `capture`")
        } else if self.events.is_some() && self.workflow_id.is_none() {
            Err("`events` needs a `workflow_id`")
        } else if self.before.is_some() && !has_a_database {
            Err("`before` needs `db` or `db_env`")
        } else if self.before.is_none() && has_a_scope {
            Err("`tables` and `ignore` need `before`")
        } else if files.into_iter().any(has_a_parent_step) {
            Err("`events`, `capture`, `registry` and `before` cannot hold `..`")
        } else {
            Ok(())
        }
    }
}
