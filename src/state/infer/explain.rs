//! With a before state: decides for each call whether it has a change, row by row.

use std::collections::{BTreeMap, HashSet};

use super::by_name::{Table, Write};
use super::columns::History;
use super::leaves::{leaves, texts};
use super::locate::{Locator, not_found, rows_mut, values_of};
use super::unit::{Argument, Deed, Row, Source, Unit};
use super::visit::{Visit, without_a_change};
use super::words::{is_an_explanation, words};
use crate::state::changes::rows::Changes;
use crate::state::codes;
use crate::support::text::some_of;

/// Rows are the same if they have the same change, or else the same key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RowName {
    Changed((usize, usize)),
    Unchanged(String),
}

pub(super) fn explain<'a>(writes: &mut [Write<'a>], changes: &'a Changes, tables: &'a [Table], locator: &Locator<'a>) {
    let mut by_row: BTreeMap<RowName, Vec<Visit<'_, 'a>>> = BTreeMap::new();
    let mut settled: Vec<((usize, usize), Unit<'a>)> = Vec::new();
    for (call, write) in writes.iter().enumerate() {
        for (unit, row) in write.units.iter().enumerate() {
            let Unit::Row(row) = row else { continue };
            let verbs = write.tool.verbs;
            if !locator.is_compared(row) {
                settled.extend(row.doubt_without_before(verbs).map(|reason| ((call, unit), Unit::Doubt(reason))));
            } else if row.key.is_empty() {
                settled.push(((call, unit), Unit::Doubt(not_found(row, verbs.creates))));
            } else {
                let name =
                    row.change.map_or_else(|| RowName::Unchanged(row.rows_with(&row.key).identity()), RowName::Changed);
                let visit = Visit {
                    write,
                    at: (call, unit),
                    row: row.clone(),
                    is_vague: row.says_too_little(verbs),
                    doubt: None,
                };
                by_row.entry(name).or_default().push(visit);
            }
        }
    }
    for (name, mut visits) in by_row {
        let table = tables.iter().find(|table| table.stored.is_same(visits[0].row.table)).expect("it is the row's own");
        match name {
            RowName::Changed((compared, row)) => {
                let compared = &changes.tables[compared];
                History::new(&mut visits, compared, &compared.rows[row], table).explain();
            }
            RowName::Unchanged(_) => judge_unchanged(&mut visits, table),
        }
        settled
            .extend(visits.into_iter().map(|visit| (visit.at, visit.doubt.map_or(Unit::Row(visit.row), Unit::Doubt))));
    }
    for ((call, unit), settled) in settled {
        writes[call].units[unit] = settled;
    }
    for write in writes {
        let is_empty_side_effect = |row: &Row<'_>| {
            let was_only_changed =
                row.change.is_some_and(|(table, at)| changes.tables[table].rows[at].changed().next().is_some());
            row.is_a_side_effect && row.fields.is_empty() && was_only_changed
        };
        write.units.retain(|unit| !matches!(unit, Unit::Row(row) if is_empty_side_effect(row)));
        doubt_unseen_arguments(write, changes);
    }
}

/// A row that is as it was bears out a call only if the call's values were there already.
fn judge_unchanged<'a>(visits: &mut [Visit<'_, 'a>], table: &'a Table) {
    for at in 0..visits.len() {
        if !visits[at].is_vague {
            continue;
        }
        let reported = visits[at].reported_row(table);
        let values: HashSet<String> = reported.iter().flat_map(|binding| texts(&binding.value)).collect();
        let given = visits[at].row.unbound.iter().filter(|argument| !is_an_explanation(argument.name));
        let given: Vec<String> = given.flat_map(|argument| texts(argument.value)).collect();
        let verbs = visits[at].write.tool.verbs;
        if !given.is_empty() && given.iter().all(|text| values.contains(text)) && !verbs.moves_state && !verbs.counts()
        {
            let row = &mut visits[at].row;
            let new: Vec<_> = reported.into_iter().filter(|binding| !row.has_field(binding.column)).collect();
            row.fields.extend(new);
            row.unbound.clear();
        } else {
            visits[at].doubt = Some(without_a_change(visits, at));
        }
    }
}

/// A call that was matched by values alone is verified only if all of its values are found. Half of it could be lost.
fn doubt_unseen_arguments(write: &mut Write<'_>, changes: &Changes) {
    let is_by_name = |row: &Row<'_>| {
        let is_named_table = write.tool.named.iter().any(|table| table.stored.is_same(row.table));
        let has_named_field = row
            .fields
            .iter()
            .any(|field| field.argument().is_some_and(|argument| words(argument.name) == words(field.column)));
        let has_named_key = row.key.iter().all(|key| !matches!(key.source, Source::Observed));
        row.change.is_none()
            || row.is_listed
            || (is_named_table && (has_named_field || (row.deed == Deed::Delete && has_named_key)))
    };
    let rows: Vec<&Row<'_>> =
        write.units.iter().filter_map(|unit| if let Unit::Row(row) = unit { Some(row) } else { None }).collect();
    if rows.len() < write.units.len() || rows.iter().any(|row| is_by_name(row)) {
        return;
    }
    let mut seen: HashSet<String> = rows
        .iter()
        .flat_map(|row| row.fields.iter().chain(&row.key))
        .flat_map(|binding| texts(&binding.value))
        .collect();
    seen.extend(
        rows.iter().filter_map(|row| row.change).flat_map(|(table, row)| values_of(&changes.tables[table].rows[row])),
    );
    let is_unseen = |argument: &&Argument<'_>| {
        !is_an_explanation(argument.name)
            && leaves(argument.name, argument.value).iter().any(|leaf| !seen.contains(&leaf.text))
    };
    let unseen = some_of(write.arguments.iter().filter(is_unseen).map(|argument| argument.name));
    if unseen.is_empty() {
        rows_mut(&mut write.units).for_each(|row| row.unbound.retain(|argument| is_an_explanation(argument.name)));
    } else {
        write.units.push(Unit::Doubt(
            codes::MAPPING_LOW_CONFIDENCE.because(format!("No changed row has the value of {unseen}")),
        ));
    }
}
