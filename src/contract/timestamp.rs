//! Times as the wire formats write them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use time::format_description::BorrowedFormatItem;
use time::format_description::well_known::Rfc3339;
use time::macros::format_description;
use time::{Duration, OffsetDateTime, UtcOffset};

/// An RFC 3339 time. It keeps its spelling, and compares as an instant to the microsecond.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Timestamp {
    instant: OffsetDateTime,
    written: String,
}

impl Timestamp {
    /// This time plus some seconds, in UTC. `None` past the year 9999.
    pub(crate) fn after(&self, seconds: u64) -> Option<Self> {
        let later = self.instant.checked_add(Duration::seconds(seconds.try_into().ok()?))?;
        Some(Self::written_in_utc(later.checked_to_offset(UtcOffset::UTC)?))
    }

    /// The time for a person, as `2024-03-01 06:00:00 UTC`.
    pub(crate) fn readable(&self) -> String {
        self.in_utc(format_description!("[year]-[month]-[day] [hour]:[minute]:[second] UTC"))
    }

    /// The time for a file name, as `20240301T060000.000000`.
    pub(crate) fn sortable(&self) -> String {
        self.in_utc(format_description!("[year][month][day]T[hour][minute][second].[subsecond digits:6]"))
    }

    fn in_utc(&self, format: &[BorrowedFormatItem<'_>]) -> String {
        let formatted = self.instant.checked_to_offset(UtcOffset::UTC).and_then(|utc| utc.format(format).ok());
        formatted.unwrap_or_else(|| self.written.clone())
    }

    fn written_in_utc(instant: OffsetDateTime) -> Self {
        let (hour, minute, second, microsecond) = instant.to_hms_micro();
        let fraction = if microsecond == 0 { String::new() } else { format!(".{microsecond:06}") };
        Self {
            instant: instant.truncate_to_microsecond(),
            written: format!("{}T{hour:02}:{minute:02}:{second:02}{fraction}+00:00", instant.date()),
        }
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::written_in_utc(time.into())
    }
}

impl From<&Timestamp> for SystemTime {
    fn from(time: &Timestamp) -> Self {
        time.instant.into()
    }
}

impl TryFrom<String> for Timestamp {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        // The parser also takes a space for the `T`, and a leap second.
        let strict = matches!(written.get(10..11), Some("T" | "t")) && written.get(17..19) != Some("60");
        match OffsetDateTime::parse(&written, &Rfc3339) {
            Ok(instant) if strict => Ok(Self { instant: instant.truncate_to_microsecond(), written }),
            _ => Err("a time is RFC 3339 with a zone, such as 2024-03-01T09:00:00Z"),
        }
    }
}

impl FromStr for Timestamp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl PartialEq for Timestamp {
    fn eq(&self, other: &Self) -> bool {
        self.instant == other.instant
    }
}

impl PartialOrd for Timestamp {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.instant.partial_cmp(&other.instant)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.written)
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn compares_instants_to_six_digits() {
        assert_eq!(time("2024-03-01t10:00:00.000000999999z"), time("2024-03-01T15:30:00+05:30"));
        assert!(time("2024-03-01T10:00:00.000001Z") > time("2024-03-01T10:00:00Z"));
    }

    #[test]
    fn refuses_what_the_format_leaves_out() {
        for text in ["2024-03-01 10:00:00Z", "2024-03-01T10:00:00", "2016-12-31T23:59:60Z", "2023-02-29T10:00:00Z"] {
            assert!(text.parse::<Timestamp>().is_err(), "{text}");
        }
    }

    #[test]
    fn writes_utc_with_six_digits_or_none() {
        let later = |text| time(text).after(3600).map(|later| later.to_string());
        assert_eq!(later("2024-03-01T07:00:00+02:00").unwrap(), "2024-03-01T06:00:00+00:00");
        assert_eq!(later("2024-03-01T10:00:00.25Z").unwrap(), "2024-03-01T11:00:00.250000+00:00");
        assert_eq!(later("9999-12-31T23:59:59Z"), None);
    }
}
