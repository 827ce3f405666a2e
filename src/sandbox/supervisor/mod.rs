//! A small process between the verifier and a command, which ends all that the command started.
//!
//! It is the fork that [`Command`](std::process::Command) makes, forked once more, so a program that
//! embeds the library needs no helper binary. It ends everything when the command exits or the lifeline
//! closes, and the lifeline closes on a time-out, on Ctrl-C and even on `kill -9` of the verifier.
//!
//! The verifier has threads, so nothing here may allocate, lock or panic after the fork.

#![allow(unsafe_code)]

#[cfg(any(test, not(target_os = "linux")))]
mod group;
#[cfg(target_os = "linux")]
mod linux;
mod report;

pub(crate) use report::RefusedSocket;
pub(super) use report::Report;

#[cfg(not(target_os = "linux"))]
pub(super) use group::{Confinement, attach};
#[cfg(target_os = "linux")]
pub(super) use linux::{Confinement, attach, landlock_abi};
