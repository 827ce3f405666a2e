//! Reads a registry's entries, and says where one is wrong.

use std::fmt::{self, Display};

use serde_path_to_error::Segment;

use super::entry::Entry;
use crate::state::values::json::{Json, pointer_step};

/// The keys that say which kind of thing an object is, by the key under which such objects stand.
const TAGS: [(&str, &str); 2] = [("verification", "kind"), ("checks", "checkKind")];

/// Where a registry leaves its format, as a JSON pointer, and how.
pub(crate) struct FormatError {
    pub(crate) path: String,
    fault: String,
}

/// One result for each entry, or a single error if the document is not a list of entries.
pub(crate) fn entries(document: &Json) -> Vec<Result<Entry, FormatError>> {
    if document.items().is_empty() {
        return vec![Err(FormatError { path: String::new(), fault: "must be a list of 1 or more".into() })];
    }
    document.items().iter().enumerate().map(|(index, json)| entry(json, &format!("/{index}"))).collect()
}

fn entry(json: &Json, path: &str) -> Result<Entry, FormatError> {
    let text = nest_under_tags(json, &TAGS, path)?.to_string();
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
        let mut path = path.to_owned();
        for segment in error.path() {
            match segment {
                Segment::Seq { index } => path += &pointer_step(&index.to_string()),
                Segment::Map { key } => path += &pointer_step(key),
                // A kind is not a key in the file, but `const`, `columns` and their like are.
                Segment::Enum { variant } if json.at(&below_entry(&path, variant)).is_some() => {
                    path += &pointer_step(variant);
                }
                Segment::Enum { .. } | Segment::Unknown => {}
            }
        }
        in_plain_words(path, &error.inner().to_string())
    })
}

/// The pointer, within its entry, of a member of the object at `path`.
fn below_entry(path: &str, key: &str) -> String {
    let within = path[1..].find('/').map_or("", |end| &path[end + 1..]);
    format!("{within}{}", pointer_step(key))
}

fn in_plain_words(mut path: String, message: &str) -> FormatError {
    // The position is in a text that the user never saw.
    let message = message.rsplit_once(" at line ").map_or(message, |(message, _)| message);
    let fault = if let Some(rest) = message.strip_prefix("unknown field ") {
        path.truncate(path.rfind('/').unwrap_or(0));
        format!("has the unknown key {rest}")
    } else if let Some(key) = message.strip_prefix("missing field ") {
        format!("needs {key}")
    } else if message.starts_with("must ") {
        message.into()
    } else if message.starts_with("expected value") || message.contains("unit variant") {
        r#"must be an object with one key, such as {"const": …} or {"pointer": "/…"}"#.into()
    } else {
        format!("is not valid: {message}")
    };
    FormatError { path, fault }
}

/// Rewrites `{"kind": K, …}` as `{K: {…}}`. Serde reads the first form through a buffer that rounds numbers and
/// forgets where an error is.
fn nest_under_tags(holder: &Json, tags: &[(&str, &str)], path: &str) -> Result<Json, FormatError> {
    let Some(members) = holder.members() else {
        return Err(FormatError { path: path.into(), fault: "must be an object".into() });
    };
    let rewrite = |(key, member): (&str, &Json)| {
        let path = format!("{path}{}", pointer_step(key));
        let member = match (tags.first().filter(|(tagged, _)| *tagged == key), member) {
            (None, _) => member.clone(),
            (Some(_), Json::Array(items)) => {
                let nested = items.iter().enumerate().map(|(index, item)| nest(item, tags, &format!("{path}/{index}")));
                Json::Array(nested.collect::<Result<_, _>>()?)
            }
            (Some(_), _) => nest(member, tags, &path)?,
        };
        Ok((key.into(), member))
    };
    members.into_iter().map(rewrite).collect::<Result<_, _>>().map(Json::Object)
}

fn nest(tagged: &Json, tags: &[(&str, &str)], path: &str) -> Result<Json, FormatError> {
    let (_, tag) = tags[0];
    match (tagged.member(tag).as_str(), nest_under_tags(tagged, &tags[1..], path)?) {
        (Some(kind), Json::Object(mut members)) => {
            members.retain(|(key, _)| *key != tag);
            Ok(Json::Object(vec![(kind.into(), Json::Object(members))]))
        }
        _ => Err(FormatError { path: path.into(), fault: format!("needs `{tag}`") }),
    }
}

impl Display for FormatError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", if self.path.is_empty() { "the registry" } else { &self.path }, self.fault)
    }
}
