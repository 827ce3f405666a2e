//! Strings and numbers that are checked once, when they are made.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Number;

macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $valid:expr, $rule:literal, $schema:tt) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// For text that Crosscheck composes itself, so that it is known to meet the rule.
            pub(crate) fn known(text: impl Into<String>) -> Self {
                Self::try_from(text.into()).expect("Crosscheck's own text meets the rule")
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                if $valid(&text) { Ok(Self(text)) } else { Err($rule) }
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

checked_string!(
    /// A name of up to 128 letters, digits, `.`, `_` and `-` that starts with a letter or digit.
    Id,
    is_id,
    "an id is 1 to 128 letters, digits, `.`, `_` and `-`, and starts with a letter or digit",
    {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"}
);

checked_string!(
    /// A string that is not empty.
    Text,
    |text: &str| !text.is_empty(),
    "the text must not be empty",
    {"type": "string", "minLength": 1}
);

checked_string!(
    /// A path under the evidence root, with at least one folder.
    ArtifactPath,
    is_artifact_path,
    "an artifact's path is FOLDER/NAME in letters, digits, `.`, `_` and `-`, with no dot in the first folder",
    {"type": "string", "pattern": "^[A-Za-z0-9_-]+(/[A-Za-z0-9_.-]+)+$"}
);

const LONGEST_ID: usize = 128;

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

fn is_id(text: &str) -> bool {
    text.len() <= LONGEST_ID
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(is_name_character)
}

fn is_artifact_path(text: &str) -> bool {
    text.split_once('/').is_some_and(|(first, _)| !first.contains('.'))
        && text.split('/').all(|part| !part.is_empty() && part.chars().all(is_name_character))
}

impl Id {
    /// The nearest id to a free name, such as a branch's.
    pub fn resembling(name: &str) -> Option<Self> {
        let name = name.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let id: String = name.replace(|c| !is_name_character(c), "-").chars().take(LONGEST_ID).collect();
        id.try_into().ok()
    }
}

/// A whole number of at least 1. One written as `3600.0` stays so, because fingerprints tell the
/// two apart.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "Number", into = "Number")]
pub struct Count {
    value: u64,
    written: Number,
}

impl Count {
    /// The number, or `None` for zero.
    pub fn new(value: u64) -> Option<Self> {
        Number::from(value).try_into().ok()
    }

    /// The value, however it was written.
    pub fn get(&self) -> u64 {
        self.value
    }
}

impl TryFrom<Number> for Count {
    type Error = &'static str;

    fn try_from(written: Number) -> Result<Self, Self::Error> {
        match written.as_u64().or_else(|| written.to_string().strip_suffix(".0")?.parse().ok()) {
            Some(value @ 1..) => Ok(Self { value, written }),
            _ => Err("expected a whole number of at least 1"),
        }
    }
}

impl From<Count> for Number {
    fn from(count: Count) -> Self {
        count.written
    }
}

impl JsonSchema for Count {
    fn schema_name() -> Cow<'static, str> {
        "Count".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": 1})
    }
}
