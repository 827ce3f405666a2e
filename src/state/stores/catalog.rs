//! A database's tables, with their columns and unique keys.

use std::collections::BTreeMap;

use super::query::{Class, Query};
use super::sql::Session;
use crate::state::values::stored::Stored;

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) columns: Vec<String>,
    /// The primary key, then the unique constraints by their number of columns.
    pub(crate) keys: Vec<Vec<String>>,
}

/// Each row of a dialect's catalog is a table, a key and a column. The key is empty for the table's
/// own columns, and `PRIMARY` for its primary key.
pub(super) fn read(session: &mut dyn Session) -> Result<Vec<Table>, String> {
    let query = Query { sql: session.dialect().catalog.into(), outputs: vec![Class::Text; 3], ..Query::default() };
    let rows = session.begin().and_then(|()| session.select(&[&query]).remove(0));
    session.end();
    let mut tables: BTreeMap<String, BTreeMap<String, Vec<String>>> = BTreeMap::new();
    for row in rows? {
        let text = |at: usize| if let Stored::Text(text) = &row[at] { text.clone() } else { String::new() };
        tables.entry(text(0)).or_default().entry(text(1)).or_default().push(text(2));
    }
    let table = |(name, mut keys): (String, BTreeMap<String, Vec<String>>)| {
        let (columns, primary) = (keys.remove("").unwrap_or_default(), keys.remove("PRIMARY"));
        let mut unique: Vec<_> = keys.into_values().collect();
        unique.sort_by_key(Vec::len);
        Table { name, columns, keys: primary.into_iter().chain(unique).collect() }
    };
    Ok(tables.into_iter().map(table).collect())
}
