//! Finds the changed rows that a claim names.

use std::collections::HashMap;

use compact_str::CompactString;

use super::rows::Changes;
use crate::state::claims::Rows;
use crate::state::stores::query::{Class, Column};
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::{Stored, instant, is_uuid};

/// A changed row that has a claim's key, before the run or after it.
#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub(crate) row: usize,
    pub(crate) before: bool,
    pub(crate) after: bool,
}

pub(crate) struct Found {
    pub(crate) table: usize,
    /// The indexes of the key's columns.
    pub(crate) key: Vec<usize>,
    pub(crate) hits: Vec<Hit>,
}

type Index = HashMap<Vec<String>, Vec<Hit>>;

pub(crate) struct RowFinder<'a> {
    changes: &'a Changes,
    tables: HashMap<CompactString, Option<usize>>,
    /// An index for each table and list of columns that has been asked for.
    indexes: HashMap<(usize, Vec<usize>), Index>,
}

impl<'a> RowFinder<'a> {
    pub(crate) fn new(changes: &'a Changes) -> Self {
        Self { changes, tables: HashMap::new(), indexes: HashMap::new() }
    }

    /// The index of a claim's table, if that was compared.
    pub(crate) fn table_of(&mut self, rows: &Rows) -> Option<usize> {
        let changes = self.changes;
        *self.tables.entry(rows.table.clone()).or_insert_with(|| {
            let wanted = changes.catalog.find(&rows.table)?;
            changes.tables.iter().position(|compared| compared.table.is_same(wanted))
        })
    }

    /// Finds the changed rows that have a claim's key. Returns `None` if the table, or a column of the key, was not
    /// compared.
    pub(crate) fn find(&mut self, rows: &Rows) -> Option<Found> {
        let table = self.table_of(rows)?;
        let compared = &self.changes.tables[table];
        let key: Vec<usize> = rows.key.iter().map(|(column, _)| compared.index_of(column)).collect::<Option<_>>()?;
        let lookup = self.indexes.entry((table, key.clone())).or_insert_with(|| {
            let mut index = Index::new();
            for (row, change) in compared.rows.iter().enumerate() {
                let text = |cells: &Vec<Stored>| -> Vec<String> {
                    key.iter().map(|&column| stored_key(&cells[column], &compared.columns[column])).collect()
                };
                let (before, after) = (change.before.as_ref().map(text), change.after.as_ref().map(text));
                let is_same = before == after;
                if let Some(before) = before {
                    index.entry(before).or_default().push(Hit { row, before: true, after: is_same });
                }
                if let Some(after) = after.filter(|_| !is_same) {
                    index.entry(after).or_default().push(Hit { row, before: false, after: true });
                }
            }
            index
        });
        let wanted =
            rows.key.iter().zip(&key).map(|((_, value), &column)| claimed_key(value, &compared.columns[column]));
        Some(Found { table, hits: lookup.get(&wanted.collect::<Vec<_>>()).cloned().unwrap_or_default(), key })
    }
}

/// A text that is the same for all the values that the store takes for equal.
pub(crate) fn claimed_key(value: &Json, column: &Column) -> String {
    if matches!(value, Json::Null) {
        return "\0null".into();
    }
    let text = value.text();
    let number = value.numeral().filter(|_| column.class != Class::Text).and_then(decimal);
    let time = (column.class == Class::Time).then(|| instant(&text)).flatten();
    match (number, time) {
        (Some(number), _) => number.normalized().to_string(),
        (_, Some(time)) => time.unix_timestamp_nanos().to_string(),
        _ if is_uuid(&text) => text.replace('-', "").to_lowercase(),
        _ if column.ignores_case => text.to_lowercase(),
        _ => text,
    }
}

pub(crate) fn stored_key(value: &Stored, column: &Column) -> String {
    const UUID_BYTES: usize = 16;
    match value {
        Stored::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) if bytes.len() != UUID_BYTES => claimed_key(&text.into(), column),
            _ => hex::encode(bytes),
        },
        _ => value.to_json().map_or_else(|| value.to_string(), |json| claimed_key(&json, column)),
    }
}
