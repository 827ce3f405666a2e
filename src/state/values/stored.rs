//! The one comparison of a stored value with a claimed one.

use std::fmt::{self, Display};

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::state::codes::{self, Code, Reason};
use crate::state::values::json::{Json, numeral, same_number};

/// A value as a store holds it.
#[derive(Clone, Debug)]
pub(crate) enum Stored {
    Null,
    Bool(bool),
    /// An integer or a decimal, with all its digits.
    Exact(String),
    Double(f64),
    Single(f32),
    Text(String),
    Time(String),
    Uuid(String),
    /// A JSON object or array.
    Structure(Json),
    Bytes,
    /// Any other SQL type, as the store spells it.
    Spelt(String),
    /// What a witness cannot compare, in words.
    Opaque(&'static str),
}

impl Stored {
    pub(crate) fn of_json(value: Json) -> Self {
        match value {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(truth),
            Json::Number(digits) => Self::Exact(digits),
            Json::String(text) => Self::Text(text),
            structure => Self::Structure(structure),
        }
    }

    /// A value in a witness's reply, where only scalars compare.
    pub(crate) fn in_reply(value: Option<&Json>) -> Self {
        match value {
            Some(value) if !value.is_scalar() => Self::Opaque("an object or array"),
            _ => value.cloned().map_or(Self::Null, Self::of_json),
        }
    }

    /// Why the field does not have the claimed value, if it does not.
    pub(crate) fn difference(&self, field: &str, claimed: &Json, mismatch: &'static Code) -> Option<Reason> {
        let reason = match self {
            Self::Bytes => codes::UNREADABLE_VALUE.because(format!("{field} holds bytes, which cannot be compared")),
            _ if self.equals(claimed) => return None,
            _ => mismatch.because(format!("{field} is not {claimed}")).found(self),
        };
        Some(Reason { field: Some(field.into()), ..reason })
    }

    // A float equals the number that rounds to it, with no tolerance.
    #[allow(clippy::float_cmp)]
    fn equals(&self, claimed: &Json) -> bool {
        match (self, claimed) {
            (Self::Null, Json::Null) => true,
            (Self::Bool(stored), Json::Bool(claimed)) => stored == claimed,
            (Self::Bool(stored), Json::String(claimed)) => *claimed == stored.to_string(),
            (Self::Exact(stored), _) => claimed.numeral().is_some_and(|claimed| same_number(stored, claimed)),
            (Self::Double(stored), _) => stored.is_finite() && claimed.numeral().map(str::parse) == Some(Ok(*stored)),
            (Self::Single(stored), _) => stored.is_finite() && claimed.numeral().map(str::parse) == Some(Ok(*stored)),
            (Self::Text(stored), Json::String(claimed)) => stored == claimed || stored == claimed.trim(),
            (Self::Text(stored), Json::Number(claimed)) => {
                numeral(stored).is_some_and(|stored| same_number(stored, claimed))
            }
            (Self::Text(text), structure @ (Json::Array(_) | Json::Object(_)))
            | (Self::Structure(structure), Json::String(text)) => {
                Json::parse(text).is_ok_and(|json| json == *structure)
            }
            (Self::Structure(stored), _) => stored == claimed,
            (Self::Time(stored), Json::String(claimed)) => stored == claimed || same_time(stored, claimed),
            (Self::Uuid(stored), Json::String(claimed)) => stored.eq_ignore_ascii_case(claimed),
            (Self::Spelt(stored), Json::String(claimed)) => stored == claimed,
            _ => false,
        }
    }
}

/// JavaScript keeps milliseconds only, so a claim with three digits is compared to the millisecond.
fn same_time(stored: &str, claimed: &str) -> bool {
    let digits = claimed.split_once('.').map(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    let cut = |time: OffsetDateTime| if digits == Some(3) { time.truncate_to_millisecond() } else { time };
    instant(stored).is_some_and(|stored| Some(cut(stored)) == instant(claimed))
}

/// An ISO 8601 date or time. No zone means UTC, and no time means midnight.
pub(crate) fn instant(text: &str) -> Option<OffsetDateTime> {
    let (date, rest) = text.split_at_checked(10)?;
    let rest = if rest.is_empty() { "00:00" } else { rest.strip_prefix(['T', 't', ' '])? };
    let (clock, zone) = rest.split_at(rest.find(['Z', 'z', '+', '-']).unwrap_or(rest.len()));
    let seconds = if clock.len() == "00:00".len() { ":00" } else { "" };
    let zone = match zone.split_at_checked(3) {
        None if zone.is_empty() => "Z".into(),
        None => zone.into(),
        Some((hours, "")) => format!("{hours}:00"),
        Some((hours, minutes)) => format!("{hours}:{}", minutes.trim_start_matches(':')),
    };
    OffsetDateTime::parse(&format!("{date}T{clock}{seconds}{zone}"), &Rfc3339).ok()
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

impl Display for Stored {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(truth) => truth.fmt(out),
            Self::Double(number) => number.fmt(out),
            Self::Single(number) => number.fmt(out),
            Self::Text(text) => Json::from(text.as_str()).fmt(out),
            Self::Exact(text) | Self::Time(text) | Self::Uuid(text) | Self::Spelt(text) => out.write_str(text),
            Self::Structure(json) => json.fmt(out),
            Self::Bytes => out.write_str("bytes"),
            Self::Opaque(what) => out.write_str(what),
        }
    }
}
