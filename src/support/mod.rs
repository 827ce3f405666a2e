//! Plumbing that every other module shares, each piece written once.

pub(crate) mod beneath;
pub(crate) mod canonical;
pub(crate) mod child;
pub(crate) mod diff;
pub(crate) mod digest;
pub(crate) mod durable;
pub(crate) mod error;
pub(crate) mod globs;
pub(crate) mod home;
pub(crate) mod host;
pub(crate) mod http;
pub(crate) mod input;
pub(crate) mod keys;
pub(crate) mod lines;
pub(crate) mod parallel;
pub(crate) mod paths;
pub(crate) mod remote;
pub(crate) mod secrets;
pub(crate) mod text;
pub(crate) mod trees;
