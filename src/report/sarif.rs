//! SARIF 2.1.0, for code scanning and for editors.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::annotations::{self, Annotation, Level};
use super::model::ReportModel;
use crate::support::{canonical, home};

/// GitHub refuses a run with more.
const MOST_RESULTS: usize = 25_000;
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(crate) fn render(model: &ReportModel<'_>) -> String {
    let mut annotations = annotations::of(model);
    annotations.truncate(MOST_RESULTS);
    let rules: BTreeMap<&str, Value> = annotations.iter().map(|found| (&*found.code, rule(found))).collect();
    let driver = json!({ "name": "Crosscheck", "version": home::VERSION, "rules": rules.values().collect::<Vec<_>>() });
    let run = json!({
        "tool": { "driver": driver },
        "results": annotations.iter().map(result).collect::<Vec<_>>(),
        "properties": { "verdict": model.receipt.verdict, "revision": model.manifest.target.revision },
    });
    canonical::pretty(&json!({ "version": "2.1.0", "runs": [run] }))
}

fn rule(Annotation { code, help, .. }: &Annotation) -> Value {
    let mut rule = json!({ "id": code });
    if let Some(help) = help {
        rule["help"] = json!({ "text": format!("See {help}") });
        if home::repository().is_some() {
            rule["helpUri"] = json!(help);
        }
    }
    rule
}

fn result(Annotation { level, code, place, message, .. }: &Annotation) -> Value {
    let level = match level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "note",
    };
    // In a message, brackets make a link and braces make a placeholder.
    let text =
        message.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    let location = json!({
        "artifactLocation": { "uri": utf8_percent_encode(&place.path, ESCAPED_IN_A_PATH).to_string() },
        "region": { "startLine": place.line.unwrap_or(1).max(1) },
    });
    json!({ "ruleId": code, "level": level, "message": { "text": text }, "locations": [{ "physicalLocation": location }] })
}
