//! The registry's smallest values, each checked when it is read.

use std::borrow::Cow;
use std::ops::Deref;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::state::values::json::Json;

macro_rules! schema {
    ($name:ident, $schema:tt) => {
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

/// A constant is read from its raw text, so that a number keeps every digit.
macro_rules! constant {
    ($name:ident, $is_valid:expr, $rule:literal, $schema:tt) => {
        #[derive(PartialEq)]
        pub(crate) struct $name(Json);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let json = Json::of_raw(<&RawValue>::deserialize(input)?).map_err(D::Error::custom)?;
                if $is_valid(&json) { Ok(Self(json)) } else { Err(D::Error::custom(concat!("must be ", $rule))) }
            }
        }

        impl AsRef<Json> for $name {
            fn as_ref(&self) -> &Json {
                &self.0
            }
        }

        schema!($name, $schema);
    };
}

constant!(
    Name,
    |json: &Json| json.as_str().is_some_and(|text| !text.is_empty()),
    "a string that is not empty",
    { "type": "string", "minLength": 1 }
);
constant!(Number, |json: &Json| matches!(json, Json::Number(_)), "a number", { "type": "number" });
constant!(
    Scalar,
    Json::is_scalar,
    "a string, a number, a boolean or null",
    { "type": ["string", "number", "boolean", "null"] }
);
constant!(AnyValue, |json: &Json| !matches!(json, Json::InvalidString(_)), "valid Unicode", {});

impl Name {
    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str().expect("it was checked to be a string")
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pointer(pub(crate) String);

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with('/') { Ok(Self(text)) } else { Err("must be a JSON pointer that starts with /") }
    }
}

schema!(Pointer, { "type": "string", "pattern": "^/" });

/// Unlike a [`Pointer`] it may be empty, because a whole result can be one value.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ResultPointer(pub(crate) String);

impl TryFrom<String> for ResultPointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() { Ok(Self(text)) } else { Pointer::try_from(text).map(|pointer| Self(pointer.0)) }
    }
}

schema!(ResultPointer, { "type": "string", "pattern": "^(/|$)" });

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(pub(crate) Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = Regex::new(&text).map_err(|error| {
            let fault = error.to_string();
            format!("must be a regular expression ({})", fault.lines().last().unwrap_or_default())
        })?;
        // Such a pattern would take every call for a failure, and so leave the tool unchecked.
        let matches_everything = ["", "a", "{}"].iter().all(|result| pattern.is_match(result));
        if matches_everything { Err("must not match every result".into()) } else { Ok(Self(pattern)) }
    }
}

schema!(Pattern, { "type": "string", "minLength": 1 });

/// A list of `N` items or more.
#[derive(Deserialize)]
#[serde(try_from = "Vec<T>")]
pub(crate) struct AtLeast<T, const N: usize>(Vec<T>);

impl<T, const N: usize> TryFrom<Vec<T>> for AtLeast<T, N> {
    type Error = String;

    fn try_from(items: Vec<T>) -> Result<Self, String> {
        if items.len() >= N { Ok(Self(items)) } else { Err(format!("must be a list of {N} or more")) }
    }
}

impl<T, const N: usize> Deref for AtLeast<T, N> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: JsonSchema, const N: usize> JsonSchema for AtLeast<T, N> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("AtLeast{N}{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "array", "minItems": N, "items": generator.subschema_for::<T>() })
    }
}
