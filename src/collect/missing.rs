//! Telling "the program is not installed" from "the work is wrong", by what a command printed.

use std::io;
use std::path::Path;

use super::output;
use crate::sandbox::SHELL_NAME;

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
const OFFLINE_MESSAGES: [&str; 4] = [
    "code ENOTCACHED",
    "but --offline was specified",
    "you're using offline mode (--offline)",
    "disabled by GOPROXY=off",
];

/// The first program that the output shows to be missing, if that matters to the command.
///
/// `scanner | tee log` and `! scanner` succeed with no scanner, so a success is doubted too, but
/// only for a program that the command itself names and has no `||` after.
pub(super) fn program(log: &Path, command: &str, succeeded: bool) -> io::Result<Option<String>> {
    let matters = |program: &&str| {
        let separates = |c: char| c.is_whitespace() || ";&|()!\"'`".contains(c);
        let is_named = command.split(separates).any(|word| word == *program);
        !succeeded || (is_named && command.split_once(program).is_some_and(|(_, after)| !after.contains("||")))
    };
    let mut found = None;
    output::each_line(log, |line| {
        if found.is_none() {
            let lacks_a_package = !succeeded && OFFLINE_MESSAGES.iter().any(|message| line.contains(message));
            found = named_in(line).filter(matters).or(lacks_a_package.then_some("A package")).map(str::to_owned);
        }
    })?;
    Ok(found)
}

/// Whether the output shows a refused write to `/tmp` itself, or a terminal that could not be made.
pub(super) fn room(log: &Path) -> io::Result<bool> {
    let mut found = false;
    output::each_line(log, |line| {
        let is_a_refusal = ["ermission denied", "Operation not permitted"].iter().any(|words| line.contains(words));
        let names_tmp =
            || line.split([' ', '\'', '"', '`', '‘']).any(|word| word.starts_with("/tmp/") && !word.contains("/room/"));
        found |= line.contains("out of pty devices") || (is_a_refusal && (names_tmp() || line.contains("/dev/ptmx")));
    })?;
    Ok(found)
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
