//! Finds the tool calls in a raw log, wherever its JSON stands.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::call::LoggedCall;
use super::formats::{self, Place};
use super::join::{Context, Joiner};
use super::object::Object;
use super::traces;
use crate::state::codes::{self, Reason};
use crate::state::values::json::DEEPEST;
use crate::support::text::lines_without_colour;

const TOO_DEEP: &str = "the log is nested deeper than 128 levels there";
/// What a list of messages holds once a tool has answered in a format that has no ids.
const SIGNS_OF_RESULTS: [&str; 4] = ["\"functionResponse\"", "\"function_response\"", "\"tool\"", "\"function\""];

pub(crate) struct Capture {
    pub(crate) calls: Vec<LoggedCall>,
    pub(crate) is_blank: bool,
    /// The log ends inside a JSON object, so calls may be missing from it.
    is_cut_short: bool,
}

/// Where the walk has got to in a JSON value.
#[derive(Clone, Copy)]
struct Position {
    place: Place,
    context: Context,
    depth: usize,
}

#[derive(Default)]
struct Reader {
    joiner: Joiner,
    is_cut_short: bool,
}

impl Capture {
    pub(crate) fn read(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let is_lossy = matches!(text, Cow::Owned(_));
        let text = lines_without_colour(text.trim_start_matches('\u{feff}'));
        let mut reader = Reader::default();
        reader.scan(text.trim_end());
        let mut calls = reader.joiner.finish();
        for LoggedCall { arguments, .. } in calls.iter_mut().filter(|_| is_lossy) {
            if arguments.as_ref().is_ok_and(|raw| raw.get().contains(char::REPLACEMENT_CHARACTER)) {
                *arguments = Err("its arguments are not UTF-8");
            }
        }
        sort_by_start(&mut calls);
        Self { calls, is_blank: text.trim().is_empty(), is_cut_short: reader.is_cut_short }
    }

    /// Returns the reason to doubt a log that is cut short.
    pub(crate) fn truncation(&self) -> Option<Reason> {
        self.is_cut_short.then(|| codes::MALFORMED_EVENT_LINE.because("The log ends inside a JSON object"))
    }
}

impl Reader {
    /// Takes every JSON value, whatever stands between them.
    fn scan(&mut self, mut text: &str) {
        // A failed attempt is repeated for each bracket inside it, which deep nesting would make quadratic.
        let mut budget = text.len().saturating_mul(DEEPEST);
        while let Some(start) = text.find(['{', '[']) {
            text = &text[start..];
            match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)) {
                Ok(value) => {
                    self.walk(value, Position { place: Place::Top, context: Context::Loose, depth: 0 });
                    text = &text[value.get().len()..];
                }
                Err(error) => {
                    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
                    let Some(left) = budget.checked_sub(lines.map(str::len).sum::<usize>() + error.column()) else {
                        return self.add_unreadable(TOO_DEEP);
                    };
                    let torn = Object::read(text);
                    self.is_cut_short |= error.is_eof() && !torn.members.is_empty();
                    if let Some(call) = formats::remains_of_a_call(&torn) {
                        self.joiner.add_call(call, Context::Loose);
                    }
                    budget = left;
                    text = &text[1..];
                }
            }
        }
    }

    fn add_unreadable(&mut self, why: &'static str) {
        self.joiner.add_call(LoggedCall::new(None, Err(why)), Context::Loose);
    }

    fn walk(&mut self, value: &RawValue, position: Position) {
        match value.get().as_bytes()[0] {
            b'[' | b'{' if position.depth > DEEPEST => self.add_unreadable(TOO_DEEP),
            b'[' => self.walk_list(value, position),
            b'{' => self.walk_object(&Object::read(value.get()), position),
            _ => {}
        }
    }

    fn walk_list(&mut self, list: &RawValue, position: Position) {
        let items = Vec::<&RawValue>::deserialize(list).expect("it has been parsed once");
        let is_a_history = items.first().is_some_and(|first| Object::read(first.get()).has("role"));
        let outer = is_a_history.then(|| self.joiner.begin_conversation());
        let context = if is_a_history {
            Context::History { has_results: items.iter().any(|message| may_hold_a_result(message)) }
        } else {
            position.context
        };
        for item in items {
            let place = if item.get().starts_with('{') { position.place } else { Place::Elsewhere };
            self.walk(item, Position { place, context, depth: position.depth + 1 });
        }
        if let Some(outer) = outer {
            self.joiner.resume(outer);
        }
    }

    fn walk_object(&mut self, object: &Object<'_>, position: Position) {
        let is_an_item = || object.is("type", "function_call") || object.is("type", "function_call_output");
        // A logger may wrap a JSON-RPC message. A wrapped chat message, by contrast, is often a copy in a response.
        let is_a_message = (position.depth == 0 && (object.has("role") || is_an_item()))
            || (position.context == Context::Loose && object.has("jsonrpc"));
        let context = if is_a_message { Context::Stream } else { position.context };
        let inside = Position { place: Place::Elsewhere, context, depth: position.depth + 1 };
        if !object.is_whole {
            self.add_unreadable("a key there is not valid Unicode");
        } else if let Some(traced) = traces::recognise(object) {
            traced.call.into_iter().for_each(|call| self.joiner.add_call(call, Context::Loose));
            traced.children.into_iter().for_each(|children| self.walk(children, inside));
        } else if let Some(item) = formats::recognise(object, position.place) {
            self.joiner.add(item, context);
        } else {
            for (key, member) in &object.members {
                let place = if key == "tool_calls" { Place::InToolCalls } else { Place::Elsewhere };
                self.walk(member, Position { place, ..inside });
            }
        }
    }
}

fn may_hold_a_result(message: &RawValue) -> bool {
    SIGNS_OF_RESULTS.iter().any(|sign| message.get().contains(sign)) && {
        let message = Object::read(message.get());
        !message.is("role", "assistant") && !message.is("role", "model")
    }
}

/// Exporters write a span when it ends, so spans are put in the order of their starts. Other calls keep their places.
fn sort_by_start(calls: &mut [LoggedCall]) {
    let indexes: Vec<_> = (0..calls.len()).filter(|&at| calls[at].started.is_some()).collect();
    let take = |&at: &usize| std::mem::replace(&mut calls[at], LoggedCall::new(None, Err("")));
    let mut spans: Vec<_> = indexes.iter().map(take).collect();
    spans.sort_by_key(|span| span.started);
    indexes.into_iter().zip(spans).for_each(|(at, span)| calls[at] = span);
}
