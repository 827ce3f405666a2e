//! With a before state: decides which call wrote each changed column of one row.

mod bare_calls;
mod increments;

use std::collections::{HashMap, HashSet};

use super::by_name::Table;
use super::row_write::{RowWrite, without_a_change};
use super::scalars::{differing, parsed, texts};
use super::unit::{Argument, Binding, History, Operation, Relation, Source};
use super::words::{is_a_counter, is_a_state, is_outcome_of};
use crate::state::changes::rows::{Change, TableChanges};
use crate::state::values::json::Json;
use crate::state::values::stored::Stored;

/// The calls that wrote one changed row, in their order.
pub(super) struct RowHistory<'v, 'w, 'a> {
    row_writes: &'v mut [RowWrite<'w, 'a>],
    compared: &'a TableChanges,
    change: &'a Change,
    table: &'a Table,
    /// The indexes of the columns that need a writer.
    open: Vec<usize>,
}

/// The tools whose numbers may be taken for increments.
#[derive(Clone, Copy, PartialEq)]
enum Tools {
    /// Only those whose names say that they add or subtract.
    Counting,
    All,
}

impl<'v, 'w, 'a> RowHistory<'v, 'w, 'a> {
    pub(super) fn new(
        row_writes: &'v mut [RowWrite<'w, 'a>],
        compared: &'a TableChanges,
        change: &'a Change,
        table: &'a Table,
    ) -> Self {
        let open = if change.is_added() {
            (0..compared.columns.len()).filter(|index| !compared.key.contains(index)).collect()
        } else {
            // A timestamp needs no writer, unless a tool is named for it, as `complete_task` is for `completed_at`.
            let verbs = || row_writes.iter().flat_map(|row_write| &row_write.write.tool.words);
            let is_an_outcome = |index: &usize| {
                verbs().any(|verb| verb != "update" && is_outcome_of(&compared.columns[*index].name, verb))
            };
            let open: Vec<usize> = compared.columns_to_explain(change).collect();
            if open.is_empty() { change.changed().filter(is_an_outcome).collect() } else { open }
        };
        Self { row_writes, compared, change, table, open }
    }

    /// The surer kinds of evidence come first, and a later kind takes only the columns that are left.
    pub(super) fn attribute(&mut self) {
        if self.change.after.is_some() && self.row_writes[0].row.operation != Operation::Append {
            self.fit_named_fields();
            self.bind_increments(Tools::Counting);
            self.bind_equal_arguments();
            self.bind_increments(Tools::All);
            self.bind_outcomes_of_verbs();
            self.bind_reported_columns();
            self.bind_shared_parts();
            self.bind_bare_calls();
        }
        if self.change.is_updated() && !self.unclaimed().is_empty() {
            self.row_writes.iter_mut().for_each(|row_write| row_write.row.history = History::PartlyExplained);
        }
        let creator = self.creator();
        for call in (0..self.row_writes.len()).filter(|call| Some(*call) != creator) {
            if self.row_writes[call].is_vague && !self.row_writes[call].row.is_a_side_effect && !self.has_evidence(call)
            {
                self.row_writes[call].unmapped = Some(without_a_change(self.row_writes, call));
            }
        }
    }

    /// Returns the position of the call that added the row, if one of them did.
    fn creator(&self) -> Option<usize> {
        let first = &self.row_writes[0];
        // A call such as `cancel_order` that names its row expects it to be there already.
        let has_a_generated_key = first.row.key.iter().any(|key| key.argument().is_none());
        let could_create = first.row.is_a_side_effect || !first.write.tool.verbs.moves_state || has_a_generated_key;
        (self.change.is_added() && (could_create || self.row_writes.len() == 1)).then_some(0)
    }

    fn name(&self, index: usize) -> &'a str {
        &self.compared.columns[index].name
    }

    fn after(&self, index: usize) -> &'a Stored {
        &self.change.latest()[index]
    }

    fn before(&self, index: usize) -> &'a Stored {
        self.change.before.as_ref().map_or(&Stored::Null, |cells| &cells[index])
    }

    fn has_evidence(&self, row_write: usize) -> bool {
        self.open.iter().any(|&index| self.row_writes[row_write].row.has_field(self.name(index)))
    }

    /// The open columns that no call claims yet.
    fn unclaimed(&self) -> Vec<usize> {
        let is_claimed =
            |index: &usize| self.row_writes.iter().any(|row_write| row_write.row.has_field(self.name(*index)));
        self.open.iter().copied().filter(|index| !is_claimed(index)).collect()
    }

    /// The claim that a column has the value that it was found with.
    fn as_found(&self, index: usize, source: Source<'a>) -> Option<Binding<'a>> {
        Some(Binding::new(self.name(index), self.after(index).to_json()?, source))
    }

    fn fit_named_fields(&mut self) {
        for call in 0..self.row_writes.len() {
            let made_the_row = self.creator() == Some(call);
            for field in &mut self.row_writes[call].row.fields {
                let stored = self.compared.index_of(field.column).map(|index| parsed(&self.change.latest()[index]));
                let was_merged = matches!(field.value, Json::Object(_))
                    && stored.is_some_and(|json| json != field.value && json.matches(&field.value));
                if was_merged {
                    field.relation = Relation::Matches;
                } else if made_the_row && field.relation == Relation::Adds && !is_a_counter(field.column) {
                    field.relation = Relation::Equals;
                }
            }
        }
    }

    /// An argument under another name, such as `new_status`, is bound to the column that has its value.
    fn bind_equal_arguments(&mut self) {
        let mut column_by_argument: HashMap<(&[String], &str), usize> = HashMap::new();
        let unclaimed = self.unclaimed();
        // The last call left its value, and the same argument of an earlier call was for the same column.
        for call in (0..self.row_writes.len()).rev() {
            let tool = &self.row_writes[call].write.tool.words[..];
            let may_overwrite = !self.row_writes[call].row.is_a_side_effect && !self.change.is_added();
            for argument in self.row_writes[call].row.unbound.clone() {
                let has_value = |index: &usize| {
                    let is_distinctive = !matches!(argument.value, Json::Null)
                        && (may_overwrite || !matches!(argument.value, Json::Bool(_)));
                    is_distinctive
                        && !self.row_writes[call].row.has_field(self.name(*index))
                        && parsed_matches(self.after(*index), argument.value)
                };
                let others = self.open.iter().copied().filter(|_| may_overwrite && self.row_writes[call].is_vague);
                let known = column_by_argument.get(&(tool, argument.name)).copied();
                let index = known.or_else(|| unclaimed.iter().copied().chain(others).find(has_value));
                if let Some(index) = index {
                    column_by_argument.insert((tool, argument.name), index);
                    let binding = Binding::of_argument(self.name(index), argument);
                    self.row_writes[call].bind(binding);
                }
            }
        }
    }

    /// Binds a column whose new value is a verb's outcome: `cancel_order` wrote the column that now says `cancelled`.
    fn bind_outcomes_of_verbs(&mut self) {
        for index in self.open.clone() {
            let Stored::Text(value) = self.after(index) else { continue };
            let says_it =
                |row_write: &RowWrite<'_, '_>| row_write.write.tool.words.iter().any(|verb| is_outcome_of(value, verb));
            for call in 0..self.row_writes.len() {
                if says_it(&self.row_writes[call]) && !self.row_writes[call].row.has_field(self.name(index)) {
                    let binding = self.as_found(index, Source::Constant);
                    self.row_writes[call].row.fields.extend(binding);
                }
            }
        }
    }

    /// A result that repeats the row claims the columns in which it differs from the row as it was last seen.
    ///
    /// It claims no others, or it would excuse an earlier call whose write was lost.
    fn bind_reported_columns(&mut self) {
        let mut last_seen: HashMap<usize, Json> = HashMap::new();
        for call in 0..self.row_writes.len() {
            let is_first_sight = self.change.is_added() && last_seen.is_empty();
            let is_vague = self.row_writes[call].is_vague;
            for binding in self.row_writes[call].reported_row(self.table) {
                let Some(index) = self.compared.index_of(binding.column) else { continue };
                let is_news = match last_seen.insert(index, binding.value.clone()) {
                    Some(earlier) => earlier != binding.value,
                    None => !is_first_sight && !self.before(index).equals(&binding.value),
                };
                // A value that the store never held may only be formatted, unless it is all that the call has to show.
                let is_stored = self.after(index).equals(&binding.value);
                let is_usable = is_stored
                    || (is_vague && self.open.contains(&index))
                    || (is_vague && !self.has_evidence(call) && is_a_state(binding.column));
                if is_news && is_usable && !self.row_writes[call].row.has_field(binding.column) {
                    self.row_writes[call].row.fields.push(binding);
                }
            }
        }
    }

    /// A call wrote a JSON column if the part that changed has one of its values.
    fn bind_shared_parts(&mut self) {
        for index in self.unclaimed().into_iter().filter(|_| !self.change.is_added()) {
            let (before, after) = (parsed(self.before(index)), parsed(self.after(index)));
            if after.is_scalar() {
                continue;
            }
            let mut changed = HashSet::new();
            differing(&before, &after, &mut changed);
            for call in 0..self.row_writes.len() {
                let row_write = &self.row_writes[call];
                let is_a_new_item = |argument: &&Argument<'_>| {
                    !after.items().is_empty() && after.contains(argument.value) && !before.contains(argument.value)
                };
                let own_key: HashSet<String> = row_write.row.key.iter().flat_map(|key| texts(&key.value)).collect();
                let mut values = row_write.write.argument_scalars().into_iter().chain(row_write.write.result_scalars());
                if let Some(&argument) = row_write.row.unbound.iter().find(is_a_new_item) {
                    let binding =
                        Binding { relation: Relation::Contains, ..Binding::of_argument(self.name(index), argument) };
                    self.row_writes[call].bind(binding);
                } else if values.any(|scalar| changed.contains(&scalar.text) && !own_key.contains(&scalar.text)) {
                    let binding = self.as_found(index, Source::Observed);
                    self.row_writes[call].row.fields.extend(binding);
                }
            }
        }
    }
}

fn parsed_matches(stored: &Stored, value: &Json) -> bool {
    stored.equals(value) || (!value.items().is_empty() && parsed(stored).matches(value))
}
