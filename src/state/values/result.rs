//! What a tool answered, without the wrappers that logs put around it.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::Json;

/// Wrappers are never nested deeper than this.
const MOST_LAYERS: usize = 8;
/// A text with this many brackets that start no JSON is prose.
const MOST_ATTEMPTS: usize = 16;

/// The result as it was logged, followed by each thing that it wraps.
pub(crate) struct ToolResult(Vec<Json>);

impl ToolResult {
    pub(crate) fn parse(raw: &RawValue) -> Self {
        let mut result = Self(Vec::new());
        if let Ok(json) = Json::of_raw(raw) {
            result.add_layers(json, 0);
        }
        result
    }

    fn add_layers(&mut self, json: Json, depth: usize) {
        let inner = if depth < MOST_LAYERS { wrapped(&json) } else { Vec::new() };
        self.0.push(json);
        for json in inner {
            self.add_layers(json, depth + 1);
        }
    }

    /// The innermost layer comes first, because a wrapper may have an `id` of its own.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Json> {
        self.0.iter().rev()
    }

    /// The object that the tool itself gave, if it gave one.
    pub(crate) fn object(&self) -> Option<&Json> {
        self.0.last().filter(|innermost| matches!(innermost, Json::Object(_)))
    }

    pub(crate) fn at(&self, pointer: &str) -> Option<&Json> {
        self.layers().find_map(|layer| layer.at(pointer))
    }

    /// Many tools have no error flag, and say so in their first word.
    pub(crate) fn starts_with_error(&self) -> bool {
        self.0.iter().find_map(Json::as_str).is_some_and(|text| text.trim_start().starts_with("Error"))
    }
}

fn wrapped(json: &Json) -> Vec<Json> {
    let members = |keys: &[&str]| keys.iter().filter_map(|key| json.get(key)).cloned().collect();
    match json {
        Json::String(text) => embedded(text).into_iter().collect(),
        Json::Array(blocks) => blocks.iter().filter_map(block_content).cloned().collect(),
        Json::Object(only) if only.len() == 1 => members(&["content", "output", "response", "result"]),
        Json::Object(_) if is_a_message(json) => members(&["content", "structuredContent"]),
        Json::Object(_) if json.str_member("type") == "constructor" => members(&["kwargs"]),
        Json::Object(pair) if pair.len() == 2 && json.get("type").is_some() => members(&["value", "text"]),
        _ => Vec::new(),
    }
}

/// Whether this is an MCP result or a LangChain tool message.
fn is_a_message(json: &Json) -> bool {
    ["tool_call_id", "isError", "structuredContent"].iter().any(|key| json.get(key).is_some())
        || json.member("content").items().iter().any(|block| block_content(block).is_some())
}

fn block_content(block: &Json) -> Option<&Json> {
    let is_a_block =
        block.str_member("type").ends_with("text") || matches!(block, Json::Object(only) if only.len() == 1);
    block.get("text").or_else(|| block.get("json")).filter(|_| is_a_block)
}

/// The JSON that a text spells, or else the first object inside it.
fn embedded(text: &str) -> Option<Json> {
    let object_at = |(start, _): (usize, &str)| {
        let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(&text[start..])).ok()?;
        Json::of_raw(raw).ok()
    };
    Json::parse(text).ok().or_else(|| text.match_indices('{').take(MOST_ATTEMPTS).find_map(object_at))
}
