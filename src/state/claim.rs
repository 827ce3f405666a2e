//! What a call claims, once its parameters are filled in.

use std::fmt::{self, Display};

use super::json::Json;
use super::prose::address;

/// Names and their values, in the order of the names.
pub(super) type Fields = Vec<(String, Json)>;

pub(super) enum Claim {
    Sql(Sql),
    Witness(Box<Witness>),
}

pub(super) enum Sql {
    Row { rows: Rows, fields: Fields },
    Absent { rows: Rows, filter: Fields },
    Related(Rows),
    Aggregate { rows: Rows, sum: Option<String>, expect: Expect },
    JoinCount { join: Box<Join>, expect: Expect },
    NoOrphans { join: Box<Join>, presence: String },
}

/// The rows of a table whose columns have these values.
pub(super) struct Rows {
    pub(super) table: String,
    pub(super) key: Fields,
}

pub(super) struct Join {
    pub(super) left: Rows,
    pub(super) right: Rows,
    pub(super) on: [String; 2],
}

pub(super) struct Expect {
    /// `eq`, `gte` or `lte`.
    pub(super) op: String,
    pub(super) value: String,
}

pub(super) enum Witness {
    Http(Page),
    Object(Object),
    Mongo(Document),
    Vector(Vector),
}

pub(super) struct Address {
    pub(super) text: String,
    /// It came from the call's parameters, so it is used only where the operator allows it.
    pub(super) is_the_agents: bool,
}

pub(super) struct Page {
    pub(super) url: Address,
    pub(super) posts: bool,
    pub(super) status: i64,
    pub(super) assertions: Vec<(String, Json)>,
}

pub(super) struct Object {
    pub(super) bucket: String,
    pub(super) key: String,
    pub(super) endpoint: Option<Address>,
    pub(super) size: Option<i64>,
    pub(super) etag: Option<String>,
    pub(super) sha256: Option<String>,
}

pub(super) struct Document {
    pub(super) collection: String,
    pub(super) filter: Fields,
    pub(super) fields: Fields,
}

pub(super) struct Vector {
    pub(super) provider: String,
    pub(super) id: String,
    pub(super) index: String,
    pub(super) namespace: Option<String>,
    pub(super) host: Option<Address>,
    pub(super) metadata: Option<Fields>,
    pub(super) sha256: Option<String>,
}

impl Claim {
    /// The kind under which coverage counts it.
    pub(super) fn coverage(&self) -> &'static str {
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
    pub(super) fn target(&self) -> String {
        match self {
            Self::Sql(
                Sql::Row { rows, .. } | Sql::Absent { rows, .. } | Sql::Related(rows) | Sql::Aggregate { rows, .. },
            ) => rows.to_string(),
            Self::Sql(Sql::JoinCount { join, .. } | Sql::NoOrphans { join, .. }) => {
                format!("{}, {}", join.left, join.right)
            }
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

    pub(super) fn page(&self) -> Option<&Page> {
        let Self::Witness(witness) = self else { return None };
        if let Witness::Http(page) = &**witness { Some(page) } else { None }
    }
}

impl Sql {
    pub(super) fn tables(&self) -> [&str; 2] {
        match self {
            Self::Row { rows, .. } | Self::Absent { rows, .. } | Self::Related(rows) | Self::Aggregate { rows, .. } => {
                [&rows.table, &rows.table]
            }
            Self::JoinCount { join, .. } | Self::NoOrphans { join, .. } => [&join.left.table, &join.right.table],
        }
    }
}

/// A lead-in and then `a = 1 and b = 2`, or nothing at all.
struct Equal<'a>(&'a str, &'a [(String, Json)]);

impl Display for Equal<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leads = std::iter::once(self.0).chain(std::iter::repeat(" and"));
        self.1.iter().zip(leads).try_for_each(|((name, value), lead)| write!(out, "{lead} {name} = {value}"))
    }
}

impl Display for Rows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.table, Equal(" where", &self.key))
    }
}

impl Display for Expect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = match self.op.as_str() {
            "gte" => "at least ",
            "lte" => "at most ",
            _ => "",
        };
        write!(out, "{bound}{}", self.value)
    }
}

impl Display for Claim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sql(Sql::Row { rows, fields }) => write!(out, "One row in {rows}{}", Equal(", with", fields)),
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
