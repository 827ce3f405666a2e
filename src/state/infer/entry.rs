//! Writes registry entries. They are built as [`Json`], so that a constant keeps every digit.

use super::unit::{Binding, Operation, Relation, Row};
use crate::state::values::json::Json;

pub(super) fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    Json::Object(members.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub(super) fn pointer(path: &str) -> Json {
    object([("pointer", path.into())])
}

pub(super) fn constant(value: Json) -> Json {
    object([("const", value)])
}

/// `options` go between the template and the verification.
pub(super) fn entry(tool: &str, template: &str, options: Vec<(&str, Json)>, verification: Json) -> Json {
    let heading = [("toolId", tool.into()), ("effectDescriptionTemplate", template.into())];
    object(heading.into_iter().chain(options).chain([("verification", verification)]))
}

pub(super) fn statement(sql: &str) -> Json {
    object([("kind", "sql_statement".into()), ("sql", pointer(sql))])
}

/// A column's claim, from the source of its value.
pub(super) fn related(relation: Relation, source: Json) -> Json {
    let name = match relation {
        Relation::Equals => return source,
        Relation::Contains => "contains",
        Relation::Matches => "matches",
        Relation::Adds => "adds",
        Relation::Subtracts => "subtracts",
    };
    object([(name, source)])
}

/// Returns the verification of a row whose key has these sources, and the template that describes it.
pub(super) fn verification_of(row: &Row<'_>, key: Vec<Json>, required_fields: Json) -> (Json, String) {
    let shown: Vec<_> =
        key.iter().filter_map(|source| source.member("pointer").as_str()).map(|path| format!(" {{{path}}}")).collect();
    let pair = |(binding, source): (&Binding<'_>, Json)| {
        object([("column", constant(binding.column.into())), ("value", source)])
    };
    let table = constant(row.table.name.as_str().into());
    let pairs = Json::Array(row.key.iter().zip(key).map(pair).collect());
    let (verb, verification) = match row.operation {
        Operation::Write => (
            "Writes",
            object([
                ("kind", "sql_row".into()),
                ("table", table),
                ("identityEq", pairs),
                ("requiredFields", required_fields),
            ]),
        ),
        Operation::Delete => {
            ("Deletes", object([("kind", "sql_row_absent".into()), ("table", table), ("identityEq", pairs)]))
        }
        Operation::Append => {
            let check = object([
                ("id", "row".into()),
                ("checkKind", "related_exists".into()),
                ("childTable", table),
                ("matchEq", pairs),
            ]);
            ("Adds to", object([("kind", "sql_relational".into()), ("checks", Json::Array(vec![check]))]))
        }
    };
    (verification, format!("{verb} {}{}", row.table.name, shown.concat()))
}
