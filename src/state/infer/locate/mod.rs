//! With a before state: finds the changed rows that belong to each call.

mod side_effects;

use std::collections::{HashMap, HashSet};

use super::by_name::{Table, Write};
use super::scalars::{Scalar, parsed, scalars, texts};
use super::unit::{Argument, Binding, Operation, Relation, Row, Source, Unit};
use super::words::{is_a_destination, is_a_source, is_an_id, mentions, words};
use crate::state::changes::finder::RowFinder;
use crate::state::changes::rows::{Change, ChangeId, Changes, TableChanges};
use crate::state::codes::{self, Reason};
use crate::state::values::json::Json;
use crate::state::values::stored::Stored;

/// A value that this many new rows have says nothing about any one of them.
const MOST_ROWS_WITH_A_VALUE: usize = 1000;

pub(super) struct Locator<'a> {
    changes: &'a Changes,
    /// The table of each of the changes' tables.
    tables: Vec<&'a Table>,
    finder: RowFinder<'a>,
    /// The rows by each value of their keys.
    by_key: HashMap<String, Vec<ChangeId>>,
    /// The rows that were added or removed, by each of their values.
    by_value: HashMap<String, Vec<ChangeId>>,
    /// The rows that some call has added or removed. One call adds one row, so a second copy stays unexplained.
    taken: HashSet<ChangeId>,
}

impl<'a> Locator<'a> {
    pub(super) fn new(changes: &'a Changes, tables: &'a [Table]) -> Self {
        let own = |compared: &TableChanges| tables.iter().find(|table| table.stored.is_same(&compared.table));
        let tables = changes.tables.iter().map(|compared| own(compared).expect("both come from one catalog")).collect();
        let mut by_key = HashMap::<_, Vec<_>>::new();
        let mut by_value = HashMap::<_, Vec<_>>::new();
        for (table, compared) in changes.tables.iter().enumerate() {
            for (row, change) in compared.rows.iter().enumerate() {
                for text in compared.key.iter().flat_map(|&index| texts(&parsed(&change.latest()[index]))) {
                    by_key.entry(text).or_default().push(ChangeId { table, row });
                }
                let is_whole = change.before.is_none() || change.after.is_none();
                for text in is_whole.then(|| values_of(change)).into_iter().flatten() {
                    by_value.entry(text).or_default().push(ChangeId { table, row });
                }
            }
        }
        Self { changes, tables, finder: RowFinder::new(changes), by_key, by_value, taken: HashSet::new() }
    }

    /// The surest matches are made first, so that a looser one cannot take their rows.
    pub(super) fn locate(&mut self, writes: &mut [Write<'a>], tables_of_failed_calls: &[&Table]) {
        for write in writes.iter_mut() {
            self.by_key(write);
        }
        for write in writes.iter_mut() {
            self.by_fields(write);
        }
        for write in writes.iter_mut() {
            self.by_values(write);
        }
        for write in writes.iter_mut() {
            self.add_side_effects(write, tables_of_failed_calls);
        }
    }

    pub(super) fn is_compared(&self, row: &Row<'_>) -> bool {
        self.changes.tables.iter().any(|compared| compared.table.is_same(row.table))
    }

    fn change(&self, id: ChangeId) -> &'a Change {
        self.changes.get(id)
    }

    fn by_key(&mut self, write: &mut Write<'a>) {
        for row in rows_mut(&mut write.units).filter(|row| !row.key.is_empty()) {
            let Some(found) = self.finder.find(&row.rows_with(&row.key)) else { continue };
            let hit =
                found.hits.iter().find(|hit| if row.operation == Operation::Delete { hit.before } else { hit.after });
            row.change = hit.map(|hit| ChangeId { table: found.table, row: hit.row });
            self.taken.extend(row.change.filter(|_| write.tool.verbs.creates || row.operation == Operation::Delete));
        }
    }

    /// A call that gives no key is matched to a row that has all its values.
    fn by_fields(&mut self, write: &mut Write<'a>) {
        let mut replaced = Vec::new();
        for row in rows_mut(&mut write.units).filter(|row| row.key.is_empty()) {
            let given: Vec<_> = row.fields.iter().filter(|field| field.value.is_scalar()).collect();
            let Some(found) = self.finder.find(&row.rows_with(given.iter().copied())).filter(|_| !given.is_empty())
            else {
                continue;
            };
            let hits =
                found.hits.iter().filter(|hit| if row.operation == Operation::Delete { hit.before } else { hit.after });
            let ids: Vec<ChangeId> = hits.map(|hit| ChangeId { table: found.table, row: hit.row }).collect();
            let whole = ids.iter().find(|id| self.is_free_for(**id, row.operation == Operation::Delete));
            let is_an_update = !write.tool.verbs.creates && row.operation == Operation::Write;
            let only_changed = ids.first().filter(|id| is_an_update && ids.len() == 1 && !self.change(**id).is_added());
            if let Some(&id) = whole.or(only_changed) {
                if let Some(earlier) = self.earlier_version(id, &found.key).filter(|_| is_an_update) {
                    let mut old = Row { is_a_side_effect: true, ..Row::new(row.table, Operation::Delete) };
                    self.attach(&mut old, earlier, &[]);
                    replaced.extend((!old.key.is_empty()).then_some(Unit::Row(old)));
                }
                self.attach(row, id, &[]);
            }
        }
        write.units.append(&mut replaced);
    }

    /// In a table with no key an update removes a row and adds one. The two differ only in some of the given columns.
    fn earlier_version(&self, added: ChangeId, given: &[usize]) -> Option<ChangeId> {
        let compared = &self.changes.tables[added.table];
        let new = self.change(added).latest();
        let is_earlier = |id: &ChangeId| {
            let pair = Change { before: Some(self.change(*id).latest().into()), after: Some(new.into()) };
            let differing: Vec<usize> = compared.columns_to_explain(&pair).collect();
            differing.len() < given.len() && differing.iter().all(|column| given.contains(column))
        };
        let rows = (0..compared.rows.len()).map(|row| ChangeId { table: added.table, row });
        if !compared.key.is_empty() {
            return None;
        }
        rows.filter(|id| self.is_removed_and_free(*id)).find(is_earlier)
    }

    /// Whether the row was added, and no call has been matched to it so far.
    fn is_added_and_free(&self, id: ChangeId) -> bool {
        self.change(id).is_added() && !self.taken.contains(&id)
    }

    /// Whether the row was removed, and no call has been matched to it so far.
    fn is_removed_and_free(&self, id: ChangeId) -> bool {
        self.change(id).after.is_none() && !self.taken.contains(&id)
    }

    fn is_free_for(&self, id: ChangeId, deletes: bool) -> bool {
        if deletes { self.is_removed_and_free(id) } else { self.is_added_and_free(id) }
    }

    /// Gives a row its change and, from that, its key. An argument that holds the key is bound to it.
    fn attach(&mut self, row: &mut Row<'a>, id: ChangeId, arguments: &[Argument<'a>]) {
        let compared = &self.changes.tables[id.table];
        let change = self.change(id);
        row.change = Some(id);
        if change.after.is_none() {
            row.operation = Operation::Delete;
        }
        if change.before.is_none() || change.after.is_none() {
            self.taken.insert(id);
        }
        let is_keyless = compared.key.is_empty();
        let is_comparable = |index: &usize| change.latest()[*index].to_json().is_some_and(|json| json.is_scalar());
        let key_columns: Vec<usize> =
            if is_keyless { (0..compared.columns.len()).filter(is_comparable).collect() } else { compared.key.clone() };
        let binding = |&index: &usize| {
            let column = compared.columns[index].name.as_str();
            let stored = &change.latest()[index];
            let bound = row.fields.iter().chain(&row.key).filter(|field| field.column == column);
            let mut given = bound.filter_map(Binding::argument).chain(arguments.iter().copied());
            let source =
                given.find(|argument| stored.equals(argument.value)).map_or(Source::Observed, Source::Argument);
            let value = stored.to_json().filter(|json| *json != Json::Null || is_keyless);
            Some(Binding::new(column, value.or_else(|| bytes_as_text(stored))?, source))
        };
        let mut key: Vec<_> = key_columns.iter().map(binding).collect::<Option<_>>().unwrap_or_default();
        key.sort_by_key(|binding| binding.column);
        let is_in_key = |argument: &Argument<'_>| {
            key.iter().filter_map(Binding::argument).any(|own| std::ptr::eq(own.value, argument.value))
        };
        row.unbound.retain(|argument| !is_in_key(argument));
        row.fields.retain(|field| !field.argument().is_some_and(|argument| is_in_key(&argument)));
        row.key = key;
        if is_keyless && row.operation == Operation::Write {
            row.operation = Operation::Append;
        }
    }

    /// Matches a call that names alone could not map, by the keys in it, or else by the values in a new row.
    fn by_values(&mut self, write: &mut Write<'a>) {
        let is_open = |unit: &Unit<'_>| match unit {
            Unit::Row(row) => row.key.is_empty() && self.is_compared(row),
            Unit::Unmapped(reason) => reason.code != codes::MAPPING_FAILED,
            Unit::Statement(_) => false,
        };
        let open: Vec<usize> = (0..write.units.len()).filter(|&index| is_open(&write.units[index])).collect();
        for &index in open.iter().rev() {
            let named = write.units[index].row().cloned();
            let arguments = named.as_ref().map_or_else(|| write.arguments.clone(), arguments_of);
            let ids = self.changes_for(write, named.as_ref(), &arguments);
            let mut units = Vec::new();
            for &id in &ids {
                let mapped = write.row_in(self.tables[id.table], arguments.clone(), false);
                units.push(mapped.map_or_else(Unit::Unmapped, |mut row| {
                    row.is_listed = named.as_ref().is_some_and(|named| named.is_listed);
                    let unbound = row.unbound.clone();
                    self.attach(&mut row, id, &unbound);
                    Unit::Row(row)
                }));
            }
            if !units.is_empty() {
                write.units.splice(index..=index, units);
            }
        }
    }

    fn changes_for(&self, write: &Write<'a>, named: Option<&Row<'a>>, arguments: &[Argument<'a>]) -> Vec<ChangeId> {
        let verbs = write.tool.verbs;
        let own: Vec<Scalar<'_>> = arguments.iter().flat_map(|one| scalars(one.name, one.value)).collect();
        let is_in_table =
            |id: &ChangeId| named.is_none_or(|row| self.changes.tables[id.table].table.is_same(row.table));
        let fits_operation = |id: &ChangeId| self.change(*id).after.is_some() || verbs.deletes;
        let mut keyed = self.named_by(write, &own);
        keyed.retain(|id| is_in_table(id) && fits_operation(id) && !(verbs.creates && self.taken.contains(id)));
        // A call that creates often names other rows, such as the new row's owner.
        if !keyed.is_empty() && !verbs.creates {
            return keyed;
        }
        let said: HashSet<String> = write.result_scalars().into_iter().map(|scalar| scalar.text).collect();
        let values: HashSet<&str> = own.iter().map(|scalar| &*scalar.text).collect();
        let candidates = self.sharing(values.iter().copied()).into_iter();
        let candidates = candidates.filter(|(id, shared)| {
            is_in_table(id) && self.is_free_for(*id, verbs.deletes) && 2 * shared >= values.len()
        });
        let is_reported = |id: ChangeId| self.key_texts(id).iter().any(|text| said.contains(text));
        let best = candidates.max_by_key(|&(id, shared)| (is_reported(id), shared, std::cmp::Reverse(id)));
        best.map_or(keyed, |(id, _)| vec![id])
    }

    /// The added and removed rows that have any of these values, and how many each has.
    fn sharing<'t>(&self, values: impl Iterator<Item = &'t str>) -> HashMap<ChangeId, usize> {
        let mut shared = HashMap::new();
        for ids in values.filter_map(|text| self.by_value.get(text)).filter(|ids| ids.len() <= MOST_ROWS_WITH_A_VALUE) {
            for id in ids {
                *shared.entry(*id).or_default() += 1;
            }
        }
        shared
    }

    fn key_texts(&self, id: ChangeId) -> Vec<String> {
        let key = self.changes.tables[id.table].key.iter();
        key.flat_map(|&index| texts(&parsed(&self.change(id).latest()[index]))).collect()
    }

    /// The changed rows whose whole key is among these values.
    fn named_by(&self, write: &Write<'a>, scalars: &[Scalar<'_>]) -> Vec<ChangeId> {
        let mut ids = Vec::new();
        for scalar in scalars {
            let found = self.by_key.get(&scalar.text).into_iter().flatten().copied();
            ids.extend(found.filter(|id| !scalar.is_a_number || self.may_be_key_of(write, scalar.name, id.table)));
        }
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| self.key_texts(*id).iter().all(|text| scalars.iter().any(|scalar| scalar.text == *text)));
        ids
    }

    /// Small numbers are equal by chance, so a number names a row only under a name that fits its table.
    fn may_be_key_of(&self, write: &Write<'a>, name: &str, table: usize) -> bool {
        let (own, compared) = (self.tables[table], &self.changes.tables[table]);
        let name_words = words(name);
        let is_about_table =
            write.tool.named.is_empty() || write.tool.named.iter().any(|named| std::ptr::eq(*named, own));
        let is_generic = (is_an_id(name) && name_words.len() == 1) || is_a_source(name) || is_a_destination(name);
        let is_its_column = compared.key.iter().any(|&index| words(&compared.columns[index].name) == name_words);
        if is_generic { is_about_table } else { is_its_column || (is_an_id(name) && mentions(&name_words, &own.words)) }
    }
}

pub(super) fn rows_mut<'u, 'a>(units: &'u mut [Unit<'a>]) -> impl Iterator<Item = &'u mut Row<'a>> {
    units.iter_mut().filter_map(Unit::row_mut)
}

/// Every value that the row had, before or after.
pub(super) fn values_of(change: &Change) -> HashSet<String> {
    change.before.iter().chain(&change.after).flatten().flat_map(|stored| texts(&parsed(stored))).collect()
}

fn arguments_of<'a>(row: &Row<'a>) -> Vec<Argument<'a>> {
    row.fields.iter().filter_map(Binding::argument).chain(row.unbound.iter().copied()).collect()
}

fn bytes_as_text(stored: &Stored) -> Option<Json> {
    stored.to_string().starts_with("0x").then(|| stored.to_string().as_str().into())
}

/// Why a row that was not found among the changes, and has no key, cannot be verified.
pub(super) fn not_found(row: &Row<'_>, write_creates: bool) -> Reason {
    let name = &row.table.name;
    if write_creates && row.fields.iter().any(|field| field.relation == Relation::Equals) {
        codes::CHANGE_MISSING.because(format!("No row with these values was added to {name}"))
    } else {
        codes::MAPPING_NO_UNIQUE_KEY
            .because(format!("The call gives no whole key of {name}, and fits no one changed row"))
    }
}
