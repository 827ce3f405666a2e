//! A registry under the agent's own tool names, which checks the next run too.
//!
//! A draft must never earn a wrong `trusted`. Where the calls do not show what a tool claims, it is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use heck::ToLowerCamelCase;

use super::entry::{constant, entry, object, pointer, related, statement, verification_of};
use super::unit::{Argument, Binding, History, Operation, Relation, Row, Source, Unit};
use super::words::{Verbs, is_a_counter, is_an_explanation, mentions, words};
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::registry::{REGISTRY_MIB, Registry};
use crate::state::values::json::{Json, pointer_step};
use crate::support::canonical::pretty;
use crate::support::input::Source as File;
use crate::support::text::some_of;

/// Tells a tool's calls apart as a registry's entries do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ToolName<'a> {
    pub(super) tool: &'a str,
    pub(super) action: Option<Action<'a>>,
}

/// The argument that chooses among the things that one tool can do, such as `"action": "update"`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Action<'a> {
    pub(super) argument: &'a str,
    pub(super) value: &'a str,
}

/// What a log shows of one tool.
pub(super) struct Usage<'u, 'a> {
    pub(super) verbs: Verbs,
    /// The argument that holds SQL, in any of its calls.
    pub(super) sql: Option<Argument<'a>>,
    /// The units of each call that wrote.
    pub(super) writes: Vec<&'u [Unit<'a>]>,
}

struct DraftEntry {
    tool: String,
    when: Option<Json>,
    /// The entry, or why there is none.
    entry: Result<Json, String>,
}

impl DraftEntry {
    fn new(ToolName { tool, action }: ToolName<'_>, usage: &Usage<'_, '_>) -> Self {
        let when = action.map(|action| object([(&*pointer_step(action.argument), action.value.into())]));
        let entry = claims(usage).map(|Claims { verification, template, other_arguments }| {
            let mut options = Vec::from_iter(when.clone().map(|when| ("when", when)));
            if verification.str_member("kind") != "read_only" {
                options.push(("failsWhen", "^Error".into()));
            }
            if let Some(pointers) = other_arguments {
                let pointers = pointers.iter().map(|pointer| pointer.as_str().into());
                options.push(("otherArguments", Json::Array(pointers.collect())));
            }
            entry(tool, &template, options, verification)
        });
        Self { tool: tool.into(), when, entry }
    }
    fn only_reads(&self) -> bool {
        self.entry.as_ref().is_ok_and(|entry| entry.member("verification").str_member("kind") == "read_only")
    }

    /// Whether an entry that the registry already has applies to the same calls.
    fn is_covered_by(&self, existing: &Json) -> bool {
        let has_the_condition = |own| existing.get("when").is_none_or(|when| when == own);
        existing.str_member("toolId") == self.tool && self.when.as_ref().is_none_or(has_the_condition)
    }
}

pub(super) struct Draft(Vec<DraftEntry>);

/// An entry's verification and template, and the arguments that it knows to be unused.
struct Claims {
    verification: Json,
    template: String,
    other_arguments: Option<BTreeSet<String>>,
}

impl Draft {
    pub(super) fn of(tools: BTreeMap<ToolName<'_>, Usage<'_, '_>>) -> Self {
        Self(tools.into_iter().map(|(name, usage)| DraftEntry::new(name, &usage)).collect())
    }

    /// Leaves out the tools that only their names show to be readers. Call it when a change has no call, since any of
    /// them may have made that change.
    pub(super) fn distrust_readers(&mut self) {
        for drafted in self.0.iter_mut().filter(|drafted| drafted.only_reads()) {
            drafted.entry = Err("its name says that it only reads, but the database has a change with no call".into());
        }
    }

    /// Returns the text of the registry, and notes for the person who will read it. The file's own entries come first
    /// and stay as they are, because that person may have edited them.
    pub(super) fn added_to(&self, file: &Path) -> Result<(String, Vec<String>), Refusal> {
        let mut entries = Vec::new();
        if file.is_file() {
            let source = File::read(file, REGISTRY_MIB).or_refuse(RefusalCode::RegistryReadFailed)?;
            if !["", "[]"].contains(&source.text.trim()) {
                Registry::parse(&source)?;
                entries.extend_from_slice(Json::parse(&source.text).expect("it is a registry").items());
            }
        }
        let is_new = |drafted: &&DraftEntry| !entries.iter().any(|existing| drafted.is_covered_by(existing));
        let new: Vec<_> = self.0.iter().filter(is_new).collect();
        let mut added = Vec::new();
        let mut notes = Vec::new();
        let readers = some_of(new.iter().filter(|drafted| drafted.only_reads()).map(|drafted| &drafted.tool));
        if !readers.is_empty() {
            notes.push(format!(
                "Drafted as read_only by name alone: {readers}. Only a check with --before shows if one of them writes."
            ));
        }
        for DraftEntry { tool, when, entry } in new {
            let calls = when.as_ref().map(|when| format!(" with {when}")).unwrap_or_default();
            match entry {
                Ok(entry) => added.push(entry.clone()),
                Err(why) => notes.push(format!("Write the entry for {tool}{calls} yourself: {why}.")),
            }
        }
        let tools =
            if added.is_empty() { "no tool".into() } else { some_of(added.iter().map(|new| new.str_member("toolId"))) };
        notes.insert(0, format!("Added to {}: {tools}. Read it before you rely on it.", file.display()));
        entries.append(&mut added);
        Ok((pretty(&entries), notes))
    }
}

fn claims(usage: &Usage<'_, '_>) -> Result<Claims, String> {
    if let Some(sql) = usage.sql {
        let template = format!("Runs {{{}}}", sql.pointer());
        return Ok(Claims { verification: statement(&sql.pointer()), template, other_arguments: None });
    }
    if usage.verbs.leads_with_a_read {
        let verification = object([("kind", "read_only".into())]);
        return Ok(Claims { verification, template: "Only reads".into(), other_arguments: None });
    }
    let calls = mapped_calls(usage)?;
    let first = &calls[0];
    let mut other_arguments = BTreeSet::new();
    let mut parts = Vec::new();
    for (at, row) in first.iter().enumerate() {
        let rows: Vec<&Row<'_>> = calls.iter().map(|rows| rows[at]).collect();
        let deleted = rows.iter().filter(|row| row.operation == Operation::Delete);
        let ignored = deleted.flat_map(|row| &row.fields).filter_map(Binding::argument);
        let unbound = rows.iter().filter(|row| !row.is_a_side_effect).flat_map(|row| row.unbound.iter().copied());
        let unbound = unbound.filter(|argument| !may_be_stored(argument, row));
        other_arguments.extend(unbound.chain(ignored).map(|argument| argument.pointer()));
        let columns = if row.operation == Operation::Write { columns(&rows, usage.verbs)? } else { Json::Null };
        parts.push(verification_of(row, key_sources(row)?, object([("columns", columns)])));
    }
    let (verification, template) = match &first[..] {
        [_] => parts.remove(0),
        rows if rows.iter().any(|row| row.operation != Operation::Write) => {
            return Err("a call deletes or appends several rows".into());
        }
        _ => as_effects(parts),
    };
    Ok(Claims { verification, template, other_arguments: Some(other_arguments) })
}

/// Whether an argument that no claim uses looks like data all the same: a list of items, or the `assignee` of a table
/// with `assignee_id`. The entry must not excuse it, so a call that has it is `unknown`.
fn may_be_stored(argument: &Argument<'_>, row: &Row<'_>) -> bool {
    let name = words(argument.name);
    argument.lists_objects()
        || (!is_an_explanation(argument.name) && row.table.columns.iter().any(|column| mentions(&words(column), &name)))
}

/// The rows of each call that was mapped. There is at least one, and all have the same shape.
fn mapped_calls<'u, 'a>(usage: &Usage<'u, 'a>) -> Result<Vec<Vec<&'u Row<'a>>>, String> {
    let mut fault = if usage.writes.is_empty() && !usage.verbs.only_reads {
        "none of its calls succeeded"
    } else {
        r#"if it only reads, its verification is {"kind": "read_only"}"#
    };
    let mut calls = Vec::new();
    for units in usage.writes.iter().filter(|units| !units.is_empty()) {
        let rows = units.iter().map(|unit| match unit {
            Unit::Row(row) => Ok(row),
            Unit::Statement(_) => Err("only some of its calls are SQL"),
            Unit::Unmapped(reason) => Err(&*reason.message),
        });
        match rows.collect::<Result<Vec<_>, _>>() {
            Ok(rows) => calls.push(rows),
            Err(why) => fault = why,
        }
    }
    let shape = |rows: &[&Row<'_>]| -> Vec<_> {
        rows.iter().map(|row| (row.table.name.clone(), row.operation, key_sources(row))).collect()
    };
    let expected = shape(calls.first().ok_or(fault)?);
    if calls.iter().flatten().any(|row| row.is_listed) {
        Err("a call writes a list of rows".into())
    } else if calls.iter().any(|rows| shape(rows) != expected) {
        Err("its calls name their rows in different ways".into())
    } else {
        Ok(calls)
    }
}

fn as_effects(parts: Vec<(Json, String)>) -> (Json, String) {
    let (effects, templates): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let effect = |(row, number): (Json, usize)| {
        let keys = ["table", "identityEq", "requiredFields"].map(|key| (key, row.member(key).clone()));
        object([("id", format!("row{number}").as_str().into())].into_iter().chain(keys))
    };
    let effects = Json::Array(effects.into_iter().zip(1..).map(effect).collect());
    (object([("kind", "sql_effects".into()), ("effects", effects)]), templates.join("; "))
}

fn key_sources(row: &Row<'_>) -> Result<Vec<Json>, String> {
    if row.operation == Operation::Append {
        return Err(format!("{} has no key, so an older row could stand in for a lost one", row.table.name));
    }
    row.key.iter().map(|key| source(key, row)).collect()
}

fn source(binding: &Binding<'_>, row: &Row<'_>) -> Result<Json, String> {
    match &binding.source {
        Source::Argument(argument) => Ok(pointer(&argument.pointer())),
        Source::Result(path) => Ok(object([("result", path.as_str().into())])),
        Source::Constant => Ok(constant(binding.value.clone())),
        Source::Observed => {
            Err(format!("neither its arguments nor its result give {} of {}", binding.column, row.table.name))
        }
    }
}

/// Refuses the claims that fit this call, and might verify a later one that was lost.
fn refuse_guesses(row: &Row<'_>, verbs: Verbs) -> Result<(), String> {
    let (table, fields) = (&row.table.name, || row.fields.iter());
    let is_an_amount = |field: &&Binding<'_>| {
        field.relation == Relation::Equals && field.argument().is_some() && is_a_counter(field.column)
    };
    if row.history == History::PartlyExplained {
        Err(format!("a row of {table} that it wrote has a change that no call accounts for"))
    } else if verbs.cycles && fields().any(|field| matches!(field.source, Source::Constant)) {
        Err(format!("what it writes in {table} depends on what was there"))
    } else if let Some(field) = fields().find(is_an_amount).filter(|_| !verbs.writes && row.history != History::Added) {
        Err(format!("its name does not say whether it sets {} of {table} or adds to it", field.column))
    } else if !row.fields.is_empty()
        && fields().all(|field| matches!(field.source, Source::Result(_)))
        && !row.is_made_by(verbs)
    {
        // A tool that fails in silence would report the row as it is, and that would verify it.
        Err(format!("only its own result says what it changes in {table}"))
    } else {
        Ok(())
    }
}

/// A claim for every column. One that no call gave is expected beside the other arguments, and spelt as they are.
fn columns(rows: &[&Row<'_>], verbs: Verbs) -> Result<Json, String> {
    let mut claims: BTreeMap<&str, Json> = BTreeMap::new();
    for row in rows {
        for field in &row.fields {
            let claim = related(field.relation, source(field, row)?);
            let is_everywhere = rows.iter().all(|other| other.has_field(field.column));
            let is_constant = matches!(field.source, Source::Constant);
            let kept = claims.entry(field.column).or_insert_with(|| claim.clone());
            // An argument is found in any case style, so only its relation has to agree.
            let agrees = *kept == claim
                || (field.argument().is_some() && field.relation == Relation::Equals && kept.get("pointer").is_some());
            if !agrees || (is_constant && !is_everywhere) {
                return Err(format!("its calls change {} of {} in different ways", field.column, row.table.name));
            }
        }
        refuse_guesses(row, verbs)?;
    }
    let first = rows[0];
    let given: Vec<Argument<'_>> =
        rows.iter().flat_map(|row| &row.fields).chain(&first.key).filter_map(Binding::argument).collect();
    let parent = given.first().and_then(|argument| argument.parent);
    let is_camel_case = given.iter().any(|argument| argument.name.contains(char::is_uppercase));
    let wrappers = given.iter().filter_map(|argument| argument.parent).map(pointer_step);
    let taken: BTreeSet<String> = given.iter().map(Argument::pointer).chain(wrappers).collect();
    for column in first.table.columns.iter().filter(|_| !first.is_a_side_effect) {
        let name = if is_camel_case { column.to_lower_camel_case() } else { column.clone() };
        let path = Argument { parent, name: &name, value: &Json::Null }.pointer();
        let relation = match (verbs.counts() && is_a_counter(column), verbs.decreases) {
            (false, _) => Relation::Equals,
            (true, false) => Relation::Adds,
            (true, true) => Relation::Subtracts,
        };
        if !taken.contains(&path) && first.key.iter().all(|key| key.column != column) {
            claims.entry(column).or_insert_with(|| related(relation, pointer(&path)));
        }
    }
    // A drafted entry must claim some column. For a call that only creates, the key is that claim.
    for key in first.key.iter().filter(|_| verbs.creates && !verbs.moves_state) {
        claims.insert(key.column, source(key, first)?);
    }
    Ok(object(claims))
}
