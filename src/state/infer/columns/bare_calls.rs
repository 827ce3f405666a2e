//! A bare call only names its row, as `close_ticket(id)` does. It wrote whatever no other call did.

use bigdecimal::{BigDecimal, Zero};

use super::RowHistory;
use crate::state::infer::unit::{Argument, Binding, Relation, Source};
use crate::state::infer::words::{Verbs, is_a_counter, is_a_state, is_an_explanation};
use crate::state::values::json::Json;
use crate::state::values::stored::Stored;

impl<'a> RowHistory<'_, '_, 'a> {
    pub(super) fn bind_bare_calls(&mut self) {
        let mut calls: Vec<usize> = (0..self.row_writes.len()).filter(|call| self.is_bare(*call)).collect();
        let Some(&last) = calls.iter().rfind(|call| !self.has_evidence(**call)).or(calls.last()) else { return };
        let tool = self.row_writes[last].write.tool;
        calls.retain(|call| std::ptr::eq(self.row_writes[*call].write.tool, tool));

        for index in self.columns_left_to(last) {
            let binding = self.claim_of_bare_calls(index, tool.verbs, calls.len());
            for &call in &calls {
                self.row_writes[call].row.fields.extend(binding.clone());
            }
        }
    }

    fn is_bare(&self, call: usize) -> bool {
        let row_write = &self.row_writes[call];
        let is_no_value = |argument: &Argument<'_>| is_an_explanation(argument.name) || row_write.names_rows(argument);
        row_write.is_vague
            && !row_write.row.is_a_side_effect
            && row_write.row.unbound.iter().all(is_no_value)
            && row_write.reported_row(self.table).is_empty()
            && self.creator() != Some(call)
    }

    fn columns_left_to(&self, call: usize) -> Vec<usize> {
        let mut indexes = if self.change.is_added() { Vec::new() } else { self.unclaimed() };
        if self.has_evidence(call) {
            // Such a call may also move its state, set a flag or fill in a value. Any other change is someone else's.
            let row_write = &self.row_writes[call];
            let lacks_its_state = row_write.row.lacks_its_state(row_write.write.tool.verbs);
            indexes.retain(|&index| {
                *self.before(index) == Stored::Null
                    || is_a_flag(self.before(index), self.after(index))
                    || (lacks_its_state && is_a_state(self.name(index)))
            });
        } else if indexes.is_empty() {
            indexes = self.overwritten_before(call);
        }
        indexes
    }

    /// The columns of state that only earlier calls claim, and that do not hold what the last of those claims.
    fn overwritten_before(&self, call: usize) -> Vec<usize> {
        let is_overwritten = |index: &usize| {
            let column = self.name(*index);
            let last_claim = self.row_writes.iter().enumerate().rev().find_map(|(claimant, row_write)| {
                Some((claimant, row_write.row.fields.iter().find(|field| field.column == column)?))
            });
            is_a_state(column)
                && last_claim
                    .is_some_and(|(claimant, claim)| claimant < call && !self.after(*index).equals(&claim.value))
        };
        self.open.iter().copied().filter(is_overwritten).collect()
    }

    /// What each of `calls` calls of one tool claims of a column.
    fn claim_of_bare_calls(&self, index: usize, verbs: Verbs, calls: usize) -> Option<Binding<'a>> {
        let (column, before, after) = (self.name(index), self.before(index), self.after(index));
        let growth = after.number().zip(before.number()).map(|(after, before)| after - before);
        let fits_the_calls = |growth: &BigDecimal| growth.abs() <= u64::try_from(calls).unwrap_or(0);
        match growth.filter(|growth| verbs.counts() || (is_a_counter(column) && fits_the_calls(growth))) {
            // Each such call counts one, so a count that is off shows.
            Some(growth) => {
                let relation = if growth > BigDecimal::zero() { Relation::Adds } else { Relation::Subtracts };
                Some(Binding { relation, ..Binding::new(column, Json::Number("1".into()), Source::Constant) })
            }
            None if is_a_constant(before, after) => self.as_found(index, Source::Constant),
            None => self.as_found(index, Source::Observed),
        }
    }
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
