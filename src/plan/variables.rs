//! A plan's `sandbox.env`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// Each name, with its value unless that is the verifier's.
    pub(crate) fn entries(&self) -> Vec<(&str, Option<&str>)> {
        match self {
            Self::Names(names) => names.iter().map(|name| (&**name, None)).collect(),
            Self::Values(values) => values.iter().map(|(name, value)| (&**name, Some(&**value))).collect(),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.entries().into_iter().try_for_each(|(name, value)| match value {
            Some(value) if value.contains('\0') => Err(format!("the value of {name} holds a NUL character")),
            _ => check_name(name),
        })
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
