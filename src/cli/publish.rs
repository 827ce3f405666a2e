//! `crosscheck publish`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use crosscheck::contract::Approval;
use crosscheck::text::one_line;
use crosscheck::{
    Error, ErrorKind, GitHub, GitHubTransport, Publishing, Result, Reviewed, Routes, SigningKey, Transport,
    ValidatedReceipt, WorkerCommand, WorkerDir,
};
use serde_json::json;

use super::options::{KeyFlags, PacketFlags};
use super::{Answer, Console, NO_VERDICT};

#[derive(Args)]
pub(super) struct Arguments {
    /// Print the comment for review, and send nothing
    #[arg(long, conflicts_with_all = ["body", "approval"])]
    draft: bool,
    /// The comment to post [default: the draft]
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// What `crosscheck approve` printed for that body; without it, a terminal is asked
    #[arg(long, value_name = "FILE", requires = "body")]
    approval: Option<PathBuf>,
    /// A folder with a thread file for each producer
    #[arg(long, value_name = "DIR", conflicts_with = "worker_command")]
    worker_dir: Option<PathBuf>,
    /// A shell command that reaches workers' threads, with JSON on its input and output
    #[arg(long, value_name = "CMD")]
    worker_command: Option<String>,
    /// The numeric id of the token's user [default: the server is asked]
    #[arg(long, value_name = "ID")]
    github_actor_id: Option<i64>,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    packet: PacketFlags,
}

pub(super) fn run(arguments: Arguments, console: &Console) -> Result<Answer> {
    let Arguments { draft, body, approval, worker_dir, worker_command, github_actor_id, keys, packet } = arguments;
    let github = github_actor_id.into_iter().fold(GitHub::from_environment()?, GitHub::acting_as);
    let mut publishing = Publishing::of(packet.source(&github));
    publishing.trust = keys.trust()?;
    if draft {
        let body = publishing.draft(console)?;
        return Ok(Answer::done(console.either(&json!({"body": body}), |_| body.clone())));
    }

    let worker: Option<Box<dyn Transport>> = match (worker_dir, worker_command) {
        (Some(folder), _) => Some(Box::new(WorkerDir::new(folder, console))),
        (None, Some(command)) => Some(Box::new(WorkerCommand::new(command, console))),
        (None, None) => None,
    };
    let mut routes = Routes { github: Some(Box::new(GitHubTransport::new(&github, console))), worker };
    let review = |validated: &ValidatedReceipt| {
        if !validated.manifest().destinations.iter().any(|destination| destination.authorized) {
            return Err(Error::new(
                ErrorKind::Input,
                "the packet authorizes no destination",
                "Evaluate again with --publish-to",
            ));
        }
        let body = body.map_or_else(|| Ok(validated.draft()), |file| Reviewed::read_body(&file))?;
        let approval = approval.map_or_else(|| ask(&body, validated, console), |file| Approval::read(&file))?;
        Ok(Reviewed { body, approval })
    };
    let key = SigningKey::find_or_create(keys.key.as_deref())?;
    let published = crosscheck::publish(&publishing, review, &mut routes, &key, console)?;
    let text = console.either(published.receipt(), |palette| published.summary(palette));
    Ok(Answer { text, status: if published.complete() { 0 } else { NO_VERDICT } })
}

/// Shows a person the body and its destinations. Only a yes is consent.
fn ask(body: &str, validated: &ValidatedReceipt, console: &Console) -> Result<Approval> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(Error::new(
            ErrorKind::Unaccepted,
            "there is no approval, and no terminal at which to ask for one",
            "Save `publish --draft`, review it, save `approve --body FILE --to ID`, then pass --body and --approval",
        ));
    }
    let destinations = validated.manifest().destinations.iter().filter(|destination| destination.authorized);
    let mut lines: Vec<String> = body.lines().map(|line| format!("  │ {}", one_line(line))).collect();
    lines.push("\nThis comment will be posted to:".into());
    lines.extend(
        destinations.clone().map(|destination| format!("  {}  {}", destination.id, one_line(&destination.locator))),
    );
    if console.confirm(&format!("{}\nPublish it?", lines.join("\n"))) {
        return Ok(Approval::of(body, destinations.cloned()));
    }
    Err(Error::new(
        ErrorKind::Unaccepted,
        "the comment was not approved, so nothing was sent",
        "To change it, edit `publish --draft` and pass --body",
    ))
}
