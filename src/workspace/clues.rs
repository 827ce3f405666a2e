//! Telling a missing or outdated program, or an exhausted machine, from "the work is wrong", by what a command printed.

use std::io;
use std::path::Path;

use crate::contract::{Finding, Owner, Rule};
use crate::ecosystem;
use crate::sandbox::{RefusedSocket, SHELL_NAME};
use crate::support::lines;

/// The words before and after a program's name, in the messages of those that start programs.
const LAUNCHERS: [(&str, &str); 7] = [
    ("error: no such command: `", "`"),
    ("error: '", "' is not installed for the toolchain"),
    ("pyenv: ", ": command not found"),
    ("make: ", ": No such file or directory"),
    ("xargs: ", ": No such file or directory"),
    ("env: ‘", "’: No such file or directory"),
    ("find: ‘", "’: No such file or directory"),
];

/// How package managers say that they would have to download something.
const OFFLINE_MESSAGES: [&str; 6] = [
    " in offline mode and the artifact ",
    " available for offline mode",
    "code ENOTCACHED",
    "but --offline was specified",
    "you're using offline mode (--offline)",
    "disabled by GOPROXY=off",
];

/// How each toolchain says that the project needs a newer version of it.
const OUTDATED: [(&str, &str); 8] = [
    ("node: bad option: ", "Node.js"),
    ("ERR_PNPM_UNSUPPORTED_ENGINE", "Node.js"),
    (" is not supported by the following package", "Rust"),
    (" or newer, while the currently active rustc version is ", "Rust"),
    ("go.mod requires go >= ", "Go"),
    ("invalid target release: ", "Java"),
    ("error: release version ", "Java"),
    (" or higher is required.  You are running version ", "CMake"),
];

/// How programs say that the machine has run out of something, or that it killed a process.
const EXHAUSTION: [(&str, &str); 10] = [
    ("No space left on device", DISK),
    ("no space left on device", DISK),
    ("Disk quota exceeded", DISK),
    ("Cannot allocate memory", MEMORY),
    ("JavaScript heap out of memory", MEMORY),
    ("fatal error: runtime: out of memory", MEMORY),
    ("OutOfMemoryError", MEMORY),
    ("Killed signal terminated program", KILLED),
    ("(signal: 9, SIGKILL", KILLED),
    ("signal: killed", KILLED),
];
const DISK: &str = "The machine ran out of disk space.";
const MEMORY: &str = "The machine ran out of memory.";
const KILLED: &str = "It was killed, as happens when memory runs out.";
/// The shell's status for a program that it cannot find.
pub(crate) const NOT_FOUND: i32 = 127;
/// Its statuses for a program that got `SIGKILL` or `SIGTERM`.
const KILLED_STATUSES: [i32; 2] = [137, 143];
/// Each other line of interest holds one of these.
const MARKS: [&str; 5] = ["not found", "o such ", "not installed", "No module named", "pty devices"];
const REFUSALS: [&str; 3] = ["ermission denied", "Operation not permitted", "EACCES"];

/// What a command's output shows besides its own results.
#[derive(Default)]
pub(super) struct OutputClues {
    missing_program: Option<String>,
    outdated_toolchain: Option<&'static str>,
    exhaustion: Option<&'static str>,
    /// A write to `/tmp` itself was refused, or a terminal could not be made.
    was_refused_tmp_or_pty: bool,
    may_have_needed_a_socket: bool,
    /// A test runner got to its end and reported failures of its own. It is only found out where it matters.
    pub(super) has_whole_results: bool,
}

impl OutputClues {
    pub(super) fn read(log: &Path, command: &str, status: i32, socket: RefusedSocket) -> io::Result<Self> {
        let (mut clues, mut speaks_of_a_refusal) = (Self::default(), false);
        // Only a command of several parts can succeed without one of its programs.
        if status == 0 && !command.contains(['|', '!', ';', '(', '`', '\n']) {
            return Ok(clues);
        }
        // `! scanner` succeeds with no scanner, so a success is doubted too, but only for a program
        // that the command itself names and has no `||` after.
        let matters = |program: &&str| {
            let separates = |c: char| c.is_whitespace() || ";&|()!\"'`".contains(c);
            let is_named = command.split(separates).any(|word| word == *program);
            status != 0 || (is_named && command.split_once(program).is_some_and(|(_, after)| !after.contains("||")))
        };
        let messages = OUTDATED.iter().chain(&EXHAUSTION).map(|(message, _)| *message);
        let marks: Vec<&str> = MARKS.into_iter().chain(REFUSALS).chain(OFFLINE_MESSAGES).chain(messages).collect();
        lines::each_line_with(log, &marks, |line| {
            let lacks_a_package = status != 0 && OFFLINE_MESSAGES.iter().any(|message| line.contains(message));
            let program = named_in(line).filter(matters).or(lacks_a_package.then_some("A package"));
            clues.missing_program = clues.missing_program.take().or(program.map(str::to_owned));
            let meaning_in = |table: &[(&str, &'static str)]| {
                table.iter().find(|(message, _)| status != 0 && line.contains(message)).map(|(_, meaning)| *meaning)
            };
            clues.outdated_toolchain = clues.outdated_toolchain.or(meaning_in(&OUTDATED));
            clues.exhaustion = clues.exhaustion.or(meaning_in(&EXHAUSTION));
            clues.was_refused_tmp_or_pty |= status != 0 && refuses_tmp_or_pty(line);
            speaks_of_a_refusal |= REFUSALS.iter().any(|words| line.contains(words));
        })?;
        clues.exhaustion = clues.exhaustion.or(KILLED_STATUSES.contains(&status).then_some(KILLED));
        clues.missing_program =
            clues.missing_program.or((status == NOT_FOUND).then(|| "A program that it needs".into()));

        // Tests often name or simulate a full disk, and Vitest asks for a socket that it does without.
        let was_refused_a_socket = status != 0 && socket != RefusedSocket::None;
        if (clues.exhaustion.is_some() || was_refused_a_socket) && !KILLED_STATUSES.contains(&status) {
            let results = ecosystem::read_output(log)?;
            clues.has_whole_results = results.has_a_runner && !results.unfinished && results.tally().failed > 0;
        }
        let is_unexplained = socket == RefusedSocket::Stream && !clues.has_whole_results;
        clues.may_have_needed_a_socket = was_refused_a_socket && (speaks_of_a_refusal || is_unexplained);
        Ok(clues)
    }

    /// The fault of the machine that ended the command, if there was one.
    pub(super) fn machine_fault(&self, sentence: &str) -> Option<Finding> {
        let finding = Finding::whole(Rule::Inconclusive, format!("{} {sentence}", self.exhaustion?));
        Some(
            finding.with_action(
                Owner::Verifier,
                "Give the machine more room, or pass a lower --jobs, then evaluate again.",
            ),
        )
    }

    /// Why the command's status may say nothing about the work.
    pub(super) fn why_inconclusive(&self, sentence: &str, lacks_tmp_and_pty: bool) -> Option<Finding> {
        let (cause, owner, action) = match &self.missing_program {
            Some(script) if script.starts_with("./") => {
                (format!("{script} is not in the target."), Owner::Producer, "Add it to the work.")
            }
            Some(program) => (
                format!("{program} is not installed."),
                Owner::Verifier,
                "Put it on PATH, outside the target, or install it in the plan's `sandbox.setup`.",
            ),
            None if let Some(toolchain) = self.outdated_toolchain => (
                format!("The project needs a newer {toolchain} than this machine has."),
                Owner::Verifier,
                "Put the version that the project asks for first on PATH.",
            ),
            None if self.may_have_needed_a_socket => (
                "It asked for a socket, and loopback is unavailable under Landlock.".into(),
                Owner::Verifier,
                "Install bubblewrap and allow it user namespaces, or give the criterion `network = true`.",
            ),
            None if lacks_tmp_and_pty && self.was_refused_tmp_or_pty => (
                "It was refused /tmp or a terminal, which only bubblewrap can offer.".into(),
                Owner::Verifier,
                "Install bubblewrap and allow it user namespaces, or have the check use $TMPDIR.",
            ),
            None => return None,
        };
        Some(Finding::whole(Rule::Inconclusive, format!("{cause} {sentence}")).with_action(owner, action))
    }
}

fn refuses_tmp_or_pty(line: &str) -> bool {
    let is_a_refusal = REFUSALS.iter().any(|words| line.contains(words));
    let names_tmp =
        || line.split([' ', '\'', '"', '`', '‘']).any(|word| word.starts_with("/tmp/") && !word.contains("/copy/"));
    line.contains("out of pty devices") || (is_a_refusal && (names_tmp() || line.contains("/dev/ptmx")))
}

fn named_in(line: &str) -> Option<&str> {
    let by_a_shell = || {
        let message = line.strip_suffix(": not found").or_else(|| line.strip_suffix(": command not found"))?;
        let (speaker, _) = line.split_once(": ")?;
        let is_shell = [SHELL_NAME, "sh", "bash"].contains(&speaker.rsplit(['/', '.']).next()?);
        message.rsplit(": ").next().filter(|_| is_shell)
    };
    // Python's words for `-m`. A failed import says `ModuleNotFoundError`, and is a defect.
    let by_python = || line.strip_prefix('/')?.split_once(": No module named ").map(|(_, module)| module);
    let by_a_launcher =
        || LAUNCHERS.iter().find_map(|(before, after)| Some(line.strip_prefix(before)?.split_once(after)?.0));
    by_a_shell().or_else(by_python).or_else(by_a_launcher)
}
