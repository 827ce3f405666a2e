//! The one comparison of a stored value with a claimed one.

use std::borrow::Cow;
use std::fmt::{self, Display};

use bigdecimal::BigDecimal;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::prose::shown;
use crate::state::values::json::{Json, decimal, numeral, same_number};
use crate::support::secrets::{REDACTED, is_secret_name};

/// As many digits as each kind of float is sure to keep.
pub(crate) const DOUBLE_DIGITS: u64 = 15;
const SINGLE_DIGITS: u64 = 6;

/// A value as a store holds it.
#[derive(Clone, Debug, PartialEq)]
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
    /// The bytes are read only where rows are compared with a snapshot, and a long value is then its digest.
    Bytes(Box<[u8]>),
    /// Any other SQL type, as the store spells it.
    ServerText(String),
    /// What a witness cannot compare, in words.
    Opaque(&'static str),
}

impl Stored {
    pub(crate) fn of_json(value: Json) -> Self {
        match value {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(truth),
            Json::Number(digits) => Self::Exact(digits.into()),
            Json::String(text) => Self::Text(text.into()),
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

    /// The object or list that the value is, or that its text spells.
    pub(crate) fn structure(&self) -> Option<Cow<'_, Json>> {
        match self {
            Self::Structure(json) => Some(Cow::Borrowed(json)),
            Self::Text(text) if text.trim_start().starts_with(['{', '[']) => Json::parse(text).ok().map(Cow::Owned),
            _ => None,
        }
    }

    pub(crate) fn number(&self) -> Option<BigDecimal> {
        match self {
            Self::Exact(digits) => decimal(digits),
            Self::Text(text) => numeral(text).and_then(decimal),
            Self::Double(_) | Self::Single(_) => decimal(&self.to_string()),
            _ => None,
        }
    }

    pub(crate) fn is_a_float(&self) -> bool {
        matches!(self, Self::Double(_) | Self::Single(_))
    }

    /// Whether the value is this total. Adding floats rounds, so they are compared to the digits that they keep.
    pub(crate) fn is_total(&self, total: &BigDecimal) -> bool {
        self.number().is_some_and(|stored| match self {
            Self::Double(_) => stored.with_prec(DOUBLE_DIGITS - 3) == total.with_prec(DOUBLE_DIGITS - 3),
            Self::Single(_) => stored.with_prec(SINGLE_DIGITS) == total.with_prec(SINGLE_DIGITS),
            _ => stored == *total,
        })
    }

    /// A claim that this value equals, if JSON can spell one.
    pub(crate) fn to_json(&self) -> Option<Json> {
        Some(match self {
            Self::Null => Json::Null,
            Self::Bool(truth) => Json::Bool(*truth),
            Self::Exact(_) | Self::Double(_) | Self::Single(_) => Json::Number(numeral(&self.to_string())?.into()),
            Self::Text(text) | Self::Time(text) | Self::Uuid(text) | Self::ServerText(text) => text.as_str().into(),
            Self::Structure(json) => json.clone(),
            Self::Bytes(_) | Self::Opaque(_) => return None,
        })
    }

    /// The value as output may show it for a column of this name.
    pub(crate) fn shown(&self, column: &str) -> String {
        if *self != Self::Null && is_secret_name(column) {
            return REDACTED.into();
        }
        let Some(structure) = self.structure() else { return self.to_string() };
        let without_secrets = shown(column, &structure);
        if without_secrets == structure { self.to_string() } else { without_secrets.to_string() }
    }

    // A float equals the number that rounds to it, with no tolerance.
    #[allow(clippy::float_cmp)]
    pub(crate) fn equals(&self, claimed: &Json) -> bool {
        match (self, claimed) {
            (Self::Null, Json::Null) => true,
            (Self::Bool(stored), Json::Bool(claimed)) => stored == claimed,
            (Self::Bool(stored), Json::String(claimed)) => *claimed == stored.to_string(),
            (Self::Exact(stored), _) => claimed.numeral().is_some_and(|claimed| same_number(stored, claimed)),
            (Self::Double(stored), _) => stored.is_finite() && claimed.numeral().map(str::parse) == Some(Ok(*stored)),
            (Self::Single(stored), _) => stored.is_finite() && claimed.numeral().map(str::parse) == Some(Ok(*stored)),
            (Self::Text(stored), Json::String(claimed)) => stored == claimed.as_str() || stored == claimed.trim(),
            (Self::Text(stored), Json::Number(claimed)) => {
                numeral(stored).is_some_and(|stored| same_number(stored, claimed))
            }
            (Self::Text(_), Json::Array(_) | Json::Object(_)) => self.structure().is_some_and(|json| *json == *claimed),
            (Self::Structure(structure), Json::String(text)) => Json::parse(text).is_ok_and(|json| json == *structure),
            (Self::Structure(stored), _) => stored == claimed,
            (Self::Time(stored), Json::String(claimed)) => stored == claimed.as_str() || same_time(stored, claimed),
            (Self::Uuid(stored), Json::String(claimed)) => stored.eq_ignore_ascii_case(claimed),
            (Self::ServerText(stored), Json::String(claimed)) => stored == claimed.as_str(),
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
            Self::Exact(text) | Self::Time(text) | Self::Uuid(text) | Self::ServerText(text) => out.write_str(text),
            Self::Structure(json) => json.fmt(out),
            Self::Bytes(bytes) if bytes.is_empty() => out.write_str("bytes"),
            Self::Bytes(bytes) => write!(out, "0x{}", hex::encode(bytes)),
            Self::Opaque(what) => out.write_str(what),
        }
    }
}
