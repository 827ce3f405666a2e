//! The database before a run, and every row that has changed since.

mod difference;
mod file;
pub(crate) mod finder;
pub(crate) mod reading;
pub(crate) mod rows;
pub(crate) mod scope;
pub(crate) mod snapshot;
