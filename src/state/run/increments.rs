//! Works out what a column must be after a run's increments, from what it was before the run.

use std::collections::{HashMap, HashSet};

use bigdecimal::{BigDecimal, Zero};
use compact_str::CompactString;

use super::rewrites::row_of;
use super::step::Step;
use crate::state::changes::finder::{Found, RowFinder};
use crate::state::changes::rows::{ChangeId, Changes};
use crate::state::claims::field::{Field, Test, Total};
use crate::state::claims::{Claim, Rows, Sql};
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::Stored;

/// What a column held before the increments that are being added up.
#[derive(Clone)]
enum Start {
    Unknown,
    /// The row has not changed, so its number was not needed.
    Unchanged,
    Value(BigDecimal),
}

/// Calls may name one row by different keys, which only its change shows.
#[derive(PartialEq, Eq, Hash)]
enum RowId {
    Changed(ChangeId),
    Unchanged(String),
}

#[derive(Default)]
struct RowTotals {
    was_deleted: bool,
    columns: HashMap<CompactString, ColumnTotal>,
    keys: HashSet<String>,
}

struct ColumnTotal {
    start: Start,
    /// The sum of the increments so far.
    sum: BigDecimal,
}

impl ColumnTotal {
    fn starting_at(start: Start) -> Self {
        Self { start, sum: BigDecimal::zero() }
    }

    fn total(&self) -> Total {
        match &self.start {
            Start::Unknown => Total::Unknown,
            Start::Unchanged => Total::Unchanged { is_right: self.sum.is_zero() },
            Start::Value(value) => Total::Value(Box::new(value + &self.sum)),
        }
    }
}

impl RowId {
    fn of(rows: &Rows, finder: &mut RowFinder<'_>) -> Self {
        match finder.find(rows) {
            Some(Found { table, hits, .. }) if hits.len() == 1 => Self::Changed(ChangeId { table, row: hits[0].row }),
            _ => Self::Unchanged(rows.identity()),
        }
    }
}

/// Gives each increment the total that its column must have reached with it.
pub(super) fn add_up(steps: &mut [Step], changes: &Changes) {
    let is_an_increment = |field: &Field| matches!(field.test, Test::Adds(_));
    let parts = steps.iter().flat_map(|step| &step.parts);
    let counted =
        parts.filter(|part| matches!(&part.claim, Claim::Sql(claim) if claim.fields().iter().any(is_an_increment)));
    let mut finder = RowFinder::new(changes);
    let mut totals: HashMap<RowId, RowTotals> =
        counted.filter_map(row_of).map(|rows| (RowId::of(rows, &mut finder), RowTotals::default())).collect();
    if totals.is_empty() {
        return;
    }
    for part in steps.iter_mut().flat_map(|step| &mut step.parts) {
        let Some(row) = row_of(part).and_then(|rows| totals.get_mut(&RowId::of(rows, &mut finder))) else { continue };
        let Claim::Sql(Sql::Row { rows, fields }) = &mut part.claim else {
            *row = RowTotals { was_deleted: true, ..RowTotals::default() };
            continue;
        };
        row.keys.insert(rows.identity());
        for field in fields {
            let number = if field.value == Json::Null {
                Some(BigDecimal::zero())
            } else {
                field.value.numeral().and_then(decimal)
            };
            let Test::Adds(total) = &mut field.test else {
                // An assignment is the new start for the increments after it.
                let start = number.map_or(Start::Unknown, Start::Value);
                row.columns.insert(field.column.clone(), ColumnTotal::starting_at(start));
                continue;
            };
            let column = row.columns.entry(field.column.clone()).or_insert_with(|| {
                ColumnTotal::starting_at(start_of(rows, &field.column, row.was_deleted, changes, &mut finder))
            });
            match number {
                Some(number) => column.sum += number,
                None => column.start = Start::Unknown,
            }
            *total = column.total();
        }
    }
    totals.retain(|_, row| row.keys.len() > 1);
    if !totals.is_empty() {
        hold_to_the_last_total(steps, &totals, &mut finder);
    }
}

/// Gives each increment its column's last total, since a later step excuses an earlier one only under the same key.
fn hold_to_the_last_total(steps: &mut [Step], totals: &HashMap<RowId, RowTotals>, finder: &mut RowFinder<'_>) {
    for part in steps.iter_mut().flat_map(|step| &mut step.parts) {
        let Claim::Sql(Sql::Row { rows, fields }) = &mut part.claim else { continue };
        let Some(row) = totals.get(&RowId::of(rows, finder)) else { continue };
        for field in fields {
            if let (Test::Adds(total), Some(column)) = (&mut field.test, row.columns.get(&field.column)) {
                *total = column.total();
            }
        }
    }
}

/// What a column held before its first increment. A null counts as zero, and a new row has the column's default.
fn start_of(rows: &Rows, column: &str, was_deleted: bool, changes: &Changes, finder: &mut RowFinder<'_>) -> Start {
    let Some(found) = finder.find(rows) else { return Start::Unknown };
    let table = &changes.tables[found.table];
    let Some(index) = table.index_of(column) else { return Start::Unknown };
    if found.hits.is_empty() && !was_deleted {
        return if table.omitted > 0 { Start::Unknown } else { Start::Unchanged };
    }
    let before = found.hits.iter().find_map(|hit| table.rows[hit.row].before.as_ref()).filter(|_| !was_deleted);
    match before.map(|cells| &cells[index]) {
        None if !table.starts_empty(index) => Start::Unknown,
        None | Some(Stored::Null) => Start::Value(BigDecimal::zero()),
        Some(stored) => stored.number().map_or(Start::Unknown, Start::Value),
    }
}
