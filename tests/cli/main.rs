//! The real binary, run against real git repositories and sandboxes. One module a topic.

mod support;

mod action;
mod admission;
mod approvals;
mod comments;
mod faults;
mod formats;
mod gate;
mod gitea;
mod github;
mod hook;
mod interop;
mod manifest_form;
mod no_mistakes;
mod output;
mod pages;
mod plans;
mod properties;
mod protect;
mod protocol;
mod publishing;
mod reuse;
mod sandbox;
mod setting_up;
mod skill;
mod state;
mod steps;
mod suites;
mod targets;
mod trust;
mod workflows;
