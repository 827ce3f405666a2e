//! Getting one reviewed comment to each approved destination, exactly once.
//!
//! `protocol` is the state machine, and knows places only through [`Transport`].

pub(crate) mod body;
mod github;
mod journal;
pub(crate) mod protocol;
mod routes;
mod transport;
mod worker_command;
mod worker_dir;

pub use github::GitHubTransport;
pub use routes::Routes;
pub use transport::{OwnedComment, Transport, TransportError};
pub use worker_command::WorkerCommand;
pub use worker_dir::WorkerDir;
