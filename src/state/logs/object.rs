//! A JSON object whose members are parsed only when they are asked for.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default)]
pub(super) struct Object<'a> {
    pub(super) members: Vec<(Cow<'a, str>, &'a RawValue)>,
    /// False if the text breaks off. `members` then has those before the break.
    pub(super) is_whole: bool,
}

impl<'a> Object<'a> {
    pub(super) fn read(text: &'a str) -> Self {
        let mut object = Self::default();
        object.is_whole =
            text.starts_with('{') && serde_json::Deserializer::from_str(text).deserialize_map(&mut object).is_ok();
        object
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.members.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The first of these members that is there and is not null.
    pub(super) fn first(&self, keys: &[&str]) -> Option<&'a RawValue> {
        keys.iter().filter_map(|key| self.get(key)).find(|value| value.get() != "null")
    }

    /// The first of these members that is an object.
    pub(super) fn child(&self, keys: &[&str]) -> Option<Self> {
        self.first(keys).map(|value| Self::read(value.get())).filter(|child| child.is_whole)
    }

    pub(super) fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        let json = self.get(key).filter(|json| json.get().starts_with('"'))?;
        Borrowed::deserialize(json).ok().map(|text| text.0)
    }

    /// The first of these members that is a string.
    pub(super) fn name(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.text(key)).map(Cow::into_owned)
    }

    /// The first of these members, which may be a string or a number, as JSON.
    pub(super) fn id(&self, keys: &[&str]) -> Option<String> {
        self.first(keys).map(RawValue::get).filter(|id| *id != r#""""#).map(String::from)
    }

    pub(super) fn is(&self, key: &str, word: &str) -> bool {
        self.text(key).is_some_and(|text| text == word)
    }

    /// Whether a flag or a status says that a call failed.
    pub(super) fn reports_failure(&self) -> bool {
        let is_set = |key: &&str| self.get(key).is_some_and(|flag| flag.get() == "true");
        ["is_error", "isError", "failed"].iter().any(is_set)
            || self.is("status", "error")
            || self.is("status", "failed")
    }

    /// The `error` member, unless it is one of the ways to say that there was none.
    pub(super) fn error(&self) -> Option<&'a RawValue> {
        self.get("error").filter(|error| !["null", "false", "0", r#""""#, "{}", "[]"].contains(&error.get()))
    }
}

impl<'de> Visitor<'de> for &mut Object<'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Borrowed(key)) = map.next_key()? {
            let value = map.next_value();
            self.members.push((key, *value.as_ref().unwrap_or(&RawValue::NULL)));
            value?;
        }
        Ok(())
    }
}
