//! `crosscheck hook`
//!
//! To Claude Code and Codex, status 2 means "do not stop". So this command always exits 0, and says
//! all in JSON: `decision` for the agent, `systemMessage` for the person.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::Args;
use crosscheck::{Advice, Error, ErrorKind, Evaluation, GitHub, Result, SandboxChoice, SigningKey};
use serde::Deserialize;
use serde_json::{Value, json};

use super::options::{HandoffFlags, SubjectFlags};
use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// What confines the plan's commands
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxChoice,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    handoff: HandoffFlags,
}

/// The harness's event. Only these fields are read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    cwd: Option<PathBuf>,
    /// The agent is already carrying on because of a hook.
    stop_hook_active: bool,
}

pub(super) fn run(arguments: &Arguments, console: &Console) -> Answer {
    let reply = match advice(arguments, console) {
        Ok(Advice::Stop) => return Answer::done(String::new()),
        Ok(Advice::CarryOn(problems)) => {
            let closing = "Put this right before you finish. If it is intended, say so plainly in your reply.";
            json!({"decision": "block", "reason": format!("Crosscheck ran the project's plan, and the work does not pass.\n{problems}\n{closing}")})
        }
        Ok(Advice::Unchecked(problems)) => notice(&problems),
        Err(error) => notice(&error.to_string()),
    };
    Answer::done(format!("{reply}\n"))
}

/// For what goes wrong before or outside [`run`].
pub(super) fn give_up(reason: &str) {
    let _ = writeln!(io::stdout(), "{}", notice(reason));
}

pub(super) fn is_the_command() -> bool {
    std::env::args_os().skip(1).find(|argument| argument != "--json").is_some_and(|command| command == "hook")
}

fn notice(reason: &str) -> Value {
    let lines: Vec<_> = reason.trim().lines().map(crosscheck::text::one_line).collect();
    json!({"systemMessage": format!("Crosscheck could not check this work: {}", lines.join("\n"))})
}

fn advice(Arguments { sandbox, subject, handoff }: &Arguments, console: &Console) -> Result<Advice> {
    let event = read_event()?;
    if event.stop_hook_active {
        return Ok(Advice::Stop);
    }
    if let Some(folder) = event.cwd {
        let unusable = |error| {
            Error::new(
                ErrorKind::Io,
                format_args!("cannot enter {}: {error}", folder.display()),
                "Check the event's `cwd`",
            )
        };
        std::env::set_current_dir(&folder).map_err(unusable)?;
    }
    let mut evaluation = Evaluation::of(subject.subject(&GitHub::from_environment()?));
    handoff.apply(&mut evaluation.handoff)?;
    evaluation.sandbox = *sandbox;
    crosscheck::advise(&evaluation, &SigningKey::find_or_create(None)?, console)
}

fn read_event() -> Result<Event> {
    let unreadable = |fault: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Input, format_args!("the hook's input is not an event: {fault}"), "Run it as a Stop hook")
    };
    let text = if io::stdin().is_terminal() {
        String::new()
    } else {
        io::read_to_string(io::stdin()).map_err(|error| unreadable(&error))?
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Event::default()),
        text => serde_json::from_str(text).map_err(|error| unreadable(&error)),
    }
}
