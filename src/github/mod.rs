//! The calls that Crosscheck makes to GitHub, or to a server that answers like it.
//!
//! Only the fields that are used are read, since octocrab's own models fail on a deleted account.

mod calls;
mod client;
mod commits;
mod exchange;
mod fault;
mod jobs;
mod pull_request;
mod reviews;
mod server;

pub(crate) use calls::Comment;
pub use commits::{CommitStatus, OpenPullRequest};
pub(crate) use exchange::Api;
pub(crate) use fault::Fault;
pub(crate) use jobs::{Job, JobState};
pub(crate) use pull_request::PullRequest;
pub(crate) use reviews::{Review, queue_base};
pub(crate) use server::{Repo, Thread, ThreadKind};

pub use client::GitHub;
