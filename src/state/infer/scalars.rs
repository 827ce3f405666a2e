//! The single values in a call and in a change, by which the two are matched.

use std::collections::HashSet;

use super::by_name::Write;
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::Stored;

/// A string or a number, with the name of the member that holds it.
pub(super) struct Scalar<'a> {
    pub(super) name: &'a str,
    /// Equal values have the same text, whether they were numbers or strings.
    pub(super) text: String,
    pub(super) is_a_number: bool,
}

impl<'a> Scalar<'a> {
    fn new(name: &'a str, value: &Json) -> Self {
        let number = value.numeral().and_then(decimal);
        Self {
            name,
            is_a_number: number.is_some(),
            text: number.map_or_else(|| value.text(), |number| number.normalized().to_string()),
        }
    }
}

pub(super) fn scalars<'a>(name: &'a str, value: &'a Json) -> Vec<Scalar<'a>> {
    match value {
        Json::Null | Json::Bool(_) | Json::InvalidString(_) => Vec::new(),
        Json::String(text) if text.is_empty() => Vec::new(),
        Json::Number(_) | Json::String(_) => vec![Scalar::new(name, value)],
        Json::Array(items) => items.iter().flat_map(|item| scalars(name, item)).collect(),
        Json::Object(members) => members.iter().flat_map(|(name, member)| scalars(name, member)).collect(),
    }
}

pub(super) fn texts(value: &Json) -> impl Iterator<Item = String> + use<> {
    scalars("", value).into_iter().map(|scalar| scalar.text).collect::<Vec<_>>().into_iter()
}

/// A stored value as JSON, with any JSON inside its text parsed.
pub(super) fn parsed(stored: &Stored) -> Json {
    stored.structure().map(std::borrow::Cow::into_owned).or_else(|| stored.to_json()).unwrap_or(Json::Null)
}

/// The values in the parts of a JSON document that differ, and the names of the members on the way to them.
pub(super) fn differing(before: &Json, after: &Json, found: &mut HashSet<String>) {
    match (before, after) {
        _ if before == after => {}
        (Json::Object(old), Json::Object(new)) => {
            let names: HashSet<_> = old.iter().chain(new).map(|(name, _)| name).collect();
            for name in names.into_iter().filter(|name| before.get(name) != after.get(name)) {
                found.insert(name.to_string());
                differing(before.member(name), after.member(name), found);
            }
        }
        (Json::Array(old), Json::Array(new)) => {
            let mut went: Vec<&Json> = old.iter().collect();
            for item in new {
                match went.iter().position(|other| *other == item) {
                    Some(index) => drop(went.remove(index)),
                    None => found.extend(texts(item)),
                }
            }
            found.extend(went.into_iter().flat_map(texts));
        }
        _ => found.extend(texts(before).chain(texts(after))),
    }
}

impl<'a> Write<'a> {
    pub(super) fn argument_scalars(&self) -> Vec<Scalar<'a>> {
        self.arguments.iter().flat_map(|argument| scalars(argument.name, argument.value)).collect()
    }

    /// The values in the result. Of a sentence, those words count that look like ids.
    pub(super) fn result_scalars(&self) -> Vec<Scalar<'a>> {
        let Some(said) = self.result.and_then(|result| result.layers().next()) else { return Vec::new() };
        let Json::String(sentence) = said else { return scalars("", said) };
        let tokens = sentence.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        let ids = tokens.filter(|token| token.contains(|c: char| c.is_ascii_digit()));
        ids.map(|token| Scalar::new("", &token.into())).collect()
    }
}
