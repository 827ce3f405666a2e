//! Compares the claims with the rows that changed: every change needs a call, and every call its change.

use std::collections::{BTreeMap, BTreeSet};

use super::step::Step;
use crate::state::changes::finder::{Found, Hit, RowFinder, claimed_key};
use crate::state::changes::rows::{Change, Changes, TableChanges};
use crate::state::claims::field::Field;
use crate::state::claims::part::{Part, Remark};
use crate::state::claims::{Claim, Effect, Operator, Rows, Sql};
use crate::state::codes::{self, Reason};
use crate::state::values::stored::Stored;
use crate::support::text::some_of;

/// This many unexplained rows of a table are named. The rest are only counted.
const MOST_NAMED: usize = 100;

/// How much of one changed row the claims explain.
#[derive(Clone, Default)]
pub(super) struct Explained {
    pub(super) whole: bool,
    /// Some claim is about this row.
    pub(super) is_named: bool,
    pub(super) columns: BTreeSet<usize>,
}

/// Marks the claims that already held, and returns a reason for each change that no claim explains.
/// `replayed` has the tables whose statements have been accounted for already.
pub(super) fn account(steps: &mut [Step], changes: &Changes, replayed: BTreeMap<usize, Vec<Explained>>) -> Vec<Reason> {
    let mut finder = RowFinder::new(changes);
    let mut explained: Vec<_> =
        changes.tables.iter().map(|table| vec![Explained::default(); table.rows.len()]).collect();
    for part in steps.iter_mut().flat_map(|step| &mut step.parts) {
        let Claim::Sql(claim) = &part.claim else { continue };
        let is_open = |rows: &Rows| finder.table_of(rows).is_some_and(|table| !replayed.contains_key(&table));
        let Some(found) = rows_of(claim).filter(is_open).and_then(|rows| finder.find(&rows)) else { continue };
        let table = &changes.tables[found.table];
        let has_a_change = explain(part, claim, &found, table, &mut explained[found.table]);
        if table.omitted > 0 || !part.faults.is_empty() {
            continue;
        }
        if has_a_change {
            part.faults.extend(unset_clock(part, &found.hits, table));
        } else {
            judge_without_a_change(part, table);
        }
    }
    for (table, rows) in replayed {
        explained[table] = rows;
    }
    changes.tables.iter().zip(&explained).flat_map(|(table, explained)| unexplained(table, explained)).collect()
}

/// Judges a claim that holds, but for which the run changed nothing. That is enough unless it promised something new.
pub(super) fn judge_without_a_change(part: &mut Part, table: &TableChanges) {
    if !part.faults.is_empty() {
        return;
    }
    let fault = match &part.claim {
        Claim::Sql(Sql::Bulk { effect: Effect::Insert { .. }, .. }) => {
            Some(codes::CHANGE_MISSING.because("Such a row is there, but none was added"))
        }
        // It would have moved each row out of its own condition, so no row can have met that.
        Claim::Sql(Sql::Bulk { rows, effect: Effect::Update(fields) }) if moves_rows_out(rows, fields, table) => None,
        _ => unset_clock(part, &[], table),
    };
    if fault.is_none() {
        part.remark = Some(Remark::AlreadyHeld);
    }
    part.faults.extend(fault);
}

/// Whether an UPDATE gives a column of its condition another value than the one that it asks for.
fn moves_rows_out(rows: &Rows, fields: &[Field], table: &TableChanges) -> bool {
    rows.key.iter().any(|(name, wanted)| {
        let Some(column) = table.index_of(name).map(|index| &table.columns[index]) else { return false };
        let assigned = fields.iter().find(|field| field.column == *name);
        assigned.is_some_and(|field| claimed_key(&field.value, column) != claimed_key(wanted, column))
    })
}

/// The fault of a column that the claim sets to the time, and that has a new value in none of these rows.
fn unset_clock(part: &Part, hits: &[Hit], table: &TableChanges) -> Option<Reason> {
    let is_set = |change: &Change, index: usize| {
        change.touches(index) && change.after.as_ref().is_none_or(|cells| cells[index] != Stored::Null)
    };
    let is_unset = |index: usize| !hits.iter().any(|hit| is_set(&table.rows[hit.row], index));
    let column = part.clocks().iter().find(|column| table.index_of(column).is_some_and(is_unset))?;
    Some(codes::CHANGE_MISSING.because(format!("{column} was not set to the time")))
}

/// The rows whose changes a claim can explain. A bound or a join says too little about any one row.
fn rows_of(claim: &Sql) -> Option<Rows> {
    match claim {
        Sql::Row { rows, .. } | Sql::Related(rows) | Sql::Bulk { rows, .. } => Some(rows.clone()),
        Sql::Absent { rows, filter } => Some(Rows { table: rows.table.clone(), key: [&rows.key[..], filter].concat() }),
        Sql::Aggregate { rows, expect, .. } => {
            (expect.op == Operator::Eq && !rows.key.is_empty()).then(|| rows.clone())
        }
        Sql::JoinCount { .. } | Sql::NoOrphans { .. } => None,
    }
}

/// Notes what a claim explains, and returns whether it has any change of its own.
fn explain(part: &Part, claim: &Sql, found: &Found, table: &TableChanges, explained: &mut [Explained]) -> bool {
    let mut has_a_change = false;
    for hit in &found.hits {
        let change = &table.rows[hit.row];
        let explained = &mut explained[hit.row];
        let is_removed = change.after.is_none();
        let mut columns = found.key.clone();
        let whole = match claim {
            Sql::Row { fields, .. } => {
                columns.extend(fields.iter().filter_map(|field| table.index_of(&field.column)));
                change.is_added() && !part.is_an_update()
            }
            // A row that is still there was made anew, or else the claim fails.
            Sql::Absent { .. } | Sql::Bulk { effect: Effect::Delete, .. } => hit.before && (is_removed || hit.after),
            Sql::Bulk { effect: Effect::Update(fields), .. } => {
                let located = fields.iter().filter_map(|field| Some((field, table.index_of(&field.column)?)));
                columns = located.filter(|(field, at)| field.holds(&change.latest()[*at])).map(|(_, at)| at).collect();
                false
            }
            // Each such claim is about one new row, so that a row written twice shows.
            Sql::Related(_) | Sql::Bulk { effect: Effect::Insert { .. }, .. } => {
                if has_a_change || hit.before || explained.whole {
                    continue;
                }
                change.is_added()
            }
            Sql::Aggregate { sum, .. } => {
                columns.extend(sum.as_deref().and_then(|column| table.index_of(column)));
                change.is_added() || is_removed
            }
            Sql::JoinCount { .. } | Sql::NoOrphans { .. } => continue,
        };
        columns.extend(part.clocks().iter().filter_map(|column| table.index_of(column)));
        has_a_change |= whole || change.changed().any(|index| columns.contains(&index));
        explained.whole |= whole;
        explained.is_named = true;
        explained.columns.extend(columns);
    }
    has_a_change
}

fn unexplained(table: &TableChanges, explained: &[Explained]) -> Vec<Reason> {
    let name = &table.table.name;
    let rows = table.rows.iter().zip(explained);
    let mut faults = rows.filter_map(|(change, explained)| Some((change, fault(table, change, explained)?)));
    let named = faults.by_ref().take(MOST_NAMED);
    let mut reasons: Vec<_> =
        named.map(|(change, fault)| codes::UNEXPLAINED_CHANGE.because(fault).found(table.describe(change))).collect();
    match (faults.count(), table.omitted) {
        (0, 0) => {}
        (0, omitted) if reasons.is_empty() => {
            let fault = format!("{omitted} more rows of {name} changed than can be compared");
            reasons.push(codes::TABLE_NOT_COMPARED.because(fault));
        }
        (more, omitted) => {
            reasons.push(codes::UNEXPLAINED_CHANGE.because(format!("{} more rows of {name} changed", more + omitted)));
        }
    }
    reasons
}

fn fault(table: &TableChanges, change: &Change, explained: &Explained) -> Option<String> {
    let name = &table.table.name;
    if explained.whole {
        return None;
    } else if change.is_added() {
        return Some(format!("No call accounts for a row that was added to {name}"));
    } else if change.after.is_none() {
        return Some(format!("No call accounts for a row that was removed from {name}"));
    }
    // A timestamp needs no claim of its own, but in a row that no call names it still shows a write.
    let mut indexes: Vec<_> =
        table.columns_to_explain(change).filter(|index| !explained.columns.contains(index)).collect();
    if indexes.is_empty() && !explained.is_named {
        indexes.extend(change.changed());
    }
    let columns = some_of(indexes.iter().map(|&index| &table.columns[index].name));
    (!indexes.is_empty()).then(|| format!("No call accounts for a change to {columns} in a row of {name}"))
}
