//! One `[[service]]` of a plan: a server that runs beside a check.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::span::Span;
use super::{limits, variables};
use crate::contract::{Id, Text};

/// A server that is started, new and empty, for each run of the criteria that name it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    /// Unique among the services.
    pub(crate) id: Id,
    /// A server that Crosscheck knows how to start.
    pub(crate) kind: Option<ServiceKind>,
    /// The variable that gets the address of a server of a `kind`.
    pub(crate) url_env: Option<String>,
    /// A command that runs any other server, in the criterion's `dir`.
    pub(crate) run: Option<Text>,
    /// A command that succeeds once that server can be used.
    pub(crate) ready: Option<Text>,
    /// How long it may take to become ready. The default is "1m".
    timeout: Option<Span>,
}

/// A server that Crosscheck knows how to start.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ServiceKind {
    Postgres,
    /// MariaDB.
    Mysql,
    Redis,
}

impl Service {
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Span::minutes(1)).duration()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        limits::check_command("run", self.run.as_deref())?;
        limits::check_command("ready", self.ready.as_deref())?;
        limits::check_duration("timeout", self.timeout())?;
        match (&self.kind, &self.run, &self.ready, &self.url_env) {
            (Some(_), None, None, None) | (None, Some(_), Some(_), None) => Ok(()),
            (Some(_), None, None, Some(name)) => {
                variables::check_name(name).map_err(|fault| format!("`url_env`: {fault}"))
            }
            (None, Some(_), Some(_), Some(_)) => {
                Err("`url_env` needs `kind`; give another server's address in `sandbox.env`".into())
            }
            _ => Err("give it either a `kind`, or both a `run` and a `ready` command".into()),
        }
    }
}
