//! With a before state: decides which call wrote each changed column of one row.

use std::collections::{HashMap, HashSet};

use bigdecimal::{BigDecimal, Zero};

use super::by_name::Table;
use super::leaves::{differing, parsed, texts};
use super::row_write::{RowWrite, without_a_change};
use super::unit::{Argument, Binding, Operation, Relation, Source};
use super::words::{is_a_counter, is_a_state, is_an_explanation, is_an_id, is_outcome_of};
use crate::state::changes::rows::{Change, TableChanges};
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::Stored;

/// The calls that wrote one changed row, in their order.
pub(super) struct RowHistory<'v, 'w, 'a> {
    row_writes: &'v mut [RowWrite<'w, 'a>],
    compared: &'a TableChanges,
    change: &'a Change,
    table: &'a Table,
    /// The places of the columns that need a writer.
    open: Vec<usize>,
}

/// The tools whose numbers may be taken for increments.
#[derive(Clone, Copy, PartialEq)]
enum Tools {
    /// Only those whose names say that they add or subtract.
    Counting,
    All,
}

/// A number that a call may have added to a column, or taken from it.
struct Amount<'a> {
    row_write: usize,
    argument: Argument<'a>,
    is_negative: bool,
}

impl<'v, 'w, 'a> RowHistory<'v, 'w, 'a> {
    pub(super) fn new(
        row_writes: &'v mut [RowWrite<'w, 'a>],
        compared: &'a TableChanges,
        change: &'a Change,
        table: &'a Table,
    ) -> Self {
        let open = if change.is_added() {
            (0..compared.columns.len()).filter(|place| !compared.key.contains(place)).collect()
        } else {
            compared.substantive(change).collect()
        };
        Self { row_writes, compared, change, table, open }
    }

    /// The surer kinds of evidence come first, and a later kind takes only the columns that are left.
    pub(super) fn explain(&mut self) {
        if self.change.after.is_some() && self.row_writes[0].row.operation != Operation::Append {
            self.fit_named_fields();
            self.bind_increments(Tools::Counting);
            self.bind_equal_arguments();
            self.bind_increments(Tools::All);
            self.bind_outcomes_of_verbs();
            self.bind_reported_columns();
            self.bind_shared_parts();
            self.bind_the_rest();
        }
        let creator = self.creator();
        for at in (0..self.row_writes.len()).filter(|at| Some(*at) != creator) {
            if self.row_writes[at].is_vague && !self.row_writes[at].row.is_a_side_effect && !self.has_evidence(at) {
                self.row_writes[at].unmapped = Some(without_a_change(self.row_writes, at));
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

    fn name(&self, place: usize) -> &'a str {
        &self.compared.columns[place].name
    }

    fn after(&self, place: usize) -> &'a Stored {
        &self.change.latest()[place]
    }

    fn before(&self, place: usize) -> &'a Stored {
        self.change.before.as_ref().map_or(&Stored::Null, |cells| &cells[place])
    }

    fn has_evidence(&self, row_write: usize) -> bool {
        self.open.iter().any(|&place| self.row_writes[row_write].row.has_field(self.name(place)))
    }

    /// The open columns that no call claims yet.
    fn unclaimed(&self) -> Vec<usize> {
        let is_claimed =
            |place: &usize| self.row_writes.iter().any(|row_write| row_write.row.has_field(self.name(*place)));
        self.open.iter().copied().filter(|place| !is_claimed(place)).collect()
    }

    /// The claim that a column has the value that it was found with.
    fn as_found(&self, place: usize, source: Source<'a>) -> Option<Binding<'a>> {
        Some(Binding::new(self.name(place), self.after(place).to_json()?, source))
    }

    fn fit_named_fields(&mut self) {
        for at in 0..self.row_writes.len() {
            let made_the_row = self.creator() == Some(at);
            for field in &mut self.row_writes[at].row.fields {
                let stored = self.compared.place_of(field.column).map(|place| parsed(&self.change.latest()[place]));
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
        let mut learnt: HashMap<(&[String], &str), usize> = HashMap::new();
        let unclaimed = self.unclaimed();
        // The last call left its value, and the same argument of an earlier call was for the same column.
        for at in (0..self.row_writes.len()).rev() {
            let tool = &self.row_writes[at].write.tool.words[..];
            let may_overwrite = !self.row_writes[at].row.is_a_side_effect && !self.change.is_added();
            for argument in self.row_writes[at].row.unbound.clone() {
                let has_value = |place: &usize| {
                    let is_distinctive = !matches!(argument.value, Json::Null)
                        && (may_overwrite || !matches!(argument.value, Json::Bool(_)));
                    is_distinctive
                        && !self.row_writes[at].row.has_field(self.name(*place))
                        && parsed_matches(self.after(*place), argument.value)
                };
                let others = self.open.iter().copied().filter(|_| may_overwrite && self.row_writes[at].is_vague);
                let known = learnt.get(&(tool, argument.name)).copied();
                let place = known.or_else(|| unclaimed.iter().copied().chain(others).find(has_value));
                if let Some(place) = place {
                    learnt.insert((tool, argument.name), place);
                    let binding = Binding::of_argument(self.name(place), argument);
                    self.row_writes[at].bind(binding);
                }
            }
        }
    }

    /// Binds numbers that add up to a column's growth. A tool that says it counts is held to that even if they do not.
    fn bind_increments(&mut self, tools: Tools) {
        let only_counting_tools = tools == Tools::Counting;
        let numeric = |place: &usize| self.after(*place).number().is_some() && !is_an_id(self.name(*place));
        let is_assigned = |place: &usize| {
            let mut fields = self.row_writes.iter().flat_map(|row_write| &row_write.row.fields);
            fields.any(|field| field.column == self.name(*place) && !field.is_relative())
        };
        let places: Vec<usize> =
            self.open.iter().copied().filter(|place| numeric(place) && !is_assigned(place)).collect();
        for &place in places.iter().filter(|_| !self.change.is_added()) {
            let column = self.name(place);
            let takes_part = |row_write: &RowWrite<'_, '_>| {
                !row_write.row.has_field(column) && (!only_counting_tools || row_write.write.tool.verbs.counts())
            };
            let amount_of = |(at, row_write): (usize, &RowWrite<'_, 'a>)| {
                let argument = row_write.amount().filter(|_| takes_part(row_write))?;
                Some(Amount { row_write: at, argument, is_negative: row_write.takes_away() })
            };
            let amounts: Vec<_> = self.row_writes.iter().enumerate().filter_map(amount_of).collect();
            let signed = |value: &Json, negative: bool| {
                value.numeral().and_then(decimal).map(|number| if negative { -number } else { number })
            };
            let claimed = self
                .row_writes
                .iter()
                .flat_map(|row_write| &row_write.row.fields)
                .filter(|field| field.column == column);
            let claimed: BigDecimal =
                claimed.filter_map(|field| signed(&field.value, field.relation == Relation::Subtracts)).sum();
            let sum: BigDecimal =
                amounts.iter().filter_map(|amount| signed(amount.argument.value, amount.is_negative)).sum();
            let start = self.before(place).number().unwrap_or_default() + claimed;
            let is_reversed = !only_counting_tools && self.after(place).is_total(&(&start - &sum));
            let is_vague = |row_write: &RowWrite<'_, '_>| row_write.is_vague && !row_write.row.is_a_side_effect;
            let are_all_vague = amounts.iter().all(|amount| is_vague(&self.row_writes[amount.row_write]));
            let is_the_only_counter = only_counting_tools && places.len() == 1 && are_all_vague;
            if is_reversed || is_the_only_counter || self.after(place).is_total(&(&start + &sum)) {
                for Amount { row_write, argument, is_negative } in amounts {
                    let relation = if is_negative == is_reversed { Relation::Adds } else { Relation::Subtracts };
                    self.row_writes[row_write].bind(Binding { relation, ..Binding::of_argument(column, argument) });
                }
            }
        }
    }

    /// Binds a column whose new value is a verb's outcome: `cancel_order` wrote the column that now says `cancelled`.
    fn bind_outcomes_of_verbs(&mut self) {
        for place in self.open.clone() {
            let Stored::Text(value) = self.after(place) else { continue };
            let says_it =
                |row_write: &RowWrite<'_, '_>| row_write.write.tool.words.iter().any(|verb| is_outcome_of(value, verb));
            for at in 0..self.row_writes.len() {
                if says_it(&self.row_writes[at]) && !self.row_writes[at].row.has_field(self.name(place)) {
                    let binding = self.as_found(place, Source::Constant);
                    self.row_writes[at].row.fields.extend(binding);
                }
            }
        }
    }

    /// A result that repeats the row claims the columns in which it differs from the row as it was last seen.
    ///
    /// It claims no others, or it would excuse an earlier call whose write was lost.
    fn bind_reported_columns(&mut self) {
        let mut last_seen: HashMap<usize, Json> = HashMap::new();
        for at in 0..self.row_writes.len() {
            let is_first_sight = self.change.is_added() && last_seen.is_empty();
            let is_vague = self.row_writes[at].is_vague;
            for binding in self.row_writes[at].reported_row(self.table) {
                let Some(place) = self.compared.place_of(binding.column) else { continue };
                let is_news = match last_seen.insert(place, binding.value.clone()) {
                    Some(earlier) => earlier != binding.value,
                    None => !is_first_sight && !self.before(place).equals(&binding.value),
                };
                // A value that the store never held may only be formatted, unless it is all that the call has to show.
                let is_stored = self.after(place).equals(&binding.value);
                let is_usable = is_stored
                    || (is_vague && self.open.contains(&place))
                    || (is_vague && !self.has_evidence(at) && is_a_state(binding.column));
                if is_news && is_usable && !self.row_writes[at].row.has_field(binding.column) {
                    self.row_writes[at].row.fields.push(binding);
                }
            }
        }
    }

    /// A call wrote a JSON column if the part that changed has one of its values.
    fn bind_shared_parts(&mut self) {
        for place in self.unclaimed().into_iter().filter(|_| !self.change.is_added()) {
            let (before, after) = (parsed(self.before(place)), parsed(self.after(place)));
            if after.is_scalar() {
                continue;
            }
            let mut changed = HashSet::new();
            differing(&before, &after, &mut changed);
            for at in 0..self.row_writes.len() {
                let row_write = &self.row_writes[at];
                let is_a_new_item = |argument: &&Argument<'_>| {
                    !after.items().is_empty() && after.contains(argument.value) && !before.contains(argument.value)
                };
                let own_key: HashSet<String> = row_write.row.key.iter().flat_map(|key| texts(&key.value)).collect();
                let mut values = row_write.write.argument_leaves().into_iter().chain(row_write.write.result_leaves());
                if let Some(&argument) = row_write.row.unbound.iter().find(is_a_new_item) {
                    let binding =
                        Binding { relation: Relation::Contains, ..Binding::of_argument(self.name(place), argument) };
                    self.row_writes[at].bind(binding);
                } else if values.any(|leaf| changed.contains(&leaf.text) && !own_key.contains(&leaf.text)) {
                    let binding = self.as_found(place, Source::Observed);
                    self.row_writes[at].row.fields.extend(binding);
                }
            }
        }
    }

    /// A call that only names the row wrote whatever no other call did.
    fn bind_the_rest(&mut self) {
        let is_bare = |row_write: &RowWrite<'_, '_>| {
            let is_no_value =
                |argument: &Argument<'_>| is_an_explanation(argument.name) || row_write.names_rows(argument);
            let gives_no_value = row_write.row.unbound.iter().all(is_no_value);
            row_write.is_vague
                && !row_write.row.is_a_side_effect
                && gives_no_value
                && row_write.reported_row(self.table).is_empty()
        };
        let bare: Vec<usize> = (0..self.row_writes.len())
            .filter(|&at| is_bare(&self.row_writes[at]) && self.creator() != Some(at))
            .collect();
        let Some(&last) = bare.iter().rfind(|at| !self.has_evidence(**at)).or(bare.last()) else { return };
        let mut places = if self.change.is_added() { Vec::new() } else { self.unclaimed() };
        if self.has_evidence(last) {
            // Besides its own state, such a call may set a flag or clear a value. Any other change is someone else's.
            places.retain(|&place| {
                *self.before(place) == Stored::Null || is_a_flag(self.before(place), self.after(place))
            });
        } else if places.is_empty() {
            places = self.overwritten_after(last);
        }
        let tool = self.row_writes[last].write.tool;
        let repeats: Vec<usize> =
            bare.into_iter().filter(|at| std::ptr::eq(self.row_writes[*at].write.tool, tool)).collect();
        for place in places {
            let growth =
                self.after(place).number().zip(self.before(place).number()).map(|(after, before)| after - before);
            let fits_the_calls = |growth: &BigDecimal| growth.abs() <= u64::try_from(repeats.len()).unwrap_or(0);
            let is_a_count =
                |growth: &BigDecimal| tool.verbs.counts() || (is_a_counter(self.name(place)) && fits_the_calls(growth));
            let binding = match growth.filter(is_a_count) {
                // Each such call counts one, so a count that is off shows.
                Some(growth) => {
                    let relation = if growth > BigDecimal::zero() { Relation::Adds } else { Relation::Subtracts };
                    let one = Binding::new(self.name(place), Json::Number("1".into()), Source::Constant);
                    Some(Binding { relation, ..one })
                }
                None if is_a_constant(self.before(place), self.after(place)) => self.as_found(place, Source::Constant),
                None => self.as_found(place, Source::Observed),
            };
            for &at in &repeats {
                self.row_writes[at].row.fields.extend(binding.clone());
            }
        }
    }

    /// The columns of state that only earlier calls claim, and that do not hold what the last of those claims.
    fn overwritten_after(&self, row_write: usize) -> Vec<usize> {
        let is_overwritten = |place: &usize| {
            let latest_first = self.row_writes.iter().enumerate().rev();
            let mut claims = latest_first.flat_map(|(at, other)| other.row.fields.iter().map(move |field| (at, field)));
            let last = claims.find(|(_, field)| field.column == self.name(*place));
            is_a_state(self.name(*place))
                && last.is_some_and(|(at, field)| at < row_write && !self.after(*place).equals(&field.value))
        };
        self.open.iter().copied().filter(is_overwritten).collect()
    }
}

fn parsed_matches(stored: &Stored, value: &Json) -> bool {
    stored.equals(value) || (!value.items().is_empty() && parsed(stored).matches(value))
}

fn is_a_flag(before: &Stored, after: &Stored) -> bool {
    [before, after].iter().all(|stored| matches!(stored, Stored::Bool(_)) || ["0", "1"].contains(&&*stored.to_string()))
}

/// Whether a new value is a state or a flag, as opposed to a time, an id or an amount.
fn is_a_constant(before: &Stored, after: &Stored) -> bool {
    match after {
        Stored::Null | Stored::Bool(_) => true,
        Stored::Text(text) => text.chars().all(|c| c.is_alphabetic() || " _-".contains(c)),
        _ => is_a_flag(before, after) || (*before == Stored::Null && is_a_flag(after, after)),
    }
}
