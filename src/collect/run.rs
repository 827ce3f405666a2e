//! One command in the sandbox, with its output in the evidence, and whether its status means anything.

use std::io::Write;

use super::evidence::Stored;
use super::{Evidence, Finding, Owner, missing};
use crate::contract::ArtifactKind;
use crate::sandbox::{Ending, Job, MOST_PROCESSES, OUTPUT_LIMIT_MIB, Ran};
use crate::support::error::{IoContext, Result};
use crate::support::text::shorten;

/// The shell's status for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// A command whose exit status says something about the work.
pub(super) struct Run {
    pub(super) status: i32,
    /// How it ended, and what it was.
    pub(super) sentence: String,
    pub(super) log: Stored,
    pub(super) junit: Option<Stored>,
}

impl Run {
    /// `start` runs the job, writing to the log that it is given.
    pub(super) fn record(
        name: &str,
        kind: ArtifactKind,
        job: Job<'_>,
        evidence: &mut Evidence<'_>,
        start: impl FnOnce(&mut dyn Write) -> Result<Ran>,
    ) -> Result<Result<Self, Finding>> {
        let mut log = evidence.begin(name, "txt")?;
        writeln!(log, "$ {}", job.command.trim().replace('\n', "\n> ")).cannot("write", &log.path)?;
        let ran = start(&mut log)?;
        let ending = match &ran.ending {
            Ending::Exited(code) => format!("Exited {code} after {:.1} s", ran.took.as_secs_f64()),
            Ending::TimedOut => format!("Timed out after {}", humantime::format_duration(job.timeout)),
            Ending::TooMuchOutput => format!("Stopped after printing {OUTPUT_LIMIT_MIB} MiB"),
            Ending::TooManyProcesses => format!("Stopped with more than {MOST_PROCESSES} processes"),
            Ending::Broken(reason) => format!("The sandbox failed ({reason})"),
        };
        writeln!(log, "\n[{ending}]").cannot("write", &log.path)?;
        let log = evidence.finish(log, kind)?;
        let missing = match ran.ending {
            Ending::Exited(status) => {
                missing::program(&log.path, job.command, status == 0).cannot("read", &log.path)?
            }
            _ => None,
        };
        let may_be_the_sandbox = ran.is_cramped && matches!(ran.ending, Ending::Exited(status) if status != 0);
        let lacks_room = may_be_the_sandbox && missing::room(&log.path).cannot("read", &log.path)?;
        let sentence =
            format!("{ending}: {}", shorten(&job.command.split_whitespace().collect::<Vec<_>>().join(" "), 120));
        Ok(match conclusive(&ran, missing, lacks_room, &sentence) {
            Ok(status) => Ok(Self { status, sentence, log, junit: None }),
            Err(obstacle) => Err(obstacle.shown_by(log.id)),
        })
    }
}

fn conclusive(ran: &Ran, missing: Option<String>, lacks_room: bool, sentence: &str) -> Result<i32, Finding> {
    let blocked = |lead: &str, owner, action: &str| Err(Finding::blocked(format!("{lead}{sentence}"), owner, action));
    let status = match ran.ending {
        Ending::Exited(status) => status,
        Ending::TimedOut => {
            return blocked("", Owner::Producer, "Find what hangs, or have the plan's `timeout` raised.");
        }
        Ending::TooMuchOutput => return blocked("", Owner::Producer, "Find what prints without end."),
        Ending::TooManyProcesses => return blocked("", Owner::Producer, "Find what starts processes without end."),
        Ending::Broken(_) => return blocked("", Owner::Verifier, "Read the output, then evaluate again."),
    };
    match missing.or_else(|| (status == NOT_FOUND).then(|| "A program that it needs".into())) {
        Some(script) if script.starts_with("./") => {
            blocked(&format!("{script} is not in the target. "), Owner::Producer, "Add it to the work.")
        }
        Some(program) => blocked(
            &format!("{program} is not installed. "),
            Owner::Verifier,
            "Put it on PATH, outside the target, or install it in the plan's `sandbox.setup`.",
        ),
        None if status != 0 && ran.socket_refused => blocked(
            "It asked for a socket, and loopback is unavailable under Landlock. ",
            Owner::Verifier,
            "Install bubblewrap and allow it user namespaces, or give the criterion `network = true`.",
        ),
        None if lacks_room => blocked(
            "It was refused /tmp or a terminal, which only bubblewrap can offer. ",
            Owner::Verifier,
            "Install bubblewrap and allow it user namespaces, or have the check use $TMPDIR.",
        ),
        None => Ok(status),
    }
}
