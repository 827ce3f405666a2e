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

mod bundles;
mod certificate;
mod changes;
mod check;
mod claims;
mod codes;
mod demo;
mod drift;
mod infer;
mod lint;
mod logs;
mod output;
mod receipt;
mod refusal;
mod registry;
mod run;
mod stores;
mod values;

pub use bundles::{BundleReport, Bundles, Sealer, validate_decision_bundle, verify_run_bundle};
pub use certificate::coverage::BudgetVerdict;
pub use certificate::{Certificate, Findings};
pub(crate) use changes::reading::Originals;
pub use changes::scope::Scope;
pub use changes::snapshot::{Snapshot, SnapshotReport, TableReport};
pub use check::{Checked, StateCheck};
pub use demo::write_demo;
pub(crate) use drift::BaselineFile;
pub use drift::{
    BaselineMode, Comparison, Enforced, History, Movement, PendingBaseline, Remembered, compare_certificates, enforce,
};
pub use infer::{Activated, Activation, Quick};
pub use lint::{RegistryReport, validate_registry};
pub(crate) use logs::events::{EVENTS_MIB, read_events_of};
pub use receipt::RunReceipt;
pub use refusal::{Refusal, RefusalCode};
pub(crate) use registry::REGISTRY_MIB;
#[cfg(any(test, fuzzing))]
pub(crate) use registry::statement::parse_for_fuzzing as parse_statement;
pub(crate) use run::WorkflowRun;
pub use run::{Eventual, Truth};
pub(crate) use stores::Database;
#[cfg(all(any(test, fuzzing), feature = "postgres"))]
pub(crate) use stores::postgres::settings::parse_for_fuzzing as parse_postgres_settings;
pub(crate) use values::prose::redact;

pub(crate) fn registry_schema() -> schemars::Schema {
    let mut schema = schemars::schema_for!(registry::RegistryFile);
    schema.insert("title".into(), "Registry".into());
    schema
}
