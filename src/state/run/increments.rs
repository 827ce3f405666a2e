//! Works out what a column must be after a run's increments, from what it was before the run.

use std::collections::{HashMap, HashSet};

use bigdecimal::{BigDecimal, Zero};
use compact_str::CompactString;

use super::rewrites::row_of;
use super::step::Step;
use crate::state::changes::finder::RowFinder;
use crate::state::changes::rows::Changes;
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

#[derive(Default)]
struct RowTotals {
    was_deleted: bool,
    columns: HashMap<CompactString, ColumnTotal>,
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
}

/// Gives each increment the total that its column must have reached with it.
pub(super) fn add_up(steps: &mut [Step], changes: &Changes) {
    let is_an_increment = |field: &Field| matches!(field.test, Test::Adds(_));
    let parts = steps.iter().flat_map(|step| &step.parts);
    let counted =
        parts.filter(|part| matches!(&part.claim, Claim::Sql(claim) if claim.fields().iter().any(is_an_increment)));
    let counted: HashSet<String> = counted.filter_map(row_of).map(Rows::identity).collect();
    if counted.is_empty() {
        return;
    }
    let mut finder = RowFinder::new(changes);
    let mut totals = HashMap::<String, RowTotals>::new();
    for part in steps.iter_mut().flat_map(|step| &mut step.parts) {
        let Some(name) = row_of(part).map(Rows::identity).filter(|name| counted.contains(name)) else { continue };
        let row = totals.entry(name).or_default();
        let Claim::Sql(Sql::Row { rows, fields }) = &mut part.claim else {
            *row = RowTotals { was_deleted: true, ..RowTotals::default() };
            continue;
        };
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
            let ColumnTotal { start, sum } = row.columns.entry(field.column.clone()).or_insert_with(|| {
                ColumnTotal::starting_at(start_of(rows, &field.column, row.was_deleted, changes, &mut finder))
            });
            match number {
                Some(number) => *sum += number,
                None => *start = Start::Unknown,
            }
            *total = match start {
                Start::Unknown => Total::Unknown,
                Start::Unchanged => Total::Unchanged { is_right: sum.is_zero() },
                Start::Value(value) => Total::Value(Box::new(&*value + &*sum)),
            };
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
