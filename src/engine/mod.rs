//! The only place that puts the other parts in order.

mod admission;
mod checks;
mod doctor;
mod evaluate;
mod hook;
mod init;
mod manifest;
mod manifest_form;
mod outcome;
mod publish;
mod rereading;
mod reuse;
mod run;
mod schemas;
mod sealed;
mod staleness;
mod steps;
mod subject;
mod validate;
mod validated;

pub use doctor::{Diagnosis, doctor};
pub use evaluate::{Evaluation, Reuse, evaluate};
pub use hook::{Advice, advise};
pub use init::{FirstPlan, init};
pub use manifest_form::{ManifestFiles, evaluate_manifest, validate_manifest_receipt};
pub use outcome::Outcome;
pub use publish::{Published, Publishing, Reviewed, publish};
pub use schemas::schemas;
pub use sealed::{PacketSource, Trust};
pub use steps::{OpenPacket, Record, Recorded, Started, record, start};
pub use subject::Subject;
pub use validate::{Validation, validate_receipt};
pub use validated::ValidatedReceipt;
