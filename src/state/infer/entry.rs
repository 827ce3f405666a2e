//! Writing registry entries.

use serde::Serialize;
use serde_json::{Value, json};

use super::mapping::Row;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub(super) tool_id: String,
    pub(super) effect_description_template: String,
    pub(super) verification: Value,
}

pub(super) fn pointer(parent: Option<&str>, name: &str) -> String {
    parent
        .into_iter()
        .chain([name])
        .fold(String::new(), |path, token| path + "/" + &token.replace('~', "~0").replace('/', "~1"))
}

/// What an entry says of a row whose key is at these pointers, and its template.
pub(super) fn about(row: &Row<'_>, key: &[String], required_fields: Value) -> (Value, String) {
    let pair = |((column, _), at)| json!({ "column": { "const": column }, "value": { "pointer": at } });
    let pairs: Value = row.key.iter().copied().zip(key).map(pair).collect();
    let (kind, deed) = if row.is_deleted { ("sql_row_absent", "Deletes") } else { ("sql_row", "Writes") };
    let mut verification = json!({ "kind": kind, "table": { "const": row.table.name }, "identityEq": pairs });
    if !row.is_deleted {
        verification["requiredFields"] = required_fields;
    }
    (verification, format!("{deed} {} {{{}}}", row.table.name, key.join("} {")))
}
