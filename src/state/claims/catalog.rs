//! A database's tables, with their columns and unique keys.

use crate::state::codes::{self, Reason};
use crate::state::values::json::Json;

/// The kinds of database, which differ in how they read names and SQL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Engine {
    #[default]
    Sqlite,
    Postgres,
    Mysql,
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub(crate) engine: Engine,
    pub(crate) tables: Vec<Table>,
}

#[derive(Clone, Default, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Table {
    /// The name that a claim uses. It includes the schema only if the database would not find the table without it.
    pub(crate) name: String,
    pub(crate) schema: String,
    pub(crate) name_in_schema: String,
    pub(crate) columns: Vec<String>,
    /// The columns that the database computes from others.
    pub(crate) generated: Vec<String>,
    /// The columns whose default is neither null nor zero. A snapshot does not keep them.
    #[serde(skip)]
    pub(crate) defaulted: Vec<String>,
    /// The primary key, then the unique constraints by their number of columns.
    pub(crate) keys: Vec<Vec<String>>,
}

impl Catalog {
    pub(crate) fn find(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.is_named(name)).or_else(|| {
            let is_alike = |table: &&Table| table.names().any(|own| own.eq_ignore_ascii_case(name));
            self.tables.iter().find(is_alike).filter(|_| self.engine != Engine::Postgres)
        })
    }
}

impl Table {
    fn names(&self) -> impl Iterator<Item = String> {
        [self.name.clone(), format!("{}.{}", self.schema, self.name_in_schema)].into_iter()
    }

    /// Whether this is its name, with or without its schema.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name == name || name.split_once('.') == Some((&self.schema, &self.name_in_schema))
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.schema == other.schema && self.name_in_schema == other.name_in_schema
    }

    /// The first unique key all of whose columns are given.
    pub(crate) fn key_among(&self, is_given: impl Fn(&str) -> bool) -> Option<&[String]> {
        self.keys.iter().map(Vec::as_slice).find(|key| key.iter().all(|column| is_given(column)))
    }
}

/// The index of the column of exactly this name, or else of the only one that differs in case alone.
pub(crate) fn find_column<'a>(columns: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    columns.clone().position(|column| column == name).or_else(|| {
        let mut alike = columns.enumerate().filter(|(_, column)| column.to_lowercase() == name.to_lowercase());
        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    })
}

/// A name in a claim holds only letters, digits and `_`, so it can never be read as SQL.
pub(crate) fn check_name(name: &str) -> Result<(), Reason> {
    let is_a_name = name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c == '_' || c.is_alphanumeric());
    let fault = || format!("{} is not a name: use letters, digits and _", Json::from(name));
    if is_a_name { Ok(()) } else { Err(codes::INVALID_IDENTIFIER.because(fault())) }
}
