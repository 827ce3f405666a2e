//! Which tables and columns of a shared database are the agent's.

use serde::{Deserialize, Serialize};

use crate::state::claims::catalog::Table;
use crate::state::refusal::{Refusal, RefusalCode};

/// The part of a database in which every change must have a call. The default is all of it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Scope {
    /// Only these tables, unless it is empty.
    pub tables: Vec<String>,
    /// Each is `TABLE`, `TABLE.COLUMN` or `*.COLUMN`.
    pub ignore: Vec<String>,
}

impl Scope {
    pub(crate) fn is_everything(&self) -> bool {
        self.tables.is_empty() && self.ignore.is_empty()
    }

    /// Whether this leaves out all that the other does.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        let has_its_tables = !self.tables.is_empty() && self.tables.iter().all(|table| other.tables.contains(table));
        (other.tables.is_empty() || has_its_tables) && other.ignore.iter().all(|name| self.ignore.contains(name))
    }

    pub(super) fn has_table(&self, table: &Table) -> bool {
        let is_named = |name: &String| table.is_named(name);
        (self.tables.is_empty() || self.tables.iter().any(is_named)) && !self.ignore.iter().any(is_named)
    }

    pub(super) fn has_column(&self, table: &Table, column: &str) -> bool {
        !self.ignore.iter().any(|pattern| names_column(pattern, table, column))
    }

    /// A misspelt name in `tables` would leave the real table unwatched, so every name must be known.
    pub(super) fn check(&self, tables: &[&Table]) -> Result<(), Refusal> {
        let is_a_table = |name: &str| tables.iter().any(|table| table.is_named(name));
        let is_a_column = |pattern: &str| {
            tables.iter().any(|table| table.columns.iter().any(|column| names_column(pattern, table, column)))
        };
        let fault = if let Some(name) = self.tables.iter().find(|name| !is_a_table(name)) {
            format!("The database has no table {name}. Correct --tables.")
        } else if let Some(name) = self.ignore.iter().find(|name| !is_a_table(name) && !is_a_column(name)) {
            format!("The database has no table or column {name}. Correct --ignore.")
        } else {
            return Ok(());
        };
        Err(RefusalCode::CliUsage.because(fault))
    }

    /// What is left out, in sentences.
    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let lists = [("Only these tables were compared", &self.tables), ("Changes were ignored in", &self.ignore)];
        let given = lists.into_iter().filter(|(_, names)| !names.is_empty());
        given.map(|(label, names)| format!("{label}: {}.", names.join(", ")))
    }
}

fn names_column(pattern: &str, table: &Table, column: &str) -> bool {
    pattern.rsplit_once('.').is_some_and(|(owner, name)| name == column && (owner == "*" || table.is_named(owner)))
}
