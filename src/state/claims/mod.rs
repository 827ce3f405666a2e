//! What a call claims, once its parameters are filled in.

use std::fmt::{self, Display};

use crate::state::values::json::Json;
use crate::state::values::prose::address;

/// Names and their values, in the order of the names.
pub(crate) type Fields = Vec<(String, Json)>;

pub(crate) enum Claim {
    Sql(Sql),
    Witness(Box<Witness>),
}

pub(crate) enum Sql {
    Row { rows: Rows, fields: Fields },
    Absent { rows: Rows, filter: Fields },
    Related(Rows),
    Aggregate { rows: Rows, sum: Option<String>, expect: Expect },
    JoinCount { join: Box<Join>, expect: Expect },
    NoOrphans { join: Box<Join>, presence: String },
}

/// The rows of a table whose columns have these values.
pub(crate) struct Rows {
    pub(crate) table: String,
    pub(crate) key: Fields,
}

pub(crate) struct Join {
    pub(crate) left: Rows,
    pub(crate) right: Rows,
    pub(crate) on: [String; 2],
}

pub(crate) struct Expect {
    /// `eq`, `gte` or `lte`.
    pub(crate) op: String,
    pub(crate) value: String,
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
    pub(crate) is_the_agents: bool,
}

pub(crate) struct Page {
    pub(crate) url: Address,
    pub(crate) posts: bool,
    pub(crate) status: i64,
    pub(crate) assertions: Vec<(String, Json)>,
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
    pub(crate) provider: String,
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

    pub(crate) fn page(&self) -> Option<&Page> {
        let Self::Witness(witness) = self else { return None };
        if let Witness::Http(page) = &**witness { Some(page) } else { None }
    }
}

impl Sql {
    pub(crate) fn tables(&self) -> [&str; 2] {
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
