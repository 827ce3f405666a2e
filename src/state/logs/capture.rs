//! Finding the tool calls in a raw log: OpenAI, Anthropic, MCP, OpenTelemetry, LangChain or plain JSON.

use std::borrow::Cow;
use std::fmt;

use regex::Regex;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::state::logs::span::Span;
use crate::state::values::json::{DEEPEST, Json};

const NAMES: [&str; 4] = ["toolId", "tool", "name", "action"];
const FLAT_NAMES: [&str; 3] = ["toolId", "tool", "action"];
const ARGUMENTS: [&str; 4] = ["params", "arguments", "input", "args"];
/// What a tool said of itself, and calls that were not made here.
const IGNORED_TYPES: [&str; 6] = [
    "tool_result",
    "mcp_tool_result",
    "function_call_output",
    "mcp_approval_request",
    "server_tool_use",
    "tool_skipped",
];
const TOO_DEEP: &str = "the log is nested deeper than 128 levels there";

#[derive(Default)]
pub(crate) struct Capture {
    pub(crate) calls: Vec<Call>,
    pub(crate) is_blank: bool,
    /// The log ends inside a JSON object, so calls may be missing from it.
    pub(crate) is_cut_short: bool,
}

pub(crate) struct Call {
    pub(crate) tool: String,
    /// A JSON object, or why there is none.
    pub(crate) arguments: Result<Box<RawValue>, &'static str>,
    /// A span's start, in nanoseconds.
    started: Option<i128>,
}

/// Where a value stands decides whether it may be a flat call.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    InToolCalls,
    Elsewhere,
}

impl Capture {
    pub(crate) fn read(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let is_lossy = matches!(text, Cow::Owned(_));
        let text = without_colour(text.trim_start_matches('\u{feff}'));
        let mut capture = Self { is_blank: text.trim().is_empty(), ..Self::default() };
        capture.scan(text.trim_end());
        for Call { arguments, .. } in capture.calls.iter_mut().filter(|_| is_lossy) {
            if arguments.as_ref().is_ok_and(|raw| raw.get().contains(char::REPLACEMENT_CHARACTER)) {
                *arguments = Err("its arguments are not UTF-8");
            }
        }
        capture.put_spans_in_order();
        capture
    }

    /// Takes every JSON value, whatever stands between them.
    fn scan(&mut self, mut text: &str) {
        // A failed attempt is repeated for each bracket inside it, which deep nesting would make quadratic.
        let mut patience = text.len().saturating_mul(DEEPEST);
        while let Some(start) = text.find(['{', '[']) {
            text = &text[start..];
            match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)) {
                Ok(value) => {
                    self.walk(value, Place::Top, 0);
                    text = &text[value.get().len()..];
                }
                Err(error) => {
                    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
                    let Some(left) = patience.checked_sub(lines.map(str::len).sum::<usize>() + error.column()) else {
                        return self.calls.push(Call::new(None, Err(TOO_DEEP)));
                    };
                    let (torn, _) = Object::read(text);
                    self.is_cut_short |= error.is_eof() && !torn.0.is_empty();
                    self.calls.extend(torn.remains_of_a_call());
                    (patience, text) = (left, &text[1..]);
                }
            }
        }
    }

    fn walk(&mut self, value: &RawValue, place: Place, depth: usize) {
        match value.get().as_bytes()[0] {
            b'[' | b'{' if depth > DEEPEST => self.calls.push(Call::new(None, Err(TOO_DEEP))),
            b'[' => {
                for item in Vec::<&RawValue>::deserialize(value).expect("it has been parsed once") {
                    self.walk(item, if item.get().starts_with('{') { place } else { Place::Elsewhere }, depth + 1);
                }
            }
            b'{' => match Object::read(value.get()) {
                (object, _) if object.is_ignored() => {}
                (_, false) => self.calls.push(Call::new(None, Err("a key there is not valid Unicode"))),
                (object, true) => match object.call(place) {
                    Some(call) => self.calls.push(call),
                    None => {
                        for (Key(key), member) in object.0 {
                            let place = if key == "tool_calls" { Place::InToolCalls } else { Place::Elsewhere };
                            self.walk(member, place, depth + 1);
                        }
                    }
                },
            },
            _ => {}
        }
    }

    /// Exporters write a span when it ends. The other calls keep their places.
    fn put_spans_in_order(&mut self) {
        let places: Vec<_> = (0..self.calls.len()).filter(|&at| self.calls[at].started.is_some()).collect();
        let take = |&at: &usize| std::mem::replace(&mut self.calls[at], Call::new(None, Err("")));
        let mut spans: Vec<_> = places.iter().map(take).collect();
        spans.sort_by_key(|span| span.started);
        places.into_iter().zip(spans).for_each(|(at, span)| self.calls[at] = span);
    }
}

fn without_colour(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("it is valid").replace_all(text, "")
}

impl Call {
    pub(crate) fn new(tool: Option<String>, arguments: Result<Box<RawValue>, &'static str>) -> Self {
        let tool = tool.filter(|name| !name.is_empty()).unwrap_or_else(|| "(unnamed)".into());
        Self { tool, arguments, started: None }
    }
}

/// An object, or a string that holds one.
pub(crate) fn arguments(json: &str) -> Result<Box<RawValue>, &'static str> {
    let text = if json.starts_with('"') { serde_json::from_str(json).unwrap_or_default() } else { json.to_owned() };
    RawValue::from_string(text)
        .ok()
        .filter(|raw| raw.get().starts_with('{'))
        .ok_or("its arguments are not a JSON object")
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members, with their values still unread.
#[derive(Default)]
struct Object<'a>(Vec<(Key<'a>, &'a RawValue)>);

impl<'a> Object<'a> {
    /// The members up to any fault, and whether that is all of them.
    fn read(text: &'a str) -> (Self, bool) {
        let mut object = Self::default();
        let is_whole =
            text.starts_with('{') && serde_json::Deserializer::from_str(text).deserialize_map(&mut object).is_ok();
        (object, is_whole)
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name.0 == key).map(|(_, value)| value.get())
    }

    fn text(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.get(key).filter(|json| json.starts_with('"'))?).ok()
    }

    fn is(&self, key: &str, word: &str) -> bool {
        self.text(key).is_some_and(|text| text == word)
    }

    fn is_ignored(&self) -> bool {
        self.is("role", "tool")
            || self.text("type").is_some_and(|kind| IGNORED_TYPES.contains(&&*kind))
            || (self.get("jsonrpc").is_some() && !self.is("method", "tools/call"))
    }

    fn call(&self, place: Place) -> Option<Call> {
        if self.is("method", "tools/call") {
            let (params, _) = Self::read(self.get("params").unwrap_or_default());
            let given = params.get("arguments").filter(|json| *json != "null");
            return Some(Call::new(params.text("name"), arguments(given.unwrap_or("{}"))));
        }
        if let Some(span) = Span::of_a_tool(|key| self.get(key)) {
            return Some(Call { started: Some(span.started), ..Call::new(span.tool, span.arguments) });
        }
        let (function, _) = Self::read(self.get("function").unwrap_or_default());
        if let Some((name, given)) = function.text("name").zip(function.get("arguments")) {
            return Some(Call::new(Some(name), arguments(given)));
        }
        match ARGUMENTS.iter().find_map(|key| self.get(key)) {
            Some(given) => Some(Call::new(Some(NAMES.iter().find_map(|key| self.text(key))?), arguments(given))),
            None if place == Place::Elsewhere => None,
            None => self.flat_call(place),
        }
    }

    /// For an object that breaks off, where any sign of a call must count.
    fn remains_of_a_call(&self) -> Option<Call> {
        let breaks_off_in_one = self.0.last().is_some_and(|(key, value)| key.0 == "function" && value.get() == "null");
        let has_a_sign = ARGUMENTS.iter().chain(&FLAT_NAMES).any(|key| self.get(key).is_some())
            || self.text("type").is_some_and(|kind| kind.ends_with("tool_use") || kind.ends_with("_call"))
            || self.is("method", "tools/call")
            || breaks_off_in_one;
        let name = NAMES.iter().find_map(|key| self.text(key));
        (has_a_sign && !self.is_ignored()).then(|| Call::new(name, Err("it is not whole JSON")))
    }

    /// A name beside its arguments. Among `tool_calls`, `id` names the call and not a row.
    fn flat_call(&self, place: Place) -> Option<Call> {
        let (own, name) = FLAT_NAMES.iter().find_map(|key| Some((key, self.text(key)?)))?;
        let is_an_argument = |key: &str| key != *own && !(key == "id" && place == Place::InToolCalls);
        let others = self.0.iter().filter(|(key, _)| is_an_argument(&key.0));
        let members: Vec<_> = others.map(|(key, value)| format!("{}:{value}", Json::from(&*key.0))).collect();
        Some(Call::new(Some(name), arguments(&format!("{{{}}}", members.join(",")))))
    }
}

impl<'de> Visitor<'de> for &mut Object<'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            let value = map.next_value();
            self.0.push((key, *value.as_ref().unwrap_or(&RawValue::NULL)));
            value?;
        }
        Ok(())
    }
}
