//! The SQL for a claim, written once for every dialect.

use std::collections::HashMap;

pub(super) use rusqlite::types::Value as Bound;

use crate::state::claims::{Fields, Join, Sql};
use crate::state::values::json::Json;
use crate::state::values::stored::Stored;

/// How a column's values are matched and compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(all(feature = "mysql", feature = "postgres")), allow(dead_code))]
pub(super) enum Class {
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

#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) class: Class,
    /// The store's own name for the type.
    pub(super) type_name: String,
}

/// The columns of each table, or why they are not known.
pub(super) type Tables<'a> = HashMap<&'a str, Result<Vec<Column>, String>>;

/// The condition that a place equals a value that is not null. `None` if the column cannot hold it.
type Equals = fn(place: &str, &Column, &Json, &mut Vec<Bound>) -> Option<String>;

pub(super) struct Dialect {
    pub(super) quote: char,
    /// Whether a key column may be named in another case.
    pub(super) ignores_case: bool,
    /// Whether `SUM` of an integer or decimal column can be believed.
    pub(super) sums_exactly: bool,
    /// The query that [`catalog::read`](super::catalog::read) describes.
    pub(super) catalog: &'static str,
    pub(super) equals: Equals,
    /// The expression that selects a place, so that nothing of its value is lost.
    pub(super) output: fn(place: &str, &Column) -> String,
}

#[derive(Default)]
pub(super) struct Query {
    pub(super) sql: String,
    pub(super) values: Vec<Bound>,
    pub(super) outputs: Vec<Class>,
    /// Rows that are hidden from this reader would falsify the answer.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(super) needs_every_row: bool,
    /// For each claimed field, its place in a row, if it is a column.
    pub(super) fields: Vec<Option<usize>>,
}

impl Dialect {
    /// Names hold only letters, digits and `_`, so quoting them needs no escapes.
    pub(super) fn table(&self, name: &str) -> String {
        let quote = self.quote;
        format!("{quote}{}{quote}", name.replace('.', &format!("{quote}.{quote}")))
    }

    pub(super) fn query(&self, claim: &Sql, tables: &Tables<'_>) -> Result<Query, String> {
        let [left, right] = claim.tables();
        let side =
            |alias, table| Ok::<_, String>(Side { dialect: self, alias, table, columns: tables[table].as_ref()? });
        let (a, b) = (side('a', left)?, side('b', right)?);
        let count = Column { name: String::new(), class: Class::Integer, type_name: String::new() };
        let needs_every_row = !matches!(claim, Sql::Row { .. } | Sql::Related(_));
        let (mut query, mut selected) = (Query { needs_every_row, ..Query::default() }, Vec::new());
        let mut select = |place: &str, column: &Column| {
            selected.push((self.output)(place, column));
            query.outputs.push(column.class);
            selected.len() - 1
        };
        let values = &mut query.values;
        let joined =
            |Join { on, .. }: &Join| Ok::<_, String>(format!("{b} ON {} = {}", a.find(&on[0])?.0, b.find(&on[1])?.0));
        let source = match claim {
            Sql::Row { rows, fields } => {
                let places =
                    fields.iter().map(|(name, _)| a.field(name).map(|column| select(&a.place(column), column)));
                query.fields = places.collect();
                format!("{a} WHERE {} LIMIT 2", a.matching(&rows.key, values)?)
            }
            Sql::Absent { rows, filter } => {
                format!("{a} WHERE {} AND {} LIMIT 1", a.matching(&rows.key, values)?, a.matching(filter, values)?)
            }
            Sql::Related(rows) => format!("{a} WHERE {} LIMIT 1", a.matching(&rows.key, values)?),
            Sql::Aggregate { rows, sum, .. } => {
                match sum.as_deref().map(|name| a.find(name)).transpose()? {
                    None => select("COUNT(*)", &count),
                    Some((place, column))
                        if self.sums_exactly && matches!(column.class, Class::Integer | Class::Decimal) =>
                    {
                        select(&format!("SUM({place})"), column)
                    }
                    Some((place, column)) => select(&place, column),
                };
                format!("{a} WHERE {}", a.matching(&rows.key, values)?)
            }
            Sql::JoinCount { join, .. } => {
                select("COUNT(*)", &count);
                let (left, right) = (a.matching(&join.left.key, values)?, b.matching(&join.right.key, values)?);
                format!("{a} JOIN {} WHERE {left} AND {right}", joined(join)?)
            }
            Sql::NoOrphans { join, presence } => {
                let (lookup, anchor) = (b.matching(&join.right.key, values)?, a.matching(&join.left.key, values)?);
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
    fn place(&self, column: &Column) -> String {
        format!("{}.{quote}{}{quote}", self.alias, column.name, quote = self.dialect.quote)
    }

    /// The column of exactly this name, or else the only one that differs in case alone.
    fn field(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name).or_else(|| {
            let mut alike = self.columns.iter().filter(|column| column.name.to_lowercase() == name.to_lowercase());
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    fn find(&self, name: &str) -> Result<(String, &Column), String> {
        let column = self.field(name).filter(|column| self.dialect.ignores_case || column.name == name);
        column.map(|column| (self.place(column), column)).ok_or_else(|| format!("{} has no column {name}", self.table))
    }

    fn matching(&self, pairs: &Fields, values: &mut Vec<Bound>) -> Result<String, String> {
        let conditions = pairs.iter().map(|(name, value)| match self.find(name)? {
            (place, _) if matches!(value, Json::Null) => Ok(format!("{place} IS NULL")),
            (place, column) => (self.dialect.equals)(&place, column, value, values)
                .ok_or_else(|| format!("{value} is not a value of {name}, whose type is {}", column.type_name)),
        });
        conditions.reduce(|all, next| Ok(format!("{} AND {}", all?, next?))).unwrap_or_else(|| Ok("1 = 1".into()))
    }
}

impl std::fmt::Display for Side<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.dialect.table(self.table), self.alias)
    }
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
        let stored = |class, text: String| match class {
            Class::Bool => Stored::Bool(text == "true"),
            Class::Integer | Class::Decimal => Stored::Exact(text),
            Class::Double => Stored::Double(text.parse().unwrap_or(f64::NAN)),
            Class::Single => Stored::Single(text.parse().unwrap_or(f32::NAN)),
            Class::Text => Stored::Text(text),
            Class::Time => Stored::Time(text),
            Class::Uuid => Stored::Uuid(text),
            Class::Json => Json::parse(&text).map_or(Stored::Spelt(text), Stored::of_json),
            Class::Bytes => Stored::Bytes,
            Class::Other => Stored::Spelt(text),
        };
        self.outputs
            .iter()
            .enumerate()
            .map(|(at, &class)| text(at).map_or(Stored::Null, |text| stored(class, text)))
            .collect()
    }
}
