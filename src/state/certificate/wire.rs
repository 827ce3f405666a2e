//! The words that several of the state formats share.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::state::run::Truth;

/// A `schemaVersion` that can only be `N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "u8", into = "u8")]
pub(crate) struct Version<const N: u8>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunKind {
    ContractSql,
    ContractSqlLanggraphCheckpointTrust,
    QuickPreview,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Relation {
    MatchesExpectations,
    DoesNotMatch,
    NotEstablished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reliance {
    Prohibited,
    Permitted,
}

impl From<Truth> for Relation {
    fn from(truth: Truth) -> Self {
        truth.pick([Self::MatchesExpectations, Self::DoesNotMatch, Self::NotEstablished])
    }
}

impl From<Relation> for Truth {
    fn from(relation: Relation) -> Self {
        match relation {
            Relation::MatchesExpectations => Self::Trusted,
            Relation::DoesNotMatch => Self::NotTrusted,
            Relation::NotEstablished => Self::Unknown,
        }
    }
}

impl<const N: u8> TryFrom<u8> for Version<N> {
    type Error = String;

    fn try_from(version: u8) -> Result<Self, String> {
        if version == N { Ok(Self) } else { Err(format!("the version must be {N}")) }
    }
}

impl<const N: u8> From<Version<N>> for u8 {
    fn from(_: Version<N>) -> Self {
        N
    }
}

impl<const N: u8> JsonSchema for Version<N> {
    fn schema_name() -> Cow<'static, str> {
        format!("Version{N}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "const": N })
    }
}
