//! Recognises a call or a result in the messages of each model API and protocol.

use serde_json::value::RawValue;

use super::call::{Arguments, LoggedCall, Outcome, Reply, arguments};
use super::object::Object;
use crate::state::values::json::Json;

const NAMES: [&str; 5] = ["toolId", "tool", "name", "action", "toolName"];
const FLAT_NAMES: [&str; 3] = ["toolId", "tool", "action"];
const ARGUMENTS: [&str; 4] = ["params", "arguments", "input", "args"];
const CALL_IDS: [&str; 5] = ["call_id", "tool_call_id", "toolCallId", "toolUseId", "id"];
const GEMINI_CALLS: [&str; 2] = ["functionCall", "function_call"];
/// Calls that were not made here, and their results.
const IGNORED_TYPES: [&str; 4] = ["mcp_approval_request", "server_tool_use", "tool_skipped", "tool-approval-request"];

/// What one object of a log is.
pub(super) enum Item {
    Call(LoggedCall),
    Reply(Reply),
    /// A JSON-RPC request that is not a tool call, by its id.
    OtherRequest(String),
    /// A JSON-RPC response, and whether it has the form of a tool's result.
    Response {
        reply: Reply,
        is_of_a_tool: bool,
    },
    /// Nothing inside it is a call.
    Ignored,
}

/// Where a value stands decides whether it may be a flat call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Top,
    InToolCalls,
    Elsewhere,
}

/// Says what an object of a log is. Returns `None` if the object is only a container.
pub(super) fn recognise(object: &Object<'_>, place: Place) -> Option<Item> {
    let kind = object.text("type").unwrap_or_default();
    if IGNORED_TYPES.contains(&&*kind) {
        return Some(Item::Ignored);
    }
    json_rpc(object)
        .or_else(|| vercel(object, &kind))
        .or_else(|| reply(object, &kind))
        .or_else(|| call(object, place).map(Item::Call))
}

fn json_rpc(message: &Object<'_>) -> Option<Item> {
    if !message.is("method", "tools/call") && !message.has("jsonrpc") {
        return None;
    }
    // These ids are counted from 1, and must not be taken for those of another format in the same log.
    let id = message.id(&["id"]).map(|id| format!("rpc {id}"));
    Some(match (message.text("method"), id) {
        (Some(method), id) if method == "tools/call" => {
            let params = message.child(&["params"]).unwrap_or_default();
            Item::Call(LoggedCall {
                id,
                ..LoggedCall::new(params.name(&["name"]), optional_arguments(&params, "arguments"))
            })
        }
        (Some(_), Some(id)) => Item::OtherRequest(id),
        (None, id @ Some(_)) => {
            let result = message.child(&["result"]).unwrap_or_default();
            let has_content = ["content", "structuredContent", "isError"].iter().any(|key| result.has(key));
            let failed = message.error().is_some() || result.reports_failure();
            let outcome = Outcome::new(message.first(&["result", "error"]), failed);
            Item::Response {
                reply: Reply { id, tool: None, outcome },
                is_of_a_tool: has_content && !result.has("role"),
            }
        }
        (_, None) => Item::Ignored,
    })
}

/// The Vercel AI SDK's message parts, steps and stream chunks, all of which have a `toolCallId`.
fn vercel(part: &Object<'_>, kind: &str) -> Option<Item> {
    const NAMELESS_KINDS: [&str; 5] = ["call", "result", "error", "output-", "input-"];
    let id = part.id(&["toolCallId"])?;
    let state = part.text("state").unwrap_or_default();
    if ["-start", "-delta"].iter().any(|ending| kind.ends_with(ending)) || state == "partial-call" {
        return Some(Item::Ignored);
    }
    let output = part.first(&["output", "result", "error", "errorText"]);
    let output_kind = part.child(&["output"]).filter(|output| output.members.len() <= 2);
    let output_kind = output_kind.and_then(|output| output.text("type")).unwrap_or_default();
    let failed = part.reports_failure()
        || ["tool-error", "tool-input-error", "tool-output-error", "tool-output-denied"].contains(&kind)
        || ["output-error", "output-denied"].contains(&&*state)
        || ["error-text", "error-json", "execution-denied"].contains(&&*output_kind);
    let outcome = (failed || output.is_some() || kind == "tool-result").then(|| Outcome::new(output, failed));
    let is_nameless =
        |rest: &&str| NAMELESS_KINDS.iter().any(|own| *rest == *own || (own.ends_with('-') && rest.starts_with(own)));
    let named_by_kind = kind.strip_prefix("tool-").filter(|rest| !is_nameless(rest));
    let tool = part.name(&["toolName"]).or_else(|| named_by_kind.map(String::from));
    match (part.first(&["input", "args"]), outcome) {
        (Some(given), outcome) => {
            Some(Item::Call(LoggedCall { outcome, id: Some(id), ..LoggedCall::new(tool, arguments(given.get())) }))
        }
        (None, Some(outcome)) => Some(Item::Reply(Reply { id: Some(id), tool, outcome })),
        (None, None) => None,
    }
}

fn reply(object: &Object<'_>, kind: &str) -> Option<Item> {
    let of = |holder: &Object<'_>, ids: &[&str], result: Option<&RawValue>, failed: bool| {
        let id = holder.id(ids);
        let tool = holder.name(&["name", "tool_name"]);
        Some(Item::Reply(Reply { id, tool, outcome: Outcome::new(result, failed || holder.reports_failure()) }))
    };
    if let Some(gemini) = object.child(&["functionResponse", "function_response"]) {
        let failed = gemini.child(&["response"]).is_some_and(|response| response.error().is_some());
        return of(&gemini, &["id"], gemini.get("response"), failed);
    }
    if let Some(bedrock) = object.child(&["toolResult"]).filter(|result| result.has("toolUseId")) {
        return of(&bedrock, &["toolUseId"], bedrock.get("content"), false);
    }
    let content = object.get("content");
    // A tool message may only be the envelope of results that have their own ids.
    let holds_parts = content.is_some_and(|parts| {
        !parts.get().starts_with('"')
            && ["\"toolCallId\"", "\"tool_use_id\""].iter().any(|key| parts.get().contains(key))
    });
    let is_a_tools = object.is("role", "tool") || object.is("role", "function") || object.has("tool_call_id");
    let is_a_models = object.is("role", "assistant") || object.is("role", "user") || object.is("role", "system");
    match kind {
        "tool_result" | "mcp_tool_result" => of(
            object,
            &["tool_use_id", "tool_call_id", "call_id"],
            object.first(&["content", "result", "output"]),
            false,
        ),
        "function_call_output" | "custom_tool_call_output" => of(object, &["call_id"], object.get("output"), false),
        _ if kind.ends_with("_tool_result") => Some(Item::Ignored),
        _ if is_a_tools && !is_a_models && content.is_some() && !holds_parts && !object.has("tool_calls") => {
            of(object, &["tool_call_id"], content, false)
        }
        _ => None,
    }
}

fn call(object: &Object<'_>, place: Place) -> Option<LoggedCall> {
    if let Some(gemini) = object.child(&GEMINI_CALLS).filter(|call| !call.has("arguments")) {
        let call = LoggedCall::new(gemini.name(&["name"]), optional_arguments(&gemini, "args"));
        return Some(LoggedCall { id: gemini.id(&["id"]), ..call });
    }
    if let Some(function) = object.child(&["function"])
        && let Some((name, given)) = function.name(&["name"]).zip(function.get("arguments"))
    {
        return Some(LoggedCall { id: object.id(&CALL_IDS), ..LoggedCall::new(Some(name), arguments(given.get())) });
    }
    if let Some(custom) = object.child(&["custom"]).filter(|_| place == Place::InToolCalls) {
        return Some(LoggedCall { id: object.id(&CALL_IDS), ..call(&custom, Place::Elsewhere)? });
    }
    match ARGUMENTS.iter().find_map(|key| object.get(key)) {
        Some(given) => {
            let failed = object.reports_failure() || object.error().is_some();
            let result = object.error().or_else(|| object.first(&["result", "output"]));
            Some(LoggedCall {
                outcome: (failed || result.is_some()).then(|| Outcome::new(result, failed)),
                id: object.id(&CALL_IDS),
                ..LoggedCall::new(Some(object.name(&NAMES)?), arguments(given.get()))
            })
        }
        None if place == Place::Elsewhere => None,
        None => flat_call(object, place),
    }
}

fn optional_arguments(holder: &Object<'_>, key: &str) -> Arguments {
    arguments(holder.first(&[key]).map_or("{}", RawValue::get))
}

/// A flat call has its name beside its arguments. Among `tool_calls`, `id` names the call and not a row.
fn flat_call(object: &Object<'_>, place: Place) -> Option<LoggedCall> {
    let (own, name) = FLAT_NAMES.iter().find_map(|key| Some((key, object.text(key)?)))?;
    let id = object.id(&["id"]).filter(|_| place == Place::InToolCalls);
    let is_an_argument = |key: &str| key != *own && !(key == "id" && place == Place::InToolCalls);
    let others = object.members.iter().filter(|(key, _)| is_an_argument(key));
    let members: Vec<_> = others.map(|(key, value)| format!("{}:{value}", Json::from(&**key))).collect();
    Some(LoggedCall { id, ..LoggedCall::new(Some(name.into()), arguments(&format!("{{{}}}", members.join(",")))) })
}

/// The call that an object may have been before it broke off. Any sign of one counts.
pub(super) fn remains_of_a_call(torn: &Object<'_>) -> Option<LoggedCall> {
    let kind = torn.text("type").unwrap_or_default();
    let is_a_call_holder =
        |key: &str| ["function", "toolUse", "tool_calls"].contains(&key) || GEMINI_CALLS.contains(&key);
    let breaks_off_in_one =
        torn.members.last().is_some_and(|(key, value)| is_a_call_holder(key) && value.get() == "null");
    let has_a_sign = ARGUMENTS.iter().chain(&FLAT_NAMES).any(|key| torn.has(key))
        || ["tool_use", "_call", "-call", "TOOL"].iter().any(|ending| kind.ends_with(ending))
        || torn.is("method", "tools/call")
        || torn.is("run_type", "tool")
        || breaks_off_in_one;
    let is_ignored = IGNORED_TYPES.contains(&&*kind)
        || torn.is("role", "tool")
        || torn.text("method").is_some_and(|method| torn.has("jsonrpc") && method != "tools/call");
    (has_a_sign && !is_ignored).then(|| LoggedCall::new(torn.name(&NAMES), Err("it is not whole JSON")))
}
