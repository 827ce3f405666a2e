//! Infer: a log's calls and a database's catalog give events and a registry, for an ordinary check.

mod activation;
mod draft;
mod entry;
mod mapping;
mod preview;
mod replay;
mod words;

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

pub use activation::{Activated, Activation};
pub use preview::Quick;

use crate::state::codes::{self, Reason};
use crate::state::logs::capture::Call;
use crate::state::logs::events::Events;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::registry::Registry;
use crate::state::run::Run;
use crate::state::run::step::Step;
use crate::state::stores::{Database, Stores};
use crate::state::values::json::Json;
use crate::support::host::Host;
use crate::support::input::Source;
use crate::support::text::some_of;
use draft::Draft;
use mapping::{Table, Tool, Unit};
use words::Verb;

/// What some calls seem to claim, and how that stands.
struct Inference {
    /// With `events`, the pair that replays the mapped units.
    registry: String,
    events: String,
    /// The check of that pair.
    run: Run,
    /// Each unit's tool, and why it is not among the run's steps, if it is not.
    units: Vec<(String, Option<Reason>)>,
    /// What was not checked, in sentences.
    notes: Vec<String>,
    draft: Option<Draft>,
}

impl Inference {
    fn of(calls: &[Call], workflow: &str, database: &str, drafts: bool, host: &dyn Host) -> Result<Self, Refusal> {
        let mut stores = Stores::open(Some(Database::at(database)))?;
        let catalog = stores.catalog().map(|tables| tables.into_iter().map(Table::of).collect::<Vec<_>>());
        let tables = catalog.as_deref().unwrap_or_default();
        let mut tools = HashMap::new();
        for Call { tool, .. } in calls {
            tools.entry(tool).or_insert_with(|| Tool::named(tool, tables));
        }

        let parse = |call: &Call| {
            catalog.as_ref().map_err(Reason::clone)?;
            let unreadable = |why: &str| codes::MAPPING_FAILED.because(format!("The call cannot be read: {why}"));
            let raw = call.arguments.as_ref().map_err(|why| unreadable(why))?;
            Json::of_raw(raw).map_err(|error| unreadable(&error.to_string()))
        };
        let arguments: Vec<_> = calls.par_iter().with_min_len(256).map(parse).collect();
        let units: Vec<Option<Vec<Unit<'_>>>> = (calls.par_iter().zip(&arguments).with_min_len(256))
            .map(|(call, arguments)| match (&tools[&call.tool], arguments) {
                (tool, _) if tool.verb == Verb::Read => None,
                (tool, Ok(arguments)) => Some(tool.units(arguments, tables)),
                (_, Err(reason)) => Some(vec![Err(reason.clone())]),
            })
            .collect();
        let names = calls.iter().map(|call| &*call.tool);
        let draft = drafts.then(|| Draft::of(calls, &units));

        let mut unbound = BTreeSet::new();
        let units =
            names.zip(units).flat_map(|(tool, units)| units.into_iter().flatten().map(move |unit| (tool, unit)));
        let units = replay::fold(units.inspect(|(tool, unit)| {
            unbound.extend(unit.iter().flat_map(|row| &row.unbound).map(|argument| (*tool, argument.name)));
        }));
        let (registry, events) = replay::pair(workflow, units.iter().filter_map(|(_, unit)| unit.as_ref().ok()));

        let readers = tools.iter().filter(|(_, tool)| tool.verb == Verb::Read).map(|(name, _)| name);
        let bare =
            units.iter().filter(|(_, unit)| unit.as_ref().is_ok_and(|row| !row.is_deleted && row.fields.is_empty()));
        let notes = [
            ("Taken to only read, and skipped", some_of(readers.collect::<BTreeSet<_>>())),
            ("Checked only for the row's presence", some_of(bare.map(|(tool, _)| tool).collect::<BTreeSet<_>>())),
            (
                "Arguments that were not compared",
                some_of(unbound.iter().map(|(tool, name)| format!("{name} of {tool}"))),
            ),
        ];

        let source = Source { name: "the inferred registry".into(), text: registry };
        let parsed = (!events.is_empty()).then(|| Registry::parse(&source)).transpose()?;
        let mut run = Run::new(workflow, Events::parse(events.as_bytes(), workflow), parsed.as_ref());
        run.read(&mut stores, host).map_err(|error| RefusalCode::InternalError.after(&error))?;
        Ok(Self {
            registry: source.text,
            events,
            run,
            notes: notes
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(lead, names)| format!("{lead}: {names}."))
                .collect(),
            units: units.into_iter().map(|(tool, unit)| (tool.into(), unit.err())).collect(),
            draft,
        })
    }

    /// One step for each unit, mapped or not, under the agent's own tool names.
    fn into_units(self) -> Run {
        let Self { mut run, units, .. } = self;
        let mut mapped = std::mem::take(&mut run.steps).into_iter();
        let step = |((tool, doubt), index): ((String, Option<Reason>), usize)| {
            let step = doubt.map_or_else(|| mapped.next(), |reason| Some(Step::unresolved(&tool, reason)));
            let seq = index.try_into().expect("an index fits");
            Step { seq, tool, index, ..step.expect("each mapped unit is a step") }
        };
        Run {
            steps: units.into_iter().zip(0..).map(step).collect(),
            overall: Vec::new(),
            may_be_critical: false,
            ..run
        }
    }
}
