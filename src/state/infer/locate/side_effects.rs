//! The rows of other tables that changed along with a call's own, such as an audit entry or a deleted child.

use std::collections::HashSet;

use super::{Locator, rows_mut, values_of};
use crate::state::changes::rows::ChangeId;
use crate::state::infer::by_name::{Table, Write};
use crate::state::infer::scalars::{parsed, texts};
use crate::state::infer::unit::{Operation, Row, Unit};
use crate::state::infer::words::{mentions, words};

impl<'a> Locator<'a> {
    pub(super) fn add_side_effects(&mut self, write: &mut Write<'a>, tables_of_failed_calls: &[&Table]) {
        let own: Vec<ChangeId> = rows_mut(&mut write.units).filter_map(|row| row.change).collect();
        let changed_tables = self.changes.tables.iter().filter(|table| !table.rows.is_empty()).count();
        if own.is_empty() || changed_tables < 2 {
            return;
        }
        let mut children = self.children_of(write, &own);
        // A row in the table of a failed call may be what that call left behind.
        children.retain(|id| !tables_of_failed_calls.iter().any(|table| std::ptr::eq(*table, self.tables[id.table])));

        for id in [self.updates_named_by(write, &own), children].concat() {
            let mut row = Row { is_a_side_effect: true, ..Row::new(&self.tables[id.table].stored, Operation::Write) };
            row.unbound.clone_from(&write.arguments);
            self.attach(&mut row, id, &write.arguments);
            if !row.key.is_empty() {
                write.units.push(Unit::Row(row));
            }
        }
    }

    /// The updated rows of other tables whose keys are in the call's arguments or result.
    fn updates_named_by(&self, write: &Write<'a>, own: &[ChangeId]) -> Vec<ChangeId> {
        let mut scalars = write.argument_scalars();
        scalars.extend(write.result_scalars());
        let mut named = self.named_by(write, &scalars);
        named.retain(|id| is_in_another_table(*id, own) && self.change(*id).is_updated());
        named
    }

    /// The rows that refer to the call's own, and were removed with them or added with another of the call's values.
    fn children_of(&self, write: &Write<'a>, own: &[ChangeId]) -> Vec<ChangeId> {
        let keys: HashSet<String> = own.iter().flat_map(|id| self.key_texts(*id)).collect();
        let mut values: HashSet<String> = write.argument_scalars().into_iter().map(|scalar| scalar.text).collect();
        values.extend(write.tool.words.iter().cloned());
        values.insert(write.tool.words.join("_"));
        values.retain(|text| !keys.contains(text));

        let mut candidates: Vec<ChangeId> = self.sharing(keys.iter().map(String::as_str)).into_keys().collect();
        candidates.retain(|id| is_in_another_table(*id, own));
        candidates.sort_unstable();

        let is_a_deletion = own.iter().all(|id| self.change(*id).after.is_none());
        // One call accounts for one row with the same values, so a second copy stays unexplained.
        let mut seen = HashSet::new();
        candidates.retain(|&id| {
            let mut shared: Vec<String> = values_of(self.change(id)).intersection(&values).cloned().collect();
            shared.sort();
            let follows = if self.is_removed_and_free(id) {
                is_a_deletion
            } else {
                self.is_added_and_free(id) && !shared.is_empty() && seen.insert((id.table, shared))
            };
            follows && self.refers_to(id, own)
        });
        candidates
    }

    /// Whether a row holds the key of one of these rows, in a column that is named after that key or its table.
    fn refers_to(&self, id: ChangeId, parents: &[ChangeId]) -> bool {
        let mut cells = self.changes.tables[id.table].columns.iter().zip(self.change(id).latest());
        cells.any(|(column, stored)| {
            parents.iter().any(|parent| {
                let names_parent = mentions(&words(&column.name), &self.tables[parent.table].words);
                let is_distinctive = stored.number().is_none();
                (names_parent || is_distinctive) && texts(&parsed(stored)).eq(self.key_texts(*parent))
            })
        })
    }
}

fn is_in_another_table(id: ChangeId, own: &[ChangeId]) -> bool {
    own.iter().all(|row| row.table != id.table)
}
