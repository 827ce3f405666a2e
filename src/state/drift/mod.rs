//! How a result has moved since an earlier one.

mod baseline;
mod certificates;
mod history;

pub(crate) use baseline::BaselineFile;
pub use baseline::{BaselineMode, Enforced, PendingBaseline, enforce};
pub use certificates::{Comparison, compare_certificates};
pub use history::{History, Movement, Remembered};
