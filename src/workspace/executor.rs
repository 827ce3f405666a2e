//! Running one command in the sandbox, with its output in the evidence.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::cache::RunCache;
use super::capture::Staging;
use super::clues::OutputClues;
use super::command::{Abort, Attempt, CommandResult};
use super::layout::Layout;
use super::pool::Pool;
use super::run_dir::RunDir;
use crate::contract::{ArtifactKind, Digest, Finding, Owner, Rule, SandboxRecord};
use crate::sandbox::{Ending, Job, MOST_PROCESSES, OUTPUT_LIMIT_MIB, Ran, Sandbox};
use crate::snapshot::History;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::text::{collapse_whitespace, shorten};
use crate::support::{canonical, secrets};
use crate::syntax::shell;

pub(super) struct Executor<'a> {
    pub(super) sandbox: Sandbox,
    pub(super) pool: Pool,
    pub(super) cache: RunCache<'a>,
    pub(super) staging: &'a Staging,
    pub(super) history: Option<History>,
    /// The names under which commands find the repository's object folders.
    pub(super) borrowed_objects: Vec<PathBuf>,
    /// Tells this project's setups and builds from those of others.
    pub(super) project: PathBuf,
    /// The names of the commands that are running.
    pub(super) running: Mutex<Vec<String>>,
    pub(super) host: &'a dyn Host,
}

impl Executor<'_> {
    /// The digest of the sandbox, the toolchains and `facts`. `None` with no sandbox, where a command can see anything.
    pub(super) fn inputs(&self, facts: &impl Serialize) -> Option<Digest> {
        Some(canonical::fingerprint(&(env!("CARGO_PKG_VERSION"), self.sandbox.fingerprint()?, facts)))
    }

    /// Fills a run directory. Plumbing such as `git diff-index` needs a refreshed index, which reads every file.
    pub(super) fn arrange(&self, run_dir: &mut RunDir, layout: &Layout<'_>, refreshes_index: bool) -> Result<()> {
        run_dir.arrange(layout, self.host)?;
        let Some((history, commit)) = self.history.as_ref().zip(layout.tree.commit) else { return Ok(()) };
        history.write(&run_dir.folders.work(), commit, &layout.tree.content, &self.borrowed_objects)?;
        if refreshes_index { history.refresh_index(&run_dir.folders.work()) } else { Ok(()) }
    }

    pub(super) fn execute(&self, run_dir: &RunDir, name: &str, kind: ArtifactKind, job: Job<'_>) -> Result<Attempt> {
        let start = run_dir.folders.work().join(job.dir);
        if !start.canonicalize().is_ok_and(|real| real.is_dir() && real.starts_with(run_dir.folders.work())) {
            let finding = Finding::whole(
                Rule::Inconclusive,
                format!("The criterion's `dir`, {}, is no folder of the target.", job.dir),
            );
            return Ok(Attempt::Stopped(Abort {
                finding: finding.with_action(Owner::Producer, "Restore it, or have the plan changed."),
                log: None,
            }));
        }
        run_dir.settle().cannot("write in", &run_dir.folders.real)?;
        let command = secrets::redact(job.command.trim());
        let mut log = self.staging.begin(&format!("{name}.txt"))?;
        writeln!(log, "$ {}", command.replace('\n', "\n> ")).cannot("write", &log.path)?;

        self.announce(|running| running.push(name.to_owned()));
        let ran = self.sandbox.run(
            Job { command: &shell::strict(job.command), ..job },
            &run_dir.folders,
            &mut log,
            self.host,
        );
        self.announce(|running| running.retain(|other| other != name));
        log.expect_written()?;
        let Ran { ending, refused_socket, took } = ran?;

        let how = match &ending {
            Ending::Exited(code) => format!("Exited {code} after {:.1} s", took.as_secs_f64()),
            Ending::TimedOut => {
                let fraction = Duration::from_nanos((job.timeout.subsec_nanos() % 1_000_000).into());
                format!("Timed out after {}", humantime::format_duration(job.timeout.saturating_sub(fraction)))
            }
            Ending::TooMuchOutput => format!("Stopped after printing {OUTPUT_LIMIT_MIB} MiB"),
            Ending::TooManyProcesses => format!("Stopped with more than {MOST_PROCESSES} processes"),
            Ending::Broken(reason) => format!("The sandbox failed ({reason})"),
        };
        writeln!(log, "\n[{how}]").cannot("write", &log.path)?;
        let log = log.finish(kind)?;
        let sentence = format!("{how}: {}", shorten(&collapse_whitespace(&command), 120));
        let stop = |rule| Finding::whole(rule, &sentence);
        let finding = match ending {
            Ending::TimedOut => stop(Rule::TimedOut),
            Ending::TooMuchOutput => {
                stop(Rule::Inconclusive).with_action(Owner::Producer, "Find what prints without end.")
            }
            Ending::TooManyProcesses => {
                stop(Rule::Inconclusive).with_action(Owner::Producer, "Find what starts processes without end.")
            }
            Ending::Broken(_) => stop(Rule::Inconclusive),
            Ending::Exited(status) => {
                let clues = OutputClues::read(&log.path, job.command, status, refused_socket);
                let clues = clues.cannot("read", &log.path)?;
                let lacks_tmp_and_pty =
                    matches!(self.sandbox.record(), SandboxRecord::Landlock { .. } | SandboxRecord::Seatbelt);
                match clues.machine_fault(&sentence) {
                    Some(fault) if !clues.has_whole_results => fault,
                    fault => {
                        return Ok(Attempt::Finished(CommandResult {
                            status,
                            took,
                            may_be_exhausted: fault.is_some(),
                            inconclusive: fault.or_else(|| clues.why_inconclusive(&sentence, lacks_tmp_and_pty)),
                            sentence,
                            setup_log: None,
                            log,
                            reports: Vec::new(),
                        }));
                    }
                }
            }
        };
        Ok(Attempt::Stopped(Abort::shown_by(finding, log)))
    }

    fn announce(&self, update: impl FnOnce(&mut Vec<String>)) {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        update(&mut running);
        if !running.is_empty() {
            self.host.step(&format!("running {}", running.join(", ")));
        }
    }
}
