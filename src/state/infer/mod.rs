//! Guesses what a log's calls claim, and gives events and a registry for an ordinary check.
//!
//! A call is first mapped to rows by names. With a before state it is then matched to the changed rows by the values
//! that it shares with them, which also says which of their columns it wrote.

mod activation;
mod attribution;
mod by_name;
mod columns;
mod draft;
mod entry;
mod inference;
mod locate;
mod mapping;
mod preview;
mod replay;
mod row_write;
mod scalars;
mod unit;
mod words;

pub use activation::{Activated, Activation};
pub use preview::Quick;
