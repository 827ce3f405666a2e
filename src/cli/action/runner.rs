//! The files and variables through which a step talks to GitHub Actions.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fmt};

use crosscheck::contract::Digest;
use crosscheck::text::one_line;
use crosscheck::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

use crate::cli::Answer;

pub(super) struct Runner {
    /// A new folder for this step's files.
    pub(super) folder: PathBuf,
}

/// An input that is blank was not given.
pub(super) fn input(name: &str) -> Option<String> {
    variable(&format!("INPUT_{}", name.to_uppercase().replace('-', "_")))
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn is_on(name: &str) -> Result<bool> {
    input(name).map_or(Ok(false), |value| value.parse().map_err(|_| wrong(name, "true or false")))
}

pub(super) fn wrong(name: &str, wanted: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Input, format_args!("the input `{name}` must be {wanted}"), "Correct the workflow")
}

/// Reads the event that started the workflow.
pub(super) fn event<T: Default + DeserializeOwned>() -> Result<T> {
    let Some(file) = variable("GITHUB_EVENT_PATH") else { return Ok(T::default()) };
    let event = fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    event.map_err(|error| failed("read the event", &error))
}

pub(super) fn failed(action: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format_args!("cannot {action}: {error}"), "Run this as a step of GitHub Actions")
}

impl Runner {
    pub(super) fn find() -> Result<Self> {
        let temporary = variable("RUNNER_TEMP").ok_or(io::ErrorKind::NotFound.into()).and_then(std::path::absolute);
        let folder = temporary.and_then(|parent| tempfile::TempDir::with_prefix_in("crosscheck-", parent));
        Ok(Self { folder: folder.map_err(|error| failed("write in RUNNER_TEMP", &error))?.keep() })
    }

    pub(super) fn conclude(Conclusion { status, outputs, log, summary }: Conclusion) -> Result<Answer> {
        let lines: Vec<_> = outputs.iter().map(|(name, value)| format!("{name}={}\n", one_line(value))).collect();
        append("GITHUB_OUTPUT", &lines.concat()).map_err(|error| failed("write the step's outputs", &error))?;
        let warning =
            append("GITHUB_STEP_SUMMARY", &summary).err().map(|_| "::warning::The job summary could not be written.\n");
        // The log holds the agent's words, which must not be taken for workflow commands. Its digest is a safe token
        // for turning commands off, because no text can contain its own digest.
        let token = Digest::of(&log);
        Ok(Answer {
            text: format!("::stop-commands::{token}\n{log}\n::{token}::\n{}", warning.unwrap_or_default()),
            status,
        })
    }
}

fn append(file_variable: &str, text: &str) -> io::Result<()> {
    let file = variable(file_variable).ok_or(io::ErrorKind::NotFound)?;
    File::options().append(true).create(true).open(file)?.write_all(text.as_bytes())
}

/// Prints a warning. The text is not escaped, so it must be Crosscheck's own.
pub(super) fn warn(text: &str) {
    emit(&format!("::warning::{text}\n"));
}

/// Prints workflow commands, in which other people's text has been escaped.
pub(super) fn emit(commands: &str) {
    let _ = io::stdout().write_all(commands.as_bytes());
}

/// How a step ends. It is decided before anything is rendered.
pub(super) struct Conclusion {
    pub(super) status: u8,
    pub(super) outputs: Vec<(&'static str, String)>,
    pub(super) log: String,
    pub(super) summary: String,
}
