//! A suite's runs as one shard stores them, and all shards' runs put together.

use std::collections::btree_map::Entry;
use std::fs;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::run::SuiteRun;
use crate::contract::{Digest, Finding};
use crate::support::error::{IoContext, Result};
use crate::workspace::{Abort, Attempt, CommandResult, EvidenceFile};

pub(super) const FILE_ENDING: &str = "-share.json";

/// How a shard's share of the tests came out on one tree. It names its files by their digests.
#[derive(Deserialize, Serialize)]
pub(super) struct StoredRun {
    tree: String,
    ending: Ending,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Ending {
    Finished {
        status: i32,
        took: Duration,
        sentence: String,
        inconclusive: Option<Finding>,
        log: Digest,
        reports: Vec<Digest>,
    },
    Stopped {
        finding: Finding,
        log: Option<Digest>,
    },
}

/// What one part holds of a suite.
pub(super) struct ShardRuns {
    runs: Vec<StoredRun>,
    files: Vec<EvidenceFile>,
}

impl StoredRun {
    pub(super) fn of(tree: String, attempt: &Attempt) -> Self {
        let digest = |capture: &EvidenceFile| capture.sha256;
        let ending = match attempt.clone() {
            Attempt::Finished(CommandResult { status, took, sentence, inconclusive, log, reports, .. }) => {
                let reports = reports.iter().map(digest).collect();
                Ending::Finished { status, took, sentence, inconclusive, log: log.sha256, reports }
            }
            Attempt::Stopped(Abort { finding, log }) => Ending::Stopped { finding, log: log.as_ref().map(digest) },
        };
        Self { tree, ending }
    }
}

impl ShardRuns {
    pub(super) fn read(files: Vec<EvidenceFile>) -> Result<Self> {
        let read = |index: &EvidenceFile| {
            let runs = fs::read(&index.path).and_then(|text| serde_json::from_slice(&text).map_err(io::Error::from));
            runs.cannot("read", &index.file_name)
        };
        let runs = files.iter().find(|file| file.file_name.ends_with(FILE_ENDING)).map(read).transpose()?;
        Ok(Self { runs: runs.unwrap_or_default(), files })
    }

    pub(super) fn attempt_on(&self, tree: &str) -> Option<Attempt> {
        let file = |digest: &Digest| self.files.iter().find(|file| file.sha256 == *digest).cloned();
        Some(match &self.runs.iter().find(|run| run.tree == tree)?.ending {
            Ending::Finished { status, took, sentence, inconclusive, log, reports } => {
                Attempt::Finished(CommandResult {
                    status: *status,
                    took: *took,
                    sentence: sentence.clone(),
                    inconclusive: inconclusive.clone(),
                    may_be_exhausted: false,
                    setup_log: None,
                    log: file(log)?,
                    reports: reports.iter().map(file).collect::<Option<_>>()?,
                })
            }
            Ending::Stopped { finding, log: Some(log) } => {
                Attempt::Stopped(Abort::shown_by(finding.clone(), file(log)?))
            }
            Ending::Stopped { finding, log: None } => Attempt::Stopped(Abort { finding: finding.clone(), log: None }),
        })
    }
}

/// The run that the whole suite would have made. The worst share gives it its status and its log.
pub(super) fn merge(mut runs: Vec<SuiteRun>) -> SuiteRun {
    let is_silent = |run: &SuiteRun| !run.results.has_a_runner && !run.results.found_none;
    let is_empty = |run: &SuiteRun| run.results.found_none && run.ran() == 0 && !run.shows_a_failure();
    runs.sort_by_key(|run| {
        let status = if run.is_red() { run.status } else { 0 };
        (run.abort.is_some(), is_silent(run), run.results.unfinished, run.is_red(), status, !is_empty(run))
    });
    let Some(mut whole) = runs.pop() else { return SuiteRun::default() };
    // The other shares must not speak for one that reported nothing.
    if whole.abort.is_some() || is_silent(&whole) {
        return whole;
    }
    for run in runs.into_iter().filter(|run| !is_empty(run)) {
        whole.took += run.took;
        whole.inconclusive = whole.inconclusive.or(run.inconclusive);
        whole.results.merge(run.results);
        for (name, cases) in run.tests {
            match whole.tests.entry(name) {
                Entry::Vacant(entry) => drop(entry.insert(cases)),
                // A file that could not be dealt to one shard is run by all.
                Entry::Occupied(mut entry) if entry.get().printed == cases.printed && !entry.key().group.is_empty() => {
                    if (cases.failed.len(), cases.skipped) > (entry.get().failed.len(), entry.get().skipped) {
                        entry.insert(cases);
                    }
                }
                Entry::Occupied(mut entry) => entry.get_mut().extend(cases),
            }
        }
    }
    whole.results.load_errors.sort();
    whole.results.load_errors.dedup();
    whole
}
