//! Reads tool calls from an events file or from an agent's raw log.

pub(crate) mod call;
pub(crate) mod capture;
pub(crate) mod event_line;
pub(crate) mod events;
mod formats;
mod join;
mod object;
mod traces;
