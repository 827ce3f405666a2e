//! The canonical JSON of fingerprints: sorted keys, no white space, raw non-ASCII.
//!
//! This is not RFC 8785, which would write `3600.0` as `3600`.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::digest::Digest;

/// The SHA-256 of a value's canonical JSON.
pub(crate) fn fingerprint(value: &impl Serialize) -> Digest {
    Digest::of(of_value(value))
}

pub(crate) fn of_value(value: &impl Serialize) -> Vec<u8> {
    let text = serde_json::to_string(value).expect("our types serialize to JSON");
    of_text(&text).expect("serde_json reads what it wrote")
}

/// Rewrites a JSON text without building a tree. A key given twice is an error.
pub(crate) fn of_text(text: &str) -> serde_json::Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::with_capacity(text.len()), unsorted: Vec::new() };
    let mut json = serde_json::Deserializer::from_str(text);
    (&mut writer).deserialize(&mut json)?;
    json.end()?;
    Ok(writer.out)
}

/// Indented JSON with a final line break, as files and `--json` show it.
pub(crate) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types serialize to JSON") + "\n"
}

struct Writer {
    out: Vec<u8>,
    unsorted: Vec<u8>,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl Writer {
    fn scalar<E: de::Error>(&mut self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.out, &value).map_err(E::custom)
    }

    /// Replaces the last item's comma, if there was an item.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Writer {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Writer {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.out.push(b'[');
        while items.next_element_seed(&mut *self)?.is_some() {
            self.out.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.out.push(b'{');
        let body = self.out.len();
        let mut members: Vec<(Cow<'de, str>, Range<usize>)> = Vec::with_capacity(16);
        while let Some(Key(key)) = map.next_key()? {
            let start = self.out.len() - body;
            self.scalar(&key)?;
            self.out.push(b':');
            map.next_value_seed(&mut *self)?;
            self.out.push(b',');
            members.push((key, start..self.out.len() - body));
        }
        members.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        if let Some([(key, _), _]) = members.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(de::Error::custom(format!("the key `{key}` is given twice")));
        }
        self.unsorted.clear();
        self.unsorted.extend(self.out.drain(body..));
        for (_, range) in members {
            self.out.extend_from_slice(&self.unsorted[range]);
        }
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(text: &str) -> String {
        String::from_utf8(of_text(text).unwrap()).unwrap()
    }

    #[test]
    fn sorts_keys_at_every_level_and_keeps_array_order() {
        let text = r#"{ "b": [2, 1, {"z": null, "y": {}}], "a": [], "a b": true }"#;
        assert_eq!(canonical(text), r#"{"a":[],"a b":true,"b":[2,1,{"y":{},"z":null}]}"#);
    }

    #[test]
    fn escapes_only_what_json_requires() {
        let text = r#""\u00e9\/\ud83d\ude80\u007f\u2028\u001F\b\f\n\r\t\"\\""#;
        assert_eq!(canonical(text), "\"é/🚀\u{7f}\u{2028}\\u001f\\b\\f\\n\\r\\t\\\"\\\\\"");
    }

    #[test]
    fn a_float_stays_a_float() {
        assert_eq!(canonical("[3600, 3600.0, 3.6e3]"), "[3600,3600.0,3600.0]");
    }

    #[test]
    fn refuses_ambiguous_and_endless_input() {
        for text in [r#"{"a":1,"\u0061":2}"#, r#""\ud83d""#, &"[".repeat(200_000), "1 2"] {
            assert!(of_text(text).is_err(), "{text:.20}");
        }
    }
}
