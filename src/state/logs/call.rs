//! A call and a result, as a raw log gives them.

use serde_json::value::RawValue;

/// A JSON object, or why there is none.
pub(crate) type Arguments = Result<Box<RawValue>, &'static str>;

#[derive(Clone)]
pub(crate) struct LoggedCall {
    pub(crate) tool: String,
    pub(crate) arguments: Arguments,
    pub(crate) outcome: Option<Outcome>,
    /// The log's own id, which its result repeats.
    pub(super) id: Option<String>,
    /// The start of a span or a traced run, in nanoseconds.
    pub(super) started: Option<i128>,
}

#[derive(Clone)]
pub(crate) struct Outcome {
    pub(crate) result: Box<RawValue>,
    /// The format's own flag or status says that the call failed.
    pub(crate) failed: bool,
}

/// A result that stands apart from its call.
pub(super) struct Reply {
    pub(super) id: Option<String>,
    pub(super) tool: Option<String>,
    pub(super) outcome: Outcome,
}

impl LoggedCall {
    pub(crate) fn new(tool: Option<String>, arguments: Arguments) -> Self {
        let tool = tool.filter(|name| !name.is_empty()).unwrap_or_else(|| "(unnamed)".into());
        Self { tool, arguments, outcome: None, id: None, started: None }
    }
}

impl Outcome {
    pub(super) fn new(result: Option<&RawValue>, failed: bool) -> Self {
        Self { result: result.unwrap_or(RawValue::NULL).to_owned(), failed }
    }
}

/// Reads an object, or a string that holds one.
pub(crate) fn arguments(json: &str) -> Arguments {
    let text = if json.starts_with('"') { serde_json::from_str(json).unwrap_or_default() } else { json.to_owned() };
    let object = RawValue::from_string(text).ok().filter(|raw| raw.get().starts_with('{'));
    object.ok_or("its arguments are not a JSON object")
}
