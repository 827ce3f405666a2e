//! With a before state: decides for each call whether it has a change, row by row.

use std::collections::{BTreeMap, HashSet};

use super::by_name::{Table, Write};
use super::columns::RowHistory;
use super::locate::{Locator, not_found, rows_mut, values_of};
use super::row_write::{RowWrite, UnitId, without_a_change};
use super::scalars::{scalars, texts};
use super::unit::{Argument, Binding, History, Operation, Row, Source, Unit};
use super::words::{is_an_explanation, words};
use crate::state::changes::rows::{ChangeId, Changes};
use crate::state::codes;
use crate::support::text::some_of;

/// Rows are the same if they have the same change, or else the same key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RowIdentity {
    Changed(ChangeId),
    Unchanged(String),
}

pub(super) fn attribute<'a>(
    writes: &mut [Write<'a>],
    changes: &'a Changes,
    tables: &'a [Table],
    locator: &Locator<'a>,
) {
    let mut by_row: BTreeMap<RowIdentity, Vec<RowWrite<'_, 'a>>> = BTreeMap::new();
    let mut settled: Vec<(UnitId, Unit<'a>)> = Vec::new();
    for (call, write) in writes.iter().enumerate() {
        for (unit, row) in write.units.iter().enumerate() {
            let Unit::Row(row) = row else { continue };
            let id = UnitId { call, unit };
            let verbs = write.tool.verbs;
            if !locator.is_compared(row) {
                settled.extend(row.why_unmapped_without_before(verbs).map(|reason| (id, Unit::Unmapped(reason))));
            } else if row.key.is_empty() {
                settled.push((id, Unit::Unmapped(not_found(row, verbs.creates))));
            } else {
                let name = row
                    .change
                    .map_or_else(|| RowIdentity::Unchanged(row.rows_with(&row.key).identity()), RowIdentity::Changed);
                let history = match row.change.map(|id| changes.get(id)) {
                    Some(change) if change.is_added() => History::Added,
                    Some(change) if change.is_updated() => History::Updated,
                    _ => History::Unseen,
                };
                let row = Row { history, ..row.clone() };
                let row_write = RowWrite { write, id, is_vague: row.says_too_little(verbs), row, unmapped: None };
                by_row.entry(name).or_default().push(row_write);
            }
        }
    }
    for (name, mut row_writes) in by_row {
        let table =
            tables.iter().find(|table| table.stored.is_same(row_writes[0].row.table)).expect("it is the row's own");
        match name {
            RowIdentity::Changed(id) => {
                RowHistory::new(&mut row_writes, &changes.tables[id.table], changes.get(id), table).attribute();
            }
            RowIdentity::Unchanged(_) => judge_unchanged(&mut row_writes, table),
        }
        for row_write in row_writes {
            settled.push((row_write.id, row_write.unmapped.map_or(Unit::Row(row_write.row), Unit::Unmapped)));
        }
    }
    for (UnitId { call, unit }, settled) in settled {
        writes[call].units[unit] = settled;
    }
    for write in writes {
        let is_empty_side_effect = |row: &Row<'_>| {
            let was_only_changed = row.change.is_some_and(|id| changes.get(id).is_updated());
            row.is_a_side_effect && row.fields.is_empty() && was_only_changed
        };
        write.units.retain(|unit| !matches!(unit, Unit::Row(row) if is_empty_side_effect(row)));
        flag_unseen_arguments(write, changes);
    }
}

/// Judges the calls on a row that has not changed. Such a row verifies a call only if the call's values were there
/// already.
fn judge_unchanged<'a>(row_writes: &mut [RowWrite<'_, 'a>], table: &'a Table) {
    for call_index in 0..row_writes.len() {
        if !row_writes[call_index].is_vague {
            continue;
        }
        let reported = row_writes[call_index].reported_row(table);
        let values: HashSet<String> = reported.iter().flat_map(|binding| texts(&binding.value)).collect();
        let given = row_writes[call_index].row.unbound.iter().filter(|argument| !is_an_explanation(argument.name));
        let given: Vec<String> = given.flat_map(|argument| texts(argument.value)).collect();
        let verbs = row_writes[call_index].write.tool.verbs;
        if !given.is_empty() && given.iter().all(|text| values.contains(text)) && !verbs.moves_state && !verbs.counts()
        {
            let row = &mut row_writes[call_index].row;
            let new: Vec<_> = reported.into_iter().filter(|binding| !row.has_field(binding.column)).collect();
            row.fields.extend(new);
            row.unbound.clear();
        } else {
            row_writes[call_index].unmapped = Some(without_a_change(row_writes, call_index));
        }
    }
}

/// A call that was matched by values alone is verified only if all of its values are found. Half of it could be lost.
fn flag_unseen_arguments(write: &mut Write<'_>, changes: &Changes) {
    let is_by_name = |row: &Row<'_>| {
        let is_named_table = write.tool.named.iter().any(|table| table.stored.is_same(row.table));
        let is_named_alike =
            |field: &Binding<'_>| field.argument().is_some_and(|argument| words(argument.name) == words(field.column));
        let has_named_field = row.fields.iter().any(is_named_alike);
        let has_named_key = row.key.iter().all(|key| !matches!(key.source, Source::Observed));
        row.change.is_none()
            || row.is_listed
            || (is_named_table && (has_named_field || (row.operation == Operation::Delete && has_named_key)))
    };
    let rows: Vec<&Row<'_>> = write.units.iter().filter_map(Unit::row).collect();
    if rows.len() < write.units.len() || rows.iter().any(|row| is_by_name(row)) {
        return;
    }
    let bindings = rows.iter().flat_map(|row| row.fields.iter().chain(&row.key));
    let mut seen: HashSet<String> = bindings.flat_map(|binding| texts(&binding.value)).collect();
    seen.extend(rows.iter().filter_map(|row| row.change).flat_map(|id| values_of(changes.get(id))));
    let is_unseen = |argument: &&Argument<'_>| {
        !is_an_explanation(argument.name)
            && scalars(argument.name, argument.value).iter().any(|scalar| !seen.contains(&scalar.text))
    };
    let unseen = some_of(write.arguments.iter().filter(is_unseen).map(|argument| argument.name));
    if unseen.is_empty() {
        rows_mut(&mut write.units).for_each(|row| row.unbound.retain(|argument| is_an_explanation(argument.name)));
    } else {
        write.units.push(Unit::Unmapped(
            codes::MAPPING_LOW_CONFIDENCE.because(format!("No changed row has the value of {unseen}")),
        ));
    }
}
