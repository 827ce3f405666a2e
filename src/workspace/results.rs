//! Keeping the result of a run in the cache.

use std::fs;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::command::{CommandResult, Task, TreeKind};
use super::executor::Executor;
use crate::contract::{ArtifactKind, Digest, Finding};
use crate::support::error::Result;

const ENDING: &str = "ending";
const LOG: &str = "log";

#[derive(Deserialize, Serialize)]
struct Ending {
    status: i32,
    took: Duration,
    sentence: String,
    inconclusive: Option<Finding>,
    /// The last part of each report's name, which is also its name in the entry.
    reports: Vec<String>,
}

pub(super) fn remember(executor: &Executor<'_>, inputs: Digest, result: &CommandResult) {
    let reports = result
        .reports
        .iter()
        .map(|report| report.file_name.rsplit('-').next().unwrap_or_default().to_owned())
        .collect();
    let CommandResult { status, took, sentence, inconclusive, .. } = result.clone();
    let ending = Ending { status, took, sentence, inconclusive, reports };
    let _ = executor.cache.store(Some(inputs), None, |folder| {
        fs::write(folder.join(ENDING), serde_json::to_vec(&ending)?)?;
        let files = ending.reports.iter().map(String::as_str).zip(&result.reports).chain([(LOG, &result.log)]);
        files.map(|(name, capture)| fs::copy(&capture.path, folder.join(name))).sum()
    });
}

pub(super) fn recall(executor: &Executor<'_>, inputs: Digest, task: &Task<'_>) -> Result<Option<CommandResult>> {
    let Some(entry) = executor.cache.find(inputs) else { return Ok(None) };
    let Some(ending) = fs::read(entry.path(ENDING)).ok().and_then(|text| serde_json::from_slice(&text).ok()) else {
        return Ok(None);
    };
    let Ending { status, took, sentence, inconclusive, reports } = ending;
    // A green base only says which tests the work must keep, which is not worth a look at every installed file.
    let is_a_green_base = task.side == TreeKind::Base && status == 0;
    if !is_a_green_base && executor.sandbox.packages_changed_since(SystemTime::from(&entry.made_at) - took) {
        return Ok(None);
    }
    let log = executor.staging.copy(&format!("{}-kept.txt", task.name), task.kind, &entry.path(LOG))?;
    let copy = |name: &String| {
        executor.staging.copy(&format!("{}-kept-{name}", task.name), ArtifactKind::Log, &entry.path(name))
    };
    Ok(Some(CommandResult {
        status,
        took,
        sentence,
        inconclusive,
        may_be_exhausted: false,
        setup_log: None,
        log,
        reports: reports.iter().map(copy).collect::<Result<_>>()?,
    }))
}
