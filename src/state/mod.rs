//! Did an agent's tool calls really change the stores?
//!
//! The events say what was called, and the registry turns each call into claims. The stores are
//! read, never written, and the result is a [`Certificate`].
//!
//! ```no_run
//! use crosscheck::Unattended;
//! use crosscheck::state::{StateCheck, Truth};
//!
//! let mut check = StateCheck::new("checkout", "events.ndjson", "tools.json");
//! check.database = Some("shop.db".into());
//! assert_eq!(check.run(&Unattended)?.truth(), Truth::Trusted);
//! # Ok::<(), crosscheck::state::Refusal>(())
//! ```

mod certificate;
mod claim;
mod codes;
mod compare;
mod completeness;
mod coverage;
mod diagnosis;
mod events;
mod json;
mod lint;
mod prose;
mod receipt;
mod refusal;
mod registry;
mod report;
mod request;
mod resolve;
mod rewrites;
mod run;
mod shape;
mod step;
mod stores;

use std::path::PathBuf;

pub use certificate::Certificate;
pub use coverage::BudgetVerdict;
pub(crate) use events::EVENTS_MIB;
pub use lint::{RegistryReport, validate_registry};
pub(crate) use prose::redact;
pub use receipt::RunReceipt;
pub use refusal::{Refusal, RefusalCode};
pub(crate) use registry::REGISTRY_MIB;
pub(crate) use run::Run;
pub use run::{Eventual, Truth};
pub(crate) use stores::Database;

use crate::support::error::Result as Read;
use crate::support::host::Host;
use crate::support::input::{Source, read_bytes};
use coverage::Budget;
use events::Events;
use registry::Registry;
use stores::Stores;

/// One workflow's calls, to be set against the stores.
#[derive(Clone)]
#[non_exhaustive]
pub struct StateCheck {
    /// Only the events of this workflow are checked.
    pub workflow_id: String,
    /// The events, one JSON object a line.
    pub events: PathBuf,
    /// What each tool's call claims.
    pub registry: PathBuf,
    /// A SQLite file, or a `postgres://` or `mysql://` URL. Witnesses need none.
    pub database: Option<String>,
    /// Wait for stores that lag behind. The default is to read once.
    pub eventual: Option<Eventual>,
    /// The kinds of store that must agree, for [`Certificate::budget`].
    pub coverage_budget: Option<PathBuf>,
    /// Require version 3 events, and give a verdict for each LangGraph checkpoint.
    pub by_checkpoint: bool,
}

impl StateCheck {
    /// A check that reads once, with no database.
    pub fn new(workflow_id: impl Into<String>, events: impl Into<PathBuf>, registry: impl Into<PathBuf>) -> Self {
        Self {
            workflow_id: workflow_id.into(),
            events: events.into(),
            registry: registry.into(),
            database: None,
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
        let (events, registry) = (read_bytes(&self.events, EVENTS_MIB), read_bytes(&self.registry, REGISTRY_MIB));
        *receipt = RunReceipt {
            workflow: self.workflow_id.clone(),
            database: self.database.as_deref().and_then(|database| Database::at(database).kind_in_a_receipt()),
            events: events.as_ref().ok().map(|bytes| receipt::digest(&self.events, bytes)),
            registry: registry.as_ref().ok().map(|bytes| receipt::digest(&self.registry, bytes)),
        };
        let budget = self.coverage_budget.as_deref().map(Budget::read).transpose();
        let budget = budget.map_err(|error| RefusalCode::CliUsage.after(&error))?;
        let registry = registry.and_then(|bytes| Source::decode(self.registry.display(), bytes));
        Ok(Certificate::of(self.verify(events, registry, host)?, budget))
    }

    /// The check itself, on files that the caller has read from wherever it trusts.
    pub(crate) fn verify(
        &self,
        events: Read<Vec<u8>>,
        registry: Read<Source>,
        host: &dyn Host,
    ) -> Result<Run, Refusal> {
        let bytes = events.map_err(|error| RefusalCode::EventsReadFailed.after(&error))?;
        let mut events = Events::parse(&bytes, &self.workflow_id);
        if self.by_checkpoint {
            events.require_checkpoints();
        } else if events.has_checkpoints {
            let fault = "The events name LangGraph checkpoints. Pass --langgraph-checkpoint-trust.";
            return Err(RefusalCode::LanggraphCheckpointTrustGenericModeConflict.because(fault));
        }
        let registry = registry.map_err(|error| RefusalCode::RegistryReadFailed.after(&error));
        let registry = registry.and_then(|source| Registry::parse(&source));
        if self.by_checkpoint && !events.overall.is_empty() {
            events.calls.clear();
            events.sequence.clear();
            return Ok(Run { by_checkpoint: true, ..Run::new(&self.workflow_id, events, registry.as_ref().ok()) });
        }
        let registry = registry?;
        if registry.needs_a_database() && self.database.is_none() {
            return Err(RefusalCode::CliUsage.because("The registry has SQL entries. Name the database with --db."));
        }
        let mut stores = Stores::open(self.database.as_deref().map(Database::at))?;
        let steps = Run::new(&self.workflow_id, events, Some(&registry));
        let mut run = Run { eventual: self.eventual, by_checkpoint: self.by_checkpoint, ..steps };
        drop(bytes);
        run.read(&mut stores, host).map_err(|error| RefusalCode::InternalError.after(&error))?;
        Ok(run)
    }
}
