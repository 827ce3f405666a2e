//! A plan's `sandbox.env`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits;

/// The names of variables to pass in, or a table of variables with their values.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "`env` is a list of names, or a table whose values are in quotes")]
pub(crate) enum Variables {
    Names(Vec<String>),
    Values(BTreeMap<String, String>),
}

impl Default for Variables {
    fn default() -> Self {
        Self::Names(Vec::new())
    }
}

impl Variables {
    /// Returns each name with its value. A variable that is passed in from the verifier's environment has none.
    pub(crate) fn entries(&self) -> Vec<(&str, Option<&str>)> {
        match self {
            Self::Names(names) => names.iter().map(|name| (&**name, None)).collect(),
            Self::Values(values) => values.iter().map(|(name, value)| (&**name, Some(&**value))).collect(),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let mut size = 0;
        for (name, value) in self.entries() {
            let value = value.unwrap_or_default();
            check_name(name)?;
            limits::check_argument(name, value)?;
            size += name.len() + value.len();
        }
        limits::check_environment_size(size)
    }
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(format!("`{name}` is not the name of a variable"));
    }
    if name.starts_with("CROSSCHECK_") {
        return Err(format!("{name} is the verifier's own and is never passed in"));
    }
    Ok(())
}
