//! JSON whose numbers keep every digit.

use std::collections::BTreeMap;
use std::fmt;

use bigdecimal::BigDecimal;
use compact_str::CompactString;
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) const DEEPEST: usize = 128;
/// Arithmetic on a number takes time in proportion to its digits and its exponent.
const LONGEST_NUMBER: usize = 200_000;

#[derive(Clone, Debug)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    /// The number as it was written.
    Number(CompactString),
    String(CompactString),
    /// The source of a string with half of a surrogate pair, as JavaScript writes one that it has cut.
    InvalidString(CompactString),
    Array(Vec<Json>),
    /// The members are in the order in which they were written. Of a key that is given twice, the last counts.
    Object(Vec<(CompactString, Json)>),
}

impl Json {
    pub(crate) fn parse(text: &str) -> serde_json::Result<Self> {
        Self::of_raw(serde_json::from_str(text)?)
    }

    pub(crate) fn of(document: &impl Serialize) -> Self {
        let raw = serde_json::value::to_raw_value(document).expect("our types serialize to JSON");
        Self::of_raw(&raw).expect("our types are not deep")
    }

    /// Writes compact JSON, with sorted keys, and with its numbers as they were written.
    pub(crate) fn canonical(self) -> String {
        self.sorted().to_string()
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.sort();
        self
    }

    fn sort(&mut self) {
        match self {
            Self::Array(items) => items.iter_mut().for_each(Self::sort),
            Self::Object(members) => {
                members.sort_by(|(one, _), (other, _)| one.cmp(other));
                members.iter_mut().map(|(_, value)| value).for_each(Self::sort);
            }
            _ => {}
        }
    }

    pub(crate) fn of_raw(raw: &RawValue) -> serde_json::Result<Self> {
        Self::at_depth(raw, 0)
    }

    fn at_depth(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            _ if depth > DEEPEST => return Err(serde_json::Error::custom(format!("nested deeper than {DEEPEST}"))),
            b'{' => Self::Object(raw.deserialize_map(Members { depth })?),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.into_iter().map(|item| Self::at_depth(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            b'"' => serde_json::from_str(text).map_or_else(|_| Self::InvalidString(text.into()), Self::String),
            b'n' => Self::Null,
            first @ (b't' | b'f') => Self::Bool(first == b't'),
            _ => Self::Number(text.into()),
        })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value),
            _ => None,
        }
    }

    /// Returns the member of this name, or null if there is none.
    pub(crate) fn member(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }

    /// Returns the string member of this name, or an empty string if there is none.
    pub(crate) fn str_member(&self, key: &str) -> &str {
        self.member(key).as_str().unwrap_or_default()
    }

    /// Whether this has every member and item of `part`, and perhaps more. A list also contains each of its items.
    pub(crate) fn contains(&self, part: &Self) -> bool {
        match (self, part) {
            (Self::Object(_), Self::Object(members)) => {
                members.iter().all(|(name, member)| self.get(name).is_some_and(|own| own.contains(member)))
            }
            (Self::Array(items), Self::Array(wanted)) => {
                // An item stands for one wanted item only, so that a second copy cannot be lost unseen.
                let mut unused: Vec<_> = items.iter().collect();
                wanted.iter().all(|wanted| {
                    let equal = unused.iter().position(|item| *item == wanted);
                    let found = equal.or_else(|| unused.iter().position(|item| item.contains(wanted)));
                    found.map(|at| unused.remove(at)).is_some()
                })
            }
            (Self::Array(items), _) => items.iter().any(|item| item.matches(part)),
            _ => self == part,
        }
    }

    /// Whether this is `pattern`, except that its objects may have more members.
    pub(crate) fn matches(&self, pattern: &Self) -> bool {
        match (self, pattern) {
            (Self::Object(_), Self::Object(members)) => {
                members.iter().all(|(name, member)| self.get(name).is_some_and(|own| own.matches(member)))
            }
            (Self::Array(items), Self::Array(wanted)) => {
                items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| item.matches(wanted))
            }
            _ => self == pattern,
        }
    }

    /// What an RFC 6901 pointer names.
    pub(crate) fn at(&self, pointer: &str) -> Option<&Self> {
        pointer.split('/').skip(1).try_fold(self, |value, token| match value {
            Self::Array(items) => items.get(token.parse().ok().filter(|index: &usize| index.to_string() == token)?),
            _ if token.contains('~') => value.get(&token.replace("~1", "/").replace("~0", "~")),
            _ => value.get(token),
        })
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub(crate) fn members(&self) -> Option<BTreeMap<&str, &Self>> {
        let Self::Object(members) = self else { return None };
        Some(members.iter().map(|(name, value)| (name.as_str(), value)).collect())
    }

    pub(crate) fn is_scalar(&self) -> bool {
        !matches!(self, Self::InvalidString(_) | Self::Array(_) | Self::Object(_))
    }

    /// A string without its quotes, and anything else as JSON.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::String(text) | Self::Number(text) => text.to_string(),
            _ => self.to_string(),
        }
    }

    /// The digits that a numeric column would read this as.
    pub(crate) fn numeral(&self) -> Option<&str> {
        match self {
            Self::Number(digits) => Some(digits),
            Self::String(text) => numeral(text),
            Self::Bool(truth) => Some(if *truth { "1" } else { "0" }),
            _ => None,
        }
    }
}

/// The trimmed text, if that is a JSON number.
pub(crate) fn numeral(text: &str) -> Option<&str> {
    let text = text.trim();
    let begins_as_one = text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    (begins_as_one && serde_json::from_str::<&RawValue>(text).is_ok()).then_some(text)
}

pub(crate) fn decimal(digits: &str) -> Option<BigDecimal> {
    let value: BigDecimal = Some(digits).filter(|digits| digits.len() <= LONGEST_NUMBER)?.parse().ok()?;
    usize::try_from(value.fractional_digit_count().unsigned_abs()).is_ok_and(|e| e <= LONGEST_NUMBER).then_some(value)
}

/// The value of `7`, `7.0` or `0.7e1`.
pub(crate) fn integer(digits: &str) -> Option<i64> {
    digits.parse().ok().or_else(|| bigdecimal::ToPrimitive::to_i64(&decimal(digits).filter(BigDecimal::is_integer)?))
}

pub(crate) fn same_number(one: &str, other: &str) -> bool {
    one == other || decimal(one).is_some_and(|one| Some(one) == decimal(other))
}

/// The nearest double, and whether it reads back as the same digits.
pub(crate) fn double(digits: &str) -> (f64, bool) {
    let nearest = digits.parse().unwrap_or(f64::NAN);
    (nearest, same_number(digits, &nearest.to_string()))
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Number(one), Self::Number(other)) => same_number(one, other),
            (Self::String(one), Self::String(other)) | (Self::InvalidString(one), Self::InvalidString(other)) => {
                one == other
            }
            (Self::Array(one), Self::Array(other)) => one == other,
            (Self::Object(_), Self::Object(_)) => self.members() == other.members(),
            _ => false,
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(truth) => out.serialize_bool(*truth),
            Self::Number(digits) => {
                serde_json::from_str::<&RawValue>(digits).map_err(serde::ser::Error::custom)?.serialize(out)
            }
            Self::String(text) | Self::InvalidString(text) => out.serialize_str(text),
            Self::Array(items) => out.collect_seq(items),
            Self::Object(members) => out.collect_map(members.iter().map(|(name, value)| (name, value))),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(digits) => out.write_str(digits),
            _ => out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

struct Members {
    depth: usize,
}

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(CompactString, Json)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((name, raw)) = map.next_entry()? {
            members.push((name, Json::at_depth(raw, self.depth + 1).map_err(A::Error::custom)?));
        }
        Ok(members)
    }
}

/// One step of a JSON pointer, with its slash.
pub(crate) fn pointer_step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// The number with these digits and the other sign.
pub(crate) fn negated(digits: &str) -> Json {
    Json::Number(digits.strip_prefix('-').map_or_else(|| format!("-{digits}").into(), CompactString::from))
}
