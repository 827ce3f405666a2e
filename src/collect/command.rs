//! `run` criteria: a command whose exit status decides.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use super::workbench::Room;
use super::{Evidence, Finding, Owner, Workbench};
use crate::contract::{ArtifactKind, Id};
use crate::gate::profile::accepted_kinds;
use crate::plan::PlannedCriterion;
use crate::sandbox::{Ending, Job, OUTPUT_LIMIT_MIB, Ran, SHELL_NAME};
use crate::support::error::{IoContext, Result};
use crate::support::text::shorten;

/// The shell's status for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// How launchers that are installed say that the tool behind them is not.
const LAUNCHER_MESSAGES: [(&str, &str); 3] = [
    ("error: no such command: `", "`"),
    ("error: '", "' is not installed for the toolchain"),
    ("pyenv: ", ": command not found"),
];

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
    let run = Run::record(&criterion.id, accepted_kinds(criterion.profile())[0], job, &room, evidence)?;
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
        let missing = missing_program(&log.path, &ran).cannot("read", &log.path)?;
        let sentence =
            format!("{ending}: {}", shorten(&job.command.split_whitespace().collect::<Vec<_>>().join(" "), 120));
        let exit = conclusive(&ran, job, missing, &sentence);
        Ok(Self { artifact: evidence.finish(log, kind)?, sentence, exit })
    }
}

fn conclusive(ran: &Ran, job: Job<'_>, missing: Option<String>, sentence: &str) -> Result<i32, Finding> {
    let blocked = |owner, action: &str| Err(Finding::blocked(sentence, owner, action));
    let code = match ran.ending {
        Ending::Exited(code) => code,
        Ending::TimedOut => return blocked(Owner::Producer, "Find what hangs, or have the plan's `timeout` raised."),
        Ending::TooMuchOutput => return blocked(Owner::Producer, "Find what prints without end."),
        Ending::Broken(_) => return blocked(Owner::Verifier, "Read the output, then evaluate again."),
    };
    // `scanner | tee log` and `! scanner` succeed with no scanner. After `||`, the plan expects that.
    let missing = missing.filter(|_| code != 0 || !job.command.contains("||"));
    if code == NOT_FOUND || missing.is_some() {
        let program = missing.unwrap_or_else(|| "A program that it needs".into());
        return Err(Finding::blocked(
            format!("{program} is not installed. {sentence}"),
            Owner::Verifier,
            "Put it on PATH, outside the target, or install it in the plan's `sandbox.setup`.",
        ));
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

/// The first program that the output says could not be found.
fn missing_program(log: &Path, ran: &Ran) -> io::Result<Option<String>> {
    let failed = !matches!(ran.ending, Ending::Exited(0));
    let named = |line: &str| by_the_shell(line).or_else(|| by_a_launcher(line).filter(|_| failed)).map(str::to_owned);
    let (mut log, mut line) = (BufReader::with_capacity(64 << 10, File::open(log)?), Vec::new());
    while log.by_ref().take(4096).read_until(b'\n', &mut line)? > 0 {
        if let Some(program) = str::from_utf8(&line).ok().and_then(|line| named(line.trim_end())) {
            return Ok(Some(program));
        }
        line.clear();
    }
    Ok(None)
}

fn by_the_shell(line: &str) -> Option<&str> {
    let message = line.strip_prefix(SHELL_NAME)?;
    message.strip_suffix(": not found").or_else(|| message.strip_suffix(": command not found"))?.rsplit(": ").next()
}

fn by_a_launcher(line: &str) -> Option<&str> {
    if line.starts_with('/') {
        // Python's words for `-m`. A failed import says `ModuleNotFoundError`, and is a defect.
        return line.split_once(": No module named ").map(|(_, module)| module);
    }
    LAUNCHER_MESSAGES.iter().find_map(|(before, after)| Some(line.strip_prefix(before)?.split_once(after)?.0))
}
