//! `state` criteria: an agent's tool calls, set against the stores.

use std::ffi::OsString;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::{ErrorKind::NotFound, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::check::{Check, CheckResult, Context, Work};
use crate::contract::{Criterion, CriterionRecord, Digest, Finding, Owner, Rule, Text};
use crate::plan::{PlannedCriterion, StatePlan};
use crate::state::{
    Database, EVENTS_MIB, Originals, REGISTRY_MIB, StateCheck, Truth, WorkflowRun, read_events_of, redact,
};
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;
use crate::support::input::{LimitedFile, Source};
use crate::support::text::{one_line, shorten, some_of};

pub(super) struct State<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) plan: &'a StatePlan,
}

impl Check for State<'_> {
    fn criterion(&self) -> Criterion {
        self.criterion.stated()
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let (result, log) = read(self.plan, context.work, context.host)?;
        Ok(result.shown_by(context.write_log(&self.criterion.id, self.criterion.evidence_kind(), &log)?))
    }

    /// A store can change while the target stays as it was, and so can events that git ignores.
    fn check_again(&self, record: &CriterionRecord, work: Work<'_>, host: &dyn Host) -> Result<()> {
        let (result, _) = read(self.plan, work, host)?;
        let fault = match result.findings.open().next() {
            Some(finding) => finding.line(),
            None if record.reading_sha256.is_some_and(|checked| Some(checked) != result.reading) => {
                let snapshot = self.plan.before.as_ref().map(|file| format!(" or {file}")).unwrap_or_default();
                format!("{}{snapshot} is not the file that was checked", self.plan.calls())
            }
            None => return Ok(()),
        };
        let cause = format!("criterion `{}` no longer holds: {fault}", self.criterion.id);
        Err(ErrorKind::Stale.because(cause, "Check the store, then evaluate again"))
    }
}

/// The result and its log. Neither holds a stored value, because packets travel.
fn read(plan: &StatePlan, work: Work<'_>, host: &dyn Host) -> Result<(CheckResult, String)> {
    host.step("reading the stores");
    let scratch = TempDir::new().cannot("create a folder in", std::env::temp_dir())?;
    let calls = work.calls(plan, scratch.path());
    let mut reading = calls.as_ref().ok().map(|(_, digest)| *digest);
    let check = work.state_check(plan, scratch.path()).map_err(|error| error.to_string());
    let run = check.and_then(|check| {
        // A snapshot decides the verdict as much as the calls do, so the receipt is bound to both.
        if let Some(snapshot) = check.before.as_deref().and_then(|file| Digest::of_file(file).ok()) {
            reading = reading.map(|calls| Digest::of([calls.bytes(), snapshot.bytes()].concat()));
        }
        let (calls, registry) = (calls.map(|(bytes, _)| bytes), work.registry(plan, scratch.path()));
        check.verify(calls, registry, host).map_err(|refusal| refusal.to_string())
    });
    host.keep_going()?;
    let (result, log) = match run {
        Ok((run, _)) => judge(plan, &run),
        Err(fault) => {
            let fault = fault.replace(&format!("{}/", work.location.path.display()), "");
            let finding = Finding::whole(Rule::Inconclusive, "The state check could not run.")
                .with_action(Owner::Verifier, &fault);
            (CheckResult::found(finding), fault + "\n")
        }
    };
    Ok((CheckResult { reading, ..result }, log))
}

fn judge(plan: &StatePlan, run: &WorkflowRun) -> (CheckResult, String) {
    let of_steps = run.unverified().map(|(step, reason)| (format!("step {} ({}): ", step.seq, step.tool), reason));
    let faults: Vec<_> = (run.overall.iter().map(|reason| (String::new(), reason)).chain(of_steps))
        .map(|(place, reason)| format!("{place}{} ({})", reason.message, reason.code.name))
        .map(|fault| one_line(&shorten(&redact(&fault), 300)).into_owned())
        .collect();
    let tally = format!("{} of {} calls verified", run.steps.len() - run.unverified().count(), run.steps.len());
    let mut log = format!("Workflow {}: {tally}.\n", one_line(&run.workflow));
    let _ = faults.iter().try_for_each(|fault| writeln!(log, "{fault}"));

    let left_out: Vec<_> =
        plan.tools.iter().filter(|tool| !run.steps.iter().any(|step| step.tool == ***tool)).collect();
    let observation = format!("{tally}; {}.", faults.first().map_or("", String::as_str));
    let finding = match run.truth() {
        Truth::NotTrusted => Finding::whole(Rule::CheckFailed, observation)
            .with_action(Owner::Producer, "Make the writes that the calls claim, and no others."),
        Truth::Unknown => Finding::whole(Rule::Inconclusive, observation)
            .with_action(Owner::Verifier, "Run `crosscheck check` on these events for the next step."),
        Truth::Trusted if left_out.is_empty() => return (CheckResult::passed(format!("{tally}.")), log),
        Truth::Trusted => {
            let observation = format!("The events have no call of {}.", some_of(left_out));
            Finding::whole(Rule::Inconclusive, observation)
                .with_action(Owner::Producer, "Make these calls, and record them.")
        }
    };
    (CheckResult::found(finding), log)
}

impl Work<'_> {
    fn path(self, name: &str) -> PathBuf {
        let target = &self.location.path;
        target.parent().filter(|_| target.is_file()).unwrap_or(target).join(name)
    }

    /// Returns the path at which a file of the work can be read. A committed file is first streamed to `copy`.
    fn readable(self, name: &str, copy: PathBuf) -> Result<PathBuf> {
        let path = self.path(name);
        if self.content.copy_committed(&path, &copy)? {
            return Ok(copy);
        }
        self.confine(name).map(|()| path)
    }

    fn open(self, name: &str, copy: PathBuf, limit_mib: u64) -> Result<LimitedFile> {
        let file = File::open(self.readable(name, copy)?).cannot("read", self.path(name))?;
        LimitedFile::new(file, &self.path(name), limit_mib)
    }

    /// Returns the text that holds the workflow's calls, and the digest of its whole file.
    fn calls(self, plan: &StatePlan, scratch: &Path) -> Result<(Vec<u8>, Digest)> {
        let file = self.open(plan.calls(), scratch.join("calls"), EVENTS_MIB)?;
        if let Some(workflow) = plan.workflow_id().filter(|_| plan.capture.is_none()) {
            return file.stream(|events| read_events_of(workflow, events));
        }
        // A raw log can be one JSON value, so it cannot be read a line at a time.
        let log = file.into_bytes()?;
        let digest = Digest::of(&log);
        Ok((log, digest))
    }

    /// The work could link a name to a file of the verifier's, or to a pipe that never ends.
    fn confine(self, name: &str) -> Result<()> {
        let is_the_works = Path::new(name).is_relative() && !name.starts_with("../");
        let strays = |real: PathBuf| !(real.starts_with(self.path("")) && real.is_file());
        if is_the_works && self.path(name).canonicalize().is_ok_and(strays) {
            return Err(
                ErrorKind::Input.because(format!("{name} is not a file of the target"), "Put the file itself there")
            );
        }
        Ok(())
    }

    fn registry(self, plan: &StatePlan, scratch: &Path) -> Result<Source> {
        let Some((repository, name)) = self.location.repository.as_ref().zip(plan.registry_in_the_target()) else {
            let file = self.open(&plan.registry, scratch.join("registry"), REGISTRY_MIB)?;
            return Source::decode(&plan.registry, file.into_bytes()?);
        };
        repository.file_at_tip(name)?.ok_or_else(|| {
            let cause = format!("{} has no {name}, and the work cannot supply its own registry", repository.base.name);
            ErrorKind::Input.because(cause, "Merge the registry first")
        })
    }

    fn state_check(self, plan: &StatePlan, scratch: &Path) -> Result<StateCheck> {
        let mut check =
            StateCheck::new(plan.workflow_id().unwrap_or(StateCheck::CAPTURE), plan.calls(), &*plan.registry);
        check.is_a_capture = plan.capture.is_some();
        check.database = self.address(plan)?;
        let file = match check.database.as_deref().map(Database::at) {
            Some(Database::Sqlite(file)) => Some(self.path(&file.to_string_lossy())),
            _ => None,
        };
        if let Some(file) = &file {
            check.database = Some(self.readable_database(file.clone(), scratch)?.to_string_lossy().into());
        }
        if let Some(name) = &plan.before {
            let names = |list: &[Text]| list.iter().map(Text::to_string).collect();
            (check.scope.tables, check.scope.ignore) = (names(&plan.tables), names(&plan.ignore));
            check.before = Some(self.readable(name, scratch.join("snapshot"))?);
            let database = file.map(|file| file.canonicalize().unwrap_or(file));
            check.originals = Some(Originals { snapshot: self.path(name), database });
        }
        Ok(check)
    }

    fn address(self, plan: &StatePlan) -> Result<Option<String>> {
        let address = match (&plan.db, &plan.db_env) {
            (Some(file), _) => {
                for ending in ["", "-wal", "-shm", "-journal"] {
                    self.confine(&format!("{file}{ending}"))?;
                }
                file.to_string()
            }
            (None, Some(variable)) => {
                std::env::var(&**variable).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
                    ErrorKind::Input.because(format!("{variable} is not set"), "Set it to the database's URL")
                })?
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(address))
    }

    fn readable_database(self, file: PathBuf, scratch: &Path) -> Result<PathBuf> {
        let copy = scratch.join("copy.db");
        let readable = if self.content.copy_committed(&file, &copy)? {
            self.content.copy_committed(&log_of(&file), &log_of(&copy))?;
            copy
        } else if let Ok(real) = file.canonicalize()
            && real.starts_with(self.path(""))
            && real.is_file()
            && has_a_write_ahead_log(&real)
        {
            copy_with_its_log(&real, &copy).cannot("copy", &file)?;
            copy
        } else {
            file
        };
        Ok(readable)
    }
}

/// Even a reader of such a database writes files beside it, which would change the target.
fn has_a_write_ahead_log(file: &Path) -> bool {
    let mut header = [0; 20];
    File::open(file).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[19] == 2
}

fn log_of(file: &Path) -> PathBuf {
    OsString::from_iter([file.as_os_str(), "-wal".as_ref()]).into()
}

fn copy_with_its_log(file: &Path, copy: &Path) -> std::io::Result<()> {
    let before = file.metadata()?.modified()?;
    fs::copy(file, copy)?;
    fs::copy(log_of(file), log_of(copy)).or_else(|error| if error.kind() == NotFound { Ok(0) } else { Err(error) })?;
    if file.metadata()?.modified()? == before { Ok(()) } else { Err(std::io::Error::other("it is being written")) }
}
