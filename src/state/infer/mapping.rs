//! Sorts a log's calls into reads, failures and writes, and maps each write to rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::attribution::attribute;
use super::by_name::{Table, Tool, Write, members};
use super::draft::{Action, ToolName, Usage};
use super::locate::Locator;
use super::scalars::scalars;
use super::unit::{Argument, Unit};
use super::words::{Verbs, words};
use crate::state::changes::rows::Changes;
use crate::state::claims::catalog::Catalog;
use crate::state::codes::{self, Reason};
use crate::state::logs::call::LoggedCall;
use crate::state::registry::{sql_syntax, statement};
use crate::state::values::json::Json;
use crate::state::values::result::ToolResult;

/// The arguments by which one tool is told which of several things to do.
const ACTION_ARGUMENTS: [&str; 5] = ["action", "command", "method", "op", "operation"];

/// A call whose arguments and result have been parsed.
pub(super) struct ParsedCall {
    arguments: Result<Json, Reason>,
    result: Option<ToolResult>,
    has_failed: bool,
}

/// A log's calls, sorted by what they seem to do.
#[derive(Default)]
pub(super) struct Mapping<'a> {
    /// Each call's tool.
    pub(super) names: Vec<ToolName<'a>>,
    /// The calls that write, each with its index in the log.
    pub(super) indexes: Vec<usize>,
    pub(super) writes: Vec<Write<'a>>,
    pub(super) failed: Vec<usize>,
    pub(super) readers: BTreeSet<&'a str>,
    /// The tools whose calls name nothing that the database could hold.
    pub(super) unrelated: BTreeSet<&'a str>,
    sql: HashMap<ToolName<'a>, Argument<'a>>,
}

impl ParsedCall {
    pub(super) fn of(call: &LoggedCall, unlisted: Option<&Reason>) -> Self {
        let unreadable = |why: &str| codes::MAPPING_FAILED.because(format!("The call cannot be read: {why}"));
        let arguments = match (unlisted, &call.arguments) {
            (Some(reason), _) => Err(reason.clone()),
            (None, Err(why)) => Err(unreadable(why)),
            (None, Ok(raw)) => Json::of_raw(raw).map_err(|error| unreadable(&error.to_string())),
        };
        let result = call.outcome.as_ref().map(|outcome| ToolResult::parse(&outcome.result));
        let is_flagged = call.outcome.as_ref().is_some_and(|outcome| outcome.failed);
        Self { arguments, has_failed: is_flagged || result.as_ref().is_some_and(ToolResult::starts_with_error), result }
    }

    /// Returns the argument that says what to do, if the tool's own name does not.
    pub(super) fn action(&self, tool: &str) -> Option<Action<'_>> {
        let arguments = self.arguments.as_ref().ok()?;
        let (name, value) =
            ACTION_ARGUMENTS.into_iter().find_map(|name| Some((name, arguments.get(name)?.as_str()?)))?;
        let has_a_verb = |name| {
            let verbs = Verbs::of(name, None);
            verbs.writes || verbs.only_reads
        };
        (!value.contains(' ') && has_a_verb(value) && !has_a_verb(tool)).then_some(Action { argument: name, value })
    }
}

/// What one call seems to do.
enum CallKind<'a> {
    Read,
    Failed,
    Write(Write<'a>),
}

impl<'a> Mapping<'a> {
    pub(super) fn by_name(
        names: Vec<ToolName<'a>>,
        parsed: &'a [ParsedCall],
        tools: &'a HashMap<ToolName<'a>, Tool<'a>>,
        tables: &'a [Table],
        catalog: &Catalog,
    ) -> Self {
        let classify = |(name, parsed): (&ToolName<'a>, &'a ParsedCall)| {
            let tool = &tools[name];
            let mut arguments = parsed.arguments.as_ref().map(|json| members(None, json)).unwrap_or_default();
            arguments.retain(|argument| name.action.is_none_or(|action| argument.name != action.argument));
            let sql = arguments.iter().copied().find(|argument| holds_sql(tool, argument, catalog));
            let only_reads = match sql.and_then(|sql| sql.value.as_str()) {
                Some(text) => match statement::parts(text, catalog) {
                    Ok(parts) => parts.is_empty(),
                    // A SELECT that the database rejected too has written nothing.
                    Err(_) => parsed.has_failed && sql_syntax::begins_with(text, "select"),
                },
                None => tool.verbs.only_reads,
            };
            let with_units = |units| CallKind::Write(Write { tool, arguments: Vec::new(), result: None, units });
            let kind = match (&parsed.arguments, sql) {
                _ if only_reads => CallKind::Read,
                _ if parsed.has_failed => CallKind::Failed,
                (Err(reason), _) => with_units(vec![Unit::Unmapped(reason.clone())]),
                (Ok(_), Some(sql)) => with_units(vec![Unit::Statement(sql)]),
                (Ok(_), None) => CallKind::Write(Write::by_name(tool, arguments, parsed.result.as_ref(), tables)),
            };
            (kind, sql)
        };
        let kinds: Vec<_> = names.par_iter().zip(parsed).with_min_len(256).map(classify).collect();
        let mut mapping = Self { names, ..Self::default() };
        for (index, (kind, sql)) in kinds.into_iter().enumerate() {
            let name = mapping.names[index];
            mapping.sql.extend(sql.map(|sql| (name, sql)));
            match kind {
                CallKind::Read => mapping.readers.extend(sql.is_none().then_some(name.tool)),
                CallKind::Failed => mapping.failed.push(index),
                CallKind::Write(write) => {
                    mapping.indexes.push(index);
                    mapping.writes.push(write);
                }
            }
        }
        mapping
    }

    pub(super) fn settle_without_before(&mut self) {
        for write in &mut self.writes {
            for unit in &mut write.units {
                if let Unit::Row(row) = unit
                    && let Some(reason) = row.why_unmapped_without_before(write.tool.verbs)
                {
                    *unit = Unit::Unmapped(reason);
                }
            }
        }
    }

    pub(super) fn match_with(
        &mut self,
        changes: &'a Changes,
        tools: &'a HashMap<ToolName<'a>, Tool<'a>>,
        tables: &'a [Table],
    ) {
        for (index, write) in self.indexes.iter().zip(&mut self.writes) {
            if is_unrelated(write, tables) {
                write.units.clear();
                self.unrelated.insert(self.names[*index].tool);
            }
        }
        let tried = self.failed.iter().flat_map(|index| &tools[&self.names[*index]].named);
        let mut locator = Locator::new(changes, tables);
        locator.locate(&mut self.writes, &tried.copied().collect::<Vec<_>>());
        attribute(&mut self.writes, changes, tables, &locator);
    }

    pub(super) fn usage<'u>(
        &'u self,
        tools: &HashMap<ToolName<'a>, Tool<'a>>,
    ) -> BTreeMap<ToolName<'a>, Usage<'u, 'a>> {
        let unused = |(name, tool): (&ToolName<'a>, &Tool<'_>)| {
            (*name, Usage { verbs: tool.verbs, sql: self.sql.get(name).copied(), writes: Vec::new() })
        };
        let mut usage: BTreeMap<_, _> = tools.iter().map(unused).collect();
        for (index, write) in self.indexes.iter().zip(&self.writes) {
            usage.entry(self.names[*index]).and_modify(|usage| usage.writes.push(&write.units));
        }
        usage
    }
}

/// An argument is SQL if its name or its tool's says so, or if it parses as SQL.
fn holds_sql(tool: &Tool<'_>, argument: &Argument<'_>, catalog: &Catalog) -> bool {
    let Some(text) = argument.value.as_str() else { return false };
    if !text.contains([' ', '\n']) && !["sql", "query", "statement"].contains(&argument.name) {
        return false;
    }
    let name = words(argument.name);
    let has = |words: &[String], list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let is_a_query = has(&name, &["query", "statement", "stmt"]);
    let is_a_database_tool = has(&tool.words, &["mysql", "postgres", "postgresql", "sql", "sqlite"]);
    // A row may well have SQL as one of its values, such as a saved report's.
    let is_a_column = tool.named.iter().any(|table| table.named_by(argument.name).is_some()) && !tool.verbs.only_reads;
    let is_saved = !tool.named.is_empty() && tool.verbs.writes && sql_syntax::begins_with(text, "select");
    let may_be_run = is_a_query
        || is_a_database_tool
        || has(&tool.words, &["query"])
        || (tool.named.is_empty() && !has(&name, &["thought", "summary", "message", "text", "body"]));
    !is_a_column
        && !is_saved
        && (has(&name, &["sql"])
            || (is_a_query && is_a_database_tool)
            || (may_be_run && sql_syntax::is_sql(text, catalog.engine)))
}

/// Whether a call has only prose for arguments, and no word that could mean a write or a place in the database.
fn is_unrelated(write: &Write<'_>, tables: &[Table]) -> bool {
    let is_prose = |argument: &Argument<'_>| {
        let is_a_column = tables.iter().any(|table| table.named_by(argument.name).is_some());
        !is_a_column && scalars(argument.name, argument.value).iter().all(|scalar| scalar.text.trim().contains(' '))
    };
    let is_unmapped =
        matches!(&write.units[..], [Unit::Unmapped(reason)] if reason.code == codes::MAPPING_LOW_CONFIDENCE);
    let says_something = write.arguments.iter().any(|argument| argument.value.as_str().is_some());
    is_unmapped
        && says_something
        && write.tool.named.is_empty()
        && !write.tool.verbs.writes
        && write.arguments.iter().all(is_prose)
}
