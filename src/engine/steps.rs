//! `start` and `record`: the steps of a verifier that uses judgement.

use std::path::PathBuf;

use serde::Serialize;

use super::attachment::{self, Attachment};
use super::evaluation::Evaluation;
use super::outcome::Outcome;
use super::progress::Progress;
use super::run::Verification;
use super::{reuse, staleness};
use crate::checks::{Conclusion, record};
use crate::contract::{Check, Criterion, Id, SandboxRecord, Target, Text};
use crate::gate;
use crate::plan::PlannedCriterion;
use crate::report::excerpt;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::text::{shell_word, some_of};

/// What [`start`] made.
#[derive(Debug)]
pub enum Started {
    /// A packet that takes records.
    Open(OpenPacket),
    /// A finished, BLOCKED packet: the verifier is not independent.
    NotAdmitted(Box<Outcome>),
}

/// A packet whose target and criteria are frozen.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct OpenPacket {
    /// Its folder.
    pub packet: PathBuf,
    /// What it is about.
    pub target: Target,
    /// The criteria that Crosscheck will check itself.
    pub planned: Vec<Criterion>,
    /// The criteria that need a record.
    pub to_record: Vec<Criterion>,
}

/// One check by the verifier.
#[derive(Clone, Debug)]
pub enum Record {
    /// A command to run in the sandbox, whose exit status decides.
    Command {
        /// The program and its arguments. No shell reads them.
        words: Vec<String>,
        /// What the verifier makes of it.
        observation: Option<Text>,
        /// Only show the output, and keep nothing.
        scratch: bool,
    },
    /// A file that the verifier captured.
    File(Attachment),
}

/// What [`record`] did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Recorded {
    /// The check, which is now in the packet unless it was a scratch run.
    pub check: Check,
    /// The end of a command's output, safe to print.
    pub output: Vec<String>,
}

/// Admits the verifier, snapshots the target and freezes the criteria. Add checks with [`record`],
/// then pass [`Evaluation::open_in`] to [`evaluate`](crate::evaluate).
pub fn start(evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Started> {
    let mut run = reuse::attach_unusable_receipts(Verification::start(evaluation, key, host)?)?;
    if !run.admitted() {
        return Ok(Started::NotAdmitted(run.finish()?.into()));
    }
    run.suspend()?;
    let stated = |own: bool| {
        run.criteria
            .iter()
            .filter(|criterion| criterion.method().is_some() == own)
            .map(PlannedCriterion::stated)
            .collect()
    };
    Ok(Started::Open(OpenPacket {
        packet: run.packet.folder().into(),
        target: run.target.clone(),
        planned: stated(true),
        to_record: stated(false),
    }))
}

/// Adds a check to an open packet. Records are only ever added, so a failure cannot be overruled.
pub fn record(
    evaluation: &Evaluation,
    criterion: &Id,
    entry: &Record,
    key: &SigningKey,
    host: &dyn Host,
) -> Result<Recorded> {
    let mut run = Verification::resume(evaluation, key, host)?;
    let scratch = matches!(entry, Record::Command { scratch: true, .. });
    let criterion = run.open_criterion(criterion, scratch)?;
    let stored = run.evidence.artifacts.len();
    let recorded = run.take_record(&criterion, entry);
    if scratch || recorded.is_err() {
        run.evidence.artifacts.truncate(stored);
        run.evidence.sweep()?;
    } else {
        run.suspend()?;
    }
    recorded
}

impl Verification<'_> {
    fn open_criterion(&self, id: &Id, scratch: bool) -> Result<PlannedCriterion> {
        if !self.admitted() {
            return Err(ErrorKind::Unaccepted.because(
                gate::independence_gaps(&self.session).join(" "),
                "Record from the verifier's own execution",
            ));
        }
        if !self.is_current() {
            return Err(staleness::refusal(
                &self.target,
                &self.evidence.artifacts,
                self.packet.folder(),
                &self.located,
                &self.found,
            ));
        }
        let open = || self.criteria.iter().filter(|criterion| scratch || criterion.method().is_none());
        open().find(|criterion| criterion.id == *id).cloned().ok_or_else(|| {
            let has_its_own = self.criteria.iter().any(|criterion| criterion.id == *id);
            let fault = if has_its_own {
                "has its own check, which no record can stand in for"
            } else {
                "is not in this packet"
            };
            let next_step = match some_of(open().map(|criterion| &criterion.id)) {
                ids if ids.is_empty() => "No criterion needs a record; run `crosscheck evaluate PACKET`".to_owned(),
                ids => format!("Choose from {ids}"),
            };
            ErrorKind::Input.because(format!("criterion `{id}` {fault}"), next_step)
        })
    }

    fn take_record(&mut self, criterion: &PlannedCriterion, entry: &Record) -> Result<Recorded> {
        let (mut result, artifact_ids) = match entry {
            Record::File(file) => (
                record::judged(file.status, file.observation.to_string()),
                vec![attachment::attach(file, &mut self.evidence)?],
            ),
            Record::Command { words, .. } if words.is_empty() => {
                return Err(ErrorKind::Input.because("the command is empty", "Give one after `--`"));
            }
            Record::Command { words, observation, .. } => {
                let command = words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
                let (result, sandbox) = self.with_context(true, |context| {
                    record::command(criterion, &command, observation.as_deref(), context)
                })?;
                self.results.sandbox = SandboxRecord::weaker(self.results.sandbox, sandbox);
                let ids = self.evidence.add_all(&result.captures)?;
                (result, ids)
            }
        };
        let conclusion = Conclusion::of(&criterion.id, &mut result.findings, &Globs::default());
        let mut check = conclusion.into_check(&criterion.id, &self.session.producer_id, artifact_ids);
        // The plan's own checks have the ids of their criteria.
        let is_free = |id: &Id| {
            self.criteria.iter().all(|other| other.id != *id) && self.results.checks.iter().all(|other| other.id != *id)
        };
        check.id = (1..=usize::MAX)
            .map(|number| Id::known(format!("{:.100}.{number}", criterion.id)))
            .find(is_free)
            .expect("there are many numbers");
        let log = self.evidence.artifacts.iter().find(|artifact| check.artifact_ids.last() == Some(&artifact.id));
        let output = log
            .filter(|_| matches!(entry, Record::Command { .. }))
            .and_then(|log| excerpt::whole(log, self.packet.folder()));
        self.results.checks.push(check.clone());
        Ok(Recorded { check, output: output.unwrap_or_default() })
    }

    /// Stores the run so that a later step, from any folder, can take it up.
    fn suspend(&mut self) -> Result<()> {
        let mut evaluation = self.evaluation.clone();
        let Evaluation { subject, handoff, reuse, .. } = &mut evaluation;
        let target = self.located.location.url().is_none().then_some(&mut subject.target);
        for path in target
            .into_iter()
            .chain(&mut subject.plan)
            .chain(&mut handoff.receipts)
            .chain(&mut handoff.hidden_tests)
            .chain(&mut reuse.packets)
        {
            *path = std::path::absolute(&*path).cannot("resolve", &*path)?;
        }
        let (checks, artifacts) = (self.results.checks.clone(), self.evidence.artifacts.clone());
        let progress = Progress {
            evaluation,
            target: self.target.clone(),
            session: self.session.clone(),
            checks,
            artifacts,
            sandbox: self.results.sandbox,
            assignment_sha256: self.assignment.digest(),
        };
        progress.write(&mut self.packet, self.key)
    }
}
