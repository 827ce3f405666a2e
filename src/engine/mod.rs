//! The only place that puts the other parts in order.

mod admission;
mod evaluate;
mod manifest_form;
mod outcome;
mod publish;
mod rereading;
mod schemas;
mod sealed;
mod staleness;
mod subject;
mod validate;
mod validated;

pub use evaluate::{Evaluation, evaluate};
pub use manifest_form::{ManifestFiles, evaluate_manifest, validate_manifest_receipt};
pub use outcome::Outcome;
pub use publish::{Published, Publishing, Reviewed, publish};
pub use schemas::schemas;
pub use sealed::{PacketSource, Trust};
pub use subject::Subject;
pub use validate::{Validation, validate_receipt};
pub use validated::ValidatedReceipt;
