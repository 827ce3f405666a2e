//! An OpenTelemetry span of a tool's execution, as OTLP/JSON or the console exporter writes it.

use serde_json::value::RawValue;

use crate::state::logs::capture::arguments;
use crate::state::values::json::Json;
use crate::state::values::stored::instant;

pub(crate) struct Span {
    pub(crate) tool: Option<String>,
    pub(crate) arguments: Result<Box<RawValue>, &'static str>,
    /// In nanoseconds.
    pub(crate) started: i128,
}

impl Span {
    /// `member` gives the JSON text of each of an object's members.
    pub(crate) fn of_a_tool<'a>(member: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let attributes = Json::parse(member("attributes").filter(|json| json.contains("execute_tool"))?).ok()?;
        let attributes = if let Json::Array(pairs) = &attributes { of_pairs(pairs) } else { attributes };
        let read = |key| Json::parse(member(key)?).ok().map(|json| json.text());
        let started = read("startTimeUnixNano").and_then(|nanoseconds| nanoseconds.parse().ok());
        let started = started.or_else(|| Some(instant(&read("start_time")?)?.unix_timestamp_nanos()));
        let unrecorded = "its span has no arguments; switch content capture on in the instrumentation";
        let given = attributes.get("gen_ai.tool.call.arguments").ok_or(unrecorded);
        (attributes.word("gen_ai.operation.name") == "execute_tool").then(|| Self {
            tool: Some(attributes.word("gen_ai.tool.name").into()),
            arguments: given.and_then(|json| arguments(&json.to_string())),
            started: started.unwrap_or_default(),
        })
    }
}

fn of_pairs(pairs: &[Json]) -> Json {
    Json::Object(pairs.iter().map(|pair| (pair.word("key").into(), plain(pair.part("value")))).collect())
}

/// OTLP's `AnyValue` as ordinary JSON.
fn plain(value: &Json) -> Json {
    let Some((kind, inner)) = value.members().and_then(|mut members| members.pop_first()) else { return Json::Null };
    match kind {
        "kvlistValue" => of_pairs(inner.part("values").items()),
        "arrayValue" => Json::Array(inner.part("values").items().iter().map(plain).collect()),
        "intValue" => inner.numeral().map_or(Json::Null, |digits| Json::Number(digits.into())),
        _ => inner.clone(),
    }
}
