//! With a before state: decides which call wrote each changed column of one row.

use std::collections::{HashMap, HashSet};

use bigdecimal::{BigDecimal, Zero};

use super::by_name::Table;
use super::leaves::{differing, parsed, texts};
use super::unit::{Argument, Binding, Deed, Relation, Source};
use super::visit::{Visit, without_a_change};
use super::words::{is_a_counter, is_a_state, is_an_explanation, is_an_id, is_outcome_of};
use crate::state::changes::rows::{Change, TableChanges};
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::Stored;

/// The calls that visit one changed row, in their order.
pub(super) struct History<'v, 'w, 'a> {
    visits: &'v mut [Visit<'w, 'a>],
    compared: &'a TableChanges,
    change: &'a Change,
    table: &'a Table,
    /// The places of the columns that need a writer.
    open: Vec<usize>,
}

impl<'v, 'w, 'a> History<'v, 'w, 'a> {
    pub(super) fn new(
        visits: &'v mut [Visit<'w, 'a>],
        compared: &'a TableChanges,
        change: &'a Change,
        table: &'a Table,
    ) -> Self {
        let open = if change.is_added() {
            (0..compared.columns.len()).filter(|place| !compared.key.contains(place)).collect()
        } else {
            compared.substantive(change).collect()
        };
        Self { visits, compared, change, table, open }
    }

    /// The surer kinds of evidence come first, and a later kind takes only the columns that are left.
    pub(super) fn explain(&mut self) {
        if self.change.after.is_some() && self.visits[0].row.deed != Deed::Append {
            self.fit_named_fields();
            self.bind_increments(true);
            self.bind_equal_arguments();
            self.bind_increments(false);
            self.bind_outcomes_of_verbs();
            self.bind_reported_columns();
            self.bind_shared_parts();
            self.bind_the_rest();
        }
        let maker = self.maker();
        for at in (0..self.visits.len()).filter(|at| Some(*at) != maker) {
            if self.visits[at].is_vague && !self.visits[at].row.is_a_side_effect && !self.has_evidence(at) {
                self.visits[at].doubt = Some(without_a_change(self.visits, at));
            }
        }
    }

    /// The visit that added the row.
    fn maker(&self) -> Option<usize> {
        let first = &self.visits[0];
        (self.change.is_added()
            && (first.row.is_a_side_effect
                || !first.write.tool.verbs.moves_state
                || first.row.key.iter().any(|key| key.argument().is_none())
                || self.visits.len() == 1))
            .then_some(0)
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

    fn has_evidence(&self, visit: usize) -> bool {
        self.open.iter().any(|&place| self.visits[visit].row.has_field(self.name(place)))
    }

    /// The open columns that no call claims yet.
    fn unclaimed(&self) -> Vec<usize> {
        let is_claimed = |place: &usize| self.visits.iter().any(|visit| visit.row.has_field(self.name(*place)));
        self.open.iter().copied().filter(|place| !is_claimed(place)).collect()
    }

    /// The claim that a column has the value that it was found with.
    fn as_found(&self, place: usize, source: Source<'a>) -> Option<Binding<'a>> {
        Some(Binding::new(self.name(place), self.after(place).to_json()?, source))
    }

    fn fit_named_fields(&mut self) {
        for at in 0..self.visits.len() {
            let made_the_row = self.maker() == Some(at);
            for field in &mut self.visits[at].row.fields {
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
        for at in (0..self.visits.len()).rev() {
            let tool = &self.visits[at].write.tool.words[..];
            let may_overwrite = !self.visits[at].row.is_a_side_effect && !self.change.is_added();
            for argument in self.visits[at].row.unbound.clone() {
                let has_value = |place: &usize| {
                    let is_distinctive = !matches!(argument.value, Json::Null)
                        && (may_overwrite || !matches!(argument.value, Json::Bool(_)));
                    is_distinctive
                        && !self.visits[at].row.has_field(self.name(*place))
                        && parsed_matches(self.after(*place), argument.value)
                };
                let others = self.open.iter().copied().filter(|_| may_overwrite && self.visits[at].is_vague);
                let place = learnt
                    .get(&(tool, argument.name))
                    .copied()
                    .or_else(|| unclaimed.iter().copied().chain(others).find(has_value));
                if let Some(place) = place {
                    learnt.insert((tool, argument.name), place);
                    let binding = Binding::of_argument(self.name(place), argument);
                    self.visits[at].bind(binding);
                }
            }
        }
    }

    /// Binds numbers that add up to a column's growth. A tool that says it counts is held to that even if they do not.
    fn bind_increments(&mut self, only_counting_tools: bool) {
        let numeric = |place: &usize| self.after(*place).number().is_some() && !is_an_id(self.name(*place));
        let is_assigned = |place: &usize| {
            let mut fields = self.visits.iter().flat_map(|visit| &visit.row.fields);
            fields.any(|field| field.column == self.name(*place) && !field.is_relative())
        };
        let places: Vec<usize> =
            self.open.iter().copied().filter(|place| numeric(place) && !is_assigned(place)).collect();
        for &place in places.iter().filter(|_| !self.change.is_added()) {
            let column = self.name(place);
            let takes_part = |visit: &Visit<'_, '_>| {
                !visit.row.has_field(column) && (!only_counting_tools || visit.write.tool.verbs.counts())
            };
            let amounts: Vec<(usize, Argument<'a>, bool)> = (self.visits.iter().enumerate())
                .filter(|(_, visit)| takes_part(visit))
                .filter_map(|(at, visit)| Some((at, visit.amount()?, visit.takes_away())))
                .collect();
            let signed = |value: &Json, negative: bool| {
                value.numeral().and_then(decimal).map(|number| if negative { -number } else { number })
            };
            let claimed = self.visits.iter().flat_map(|visit| &visit.row.fields).filter(|field| field.column == column);
            let claimed: BigDecimal =
                claimed.filter_map(|field| signed(&field.value, field.relation == Relation::Subtracts)).sum();
            let sum: BigDecimal =
                amounts.iter().filter_map(|(_, argument, negative)| signed(argument.value, *negative)).sum();
            let start = self.before(place).number().unwrap_or_default() + claimed;
            let is_reversed = !only_counting_tools && self.after(place).is_total(&(&start - &sum));
            let is_the_only_counter = only_counting_tools
                && places.len() == 1
                && amounts.iter().all(|(at, ..)| self.visits[*at].is_vague && !self.visits[*at].row.is_a_side_effect);
            if is_reversed || is_the_only_counter || self.after(place).is_total(&(&start + &sum)) {
                for (at, argument, negative) in amounts {
                    let relation = if negative == is_reversed { Relation::Adds } else { Relation::Subtracts };
                    self.visits[at].bind(Binding { relation, ..Binding::of_argument(column, argument) });
                }
            }
        }
    }

    /// `cancel_order` wrote the column that now says `cancelled`.
    fn bind_outcomes_of_verbs(&mut self) {
        for place in self.open.clone() {
            let Stored::Text(value) = self.after(place) else { continue };
            let says_it = |visit: &Visit<'_, '_>| visit.write.tool.words.iter().any(|verb| is_outcome_of(value, verb));
            for at in 0..self.visits.len() {
                if says_it(&self.visits[at]) && !self.visits[at].row.has_field(self.name(place)) {
                    let binding = self.as_found(place, Source::Constant);
                    self.visits[at].row.fields.extend(binding);
                }
            }
        }
    }

    /// A result that repeats the row claims the columns in which it differs from the row as it was last seen.
    ///
    /// It claims no others, or it would excuse an earlier call whose write was lost.
    fn bind_reported_columns(&mut self) {
        let mut last_seen: HashMap<usize, Json> = HashMap::new();
        for at in 0..self.visits.len() {
            let (is_first_sight, is_vague) = (self.change.is_added() && last_seen.is_empty(), self.visits[at].is_vague);
            for binding in self.visits[at].reported_row(self.table) {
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
                if is_news && is_usable && !self.visits[at].row.has_field(binding.column) {
                    self.visits[at].row.fields.push(binding);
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
            for at in 0..self.visits.len() {
                let visit = &self.visits[at];
                let is_a_new_item = |argument: &&Argument<'_>| {
                    !after.items().is_empty() && after.contains(argument.value) && !before.contains(argument.value)
                };
                let own_key: HashSet<String> = visit.row.key.iter().flat_map(|key| texts(&key.value)).collect();
                let mut values = visit.write.argument_leaves().into_iter().chain(visit.write.result_leaves());
                if let Some(&argument) = visit.row.unbound.iter().find(is_a_new_item) {
                    let binding =
                        Binding { relation: Relation::Contains, ..Binding::of_argument(self.name(place), argument) };
                    self.visits[at].bind(binding);
                } else if values.any(|leaf| changed.contains(&leaf.text) && !own_key.contains(&leaf.text)) {
                    let binding = self.as_found(place, Source::Observed);
                    self.visits[at].row.fields.extend(binding);
                }
            }
        }
    }

    /// A call that only names the row wrote whatever no other call did.
    fn bind_the_rest(&mut self) {
        let is_bare = |visit: &Visit<'_, '_>| {
            let gives_no_value =
                visit.row.unbound.iter().all(|argument| is_an_explanation(argument.name) || visit.names_rows(argument));
            visit.is_vague && !visit.row.is_a_side_effect && gives_no_value && visit.reported_row(self.table).is_empty()
        };
        let bare: Vec<usize> =
            (0..self.visits.len()).filter(|&at| is_bare(&self.visits[at]) && self.maker() != Some(at)).collect();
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
        let tool = self.visits[last].write.tool;
        let repeats: Vec<usize> =
            bare.into_iter().filter(|at| std::ptr::eq(self.visits[*at].write.tool, tool)).collect();
        for place in places {
            let growth =
                self.after(place).number().zip(self.before(place).number()).map(|(after, before)| after - before);
            let binding = match growth {
                // Each such call counts one, so a count that is off shows.
                Some(growth)
                    if tool.verbs.counts()
                        || is_a_counter(self.name(place))
                            && growth.abs() <= u64::try_from(repeats.len()).unwrap_or(0) =>
                {
                    let relation = if growth > BigDecimal::zero() { Relation::Adds } else { Relation::Subtracts };
                    Some(Binding {
                        relation,
                        ..Binding::new(self.name(place), Json::Number("1".into()), Source::Constant)
                    })
                }
                _ if is_a_constant(self.before(place), self.after(place)) => self.as_found(place, Source::Constant),
                _ => self.as_found(place, Source::Observed),
            };
            for &at in &repeats {
                self.visits[at].row.fields.extend(binding.clone());
            }
        }
    }

    /// The columns of state that only earlier calls claim, and that do not hold what the last of those claims.
    fn overwritten_after(&self, visit: usize) -> Vec<usize> {
        let is_overwritten = |place: &usize| {
            let mut claims = self
                .visits
                .iter()
                .enumerate()
                .rev()
                .flat_map(|(at, other)| other.row.fields.iter().map(move |field| (at, field)));
            let last = claims.find(|(_, field)| field.column == self.name(*place));
            is_a_state(self.name(*place))
                && last.is_some_and(|(at, field)| at < visit && !self.after(*place).equals(&field.value))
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
