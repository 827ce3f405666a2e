//! Numbers in calls that add up to a column's growth.

use bigdecimal::BigDecimal;

use super::{RowHistory, Tools};
use crate::state::infer::unit::{Argument, Binding, Relation};
use crate::state::infer::words::is_an_id;
use crate::state::values::json::{Json, decimal};

/// A number that a call may have added to a column, or taken from it.
struct Amount<'a> {
    call: usize,
    argument: Argument<'a>,
    is_negative: bool,
}

impl<'a> RowHistory<'_, '_, 'a> {
    /// A tool that says it counts is held to its numbers even if they do not add up.
    pub(super) fn bind_increments(&mut self, tools: Tools) {
        if self.change.is_added() {
            return;
        }
        let counters: Vec<usize> = self.open.iter().copied().filter(|index| self.may_be_a_counter(*index)).collect();
        for &index in &counters {
            let column = self.name(index);
            let amounts = self.amounts_for(column, tools);
            let start = self.before(index).number().unwrap_or_default() + self.claimed_growth(column);
            let sum: BigDecimal =
                amounts.iter().filter_map(|amount| signed(amount.argument.value, amount.is_negative)).sum();

            let adds_up = self.after(index).is_total(&(&start + &sum));
            let is_reversed = tools == Tools::All && self.after(index).is_total(&(&start - &sum));
            let mut callers = amounts.iter().map(|amount| &self.row_writes[amount.call]);
            let are_all_vague = callers.all(|caller| caller.is_vague && !caller.row.is_a_side_effect);
            let is_the_only_counter = tools == Tools::Counting && counters.len() == 1 && are_all_vague;
            if adds_up || is_reversed || is_the_only_counter {
                for Amount { call, argument, is_negative } in amounts {
                    let relation = if is_negative == is_reversed { Relation::Adds } else { Relation::Subtracts };
                    self.row_writes[call].bind(Binding { relation, ..Binding::of_argument(column, argument) });
                }
            }
        }
    }

    fn may_be_a_counter(&self, index: usize) -> bool {
        let is_assigned = self.claims_on(self.name(index)).any(|claim| !claim.is_relative());
        self.after(index).number().is_some() && !is_an_id(self.name(index)) && !is_assigned
    }

    fn claims_on(&self, column: &str) -> impl Iterator<Item = &Binding<'a>> {
        let fields = self.row_writes.iter().flat_map(|row_write| &row_write.row.fields);
        fields.filter(move |field| field.column == column)
    }

    fn claimed_growth(&self, column: &str) -> BigDecimal {
        self.claims_on(column).filter_map(|claim| signed(&claim.value, claim.relation == Relation::Subtracts)).sum()
    }

    /// The amounts of the calls that make no claim on this column yet.
    fn amounts_for(&self, column: &str, tools: Tools) -> Vec<Amount<'a>> {
        let mut amounts = Vec::new();
        for (call, row_write) in self.row_writes.iter().enumerate() {
            let may_count = tools == Tools::All || row_write.write.tool.verbs.counts();
            if may_count
                && !row_write.row.has_field(column)
                && let Some(argument) = row_write.amount()
            {
                amounts.push(Amount { call, argument, is_negative: row_write.takes_away() });
            }
        }
        amounts
    }
}

fn signed(value: &Json, is_negative: bool) -> Option<BigDecimal> {
    value.numeral().and_then(decimal).map(|number| if is_negative { -number } else { number })
}
