//! `crosscheck action`: all that `action.yml` does between getting the binary and uploading its files.

mod annotations;
mod event;
mod gate;
mod runner;
mod shards;
mod state;
mod summary;

use crosscheck::Result;

use super::{Answer, Console};
use runner::{Runner, input, wrong};

pub(super) fn run(console: &Console) -> Result<Answer> {
    let runner = Runner::find()?;
    let conclusion = match input("mode").as_deref().unwrap_or("check") {
        mode @ ("check" | "enforce") => state::run(mode, &runner)?,
        "evaluate" => gate::evaluate(&runner, console).unwrap_or_else(|error| gate::refused(&error)),
        "warm" => gate::warm(&runner, console).unwrap_or_else(|error| gate::refused(&error)),
        "validate" => gate::validate(console).unwrap_or_else(|error| gate::refused(&error)),
        _ => return Err(wrong("mode", "evaluate, validate, warm, check or enforce")),
    };
    Runner::conclude(conclusion)
}
