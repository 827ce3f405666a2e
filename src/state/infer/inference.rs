//! Infers what a log's calls claim, and checks that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::by_name::{Table, Tool, Write, members};
use super::draft::{Draft, ToolName, Usage};
use super::explain::explain;
use super::leaves::leaves;
use super::locate::Locator;
use super::replay;
use super::unit::{Argument, Deed, Unit};
use super::words::{Verbs, words};
use crate::state::changes::reading::Before;
use crate::state::changes::rows::Changes;
use crate::state::claims::catalog::Catalog;
use crate::state::codes::{self, Reason};
use crate::state::logs::call::Call;
use crate::state::logs::events::Events;
use crate::state::refusal::Refusal;
use crate::state::registry::{Registry, statement};
use crate::state::run::step::Step;
use crate::state::run::{Run, all_writes_failed};
use crate::state::stores::{Database, Stores};
use crate::state::values::json::Json;
use crate::state::values::result::ToolResult;
use crate::support::host::Host;
use crate::support::input::Source;

/// The arguments by which one tool is told which of several things to do.
const ACTION_ARGUMENTS: [&str; 5] = ["action", "command", "method", "op", "operation"];

pub(super) struct Request<'a> {
    pub(super) calls: &'a [Call],
    pub(super) workflow: &'a str,
    pub(super) database: &'a str,
    pub(super) before: Option<Before<'a>>,
    pub(super) drafts: bool,
}

/// What some calls seem to claim, and how that stands.
pub(super) struct Inference {
    /// With `events`, the pair that replays the mapped units.
    pub(super) registry: String,
    pub(super) events: String,
    /// The check of that pair.
    pub(super) run: Run,
    /// Each unit's tool, and why it is not among the run's steps, if it is not.
    pub(super) units: Vec<(String, Option<Reason>)>,
    pub(super) draft: Option<Draft>,
}

struct Parsed {
    arguments: Result<Json, Reason>,
    result: Option<ToolResult>,
    has_failed: bool,
}

/// What the calls were taken for.
struct Mapping<'a> {
    /// Each call's tool.
    names: Vec<ToolName<'a>>,
    /// The calls that write, each with its place in the log.
    places: Vec<usize>,
    writes: Vec<Write<'a>>,
    failed: Vec<usize>,
    readers: BTreeSet<&'a str>,
    /// The tools whose calls name nothing that the database could hold.
    unrelated: BTreeSet<&'a str>,
    sql: HashMap<ToolName<'a>, Argument<'a>>,
}

impl Inference {
    pub(super) fn of(request: &Request<'_>, host: &dyn Host) -> Result<Self, Refusal> {
        let mut stores = Stores::open(Some(Database::at(request.database)))?;
        let changes =
            request.before.as_ref().map(|before| before.changes(&mut stores, request.calls.len(), host)).transpose()?;
        let listed = changes.as_ref().map_or_else(|| stores.catalog(), |changes| Ok(changes.catalog.clone()));
        let unlisted = listed
            .as_ref()
            .err()
            .map(|error| codes::CONNECTOR_ERROR.because(format!("The database's tables could not be listed: {error}")));
        let catalog = listed.unwrap_or_default();
        let tables = tables_of(&catalog, changes.as_ref());

        let parsed: Vec<_> =
            request.calls.par_iter().with_min_len(256).map(|call| Parsed::of(call, unlisted.as_ref())).collect();
        let names: Vec<_> =
            request.calls.iter().zip(&parsed).map(|(call, parsed)| (&*call.tool, parsed.action(&call.tool))).collect();
        let mut tools = HashMap::new();
        for &(name, action) in &names {
            tools.entry((name, action)).or_insert_with(|| Tool::named(name, action.map(|(_, value)| value), &tables));
        }
        let mut mapping = Mapping::by_name(names, &parsed, &tools, &tables, &catalog);
        match &changes {
            Some(changes) => mapping.match_with(changes, &tools, &tables),
            None => mapping.settle_without_before(),
        }
        let mut draft = request.drafts.then(|| Draft::of(mapping.usage(&tools)));

        let Mapping { names, places, writes, failed, readers, unrelated, .. } = mapping;
        let units = places
            .iter()
            .zip(writes)
            .flat_map(|(place, write)| write.units.into_iter().map(|unit| (names[*place].0, unit)));
        let mut unbound = BTreeSet::new();
        let units = units.inspect(|(tool, unit)| {
            if let Unit::Row(row) = unit
                && !row.is_a_side_effect
            {
                unbound.extend(row.unbound.iter().map(|argument| format!("{} of {tool}", argument.name)));
            }
        });
        // With a before state every call must have its own change, so none is folded into another.
        let units = if changes.is_some() { units.collect() } else { replay::fold(units) };
        let (registry, events) = replay::pair(request.workflow, units.iter().map(|(_, unit)| unit));
        let is_bare = |unit: &Unit<'_>| matches!(unit, Unit::Row(row) if row.deed == Deed::Write && row.fields.is_empty() && !row.is_a_side_effect);

        let source = Source { name: "the inferred registry".into(), text: registry };
        let parsed_registry = (!events.is_empty()).then(|| Registry::parse(&source)).transpose()?;
        let mut run = Run::new(
            request.workflow,
            Events::parse(events.as_bytes(), request.workflow),
            parsed_registry.as_ref(),
            &catalog,
        );
        run.overall = Vec::from_iter((units.is_empty() && !failed.is_empty()).then(all_writes_failed));
        run.notes.clear();
        run.note_failed_calls(failed.iter().map(|place| format!("{} (call {place})", names[*place].0)));
        run.note("Taken to only read, and skipped", readers);
        run.note("Skipped, because their calls name nothing in the database", unrelated);
        run.note(
            "Checked only for the row's presence",
            units.iter().filter(|(_, unit)| is_bare(unit)).map(|(tool, _)| tool).collect::<BTreeSet<_>>(),
        );
        run.note("Arguments that were not compared", unbound);
        let doubt = |(tool, unit): (&str, Unit<'_>)| {
            (tool.to_owned(), if let Unit::Doubt(reason) = unit { Some(reason) } else { None })
        };
        let units = units.into_iter().map(doubt).collect();
        drop(tools);
        run.read_against(&mut stores, changes, host)?;
        if let Some(draft) = draft.as_mut().filter(|_| run.has_an_unexplained_change()) {
            draft.distrust_readers();
        }
        Ok(Self { registry: source.text, events, run, units, draft })
    }

    /// One step for each unit, mapped or not, under the agent's own tool names.
    pub(super) fn into_units(self) -> Run {
        let Self { mut run, units, .. } = self;
        let mut mapped = std::mem::take(&mut run.steps).into_iter();
        let step = |((tool, doubt), index): ((String, Option<Reason>), usize)| {
            let step = doubt.map_or_else(|| mapped.next(), |reason| Some(Step::unresolved(&tool, reason)));
            let seq = index.try_into().expect("an index fits");
            Step { seq, tool: tool.into(), index, ..step.expect("each mapped unit is a step") }
        };
        Run { steps: units.into_iter().zip(0..).map(step).collect(), may_be_critical: false, ..run }
    }
}

/// A table with no unique key gets the column by which its changes were paired.
fn tables_of(catalog: &Catalog, changes: Option<&Changes>) -> Vec<Table> {
    let mut tables = catalog.tables.clone();
    for compared in changes.iter().flat_map(|changes| &changes.tables).filter(|compared| !compared.key.is_empty()) {
        for table in tables.iter_mut().filter(|table| table.keys.is_empty() && table.is_same(&compared.table)) {
            table.keys.push(compared.key.iter().map(|&place| compared.columns[place].name.clone()).collect());
        }
    }
    tables.into_iter().map(Table::of).collect()
}

impl Parsed {
    fn of(call: &Call, unlisted: Option<&Reason>) -> Self {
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

    /// The argument that says what to do, if the tool's own name does not.
    fn action(&self, tool: &str) -> Option<(&str, &str)> {
        let arguments = self.arguments.as_ref().ok()?;
        let (name, value) =
            ACTION_ARGUMENTS.into_iter().find_map(|name| Some((name, arguments.get(name)?.as_str()?)))?;
        let has_a_verb = |name| {
            let verbs = Verbs::of(name, None);
            verbs.writes || verbs.only_reads
        };
        (!value.contains(' ') && has_a_verb(value) && !has_a_verb(tool)).then_some((name, value))
    }
}

/// What one call was taken for.
enum Kind<'a> {
    Read,
    Failed,
    Write(Write<'a>),
}

impl<'a> Mapping<'a> {
    fn by_name(
        names: Vec<ToolName<'a>>,
        parsed: &'a [Parsed],
        tools: &'a HashMap<ToolName<'a>, Tool<'a>>,
        tables: &'a [Table],
        catalog: &Catalog,
    ) -> Self {
        let classify = |(name, parsed): (&ToolName<'a>, &'a Parsed)| {
            let tool = &tools[name];
            let mut arguments = parsed.arguments.as_ref().map(|json| members(None, json)).unwrap_or_default();
            arguments.retain(|argument| name.1.is_none_or(|(action, _)| argument.name != action));
            let sql = arguments.iter().copied().find(|argument| holds_sql(tool, argument, catalog));
            let only_reads = match sql.and_then(|sql| sql.value.as_str()) {
                Some(text) => statement::parts(text, catalog)
                    .map_or(parsed.has_failed && statement::begins_with(text, "select"), |parts| parts.is_empty()),
                None => tool.verbs.only_reads,
            };
            let with_units = |units| Kind::Write(Write { tool, arguments: Vec::new(), result: None, units });
            let kind = match (&parsed.arguments, sql) {
                _ if only_reads => Kind::Read,
                _ if parsed.has_failed => Kind::Failed,
                (Err(reason), _) => with_units(vec![Unit::Doubt(reason.clone())]),
                (Ok(_), Some(sql)) => with_units(vec![Unit::Statement(sql)]),
                (Ok(_), None) => Kind::Write(Write::by_name(tool, arguments, parsed.result.as_ref(), tables)),
            };
            (kind, sql)
        };
        let kinds: Vec<_> = names.par_iter().zip(parsed).with_min_len(256).map(classify).collect();
        let (places, writes, failed) = (Vec::new(), Vec::new(), Vec::new());
        let mut mapping = Self {
            names,
            places,
            writes,
            failed,
            readers: BTreeSet::new(),
            unrelated: BTreeSet::new(),
            sql: HashMap::new(),
        };
        for (place, (kind, sql)) in kinds.into_iter().enumerate() {
            let name = mapping.names[place];
            mapping.sql.extend(sql.map(|sql| (name, sql)));
            match kind {
                Kind::Read => mapping.readers.extend(sql.is_none().then_some(name.0)),
                Kind::Failed => mapping.failed.push(place),
                Kind::Write(write) => {
                    mapping.places.push(place);
                    mapping.writes.push(write);
                }
            }
        }
        mapping
    }

    fn settle_without_before(&mut self) {
        for write in &mut self.writes {
            for unit in &mut write.units {
                if let Unit::Row(row) = unit
                    && let Some(reason) = row.doubt_without_before(write.tool.verbs)
                {
                    *unit = Unit::Doubt(reason);
                }
            }
        }
    }

    fn match_with(&mut self, changes: &'a Changes, tools: &'a HashMap<ToolName<'a>, Tool<'a>>, tables: &'a [Table]) {
        for (place, write) in self.places.iter().zip(&mut self.writes) {
            if is_unrelated(write, tables) {
                write.units.clear();
                self.unrelated.insert(self.names[*place].0);
            }
        }
        let tried = self.failed.iter().flat_map(|place| &tools[&self.names[*place]].named);
        let mut locator = Locator::new(changes, tables);
        locator.locate(&mut self.writes, &tried.copied().collect::<Vec<_>>());
        explain(&mut self.writes, changes, tables, &locator);
    }

    fn usage<'u>(&'u self, tools: &HashMap<ToolName<'a>, Tool<'a>>) -> BTreeMap<ToolName<'a>, Usage<'u, 'a>> {
        let unused = |(name, tool): (&ToolName<'a>, &Tool<'_>)| {
            (*name, Usage { verbs: tool.verbs, sql: self.sql.get(name).copied(), writes: Vec::new() })
        };
        let mut usage: BTreeMap<_, _> = tools.iter().map(unused).collect();
        for (place, write) in self.places.iter().zip(&self.writes) {
            usage.entry(self.names[*place]).and_modify(|usage| usage.writes.push(&write.units));
        }
        usage
    }
}

/// An argument is SQL if its name or its tool's says so, or if it parses as SQL.
fn holds_sql(tool: &Tool<'_>, argument: &Argument<'_>, catalog: &Catalog) -> bool {
    let Some(text) = argument
        .value
        .as_str()
        .filter(|text| text.contains([' ', '\n']) || ["sql", "query", "statement"].contains(&argument.name))
    else {
        return false;
    };
    let name = words(argument.name);
    let has = |words: &[String], list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let is_a_query = has(&name, &["query", "statement", "stmt"]);
    let is_a_database_tool = has(&tool.words, &["mysql", "postgres", "postgresql", "sql", "sqlite"]);
    // A row may well have SQL as one of its values, such as a saved report's.
    let is_a_column = tool.named.iter().any(|table| table.named_by(argument.name).is_some()) && !tool.verbs.only_reads;
    let may_be_run = is_a_query
        || is_a_database_tool
        || has(&tool.words, &["query"])
        || (tool.named.is_empty() && !has(&name, &["thought", "summary", "message", "text", "body"]));
    !is_a_column
        && (has(&name, &["sql"])
            || (is_a_query && is_a_database_tool)
            || (may_be_run && statement::is_sql(text, catalog.engine)))
}

/// Whether a call has only prose for arguments, and no word that could mean a write or a place in the database.
fn is_unrelated(write: &Write<'_>, tables: &[Table]) -> bool {
    let is_prose = |argument: &Argument<'_>| {
        let is_a_column = tables.iter().any(|table| table.named_by(argument.name).is_some());
        !is_a_column && leaves(argument.name, argument.value).iter().all(|leaf| leaf.text.trim().contains(' '))
    };
    let is_unmapped = matches!(&write.units[..], [Unit::Doubt(reason)] if reason.code == codes::MAPPING_LOW_CONFIDENCE);
    let says_something = write.arguments.iter().any(|argument| argument.value.as_str().is_some());
    is_unmapped
        && says_something
        && write.tool.named.is_empty()
        && !write.tool.verbs.writes
        && write.arguments.iter().all(is_prose)
}
