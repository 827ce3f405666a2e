//! One value of a row, as the statements so far have left it.

use bigdecimal::{BigDecimal, Zero};

use crate::state::changes::finder::{claimed_key, stored_key};
use crate::state::claims::field::{self, Field, Test};
use crate::state::codes::{self, Reason};
use crate::state::stores::query::Column;
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::Stored;

#[derive(Clone)]
pub(super) enum Cell<'a> {
    /// It is as the snapshot has it.
    Before(&'a Stored),
    /// The INSERT left it to the database, which gave it null or zero.
    Empty,
    /// Only the database knew it, as when the INSERT left it to another default.
    Default,
    Literal(&'a Json),
    /// It has had increments, and this is their total if its start is known.
    Total(Option<BigDecimal>),
    /// It was set to the time of the write.
    Clock,
}

impl<'a> Cell<'a> {
    pub(super) fn assign(&mut self, field: &'a Field) {
        let amount = field.value.numeral().and_then(decimal).filter(|_| matches!(field.test, Test::Adds(_)));
        let Some(amount) = amount else {
            *self = Self::Literal(&field.value);
            return;
        };
        let start = match self {
            Self::Before(Stored::Null) | Self::Literal(Json::Null) | Self::Empty => Some(BigDecimal::zero()),
            Self::Before(stored) => stored.number(),
            Self::Literal(value) => value.numeral().and_then(decimal),
            Self::Total(total) => total.take(),
            Self::Default | Self::Clock => None,
        };
        *self = Self::Total(start.map(|start| start + amount));
    }

    /// Whether a condition on this value holds. `None` if only the database knew the value.
    pub(super) fn equals(&self, wanted: &Json, column: &Column) -> Option<bool> {
        let own = match self {
            Self::Before(stored) => stored_key(stored, column),
            Self::Literal(value) => claimed_key(value, column),
            Self::Total(Some(number)) => number.normalized().to_string(),
            Self::Total(None) | Self::Empty | Self::Default | Self::Clock => return None,
        };
        Some(own == claimed_key(wanted, column))
    }

    /// Why the value that the row has now is not this one, if it is not.
    pub(super) fn difference(&self, column: &str, before: Option<&Stored>, now: &Stored) -> Option<Reason> {
        let reason = match self {
            Self::Literal(value) if !matches!(now, Stored::Bytes(_)) => {
                return field::difference(now, column, value, codes::VALUE_MISMATCH);
            }
            Self::Total(None) => field::unknown_start(column),
            Self::Total(Some(number)) if !now.is_total(number) => {
                codes::VALUE_MISMATCH.because(format!("{column} is not the total of its increments"))
            }
            Self::Clock if *now == Stored::Null || before == Some(now) => {
                codes::VALUE_MISMATCH.because(format!("{column} was not set to the time"))
            }
            Self::Before(_) | Self::Empty | Self::Default | Self::Literal(_) | Self::Total(Some(_)) | Self::Clock => {
                return None;
            }
        };
        Some(Reason { field: Some(column.into()), ..reason.found(now.shown(column)) })
    }
}
