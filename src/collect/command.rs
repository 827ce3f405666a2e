//! `run` criteria: a command whose exit status decides.

use std::io::Write;

use super::workbench::Room;
use super::{Evidence, Finding, Owner, Workbench, missing};
use crate::contract::{ArtifactKind, Id};

use crate::plan::PlannedCriterion;
use crate::sandbox::{Ending, Job, OUTPUT_LIMIT_MIB, Ran};
use crate::support::error::{IoContext, Result};
use crate::support::text::shorten;

/// The shell's status for a program that it cannot find.
const NOT_FOUND: i32 = 127;

pub(crate) fn check(
    criterion: &PlannedCriterion,
    command: &str,
    bench: &mut Workbench<'_>,
    evidence: &mut Evidence<'_>,
) -> Result<Finding> {
    let room = match bench.lay_out(evidence)? {
        Ok(room) => room,
        Err(obstacle) => return Ok(obstacle),
    };
    let job = Job { command, network: criterion.network(), timeout: criterion.timeout().duration() };
    let run = Run::record(&criterion.id, criterion.evidence_kind(), job, &room, evidence)?;
    let finding = match run.exit {
        Ok(0) => Finding::passed(run.sentence),
        Ok(_) => Finding::failed(run.sentence, "Repair the work so that this command succeeds."),
        Err(obstacle) => obstacle,
    };
    Ok(finding.shown_by(run.artifact))
}

/// A command that has run, with its output in the evidence.
pub(super) struct Run {
    pub(super) artifact: Id,
    /// How it ended, and what it was.
    pub(super) sentence: String,
    /// Its exit status, unless that says nothing about the work.
    pub(super) exit: Result<i32, Finding>,
}

impl Run {
    pub(super) fn record(
        name: &str,
        kind: ArtifactKind,
        job: Job<'_>,
        room: &Room<'_>,
        evidence: &mut Evidence<'_>,
    ) -> Result<Self> {
        let mut log = evidence.begin(name)?;
        writeln!(log, "$ {}", job.command.trim().replace('\n', "\n> ")).cannot("write", &log.path)?;
        let ran = room.run(name, job, &mut log)?;
        let ending = match &ran.ending {
            Ending::Exited(code) => format!("Exited {code} after {:.1} s", ran.took.as_secs_f64()),
            Ending::TimedOut => format!("Timed out after {}", humantime::format_duration(job.timeout)),
            Ending::TooMuchOutput => format!("Stopped after printing {OUTPUT_LIMIT_MIB} MiB"),
            Ending::Broken(reason) => format!("The sandbox failed ({reason})"),
        };
        writeln!(log, "\n[{ending}]").cannot("write", &log.path)?;
        let missing = missing::program(&log.path, job.command, matches!(ran.ending, Ending::Exited(0)))
            .cannot("read", &log.path)?;
        let sentence =
            format!("{ending}: {}", shorten(&job.command.split_whitespace().collect::<Vec<_>>().join(" "), 120));
        let exit = conclusive(&ran, missing, &sentence);
        Ok(Self { artifact: evidence.finish(log, kind)?, sentence, exit })
    }
}

fn conclusive(ran: &Ran, missing: Option<String>, sentence: &str) -> Result<i32, Finding> {
    let blocked = |owner, action: &str| Err(Finding::blocked(sentence, owner, action));
    let code = match ran.ending {
        Ending::Exited(code) => code,
        Ending::TimedOut => return blocked(Owner::Producer, "Find what hangs, or have the plan's `timeout` raised."),
        Ending::TooMuchOutput => return blocked(Owner::Producer, "Find what prints without end."),
        Ending::Broken(_) => return blocked(Owner::Verifier, "Read the output, then evaluate again."),
    };
    if let Some(program) = missing.or_else(|| (code == NOT_FOUND).then(|| "A program that it needs".into())) {
        return Err(if program.starts_with("./") {
            Finding::blocked(
                format!("{program} is not in the target. {sentence}"),
                Owner::Producer,
                "Add it to the work.",
            )
        } else {
            let action = "Put it on PATH, outside the target, or install it in the plan's `sandbox.setup`.";
            Finding::blocked(format!("{program} is not installed. {sentence}"), Owner::Verifier, action)
        });
    }
    if code != 0 && ran.socket_refused {
        return Err(Finding::blocked(
            format!("It asked for a socket, and loopback is unavailable under Landlock. {sentence}"),
            Owner::Verifier,
            "Install bubblewrap and allow it user namespaces, or give the criterion `network = true`.",
        ));
    }
    Ok(code)
}
