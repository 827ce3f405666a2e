//! Reads tool calls from an events file or from an agent's raw log.

pub(crate) mod capture;
pub(crate) mod events;
mod span;
