//! A length of time as plans write it.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time above zero, such as "90s", "20m" or "24h".
#[derive(Clone, Copy, Debug, JsonSchema)]
pub(crate) struct Span(#[schemars(with = "String")] Duration);

impl Span {
    pub(crate) const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_mins(minutes))
    }

    pub(crate) fn duration(self) -> Duration {
        self.0
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(out)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let duration = String::deserialize(deserializer).ok().and_then(|text| humantime::parse_duration(&text).ok());
        let span = duration.filter(|duration| !duration.is_zero()).map(Self);
        span.ok_or_else(|| de::Error::custom(r#"expected a length of time such as "90s", "20m" or "24h""#))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A length of time that may be zero, such as "30s" or "0s".
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Budget(Duration);

impl Budget {
    pub(crate) fn duration(self) -> Duration {
        self.0
    }
}

impl TryFrom<String> for Budget {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_duration(&text).map(Self).or(Err(r#"expected a length of time such as "30s" or "0s""#))
    }
}

impl From<Budget> for String {
    fn from(budget: Budget) -> Self {
        humantime::format_duration(budget.0).to_string()
    }
}
