//! A registry under the agent's own tool names, which checks the next run too.

use std::collections::BTreeMap;
use std::path::Path;

use heck::ToLowerCamelCase;
use serde_json::{Value, json};

use super::entry::{Entry, about, pointer};
use super::mapping::{Row, Unit};
use super::words::leads_with_a_read;
use crate::state::logs::capture::Call;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::registry::{REGISTRY_MIB, Registry};
use crate::state::values::json::Json;
use crate::support::canonical::pretty;
use crate::support::input::Source;
use crate::support::text::some_of;

/// Each tool's entry, or why it has none.
pub(super) struct Draft(BTreeMap<String, Result<Entry, String>>);

impl Draft {
    /// A call has `None` for its units if its tool only reads.
    pub(super) fn of(calls: &[Call], units: &[Option<Vec<Unit<'_>>>]) -> Self {
        let mut tools: BTreeMap<_, Vec<_>> = BTreeMap::new();
        calls
            .iter()
            .zip(units)
            .for_each(|(call, units)| tools.entry(&*call.tool).or_default().extend(units.as_deref()));
        let entry = |(tool, calls): (&str, Vec<_>)| {
            let entry = verification(tool, &calls).map(|(verification, template)| Entry {
                tool_id: tool.into(),
                effect_description_template: template,
                verification,
            });
            (tool.to_owned(), entry)
        };
        Self(tools.into_iter().map(entry).collect())
    }

    /// The file's entries, which a person may have edited, then those that it lacks. Also what to tell that person.
    pub(super) fn added_to(&self, file: &Path) -> Result<(String, Vec<String>), Refusal> {
        let mut entries = Vec::new();
        if file.is_file() {
            let source =
                Source::read(file, REGISTRY_MIB).map_err(|error| RefusalCode::RegistryReadFailed.after(&error))?;
            if !["", "[]"].contains(&source.text.trim()) {
                Registry::parse(&source)?;
                entries.extend_from_slice(Json::parse(&source.text).expect("it is a registry").items());
            }
        }
        let (mut added, mut notes) = (Vec::new(), Vec::new());
        for (tool, entry) in self.0.iter().filter(|(tool, _)| entries.iter().all(|kept| kept.word("toolId") != *tool)) {
            match entry {
                Ok(entry) => added.push(Json::of(entry)),
                Err(why) => notes.push(format!("Write the entry for {tool} yourself: {why}.")),
            }
        }
        let tools =
            if added.is_empty() { "no tool".into() } else { some_of(added.iter().map(|new| new.word("toolId"))) };
        notes.insert(0, format!("Added to {}: {tools}. Read it before you rely on it.", file.display()));
        entries.append(&mut added);
        Ok((pretty(&entries), notes))
    }
}

fn verification(tool: &str, calls: &[&[Unit<'_>]]) -> Result<(Value, String), String> {
    if calls.is_empty() {
        let reads = leads_with_a_read(tool).then(|| (json!({ "kind": "read_only" }), "Only reads".into()));
        return reads.ok_or_else(|| r#"if it only reads, its verification is {"kind": "read_only"}"#.into());
    }
    let (mut mapped, mut fault) = (Vec::new(), "its calls name no row");
    for units in calls.iter().filter(|units| !units.is_empty()) {
        match units.iter().map(Result::as_ref).collect::<Result<Vec<_>, _>>() {
            Ok(rows) => mapped.push(rows),
            Err(reason) => fault = &reason.message,
        }
    }
    let first = mapped.first().ok_or(fault)?;
    let outline = |rows: &[&Row<'_>]| -> Vec<_> { rows.iter().map(|row| (row.table.name.clone(), key(row))).collect() };
    let expected = outline(first);
    if mapped.iter().flatten().any(|row| row.is_listed) {
        return Err("a call writes a list of rows".into());
    } else if mapped.iter().any(|rows| outline(rows) != expected) {
        return Err("its calls name their rows in different ways".into());
    }
    let part = |at: usize| {
        let columns = columns(&mapped.iter().map(|rows| rows[at]).collect::<Vec<_>>());
        about(first[at], &key(first[at]), json!({ "columns": columns }))
    };
    match &first[..] {
        [_] => Ok(part(0)),
        rows if rows[0].is_deleted => Err("a call deletes several rows".into()),
        rows => {
            let (mut effects, templates): (Vec<_>, Vec<_>) = (0..rows.len()).map(part).unzip();
            for (effect, number) in effects.iter_mut().filter_map(Value::as_object_mut).zip(1..) {
                effect.shift_remove("kind");
                effect.shift_insert(0, "id".into(), format!("row{number}").into());
            }
            Ok((json!({ "kind": "sql_effects", "effects": effects }), templates.join("; ")))
        }
    }
}

fn key(row: &Row<'_>) -> Vec<String> {
    row.key.iter().map(|(_, given)| pointer(given.parent, given.name)).collect()
}

/// A pointer for every column. One that no call gave is expected beside the others, spelt as they are.
fn columns(rows: &[&Row<'_>]) -> BTreeMap<String, Value> {
    let given = || rows.iter().flat_map(|row| &row.fields).chain(&rows[0].key);
    let parent = given().next().and_then(|(_, argument)| argument.parent);
    let is_camel_case = given().any(|(_, argument)| argument.name.contains(char::is_uppercase));
    let seen: BTreeMap<_, _> = given().map(|(column, argument)| (*column, argument)).collect();
    let taken: Vec<_> = seen.values().filter_map(|argument| argument.parent).map(|name| pointer(None, name)).collect();
    let place = |column: &str| match seen.get(column) {
        Some(argument) => pointer(argument.parent, argument.name),
        None if is_camel_case => pointer(parent, &column.to_lower_camel_case()),
        None => pointer(parent, column),
    };
    let places = rows[0].table.columns.iter().map(|column| (column.clone(), place(column)));
    let key = key(rows[0]);
    let fields = places.filter(|(_, at)| !key.contains(at) && !taken.contains(at));
    fields.map(|(column, at)| (column, json!({ "pointer": at }))).collect()
}
