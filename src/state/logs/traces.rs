//! Tool runs in traces: OpenTelemetry spans, and the exports of Langfuse and LangSmith.
//!
//! A trace also records the model's request for each tool run. Only the runs themselves are calls.

use serde_json::value::{RawValue, to_raw_value};

use super::call::{LoggedCall, Outcome, arguments};
use super::object::Object;
use crate::state::values::json::Json;
use crate::state::values::stored::instant;

const UNRECORDED: &str = "its span has no arguments; switch content capture on in the instrumentation";

/// An object of a trace.
pub(super) struct Traced<'a> {
    pub(super) call: Option<LoggedCall>,
    /// The member that holds the runs below it.
    pub(super) children: Option<&'a RawValue>,
}

/// The attributes in which one convention records a tool's span.
struct Convention {
    name: &'static str,
    arguments: &'static [&'static str],
    result: &'static [&'static str],
}

const GEN_AI: Convention = Convention {
    name: "gen_ai.tool.name",
    arguments: &["gen_ai.tool.call.arguments"],
    result: &["gen_ai.tool.call.result"],
};
const OPEN_INFERENCE: Convention =
    Convention { name: "tool.name", arguments: &["input.value"], result: &["output.value"] };
const VERCEL: Convention = Convention {
    name: "ai.toolCall.name",
    arguments: &["ai.toolCall.args", "ai.toolCall.input"],
    result: &["ai.toolCall.result", "ai.toolCall.output"],
};

pub(super) fn recognise<'a>(object: &Object<'a>) -> Option<Traced<'a>> {
    span(object).or_else(|| langsmith(object)).or_else(|| langfuse(object))
}

fn span<'a>(span: &Object<'a>) -> Option<Traced<'a>> {
    let raw = span.get("attributes")?;
    if !["execute_tool", "openinference", "ai.toolCall"].iter().any(|sign| raw.get().contains(sign)) {
        return None;
    }
    let attributes = match Json::of_raw(raw).ok()? {
        Json::Array(pairs) => of_pairs(&pairs),
        attributes => attributes,
    };
    // Some exporters nest an attribute's name at its dots.
    let attribute =
        |name: &str| attributes.get(name).or_else(|| attributes.at(&format!("/{}", name.replace('.', "/"))));
    let convention = match attribute("openinference.span.kind").and_then(Json::as_str) {
        _ if attribute("gen_ai.operation.name").and_then(Json::as_str) == Some("execute_tool") => &GEN_AI,
        _ if attribute(VERCEL.name).is_some() => &VERCEL,
        Some(kind) if kind.eq_ignore_ascii_case("TOOL") => &OPEN_INFERENCE,
        Some(_) => return Some(Traced { call: None, children: None }),
        None => return None,
    };
    let first = |names: &[&str]| names.iter().find_map(|name| attribute(name));
    let tool = attribute(convention.name).map(Json::text).or_else(|| span.name(&["name"]));
    let given = first(convention.arguments).ok_or(UNRECORDED).and_then(|json| arguments(&json.to_string()));
    let result = first(convention.result).and_then(|json| to_raw_value(json).ok());
    let failed = attribute("error.type").is_some() || has_error_status(span);
    let context = span.child(&["context"]);
    let call = LoggedCall {
        outcome: Some(Outcome::new(result.as_deref(), failed)),
        id: context.as_ref().unwrap_or(span).id(&["spanId", "span_id"]),
        started: Some(start(span)),
        ..LoggedCall::new(tool, given)
    };
    Some(Traced { call: Some(call), children: None })
}

fn has_error_status(span: &Object<'_>) -> bool {
    let status = span.child(&["status"]);
    let code = status.as_ref().unwrap_or(span).first(&["code", "status_code"]);
    code.is_some_and(|code| code.get() == "2" || code.get().ends_with("ERROR\""))
}

fn langsmith<'a>(run: &Object<'a>) -> Option<Traced<'a>> {
    let call = (run.text("run_type")? == "tool").then(|| {
        // LangChain's tracer wraps the arguments in `input` when it is given them as text.
        let inputs = run.child(&["inputs"]).filter(|inputs| inputs.members.len() == 1);
        let wrapped = inputs.and_then(|inputs| arguments(inputs.get("input")?.get()).ok());
        let given = wrapped.map_or_else(|| arguments(run.get("inputs").unwrap_or(RawValue::NULL).get()), Ok);
        let message = run.child(&["outputs"]).and_then(|outputs| outputs.child(&["output"]));
        let message_failed = message.is_some_and(|message| message.has("tool_call_id") && message.reports_failure());
        let failed = run.error().is_some() || run.reports_failure() || message_failed;
        traced_call(run, given, Outcome::new(run.error().or_else(|| run.get("outputs")), failed))
    });
    Some(Traced { call, children: run.get("child_runs") })
}

fn langfuse<'a>(object: &Object<'a>) -> Option<Traced<'a>> {
    const OTHER_TYPES: [&str; 9] =
        ["AGENT", "CHAIN", "EMBEDDING", "EVALUATOR", "EVENT", "GENERATION", "GUARDRAIL", "RETRIEVER", "SPAN"];
    let observations = object.get("observations");
    let has_starts = |list: &RawValue| ["\"startTime\"", "\"start_time\""].iter().any(|key| list.get().contains(key));
    if observations.is_some_and(has_starts) || object.has("htmlPath") {
        return Some(Traced { call: None, children: observations });
    }
    object.first(&["startTime", "start_time"])?;
    let call = match &*object.text("type")? {
        "TOOL" => {
            let given = arguments(object.get("input").unwrap_or(RawValue::NULL).get());
            Some(traced_call(object, given, Outcome::new(object.get("output"), object.is("level", "ERROR"))))
        }
        other if OTHER_TYPES.contains(&other) => None,
        _ => return None,
    };
    Some(Traced { call, children: object.get("children") })
}

fn traced_call(run: &Object<'_>, arguments: super::call::Arguments, outcome: Outcome) -> LoggedCall {
    let call = LoggedCall::new(run.name(&["name"]), arguments);
    LoggedCall { outcome: Some(outcome), id: run.id(&["id"]), started: Some(start(run)), ..call }
}

/// When a run began. Only the order matters, so a number's unit does not.
fn start(run: &Object<'_>) -> i128 {
    let given = run.first(&["startTimeUnixNano", "start_time", "startTime"]).map(|time| time.get().trim_matches('"'));
    let read = |time: &str| time.parse().ok().or_else(|| Some(instant(time)?.unix_timestamp_nanos()));
    given.and_then(read).unwrap_or_default()
}

fn of_pairs(pairs: &[Json]) -> Json {
    Json::Object(pairs.iter().map(|pair| (pair.str_member("key").into(), plain(pair.member("value")))).collect())
}

/// OTLP's `AnyValue` as ordinary JSON.
fn plain(value: &Json) -> Json {
    let Some((kind, inner)) = value.members().and_then(|mut members| members.pop_first()) else { return Json::Null };
    match kind {
        "kvlistValue" => of_pairs(inner.member("values").items()),
        "arrayValue" => Json::Array(inner.member("values").items().iter().map(plain).collect()),
        "intValue" => inner.numeral().map_or(Json::Null, |digits| Json::Number(digits.into())),
        _ => inner.clone(),
    }
}
