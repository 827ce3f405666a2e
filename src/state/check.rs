//! The one check that every state command builds on.

use std::path::PathBuf;

use crate::state::certificate::Certificate;
use crate::state::certificate::coverage::Budget;
use crate::state::changes::reading::{BeforeState, Originals};
use crate::state::changes::scope::Scope;
use crate::state::claims::catalog::Catalog;
use crate::state::logs::capture::Capture;
use crate::state::logs::events::{EVENTS_MIB, Events};
use crate::state::receipt::RunReceipt;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::registry::{REGISTRY_MIB, Registry};
use crate::state::run::{Eventual, WorkflowRun};
use crate::state::stores::{Database, Stores, unlisted_tables};
use crate::support::error::Error;
use crate::support::host::Host;
use crate::support::input::{Source, read_bytes};

/// One workflow's calls, to be set against the stores.
#[derive(Clone)]
#[non_exhaustive]
pub struct StateCheck {
    /// Only the events of this workflow are checked.
    pub workflow_id: String,
    /// The events, one JSON object a line.
    pub events: PathBuf,
    /// `events` is an agent's raw log instead. All its calls are checked, and the workflow id only names them.
    pub is_a_capture: bool,
    /// What each tool's call claims.
    pub registry: PathBuf,
    /// A SQLite file, or a `postgres://` or `mysql://` URL. Witnesses need none.
    pub database: Option<String>,
    /// A [`Snapshot`](crate::state::Snapshot) from before the run. With it, every change must have a call.
    pub before: Option<PathBuf>,
    /// The part of the database that is set against `before`.
    pub scope: Scope,
    pub(crate) originals: Option<Originals>,
    /// Wait for stores that lag behind. The default is to read once.
    pub eventual: Option<Eventual>,
    /// The kinds of store that must agree, for [`Certificate::budget`].
    pub coverage_budget: Option<PathBuf>,
    /// Require version 3 events, and give a verdict for each LangGraph checkpoint.
    pub by_checkpoint: bool,
}

/// A check that has run, with all that its bundles and its history need.
pub struct Checked {
    pub(crate) run: WorkflowRun,
    /// The very events that were checked.
    pub(crate) events: Vec<u8>,
    pub(crate) budget: Option<Budget>,
}

impl StateCheck {
    /// The workflow id of a capture that is given none.
    pub const CAPTURE: &str = "capture";

    /// A check that reads once, with no database.
    pub fn new(workflow_id: impl Into<String>, events: impl Into<PathBuf>, registry: impl Into<PathBuf>) -> Self {
        Self {
            workflow_id: workflow_id.into(),
            events: events.into(),
            is_a_capture: false,
            registry: registry.into(),
            database: None,
            before: None,
            scope: Scope::default(),
            originals: None,
            eventual: None,
            coverage_budget: None,
            by_checkpoint: false,
        }
    }

    /// Reads the files and the stores. It writes nothing.
    pub fn run(&self, host: &dyn Host) -> Result<Certificate, Refusal> {
        self.run_noting(&mut RunReceipt::default(), host)
    }

    /// Like [`run`](Self::run), and notes what it was given, even if it is then refused.
    pub fn run_noting(&self, receipt: &mut RunReceipt, host: &dyn Host) -> Result<Certificate, Refusal> {
        self.checked(receipt, host).map(Checked::certificate)
    }

    /// Like [`run_noting`](Self::run_noting), for a [`Sealer`](crate::state::Sealer) or a
    /// [`History`](crate::state::History).
    pub fn checked(&self, receipt: &mut RunReceipt, host: &dyn Host) -> Result<Checked, Refusal> {
        let events = read_bytes(&self.events, EVENTS_MIB);
        let registry = read_bytes(&self.registry, REGISTRY_MIB);
        receipt.note_workflow(&self.workflow_id, self.database.as_deref());
        receipt.note_events(&self.events, events.as_deref().ok());
        receipt.note_registry(&self.registry, registry.as_deref().ok());
        let budget = self.coverage_budget.as_deref().map(Budget::read).transpose();
        let budget = budget.or_refuse(RefusalCode::CliUsage)?;
        let registry = registry.and_then(|bytes| Source::decode(self.registry.display(), bytes));
        let (run, events) = self.verify(events, registry, host)?;
        Ok(Checked { run, events, budget })
    }

    /// Runs the check on files that the caller has read from wherever it trusts. Also returns the events' text.
    pub(crate) fn verify(
        &self,
        events: Result<Vec<u8>, Error>,
        registry: Result<Source, Error>,
        host: &dyn Host,
    ) -> Result<(WorkflowRun, Vec<u8>), Refusal> {
        let bytes = events.or_refuse(RefusalCode::EventsReadFailed)?;
        let registry = registry.or_refuse(RefusalCode::RegistryReadFailed);
        let registry = registry.and_then(|source| Registry::parse(&source));
        if !self.is_a_capture {
            return Ok((self.judge(Events::parse(&bytes, &self.workflow_id), registry, host)?, bytes));
        }
        let capture = Capture::read(&bytes);
        drop(bytes);
        let events = Events::of_capture(&capture);
        let needs_result = |tool: &str| registry.as_ref().is_ok_and(|registry| registry.needs_result(tool));
        let lines = events.lines(&self.workflow_id, needs_result);
        Ok((self.judge(events, registry, host)?, lines.into()))
    }

    fn judge(
        &self,
        mut events: Events<'_>,
        registry: Result<Registry, Refusal>,
        host: &dyn Host,
    ) -> Result<WorkflowRun, Refusal> {
        let before = BeforeState::given(self.before.as_deref(), &self.scope, self.originals.as_ref())?;
        if self.by_checkpoint {
            events.require_checkpoints();
        } else if events.has_checkpoints {
            let fault = "The events name LangGraph checkpoints. Pass --langgraph-checkpoint-trust.";
            return Err(RefusalCode::LanggraphCheckpointTrustGenericModeConflict.because(fault));
        }
        if self.by_checkpoint && !events.overall.is_empty() {
            events.calls.clear();
            events.sequence.clear();
            let run = WorkflowRun::new(&self.workflow_id, events, registry.as_ref().ok(), &Catalog::default());
            return Ok(WorkflowRun { by_checkpoint: true, is_ineligible: true, ..run });
        }
        let registry = registry?;
        if self.database.is_none() && (registry.needs_a_database() || before.is_some()) {
            let need = if before.is_some() {
                "A snapshot is compared with its database"
            } else {
                "The registry has SQL entries"
            };
            return Err(RefusalCode::CliUsage.because(format!("{need}. Name the database with --db.")));
        }
        let mut stores = Stores::open(self.database.as_deref().map(Database::at))?;
        let catalog = if registry.needs_the_catalog() { stores.catalog() } else { Ok(Catalog::default()) };
        if let Err(error) = &catalog {
            events.overall.push(unlisted_tables(error));
        }
        let steps = WorkflowRun::new(&self.workflow_id, events, Some(&registry), &catalog.unwrap_or_default());
        let mut run = WorkflowRun { eventual: self.eventual, by_checkpoint: self.by_checkpoint, ..steps };
        run.read(&mut stores, before.as_ref(), host)?;
        Ok(run)
    }
}

impl Checked {
    /// The certificate.
    pub fn certificate(self) -> Certificate {
        let Self { run, events, budget } = self;
        drop(events);
        Certificate::of(run, budget)
    }
}
