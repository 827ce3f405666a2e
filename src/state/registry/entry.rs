//! The registry's format. Its schema is generated from these types.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::scalars::{AnyValue, AtLeast, Name, Number, Pattern, Pointer, ResultPointer, Scalar};
use crate::state::claims::{Operator, Provider};

/// What one tool's calls claim.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) tool_id: Name,
    /// Describes a call. `{/id}` shows an argument.
    pub(crate) effect_description_template: String,
    #[serde(default)]
    pub(crate) release_critical: bool,
    /// The entry is only for calls that have these values at these pointers.
    #[serde(default)]
    #[schemars(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) when: BTreeMap<Pointer, AnyValue>,
    /// A result that matches this regular expression is an error.
    pub(crate) fails_when: Option<Pattern>,
    /// The arguments that no claim uses. If this is given, any further argument makes a call unknown.
    pub(crate) other_arguments: Option<Vec<Pointer>>,
    pub(crate) verification: Verification,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "snake_case", rename_all_fields = "camelCase")]
#[schemars(tag = "kind")]
pub(crate) enum Verification {
    ReadOnly {},
    SqlRow {
        table: Source<Name>,
        identity_eq: AtLeast<Pair, 1>,
        required_fields: RequiredFields,
    },
    SqlRowAbsent {
        table: Source<Name>,
        identity_eq: AtLeast<Pair, 1>,
        filter_eq: Option<Vec<Pair>>,
    },
    SqlEffects {
        effects: AtLeast<RowEffect, 2>,
    },
    SqlRelational {
        checks: AtLeast<Relation, 1>,
    },
    SqlStatement {
        sql: Source<Name>,
    },
    HttpWitness {
        url: Source<Name>,
        method: Option<Method>,
        expected_status: Option<Source<Number>>,
        assertions: Option<Vec<Assertion>>,
    },
    ObjectStorageObject {
        bucket: Source<Name>,
        key: Source<Name>,
        endpoint: Option<Source<Name>>,
        expect_size_bytes: Option<Source<Number>>,
        expect_etag: Option<Source<Name>>,
        expect_sha256: Option<Source<Name>>,
    },
    MongoDocument {
        collection: Source<Name>,
        filter_pointer: Source<AnyValue>,
        required_fields: Source<AnyValue>,
    },
    VectorDocument {
        provider: Provider,
        document_id: Source<Name>,
        index_name: Source<Name>,
        namespace: Option<Source<Name>>,
        host: Option<Source<Name>>,
        metadata_eq: Option<Source<AnyValue>>,
        expect_payload_sha256: Option<Source<Name>>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RowEffect {
    pub(crate) id: Name,
    pub(crate) table: Source<Name>,
    pub(crate) identity_eq: AtLeast<Pair, 1>,
    pub(crate) required_fields: RequiredFields,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "snake_case", rename_all_fields = "camelCase")]
#[schemars(tag = "checkKind")]
pub(crate) enum Relation {
    Aggregate {
        id: Name,
        table: Source<Name>,
        #[serde(rename = "fn")]
        function: Function,
        sum_column: Option<Source<Name>>,
        where_eq: Option<Vec<Pair>>,
        expect: Expectation,
    },
    JoinCount {
        id: Name,
        left_table: Source<Name>,
        right_table: Source<Name>,
        join: JoinColumns,
        where_eq: Option<Vec<SidedPair>>,
        expect: Expectation,
    },
    RelatedExists {
        id: Name,
        child_table: Source<Name>,
        match_eq: AtLeast<Pair, 1>,
    },
    AntiJoin {
        id: Name,
        anchor_table: Source<Name>,
        lookup_table: Source<Name>,
        anchor_column: Source<Name>,
        lookup_column: Source<Name>,
        lookup_presence_column: Source<Name>,
        filter_eq_anchor: Option<Vec<Pair>>,
        filter_eq_lookup: Option<Vec<Pair>>,
    },
}

/// Where a value comes from.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "{T}Source")]
pub(crate) enum Source<T> {
    Const(T),
    /// A place in the call's arguments.
    Pointer(Pointer),
    /// A place in the call's result.
    Result(ResultPointer),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RequiredFields {
    /// An argument that is an object of columns and their values.
    Pointer(Pointer),
    /// Such an object in the result.
    Result(ResultPointer),
    Columns(BTreeMap<String, ColumnClaim>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnClaim {
    Const(AnyValue),
    Pointer(Pointer),
    Result(ResultPointer),
    /// The column grew by this.
    Adds(Source<Number>),
    /// The column shrank by this.
    Subtracts(Source<Number>),
    /// The stored JSON has these members and items, and may have more.
    Contains(Source<AnyValue>),
    /// The stored JSON is this, except that its objects may have more members.
    Matches(Source<AnyValue>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pair {
    pub(crate) column: Source<Name>,
    pub(crate) value: Source<Scalar>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SidedPair {
    pub(crate) table_side: Side,
    pub(crate) column: Source<Name>,
    pub(crate) value: Source<Scalar>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct JoinColumns {
    pub(crate) left_column: Source<Name>,
    pub(crate) right_column: Source<Name>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expectation {
    pub(crate) op: Operator,
    pub(crate) value: Source<Number>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Assertion {
    pub(crate) json_pointer: Name,
    pub(crate) value: Source<Scalar>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Function {
    CountStar,
    Sum,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Method {
    Get,
    Post,
}

impl Verification {
    pub(crate) fn reads_a_database(&self) -> bool {
        match self {
            Self::SqlRow { .. }
            | Self::SqlRowAbsent { .. }
            | Self::SqlEffects { .. }
            | Self::SqlRelational { .. }
            | Self::SqlStatement { .. } => true,
            Self::ReadOnly {}
            | Self::HttpWitness { .. }
            | Self::ObjectStorageObject { .. }
            | Self::MongoDocument { .. }
            | Self::VectorDocument { .. } => false,
        }
    }
}

impl Relation {
    pub(crate) fn id(&self) -> &Name {
        match self {
            Self::Aggregate { id, .. }
            | Self::JoinCount { id, .. }
            | Self::RelatedExists { id, .. }
            | Self::AntiJoin { id, .. } => id,
        }
    }
}
