//! The SQL for a claim, written once for every dialect.

use std::collections::HashMap;

pub(super) use rusqlite::types::Value as Bound;

use serde::{Deserialize, Serialize};

use crate::state::claims::catalog::{Engine, find_column};
use crate::state::claims::{Effect, Fields, Join, Sql};
use crate::state::values::json::Json;
use crate::state::values::prose::shown;
use crate::state::values::stored::{Stored, is_uuid};

/// How a column's values are matched and compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(not(all(feature = "mysql", feature = "postgres")), allow(dead_code))]
pub(crate) enum Class {
    Bool,
    Integer,
    Decimal,
    Double,
    Single,
    Text,
    Time,
    Uuid,
    Json,
    Bytes,
    Other,
}

impl Class {
    /// Reads a value from a server's text for it.
    pub(super) fn read(self, text: String) -> Stored {
        match self {
            Self::Bool => Stored::Bool(text.starts_with('t')),
            Self::Integer | Self::Decimal => Stored::Exact(text),
            Self::Double => Stored::Double(text.parse().unwrap_or(f64::NAN)),
            Self::Single => Stored::Single(text.parse().unwrap_or(f32::NAN)),
            Self::Text => Stored::Text(text),
            Self::Time => Stored::Time(text),
            Self::Uuid => Stored::Uuid(text),
            Self::Json => Json::parse(&text).map_or(Stored::ServerText(text), Stored::of_json),
            Self::Bytes => Stored::Bytes(Box::default()),
            Self::Other => Stored::ServerText(text),
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) class: Class,
    /// The store's own name for the type.
    #[serde(skip)]
    pub(super) type_name: String,
    /// The store takes two texts for equal if they differ only in case.
    #[serde(skip)]
    pub(crate) ignores_case: bool,
}

/// The hex digits of each way in which bytes can hold a value: as its own text, or as what a UUID or hex digits spell.
pub(super) fn binary_readings(text: &str) -> [String; 3] {
    let own = hex::encode(text);
    let digits = text.trim_start_matches("0x").trim_start_matches("\\x").replace('-', "").to_lowercase();
    let decoded = if hex::decode(&digits).is_ok() { digits } else { own.clone() };
    // MySQL's `UUID_TO_BIN(…, 1)` moves the parts that hold the time.
    let swapped =
        if is_uuid(text) { [12..16, 8..12, 0..8, 16..32].map(|part| &decoded[part]).concat() } else { own.clone() };
    [own, decoded, swapped]
}

/// The columns of each table, or why they are not known.
pub(super) type Tables<'a> = HashMap<&'a str, Result<Vec<Column>, String>>;

/// The condition that an operand equals a value that is not null. `None` if the column cannot hold it.
type Equals = fn(operand: &str, &Column, &Json, &mut Vec<Bound>) -> Option<String>;

pub(super) struct Dialect {
    pub(super) engine: Engine,
    pub(super) quote: char,
    /// Whether a key column may be named in another case.
    pub(super) ignores_case: bool,
    /// Whether `SUM` of an integer or decimal column can be believed.
    pub(super) sums_exactly: bool,
    /// The query that [`catalog::read`](super::catalog::read) describes.
    pub(super) catalog: &'static str,
    pub(super) equals: Equals,
    /// The expression that selects an operand, so that nothing of its value is lost.
    pub(super) output: fn(operand: &str, &Column) -> String,
}

#[derive(Default)]
pub(super) struct Query {
    pub(super) sql: String,
    pub(super) values: Vec<Bound>,
    pub(super) outputs: Vec<Class>,
    /// Rows that are hidden from this reader would falsify the answer.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(super) needs_every_row: bool,
    /// For each claimed field, its index in a row, if it is a column.
    pub(super) fields: Vec<Option<usize>>,
}

impl Dialect {
    pub(super) fn quoted(&self, name: &str) -> String {
        let quote = self.quote;
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    pub(super) fn qualified(&self, schema: Option<&str>, table: &str) -> String {
        schema.into_iter().chain([table]).map(|name| self.quoted(name)).collect::<Vec<_>>().join(".")
    }

    /// Returns the query for whole rows. A table all of whose columns are ignored still has rows to count.
    pub(super) fn select_all(&self, table: &str, columns: &[Column], output: fn(&str, &Column) -> String) -> String {
        let outputs: Vec<_> =
            columns.iter().map(|column| output(&format!("a.{}", self.quoted(&column.name)), column)).collect();
        format!("SELECT {} FROM {table} a", if outputs.is_empty() { "1".into() } else { outputs.join(", ") })
    }

    pub(super) fn query(&self, claim: &Sql, tables: &Tables<'_>) -> Result<Query, String> {
        let [left, right] = claim.tables();
        let side =
            |alias, table| Ok::<_, String>(Side { dialect: self, alias, table, columns: tables[table].as_ref()? });
        let (a, b) = (side('a', left)?, side('b', right)?);
        let count =
            Column { name: String::new(), class: Class::Integer, type_name: String::new(), ignores_case: false };
        let needs_every_row = !matches!(claim, Sql::Row { .. } | Sql::Related(_));
        let mut query = Query { needs_every_row, ..Query::default() };
        let mut selected = Vec::new();
        let mut select = |operand: &str, column: &Column| {
            selected.push((self.output)(operand, column));
            query.outputs.push(column.class);
            selected.len() - 1
        };
        let values = &mut query.values;
        let joined =
            |Join { on, .. }: &Join| Ok::<_, String>(format!("{b} ON {} = {}", a.find(&on[0])?.0, b.find(&on[1])?.0));
        let source = match claim {
            Sql::Row { rows, fields } | Sql::Bulk { rows, effect: Effect::Update(fields) } => {
                let indexes = fields
                    .iter()
                    .map(|field| a.field(&field.column).map(|column| select(&a.qualified(column), column)));
                query.fields = indexes.collect();
                let limit = if matches!(claim, Sql::Row { .. }) { " LIMIT 2" } else { "" };
                format!("{a} WHERE {}{limit}", a.matching(&rows.key, values)?)
            }
            Sql::Bulk { rows, effect: Effect::Insert { .. } } => {
                select("COUNT(*)", &count);
                format!("{a} WHERE {}", a.matching(&rows.key, values)?)
            }
            Sql::Absent { rows, filter } => {
                format!("{a} WHERE {} AND {} LIMIT 1", a.matching(&rows.key, values)?, a.matching(filter, values)?)
            }
            Sql::Related(rows) | Sql::Bulk { rows, effect: Effect::Delete } => {
                format!("{a} WHERE {} LIMIT 1", a.matching(&rows.key, values)?)
            }
            Sql::Aggregate { rows, sum, .. } => {
                match sum.as_deref().map(|name| a.find(name)).transpose()? {
                    None => select("COUNT(*)", &count),
                    Some((operand, column))
                        if self.sums_exactly && matches!(column.class, Class::Integer | Class::Decimal) =>
                    {
                        select(&format!("SUM({operand})"), column)
                    }
                    Some((operand, column)) => select(&operand, column),
                };
                format!("{a} WHERE {}", a.matching(&rows.key, values)?)
            }
            Sql::JoinCount { join, .. } => {
                select("COUNT(*)", &count);
                let left = a.matching(&join.left.key, values)?;
                let right = b.matching(&join.right.key, values)?;
                format!("{a} JOIN {} WHERE {left} AND {right}", joined(join)?)
            }
            Sql::NoOrphans { join, presence } => {
                let lookup = b.matching(&join.right.key, values)?;
                let anchor = a.matching(&join.left.key, values)?;
                let presence = b.find(presence)?.0;
                format!("{a} LEFT JOIN {} AND {lookup} WHERE {anchor} AND {presence} IS NULL LIMIT 1", joined(join)?)
            }
        };
        let selected = if selected.is_empty() { "1".into() } else { selected.join(", ") };
        Ok(Query { sql: format!("SELECT {selected} FROM {source}"), ..query })
    }
}

/// A table under its alias. A qualified name is never taken for a string, as SQLite takes a bare one.
struct Side<'a> {
    dialect: &'a Dialect,
    alias: char,
    table: &'a str,
    columns: &'a Vec<Column>,
}

impl Side<'_> {
    fn qualified(&self, column: &Column) -> String {
        format!("{}.{quote}{}{quote}", self.alias, column.name, quote = self.dialect.quote)
    }

    /// The column of exactly this name, or else the only one that differs in case alone.
    fn field(&self, name: &str) -> Option<&Column> {
        find_column(self.columns.iter().map(|column| column.name.as_str()), name).map(|index| &self.columns[index])
    }

    fn find(&self, name: &str) -> Result<(String, &Column), String> {
        let column = self.field(name).filter(|column| self.dialect.ignores_case || column.name == name);
        column
            .map(|column| (self.qualified(column), column))
            .ok_or_else(|| format!("{} has no column {name}", self.table))
    }

    fn matching(&self, pairs: &Fields, values: &mut Vec<Bound>) -> Result<String, String> {
        let conditions = pairs.iter().map(|(name, value)| match self.find(name)? {
            (operand, _) if matches!(value, Json::Null) => Ok(format!("{operand} IS NULL")),
            (operand, column) => (self.dialect.equals)(&operand, column, value, values).ok_or_else(|| {
                format!("{} is not a value of {name}, whose type is {}", shown(name, value), column.type_name)
            }),
        });
        conditions.reduce(|all, next| Ok(format!("{} AND {}", all?, next?))).unwrap_or_else(|| Ok("1 = 1".into()))
    }
}

impl std::fmt::Display for Side<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (schema, table) = split_name(self.table);
        write!(out, "{} {}", self.dialect.qualified(schema, table), self.alias)
    }
}

/// A claim names its table as `table` or `schema.table`.
pub(super) fn split_name(name: &str) -> (Option<&str>, &str) {
    name.split_once('.').map_or((None, name), |(schema, table)| (Some(schema), table))
}

/// A query taken apart, for a store that asks many at once.
pub(super) struct Clauses<'a> {
    pub(super) selected: &'a str,
    /// The tables and the conditions.
    pub(super) source: &'a str,
    pub(super) limit: Option<usize>,
    pub(super) is_a_total: bool,
}

impl Query {
    /// Values are never part of the text, and names hold no space, so the keywords are the query's own.
    pub(super) fn clauses(&self) -> Option<Clauses<'_>> {
        let (selected, rest) = self.sql.strip_prefix("SELECT ")?.split_once(" FROM ")?;
        let (source, limit) =
            rest.rsplit_once(" LIMIT ").map_or((rest, None), |(source, rows)| (source, rows.parse().ok()));
        Some(Clauses { selected, source, limit, is_a_total: selected.contains("COUNT(") || selected.contains("SUM(") })
    }
}

#[cfg_attr(not(any(feature = "mysql", feature = "postgres")), allow(dead_code))]
impl Query {
    /// The values for a server, which is sent only text.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(|value| if let Bound::Text(text) = value { Some(text.as_str()) } else { None })
    }

    /// A row from a server, which sends every value as text.
    pub(super) fn row(&self, mut text: impl FnMut(usize) -> Option<String>) -> Vec<Stored> {
        let read = |(at, class): (usize, &Class)| text(at).map_or(Stored::Null, |text| class.read(text));
        self.outputs.iter().enumerate().map(read).collect()
    }
}
