//! The rows that were added, changed or removed since a snapshot.

use heck::ToSnakeCase;

use crate::state::claims::catalog::{Catalog, Table, find_column};
use crate::state::codes::Reason;
use crate::state::stores::query::{Class, Column};
use crate::state::values::stored::{Stored, instant};

/// A smaller number is an amount, such as the hours in `billed_time`. Julian days and Unix times are larger.
const SMALLEST_TIMESTAMP: u32 = 2_000_000;

pub(crate) struct Changes {
    pub(crate) catalog: Catalog,
    /// Every table that was compared, whether or not it changed.
    pub(crate) tables: Vec<TableChanges>,
    /// The tables that could not be compared, were dropped or have other columns now.
    pub(crate) faults: Vec<Reason>,
    /// What was left out on purpose, in sentences.
    pub(crate) notes: Vec<String>,
}

/// Identifies a changed row by its position in [`Changes`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ChangeId {
    pub(crate) table: usize,
    pub(crate) row: usize,
}

impl Changes {
    pub(crate) fn get(&self, id: ChangeId) -> &Change {
        &self.tables[id.table].rows[id.row]
    }
}

pub(crate) struct TableChanges {
    pub(crate) table: Table,
    pub(crate) columns: Vec<Column>,
    /// The indexes of the columns that tell rows apart. There may be none.
    pub(crate) key: Vec<usize>,
    pub(crate) rows: Vec<Change>,
    /// How many more rows differ than were kept.
    pub(crate) omitted: usize,
}

pub(crate) struct Change {
    /// The row in the snapshot, or `None` if it was added.
    pub(crate) before: Option<Vec<Stored>>,
    /// The row now, or `None` if it was removed.
    pub(crate) after: Option<Vec<Stored>>,
}

impl Change {
    pub(crate) fn is_added(&self) -> bool {
        self.before.is_none()
    }

    /// Whether the row was there both times, and differs.
    pub(crate) fn is_updated(&self) -> bool {
        self.changed().next().is_some()
    }

    /// Whether a column differs, as they all do in a row that was added or removed.
    pub(crate) fn touches(&self, column: usize) -> bool {
        !self.is_updated() || self.changed().any(|index| index == column)
    }

    /// Returns the row as it last was.
    pub(crate) fn latest(&self) -> &[Stored] {
        self.after.as_deref().or(self.before.as_deref()).unwrap_or_default()
    }

    /// The indexes of the columns that differ, in a row that was there both times.
    pub(crate) fn changed(&self) -> impl Iterator<Item = usize> {
        let pairs = self.before.iter().flatten().zip(self.after.iter().flatten());
        pairs.enumerate().filter(|(_, (before, after))| !is_same(before, after)).map(|(index, _)| index)
    }
}

/// JSON that was only written out differently is the same value.
fn is_same(before: &Stored, after: &Stored) -> bool {
    before == after
        || (before.is_a_float() && before.to_string() == after.to_string())
        || before.structure().is_some_and(|structure| Some(structure) == after.structure())
}

impl TableChanges {
    pub(crate) fn index_of(&self, column: &str) -> Option<usize> {
        find_column(self.columns.iter().map(|column| column.name.as_str()), column)
    }

    /// Whether a column is null or zero in a row whose INSERT leaves it out.
    pub(crate) fn starts_empty(&self, index: usize) -> bool {
        let name = &self.columns[index].name;
        !self.key.contains(&index) && !self.table.generated.contains(name) && !self.table.defaulted.contains(name)
    }

    /// The changed columns that need a claim.
    pub(crate) fn columns_to_explain<'a>(&'a self, change: &'a Change) -> impl Iterator<Item = usize> + 'a {
        change.changed().filter(|&index| !self.is_bookkeeping(change, index))
    }

    /// Whether a changed column is one that a store keeps up by itself: computed, a timestamp or a version counter.
    fn is_bookkeeping(&self, change: &Change, index: usize) -> bool {
        let (Some(before), Some(after)) = (&change.before, &change.after) else { return false };
        let column = &self.columns[index];
        let before = &before[index];
        let after = &after[index];
        let name = column.name.to_snake_case();
        let words: Vec<&str> = name.split('_').collect();
        let is_a_time = match after {
            Stored::Time(_) => true,
            Stored::Text(text) if instant(text).is_some() => true,
            _ => after.number().is_some_and(|number| number >= SMALLEST_TIMESTAMP),
        };
        let has_counted_up = after.number().is_some_and(|after| after.is_integer() && Some(after) > before.number());
        self.table.generated.contains(&column.name)
            || (is_a_time && is_a_timestamp_name(&words, column.class))
            || (has_counted_up && is_a_version_name(&words))
    }

    /// The row's key, or else all its values.
    pub(crate) fn describe(&self, change: &Change) -> String {
        let all: Vec<usize> = (0..self.columns.len()).collect();
        let indexes = if self.key.is_empty() { &all } else { &self.key };
        let pair = |&index: &usize| {
            let name = &self.columns[index].name;
            format!("{name} = {}", change.latest()[index].shown(name))
        };
        indexes.iter().map(pair).collect::<Vec<_>>().join(", ")
    }
}

/// `updated_at` and `closed_at` record when something was done. `due_at` and `expires_at` are data.
fn is_a_timestamp_name(words: &[&str], class: Class) -> bool {
    const WRITES: [&str; 6] = ["updated", "modified", "changed", "edited", "touched", "synced"];
    const TIMES: [&str; 7] = ["at", "on", "time", "timestamp", "ts", "date", "utc"];
    // A soft deletion or a new appointment is the very change that needs a call.
    const DATA: [&str; 7] = ["deleted", "removed", "archived", "scheduled", "planned", "expected", "estimated"];
    let is_past =
        |word: &str| (word.ends_with("ed") || ["seen", "sent", "paid"].contains(&word)) && !DATA.contains(&word);
    match words {
        ["mtime" | "timestamp" | "ts"] | ["last", "update" | "change" | "activity", ..] => true,
        [.., "update" | "modify" | "modification", time] if TIMES.contains(time) => true,
        [.., word, time] if TIMES.contains(time) => is_past(word),
        [word] | ["last" | "date" | "time", word] => WRITES.contains(word) || (class == Class::Time && is_past(word)),
        _ => false,
    }
}

fn is_a_version_name(words: &[&str]) -> bool {
    matches!(
        words,
        ["version" | "revision" | "rev" | "rowversion"]
            | ["lock" | "row" | "record" | "entity", "version" | "revision"]
            | ["version" | "revision", "id" | "no" | "num" | "number"]
    )
}
