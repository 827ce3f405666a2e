//! The events and the registry with which an ordinary check replays the inferred units.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, HashMap};

use super::entry::{constant, entry, object, pointer, related, statement, verification_of};
use super::unit::{Binding, Operation, Relation, Row, Unit};
use crate::state::logs::events;
use crate::state::values::json::{Json, pointer_step};
use crate::support::canonical::pretty;

/// The tool of every replayed call starts with this, which also shows who wrote a file.
pub(super) const TOOL_PREFIX: &str = "quick:";

/// Assignments to one row become one unit, in the place of the first, because a store shows only the last state.
pub(super) fn fold<'a>(units: impl Iterator<Item = (&'a str, Unit<'a>)>) -> Vec<(&'a str, Unit<'a>)> {
    let mut folded = Vec::<(_, Unit<'_>)>::new();
    let mut index_by_row = HashMap::new();
    for (tool, unit) in units {
        let Unit::Row(mut row) = unit else {
            // A statement may write any row, so nothing is moved across it.
            if matches!(unit, Unit::Statement(_)) {
                index_by_row.clear();
            }
            folded.push((tool, unit));
            continue;
        };
        let name = row.rows_with(&row.key).identity();
        if row.fields.iter().any(|field| field.is_relative() || field.relation == Relation::Contains) {
            index_by_row.remove(&name);
            folded.push((tool, Unit::Row(row)));
            continue;
        }
        match index_by_row.entry(name) {
            Vacant(slot) => {
                slot.insert(folded.len());
                folded.push((tool, Unit::Row(row)));
            }
            Occupied(slot) => {
                if let Unit::Row(earlier @ Row { operation: Operation::Write, .. }) = &folded[*slot.get()].1 {
                    let kept: Vec<_> =
                        earlier.fields.iter().filter(|field| !row.has_field(field.column)).cloned().collect();
                    row.fields.extend(kept);
                }
                folded[*slot.get()] = (tool, Unit::Row(row));
            }
        }
    }
    folded
}

/// What makes two units need different entries.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shape<'a> {
    Row { table: &'a str, operation: Operation, key: Vec<(&'a str, bool)>, relations: Vec<(&'a str, Relation)> },
    Statement,
}

/// The text of a registry, and of events that have one call for each mapped unit.
pub(super) struct Replay {
    pub(super) registry: String,
    pub(super) events: String,
}

impl Replay {
    pub(super) fn of<'a>(workflow: &str, units: impl Iterator<Item = &'a Unit<'a>>) -> Self {
        let mut entries = BTreeMap::new();
        let mut lines = String::new();
        let values =
            |bindings: &[Binding<'_>]| object(bindings.iter().map(|binding| (binding.column, binding.value.clone())));
        let replayed = units.filter_map(|unit| match unit {
            Unit::Row(row) => {
                let fields = if row.operation == Operation::Write { &row.fields[..] } else { &[] };
                Some((unit, shape_of(row), object([("key", values(&row.key)), ("fields", values(fields))])))
            }
            Unit::Statement(sql) => Some((unit, Shape::Statement, object([("sql", sql.value.clone())]))),
            Unit::Unmapped(_) => None,
        });
        for (seq, (unit, shape, params)) in replayed.enumerate() {
            let number = entries.len();
            let entry: &Json = entries.entry(shape).or_insert_with(|| {
                let (verification, template) = match unit {
                    Unit::Row(row) => verification(row),
                    _ => (statement("/sql"), "Runs {/sql}".into()),
                };
                entry(&format!("{TOOL_PREFIX}{number}"), &template, Vec::new(), verification)
            });
            events::write_call(&mut lines, workflow, seq, entry.str_member("toolId"), params);
        }
        Self { registry: pretty(&entries.into_values().collect::<Vec<_>>()), events: lines }
    }
}

fn shape_of<'a>(row: &Row<'a>) -> Shape<'a> {
    let is_plain = row.fields.iter().all(|field| field.relation == Relation::Equals);
    let relations = row.fields.iter().filter(|_| !is_plain).map(|field| (field.column, field.relation)).collect();
    let key = row.key.iter().map(|key| (key.column, key.value == Json::Null)).collect();
    Shape::Row { table: &row.table.name, operation: row.operation, key, relations }
}

fn verification(row: &Row<'_>) -> (Json, String) {
    let at = |holder: &str, column: &str| pointer(&format!("/{holder}{}", pointer_step(column)));
    // A pointer to null finds nothing, so a null in a key is a constant.
    let source = |key: &Binding<'_>| if key.value == Json::Null { constant(Json::Null) } else { at("key", key.column) };
    let required_fields = if row.fields.iter().all(|field| field.relation == Relation::Equals) {
        pointer("/fields")
    } else {
        let columns =
            row.fields.iter().map(|field| (field.column, related(field.relation, at("fields", field.column))));
        object([("columns", object(columns))])
    };
    verification_of(row, row.key.iter().map(source).collect(), required_fields)
}
