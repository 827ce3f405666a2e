//! Lists a database's tables, with their columns and unique keys.

use std::collections::BTreeMap;

use super::query::{Class, Query};
use super::sql::Session;
use crate::state::claims::catalog::{Catalog, Table};
use crate::state::values::stored::Stored;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TableName {
    name: String,
    schema: String,
    name_in_schema: String,
}

type NumberedColumns = Vec<(u32, String)>;

/// A dialect's catalog query gives a schema, a table, the name that finds it, a list, a column and its place in the
/// list. The lists are `columns`, `generated`, `defaulted`, `primary` and one for each other unique key.
pub(super) fn read(session: &mut dyn Session) -> Result<Catalog, String> {
    let dialect = session.dialect();
    let query = Query { sql: dialect.catalog.into(), outputs: vec![Class::Text; 6], ..Query::default() };
    let mut tables: BTreeMap<TableName, BTreeMap<String, NumberedColumns>> = BTreeMap::new();
    for row in session.select(&[&query]).remove(0)? {
        let text = |at: usize| if let Stored::Text(text) = &row[at] { text.clone() } else { String::new() };
        let [schema, name_in_schema, name, list, column, position] = [0, 1, 2, 3, 4, 5].map(text);
        let lists = tables.entry(TableName { name, schema, name_in_schema }).or_default();
        lists.entry(list).or_default().push((position.parse().unwrap_or_default(), column));
    }
    let tables = tables.into_iter().map(|(TableName { name, schema, name_in_schema }, lists)| {
        let in_order = |(list, mut columns): (String, NumberedColumns)| {
            columns.sort();
            (list, columns.into_iter().map(|(_, column)| column).collect())
        };
        let mut lists: BTreeMap<String, Vec<String>> = lists.into_iter().map(in_order).collect();
        let columns = lists.remove("columns").unwrap_or_default();
        // A table whose columns cannot be listed is announced by a generated column with no name.
        let mut generated = lists.remove("generated").unwrap_or_default();
        generated.retain(|column| !column.is_empty());
        let defaulted = lists.remove("defaulted").unwrap_or_default();
        let primary = lists.remove("primary");
        let mut unique: Vec<_> = lists.into_values().collect();
        unique.sort_by_key(Vec::len);
        let keys = primary.into_iter().chain(unique).collect();
        Table { name, schema, name_in_schema, columns, generated, defaulted, keys }
    });
    Ok(Catalog { engine: dialect.engine, tables: tables.collect() })
}
