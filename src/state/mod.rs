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

mod capture;
mod certificate;
mod check;
mod claim;
mod codes;
mod compare;
mod completeness;
mod correctness;
mod coverage;
mod demo;
mod diagnosis;
mod diff;
mod events;
mod infer;
mod json;
mod lint;
mod material;
mod prose;
mod receipt;
mod refusal;
mod registry;
mod report;
mod request;
mod resolve;
mod rewrites;
mod run;
mod seal;
mod shape;
mod span;
mod step;
mod stores;
mod wire;

use std::path::Path;

pub use certificate::Certificate;
pub use check::{Checked, StateCheck};
pub use coverage::BudgetVerdict;
pub use demo::write_demo;
pub(crate) use diff::BaselineFile;
pub use diff::{BaselineMode, Comparison, Enforced, History, Movement, Remembered, compare_certificates, enforce};
pub(crate) use events::EVENTS_MIB;
pub use infer::{Activated, Activation, Quick};
pub use lint::{RegistryReport, validate_registry};
pub(crate) use prose::redact;
pub use receipt::RunReceipt;
pub use refusal::{Refusal, RefusalCode};
pub(crate) use registry::REGISTRY_MIB;
pub(crate) use run::Run;
pub use run::{Eventual, Truth};
pub use seal::{BundleReport, Bundles, Sealer, validate_decision_bundle, verify_run_bundle};
pub(crate) use stores::Database;

use crate::support::durable;
use crate::support::error::IoContext;

pub(crate) fn registry_schema() -> serde_json::Value {
    let mut schema = shape::REGISTRY.schema();
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema
}

/// Writes a file that the user asked for.
fn write(file: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Refusal> {
    durable::put(file, bytes.as_ref())
        .cannot("write", file)
        .map_err(|error| RefusalCode::OutputWriteFailed.after(&error))
}
