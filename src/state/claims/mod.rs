//! What a call claims, once its parameters are filled in.

pub(crate) mod catalog;
pub(crate) mod field;
pub(crate) mod part;

use std::fmt::{self, Display, Write};

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::state::values::json::Json;
use crate::state::values::prose::{address, shown};
use field::Field;

/// Names and their values, in the order of the names.
pub(crate) type Fields = Vec<(CompactString, Json)>;

pub(crate) enum Claim {
    Sql(Sql),
    Witness(Box<Witness>),
}

pub(crate) enum Sql {
    Row {
        rows: Rows,
        fields: Vec<Field>,
    },
    Absent {
        rows: Rows,
        filter: Fields,
    },
    Related(Rows),
    Aggregate {
        rows: Rows,
        sum: Option<CompactString>,
        expect: Box<Expect>,
    },
    JoinCount {
        join: Box<Join>,
        expect: Box<Expect>,
    },
    NoOrphans {
        join: Box<Join>,
        presence: CompactString,
    },
    /// What a SQL statement does to rows that it does not name by a unique key.
    Bulk {
        rows: Rows,
        effect: Effect,
    },
}

pub(crate) enum Effect {
    /// The row is there, as often as the run has inserted one like it so far.
    Insert {
        copies: usize,
    },
    Update(Vec<Field>),
    Delete,
}

/// The rows of a table whose columns have these values.
#[derive(Clone)]
pub(crate) struct Rows {
    pub(crate) table: CompactString,
    pub(crate) key: Fields,
}

pub(crate) struct Join {
    pub(crate) left: Rows,
    pub(crate) right: Rows,
    pub(crate) on: [CompactString; 2],
}

pub(crate) struct Expect {
    pub(crate) op: Operator,
    pub(crate) value: CompactString,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Operator {
    Eq,
    Gte,
    Lte,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Provider {
    Pinecone,
    Weaviate,
    Chroma,
}

pub(crate) enum Witness {
    Http(Page),
    Object(Object),
    Mongo(Document),
    Vector(Vector),
}

pub(crate) struct Address {
    pub(crate) text: String,
    /// It came from the call's parameters, so it is used only where the operator allows it.
    pub(crate) is_from_the_call: bool,
}

pub(crate) struct Page {
    pub(crate) url: Address,
    pub(crate) posts: bool,
    pub(crate) status: i64,
    pub(crate) assertions: Fields,
}

pub(crate) struct Object {
    pub(crate) bucket: String,
    pub(crate) key: String,
    pub(crate) endpoint: Option<Address>,
    pub(crate) size: Option<i64>,
    pub(crate) etag: Option<String>,
    pub(crate) sha256: Option<String>,
}

pub(crate) struct Document {
    pub(crate) collection: String,
    pub(crate) filter: Fields,
    pub(crate) fields: Fields,
}

pub(crate) struct Vector {
    pub(crate) provider: Provider,
    pub(crate) id: String,
    pub(crate) index: String,
    pub(crate) namespace: Option<String>,
    pub(crate) host: Option<Address>,
    pub(crate) metadata: Option<Fields>,
    pub(crate) sha256: Option<String>,
}

impl Claim {
    /// The kind under which coverage counts it.
    pub(crate) fn coverage(&self) -> &'static str {
        match self {
            Self::Sql(_) => "sql",
            Self::Witness(witness) => match **witness {
                Witness::Http(_) => "http_witness",
                Witness::Object(_) => "object_storage",
                Witness::Mongo(_) => "mongo_document",
                Witness::Vector(_) => "vector_document",
            },
        }
    }

    /// What the claim is about, without the values that it expects there.
    pub(crate) fn target(&self) -> String {
        match self {
            Self::Sql(Sql::JoinCount { join, .. } | Sql::NoOrphans { join, .. }) => {
                format!("{}, {}", join.left, join.right)
            }
            Self::Sql(claim) => claim.rows().to_string(),
            Self::Witness(witness) => match &**witness {
                Witness::Http(page) => page.url.text.clone(),
                Witness::Object(Object { bucket, key, .. }) => format!("{bucket}/{key}"),
                Witness::Mongo(Document { collection, filter, .. }) => {
                    format!("{collection}{}", Equal(" where", filter))
                }
                Witness::Vector(Vector { index, namespace, id, .. }) => format!("{index}/{namespace:?}/{id}"),
            },
        }
    }

    pub(crate) fn page(&self) -> Option<&Page> {
        let Self::Witness(witness) = self else { return None };
        if let Witness::Http(page) = &**witness { Some(page) } else { None }
    }
}

impl Rows {
    /// The same text for every claim that names these rows in the same way.
    pub(crate) fn identity(&self) -> String {
        let mut text = self.table.to_string();
        for (column, value) in &self.key {
            let mark = if matches!(value, Json::Null) { '!' } else { '=' };
            let value = value.text();
            let _ = write!(text, " {column}{mark}{}:{value}", value.len());
        }
        text
    }
}

impl Sql {
    /// The columns that the claim expects to have been written.
    pub(crate) fn fields(&self) -> &[Field] {
        match self {
            Self::Row { fields, .. } | Self::Bulk { effect: Effect::Update(fields), .. } => fields,
            _ => &[],
        }
    }

    /// The rows that the claim is about. For a join they are the left side's.
    pub(crate) fn rows(&self) -> &Rows {
        match self {
            Self::Row { rows, .. }
            | Self::Absent { rows, .. }
            | Self::Related(rows)
            | Self::Aggregate { rows, .. }
            | Self::Bulk { rows, .. } => rows,
            Self::JoinCount { join, .. } | Self::NoOrphans { join, .. } => &join.left,
        }
    }

    pub(crate) fn tables(&self) -> [&str; 2] {
        match self {
            Self::JoinCount { join, .. } | Self::NoOrphans { join, .. } => [&join.left.table, &join.right.table],
            _ => [&self.rows().table; 2],
        }
    }
}

/// A lead-in and then `a = 1 and b = 2`, or nothing at all.
struct Equal<'a>(&'a str, &'a [(CompactString, Json)]);

impl Display for Equal<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions =
            self.1.iter().map(|(name, value)| fmt::from_fn(move |out| write!(out, "{name} = {}", shown(name, value))));
        write_conditions(out, self.0, conditions)
    }
}

fn write_conditions(
    out: &mut fmt::Formatter<'_>,
    lead: &str,
    conditions: impl IntoIterator<Item = impl Display>,
) -> fmt::Result {
    let leads = std::iter::once(lead).chain(std::iter::repeat(" and"));
    conditions.into_iter().zip(leads).try_for_each(|(condition, lead)| write!(out, "{lead} {condition}"))
}

impl Display for Provider {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, out)
    }
}

impl Display for Rows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.table, Equal(" where", &self.key))
    }
}

impl Display for Expect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = match self.op {
            Operator::Gte => "at least ",
            Operator::Lte => "at most ",
            Operator::Eq => "",
        };
        write!(out, "{bound}{}", self.value)
    }
}

impl Display for Claim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sql(Sql::Row { rows, fields }) => {
                write!(out, "One row in {rows}")?;
                write_conditions(out, ", with", fields)
            }
            Self::Sql(Sql::Bulk { rows, effect: Effect::Insert { .. } }) => write!(out, "A new row in {rows}"),
            Self::Sql(Sql::Bulk { rows, effect: Effect::Delete }) => write!(out, "No row in {rows}"),
            Self::Sql(Sql::Bulk { rows, effect: Effect::Update(fields) }) => {
                write!(out, "Every row in {rows}")?;
                write_conditions(out, ", set to", fields)
            }
            Self::Sql(Sql::Absent { rows, filter }) => write!(out, "No row in {rows}{}", Equal(" and", filter)),
            Self::Sql(Sql::Related(rows)) => write!(out, "At least one row in {rows}"),
            Self::Sql(Sql::Aggregate { rows, sum: None, expect }) => write!(out, "A count of {expect} in {rows}"),
            Self::Sql(Sql::Aggregate { rows, sum: Some(column), expect }) => {
                write!(out, "A sum of {expect} for {column} in {rows}")
            }
            Self::Sql(Sql::JoinCount { join, expect }) => {
                write!(out, "A count of {expect} in {}, joined to {}", join.left, join.right)
            }
            Self::Sql(Sql::NoOrphans { join, .. }) => {
                write!(out, "A match for each row of {}, in {}", join.left, join.right)
            }
            Self::Witness(witness) => match &**witness {
                Witness::Http(Page { url, status, assertions, .. }) => {
                    write!(out, "Status {status} from {}{}", address(&url.text), Equal(", with", assertions))
                }
                Witness::Object(Object { bucket, key, .. }) => write!(out, "The object {key} in the bucket {bucket}"),
                Witness::Mongo(Document { collection, filter, fields }) => {
                    write!(out, "One document in {collection}{}{}", Equal(" where", filter), Equal(", with", fields))
                }
                Witness::Vector(Vector { provider, id, index, metadata, .. }) => {
                    let metadata = Equal(", with", metadata.as_deref().unwrap_or_default());
                    write!(out, "The document {id} in {index} on {provider}{metadata}")
                }
            },
        }
    }
}
