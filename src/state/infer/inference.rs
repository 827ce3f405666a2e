//! Infers what a log's calls claim, and checks that.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::by_name::{Table, Tool};
use super::draft::{Draft, ToolName};
use super::mapping::{Mapping, ParsedCall};
use super::replay::{self, Replay};
use super::unit::{Operation, Row, Unit};
use crate::state::changes::reading::BeforeState;
use crate::state::changes::rows::Changes;
use crate::state::claims::catalog::Catalog;
use crate::state::codes::Reason;
use crate::state::logs::call::LoggedCall;
use crate::state::logs::events::Events;
use crate::state::refusal::Refusal;
use crate::state::registry::Registry;
use crate::state::run::step::Step;
use crate::state::run::{WorkflowRun, all_writes_failed};
use crate::state::stores::{Database, Stores, unlisted_tables};
use crate::support::host::Host;
use crate::support::input::Source;

pub(super) struct Request<'a> {
    pub(super) calls: &'a [LoggedCall],
    pub(super) workflow: &'a str,
    pub(super) database: &'a str,
    pub(super) before: Option<BeforeState<'a>>,
    pub(super) drafts: bool,
}

/// What some calls seem to claim, and how that stands.
pub(super) struct Inference {
    /// The text of a registry that, with `events`, replays the mapped units.
    pub(super) registry: String,
    pub(super) events: String,
    /// The check of that registry and those events.
    pub(super) run: WorkflowRun,
    pub(super) units: Vec<UnitSummary>,
    pub(super) draft: Option<Draft>,
}

pub(super) struct UnitSummary {
    pub(super) tool: String,
    /// Why the unit is not among the run's steps, if it is not.
    pub(super) unmapped: Option<Reason>,
}

impl UnitSummary {
    fn new(tool: &str, unit: Unit<'_>) -> Self {
        let unmapped = if let Unit::Unmapped(reason) = unit { Some(reason) } else { None };
        Self { tool: tool.into(), unmapped }
    }
}

impl Inference {
    pub(super) fn of(request: &Request<'_>, host: &dyn Host) -> Result<Self, Refusal> {
        let mut stores = Stores::open(Some(Database::at(request.database)))?;
        let changes = request.before.as_ref().map(|before| before.changes(&mut stores, request.calls.len(), host));
        let changes = changes.transpose()?;
        let catalog = changes.as_ref().map_or_else(|| stores.catalog(), |changes| Ok(changes.catalog.clone()));
        let unlisted = catalog.as_ref().err().map(|error| unlisted_tables(error));
        let catalog = catalog.unwrap_or_default();
        let tables = tables_of(&catalog, changes.as_ref());

        let parsed: Vec<_> =
            request.calls.par_iter().with_min_len(256).map(|call| ParsedCall::of(call, unlisted.as_ref())).collect();
        let mut names = Vec::with_capacity(parsed.len());
        let mut tools = HashMap::new();
        for (call, parsed) in request.calls.iter().zip(&parsed) {
            let name = ToolName { tool: &call.tool, action: parsed.action(&call.tool) };
            let action = name.action.map(|action| action.value);
            tools.entry(name).or_insert_with(|| Tool::named(name.tool, action, &tables));
            names.push(name);
        }
        let mut mapping = Mapping::by_name(names, &parsed, &tools, &tables, &catalog);
        match &changes {
            Some(changes) => mapping.match_with(changes, &tools, &tables),
            None => mapping.settle_without_before(),
        }
        let mut draft = request.drafts.then(|| Draft::of(mapping.usage(&tools)));

        let Mapping { names, indexes, writes, failed, readers, unrelated, .. } = mapping;
        let mut units = Vec::new();
        for (index, write) in indexes.into_iter().zip(writes) {
            units.extend(write.units.into_iter().map(|unit| (names[index].tool, unit)));
        }
        let uncompared = uncompared_arguments(&units);
        // With a before state every call must have its own change, so none is folded into another.
        let units = if changes.is_some() { units } else { replay::fold(units.into_iter()) };

        let Replay { registry, events } = Replay::of(request.workflow, units.iter().map(|(_, unit)| unit));
        let source = Source { name: "the inferred registry".into(), text: registry };
        let registry = (!events.is_empty()).then(|| Registry::parse(&source)).transpose()?;
        let calls = Events::parse(events.as_bytes(), request.workflow);
        let mut run = WorkflowRun::new(request.workflow, calls, registry.as_ref(), &catalog);
        // The replayed events are Crosscheck's own, so the reasons and notes about them are replaced by the log's.
        run.overall = Vec::from_iter((units.is_empty() && !failed.is_empty()).then(all_writes_failed));
        run.notes.clear();
        run.note_failed_calls(failed.iter().map(|index| format!("{} (call {index})", names[*index].tool)));
        run.note("Taken to only read, and skipped", readers);
        run.note("Skipped, because their calls name nothing in the database", unrelated);
        run.note("Checked only for the row's presence", tools_with_only_a_key(&units));
        run.note("Arguments that were not compared", uncompared);
        let units = units.into_iter().map(|(tool, unit)| UnitSummary::new(tool, unit)).collect();
        drop(tools);
        run.read_against(&mut stores, changes, host)?;
        if let Some(draft) = draft.as_mut().filter(|_| run.has_an_unexplained_change()) {
            draft.distrust_readers();
        }
        Ok(Self { registry: source.text, events, run, units, draft })
    }

    /// Returns a run with one step for each unit, mapped or not, under the agent's own tool names.
    pub(super) fn into_units(self) -> WorkflowRun {
        let Self { mut run, units, .. } = self;
        let mut mapped = std::mem::take(&mut run.steps).into_iter();
        let mut steps = Vec::with_capacity(units.len());
        for (UnitSummary { tool, unmapped }, seq) in units.into_iter().zip(0..) {
            let step = match unmapped {
                Some(reason) => Step::unresolved(&tool, reason),
                None => mapped.next().expect("each mapped unit is a step"),
            };
            steps.push(Step { seq, tool: tool.into(), index: steps.len(), ..step });
        }
        WorkflowRun { steps, may_be_critical: false, ..run }
    }
}

/// Returns the rows that the calls themselves name, each with its tool.
fn own_rows<'u, 'a>(units: &'u [(&'a str, Unit<'a>)]) -> impl Iterator<Item = (&'a str, &'u Row<'a>)> {
    units.iter().filter_map(|(tool, unit)| Some((*tool, unit.row().filter(|row| !row.is_a_side_effect)?)))
}

fn uncompared_arguments(units: &[(&str, Unit<'_>)]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (tool, row) in own_rows(units) {
        names.extend(row.unbound.iter().map(|argument| format!("{} of {tool}", argument.name)));
    }
    names
}

fn tools_with_only_a_key<'a>(units: &[(&'a str, Unit<'a>)]) -> BTreeSet<&'a str> {
    let bare = own_rows(units).filter(|(_, row)| row.operation == Operation::Write && row.fields.is_empty());
    bare.map(|(tool, _)| tool).collect()
}

/// A table with no unique key gets the column by which its changes were paired.
fn tables_of(catalog: &Catalog, changes: Option<&Changes>) -> Vec<Table> {
    let mut tables = catalog.tables.clone();
    for compared in changes.iter().flat_map(|changes| &changes.tables).filter(|compared| !compared.key.is_empty()) {
        for table in tables.iter_mut().filter(|table| table.keys.is_empty() && table.is_same(&compared.table)) {
            table.keys.push(compared.key.iter().map(|&index| compared.columns[index].name.clone()).collect());
        }
    }
    tables.into_iter().map(Table::of).collect()
}
