//! One file a command: parse, call the library, print.

mod action;
mod answer;
mod approve;
mod cache;
mod console;
mod doctor;
mod evaluate;
mod explain;
mod handoff;
mod hook;
mod init;
mod init_github;
mod key;
mod options;
mod publish;
mod record;
mod report;
mod skill;
mod start;
mod state;
mod validate;
mod work;

use std::cell::LazyCell;
use std::panic::PanicHookInfo;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use answer::{Answer, NO_VERDICT};
use console::Console;

const ADVANCED: &str = "\
Verifying in steps, then `evaluate PACKET`:
  start     Admit the verifier, snapshot the target and freeze the criteria
  record    Add a check of your own to an open packet

From an agent's raw log:
  quick     A first look with no registry, which can also draft one
  snapshot  Copy a database's rows before an agent runs, for --before
  activate  Infer, check and seal one OpenAI completion into a new folder
  crossing  `check`, or `activate` without its proof

State checks over time:
  loop                  `check`, and what has changed since your last run
  enforce               `check`, and exit 4 if the result differs from a committed baseline
  compare certificates  Which way two certificates differ

Files of state checks:
  validate-registry         Check a registry, and that calls resolve, without reading a store
  decision-bundle validate  Check a bundle that --proof wrote
  verify-bundle-signature   Check a signed bundle that --write-run-bundle wrote

Inside a coding agent:
  skill install  Teach Claude Code, Codex or Cursor to be the verifier
  hook           A Stop hook that holds back \"done\" while the plan's checks fail

Before and after an evaluation:
  handoff   Turn a passed run of the No Mistakes pipeline into a handoff
  report    Write a packet as one HTML page, or as SARIF
  explain   Print what a finding means, with an example and its remedy

This machine:
  doctor       Print the base, plan, key, sandbox and tools that a run would use
  cache        Show or clear the kept runs, setups and pull requests
  key          Print the public key that others trust your receipts by
  completions  Print the completions for your shell

Publishing without a terminal:
  approve   Print your approval of a comment that you have reviewed

Harnesses that collect their own evidence:
  evaluate --manifest FILE …          Decide on a manifest, and sign the receipt
  validate-receipt --manifest FILE …  Validate that receipt (also: verify-receipt)";

/// Checks an agent's finished work independently, and signs a receipt for that exact work
#[derive(Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 PASS, 1 FAIL, 2 anything else.\nMore commands: crosscheck help advanced")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON document instead of text
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write crosscheck.toml for this project, and print the next command
    Init(init::Arguments),
    /// Snapshot the target, run the plan's checks in a sandbox, decide and sign
    Evaluate(evaluate::Arguments),
    /// Read the target again, and clear only the exact work that passed
    #[command(alias = "verify-receipt")]
    ValidateReceipt(validate::Arguments),
    /// Show the comment and its destinations, ask, post it and read it back
    Publish(publish::Arguments),
    #[command(flatten)]
    State(state::Command),
    /// Admit the verifier, snapshot the target and freeze the criteria
    #[command(hide = true)]
    Start(work::WorkFlags),
    /// Add a check of your own to an open packet
    #[command(hide = true)]
    Record(record::Arguments),
    /// Hold back a coding agent's "done" while the plan's checks fail
    #[command(hide = true)]
    Hook(hook::Arguments),
    /// Print the base, plan, key, sandbox and tools that a run would use
    #[command(hide = true)]
    Doctor(doctor::Arguments),
    /// Show or clear the kept runs, setups and pull requests
    #[command(hide = true)]
    Cache(cache::Arguments),
    /// Print your approval of a comment, so that `publish` needs no terminal
    #[command(hide = true)]
    Approve(approve::Arguments),
    /// Print your public key, making the pair on first use
    #[command(hide = true)]
    Key(key::Arguments),
    /// Write a packet as one self-contained HTML page
    #[command(hide = true)]
    Report(report::Arguments),
    /// Print what a finding means, with an example and its remedy
    #[command(hide = true)]
    Explain(explain::Arguments),
    /// Print a handoff for a passed run of the No Mistakes pipeline, or refuse
    #[command(hide = true)]
    Handoff(handoff::Arguments),
    /// Teach a coding agent to be the verifier
    #[command(hide = true, subcommand)]
    Skill(skill::Command),
    /// Print the completions for a shell
    #[command(hide = true)]
    Completions { shell: clap_complete::Shell },
    /// Carry out a step of the GitHub Action, from its variables
    #[command(hide = true)]
    Action,
    #[command(hide = true, override_help = ADVANCED)]
    Advanced,
}

pub(crate) fn run() -> ExitCode {
    let Cli { command, json } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() && hook::is_the_command() => {
            hook::give_up(&usage.to_string());
            return ExitCode::SUCCESS;
        }
        Err(usage) => {
            return usage.use_stderr().then(|| state::misused(&usage)).flatten().unwrap_or_else(|| usage.exit()).into();
        }
    };
    // State checks leave nothing to clean up, so they start no console and a signal ends them at once.
    let console = LazyCell::new(|| Console::new(json));
    let answer = match command {
        Command::Evaluate(arguments) => evaluate::run(arguments, &console),
        Command::ValidateReceipt(arguments) => validate::run(arguments, &console),
        Command::Publish(arguments) => publish::run(arguments, &console),
        Command::State(command) => return command.run(json).into(),
        Command::Approve(arguments) => approve::run(arguments),
        Command::Init(arguments) => init::run(&arguments, &console),
        Command::Start(work) => start::run(&work, &console),
        Command::Record(arguments) => record::run(arguments, &console),
        Command::Hook(arguments) => Ok(hook::run(&arguments, &console)),
        Command::Doctor(arguments) => doctor::run(&arguments, &console),
        Command::Cache(arguments) => cache::run(&arguments, &console),
        Command::Key(arguments) => key::run(&arguments, &console),
        Command::Report(arguments) => report::run(arguments, &console),
        Command::Explain(arguments) => Ok(explain::run(&arguments, &console)),
        Command::Handoff(arguments) => handoff::run(arguments, &console),
        Command::Skill(command) => skill::run(command, &console),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Action => action::run(&console),
        Command::Advanced => {
            Cli::command().error(clap::error::ErrorKind::InvalidSubcommand, "try `crosscheck help advanced`").exit()
        }
    };
    console.close(answer).into()
}

fn completions(shell: clap_complete::Shell) -> Answer {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "crosscheck", &mut script);
    Answer::done(String::from_utf8_lossy(&script).into())
}

pub(crate) fn report_crash(panic: &PanicHookInfo<'_>) {
    console::refuse(
        &format!("Crosscheck crashed, which is a bug: {panic}"),
        "Report it, with the command that you ran",
    );
}

/// Rust would exit 101. Pipelines are promised 2, and an agent must not be trapped by its hook.
pub(crate) fn after_a_crash() -> ExitCode {
    if hook::is_the_command() {
        hook::give_up("it crashed, which is a bug");
        return ExitCode::SUCCESS;
    }
    state::crashed().unwrap_or(NO_VERDICT).into()
}
