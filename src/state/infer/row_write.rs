//! What one call did to one row, while it is being worked out.

use super::by_name::{Record, Table, Write};
use super::unit::{Argument, Binding, Row, Source, Unit};
use super::words::{is_a_counter, is_a_source, is_an_id};
use crate::state::codes::{self, Reason};
use crate::state::values::json::{Json, pointer_step};
use crate::state::values::prose::shown;
use crate::support::text::some_of;

/// Identifies a unit by the position of its call among the writes, and its own position in that call.
#[derive(Clone, Copy)]
pub(super) struct UnitId {
    pub(super) call: usize,
    pub(super) unit: usize,
}

pub(super) struct RowWrite<'w, 'a> {
    pub(super) write: &'w Write<'a>,
    pub(super) id: UnitId,
    pub(super) row: Row<'a>,
    /// The arguments alone do not say what the call changes, so the change must.
    pub(super) is_vague: bool,
    pub(super) unmapped: Option<Reason>,
}

impl<'a> RowWrite<'_, 'a> {
    pub(super) fn bind(&mut self, binding: Binding<'a>) {
        let bound = binding.argument();
        self.row.unbound.retain(|argument| !bound.is_some_and(|bound| std::ptr::eq(bound.value, argument.value)));
        self.row.fields.push(binding);
    }

    /// The one number among the arguments that could be an amount.
    pub(super) fn amount(&self) -> Option<Argument<'a>> {
        let is_an_amount = |argument: &&Argument<'_>| {
            matches!(argument.value, Json::Number(_)) && !is_an_id(argument.name) && !self.names_rows(argument)
        };
        let numbers: Vec<_> = self.row.unbound.iter().filter(is_an_amount).collect();
        let counters: Vec<_> = numbers.iter().copied().filter(|argument| is_a_counter(argument.name)).collect();
        match (&numbers[..], &counters[..]) {
            ([only], _) | (_, [only]) => Some(**only),
            _ => None,
        }
    }

    pub(super) fn takes_away(&self) -> bool {
        let is_the_source =
            self.row.key.iter().filter_map(Binding::argument).any(|argument| is_a_source(argument.name));
        is_the_source || self.write.tool.verbs.decreases
    }

    /// Whether an argument holds the key of one of the call's rows, or a list of such keys.
    pub(super) fn names_rows(&self, argument: &Argument<'_>) -> bool {
        let rows = self.write.units.iter().filter_map(Unit::row);
        let mut keys = rows.filter(|row| !row.is_a_side_effect).flat_map(|row| &row.key);
        keys.any(|key| {
            key.argument().is_some_and(|own| std::ptr::eq(own.value, argument.value))
                || argument.value.items().contains(&key.value)
        })
    }

    /// The columns of this row as the result repeats them, if most of the result is this row.
    pub(super) fn reported_row(&self, table: &'a Table) -> Vec<Binding<'a>> {
        const FEWEST_COLUMNS: usize = 2;
        let of_record = |record: Record<'a>| {
            let binding = |member: &Argument<'a>| {
                let source = Source::Result(format!("{}{}", record.pointer, pointer_step(member.name)));
                Some(Binding::new(table.named_by(member.name)?, member.value.clone(), source))
            };
            let own_key = |binding: &Binding<'_>| self.row.key.iter().find(|key| key.column == binding.column);
            let (keys, columns): (Vec<_>, Vec<_>) =
                record.members.iter().filter_map(binding).partition(|one| own_key(one).is_some());
            let is_this_row =
                keys.iter().all(|one| own_key(one).is_some_and(|key| key.value.text() == one.value.text()));
            let is_mostly_columns =
                columns.len() >= FEWEST_COLUMNS && 2 * (keys.len() + columns.len()) > record.members.len();
            (is_this_row && is_mostly_columns).then_some(columns)
        };
        let records = if self.row.is_a_side_effect { Vec::new() } else { self.write.records(table) };
        records.into_iter().find_map(of_record).unwrap_or_default()
    }
}

/// Why a call that has no change of its own is not verified. It is a contradiction only where nothing else explains it.
pub(super) fn without_a_change(row_writes: &[RowWrite<'_, '_>], at: usize) -> Reason {
    let (row_write, name) = (&row_writes[at], &row_writes[at].row.table.name);
    let key =
        some_of(row_write.row.key.iter().map(|key| format!("{} = {}", key.column, shown(key.column, &key.value))));
    let row = format!("the row of {name} where {key}");
    let has_the_tool = |other: &RowWrite<'_, '_>| std::ptr::eq(other.write.tool, row_write.write.tool);
    let is_a_repeat = row_writes[..at].iter().any(|other| has_the_tool(other) && other.unmapped.is_none());
    if row_write.write.tool.verbs.may_act_elsewhere {
        codes::MAPPING_LOW_CONFIDENCE
            .because(format!("The call changed nothing in {row}, and may act outside the database"))
    } else if is_a_repeat || row_writes[at + 1..].iter().any(|later| !later.is_vague || !later.row.fields.is_empty()) {
        codes::MAPPING_AMBIGUOUS
            .because(format!("Other calls wrote {row}, and this one's part cannot be told from theirs"))
    } else {
        codes::CHANGE_MISSING.because(format!("The call changed nothing in {row}"))
    }
}
