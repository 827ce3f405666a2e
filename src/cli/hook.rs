//! `crosscheck hook`
//!
//! To Claude Code and Codex, status 2 means "do not stop". So this command always exits 0, and says
//! all in JSON: `decision` for the agent, `systemMessage` for the person.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::Args;
use crosscheck::{Advice, AgentSession, Error, ErrorKind, Evaluation, GitHub, Result, SandboxChoice, SigningKey, Turn};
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
    hook_event_name: Option<String>,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    /// The agent is already carrying on because of a hook.
    stop_hook_active: bool,
    // Cursor has these instead.
    conversation_id: Option<String>,
    workspace_roots: Vec<PathBuf>,
    loop_count: Option<u32>,
    status: Option<String>,
}

pub(super) fn run(arguments: &Arguments, console: &Console) -> Answer {
    let reply = read_event().and_then(|event| Ok(reply(advice(&event, arguments, console)?, &event)));
    let reply = reply.unwrap_or_else(|error| Some(notice(&error.to_string())));
    Answer::done(reply.map(|reply| format!("{reply}\n")).unwrap_or_default())
}

fn reply(advice: Advice, event: &Event) -> Option<Value> {
    match advice {
        Advice::Stop => None,
        Advice::CarryOn(problems) => {
            let closing = "Put this right before you finish. If the person asked for it, say so plainly in your reply.";
            let reason =
                format!("Crosscheck ran the project's plan, and the work does not pass.\n{problems}\n{closing}");
            let mut reply = json!({"decision": "block", "reason": reason});
            // Cursor's own name for it. Other harnesses may refuse a field that they do not know.
            if event.loop_count.is_some() {
                reply["followup_message"] = reason.into();
            }
            Some(reply)
        }
        Advice::StillWrong(problems) => {
            let opening = "Crosscheck held this work back three times, and it still does not pass.";
            Some(json!({"systemMessage": format!("{opening}\n{problems}")}))
        }
        Advice::Unchecked(problems) => Some(notice(&problems)),
    }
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

fn advice(event: &Event, Arguments { sandbox, subject, handoff }: &Arguments, console: &Console) -> Result<Advice> {
    // An agent that was interrupted has not said "done".
    if matches!(event.status.as_deref(), Some("aborted" | "error")) {
        return Ok(Advice::Stop);
    }
    if let Some(folder) = event.cwd.as_ref().or(event.workspace_roots.first()) {
        let unusable = |error| {
            Error::new(
                ErrorKind::Io,
                format_args!("cannot enter {}: {error}", folder.display()),
                "Check the event's `cwd`",
            )
        };
        std::env::set_current_dir(folder).map_err(unusable)?;
    }
    let mut evaluation = Evaluation::of(subject.subject(&GitHub::from_environment()?));
    handoff.apply(&mut evaluation.handoff)?;
    evaluation.sandbox = *sandbox;
    let id = event.conversation_id.as_deref().or(event.session_id.as_deref());
    let session = AgentSession::named(id.unwrap_or_default(), &evaluation)?;
    if event.hook_event_name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("SessionStart")) {
        // Whatever keeps the work tree from being read is told when the agent stops.
        let _ = id.map(|_| session.note_the_start(console));
        return Ok(Advice::Stop);
    }
    let turn = Turn { is_held_back: event.stop_hook_active, loop_count: event.loop_count.unwrap_or(0) };
    session.advise(turn, &SigningKey::find_or_create(None)?, console)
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
