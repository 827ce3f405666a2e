//! The state commands. They have exit statuses and an error format of their own.

mod activate;
mod bundles;
mod check;
mod compare;
mod enforce;
mod flags;
mod history;
mod quick;
mod registry;
mod snapshot;
mod streams;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use crosscheck::state::{Refusal, RefusalCode, RunReceipt};

pub(super) use check::Checked;
pub(super) use streams::{REFUSED, Streams};
use streams::{note_refusal, refuse};

/// The state command that the arguments name. It is found without parsing them, since they may be wrong.
struct NamedCommand {
    /// The code with which its wrong flags are refused.
    usage_code: RefusalCode,
    /// The empty receipt that it starts with, if it leaves one.
    receipt: Option<RunReceipt>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Check that an agent's tool calls really changed the stores
    #[command(after_help = "Exit status: 0 trusted, 1 not trusted, 2 unknown, 3 no certificate.")]
    Check(flags::CheckFlags),
    /// Take a first look at an agent's raw log, with no registry
    #[command(hide = true)]
    Quick(quick::Arguments),
    /// Copy a database's rows before an agent runs, for --before
    #[command(hide = true)]
    Snapshot(snapshot::Arguments),
    /// Infer, check and seal one OpenAI completion into a new folder
    #[command(hide = true)]
    Activate(activate::Arguments),
    /// Run `check`, or `activate` without its proof
    #[command(hide = true)]
    Crossing(activate::Crossing),
    /// Run `check` once, and say what has changed since your last run
    #[command(hide = true)]
    Loop(history::Arguments),
    /// Run `check`, and set the result against a committed baseline
    #[command(hide = true)]
    Enforce(enforce::Arguments),
    /// Say which way two results differ
    #[command(hide = true, subcommand, arg_required_else_help = false)]
    Compare(compare::Command),
    /// Work with a bundle that --proof wrote
    #[command(hide = true, subcommand, arg_required_else_help = false)]
    DecisionBundle(bundles::Command),
    /// Check a signed bundle that --write-run-bundle wrote
    #[command(hide = true)]
    VerifyBundleSignature(bundles::SignatureArguments),
    /// Check a registry, and that calls resolve, without reading a store
    #[command(hide = true)]
    ValidateRegistry(registry::Arguments),
}

impl Command {
    pub(super) fn run(&self, json: bool) -> u8 {
        let exit = match self {
            Self::Check(flags) => Streams::standard(|streams| check::run(flags, streams)).map(|checked| checked.status),
            Self::Quick(arguments) => quick::run(arguments),
            Self::Snapshot(arguments) => snapshot::run(arguments),
            Self::Activate(arguments) => activate::run(arguments),
            Self::Crossing(arguments) => activate::cross(arguments),
            Self::Loop(arguments) => history::run(arguments, json),
            Self::Enforce(arguments) => {
                Streams::standard(|streams| enforce::run(arguments, streams)).map(|checked| checked.status)
            }
            Self::Compare(command) => compare::run(command),
            Self::DecisionBundle(command) => bundles::validate(command),
            Self::VerifyBundleSignature(arguments) => bundles::verify(arguments),
            Self::ValidateRegistry(arguments) => registry::run(arguments),
        };
        exit.unwrap_or_else(|refusal| refuse(&refusal))
    }
}

/// Refuses flags that did not parse, if they belong to one of these commands.
pub(super) fn misused(usage: &clap::Error) -> Option<u8> {
    let command = NamedCommand::in_the_arguments()?;
    let refusal = wrong_flags(command.usage_code, usage);
    if let Some(receipt) = command.receipt {
        let named = std::env::args_os().skip_while(|argument| argument != "--receipt-dir").nth(1);
        note_refusal(&refusal, &receipt, &PathBuf::from(named.unwrap_or_else(|| RunReceipt::FOLDER.into())));
    }
    Some(refuse(&refusal))
}

fn wrong_flags(code: RefusalCode, usage: &clap::Error) -> Refusal {
    let usage = usage.to_string();
    let fault = usage.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    code.because(format!("{}. See --help.", crosscheck::text::collapse_whitespace(fault)))
}

/// Runs `check` or `enforce` in this process for the Action, which gives its inputs as flags.
pub(super) fn run_checking(mode: &str, flags: &[String], streams: &mut Streams<'_>) -> Result<Checked, Refusal> {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    enum Checking {
        Check(flags::CheckFlags),
        Enforce(enforce::Arguments),
    }
    let code = if mode == "enforce" { RefusalCode::EnforceUsage } else { RefusalCode::CliUsage };
    let words = std::iter::once(mode).chain(flags.iter().map(String::as_str));
    match Checking::try_parse_from(words).map_err(|usage| wrong_flags(code, &usage))? {
        Checking::Check(flags) => check::run(&flags, streams),
        Checking::Enforce(arguments) => enforce::run(&arguments, streams),
    }
}

/// The status after a crash, if it happened in one of these commands.
pub(super) fn crashed() -> Option<u8> {
    NamedCommand::in_the_arguments()?;
    Some(refuse(&RefusalCode::InternalError.because("Crosscheck crashed, which is a bug. Report it.")))
}

impl NamedCommand {
    fn in_the_arguments() -> Option<Self> {
        let name = std::env::args_os().skip(1).find(|argument| argument != "--json")?;
        let (usage_code, receipt) = match name.to_str()? {
            "check" | "quick" | "loop" => (RefusalCode::CliUsage, Some(RunReceipt::default())),
            "enforce" => (RefusalCode::EnforceUsage, Some(RunReceipt::of_enforce())),
            "snapshot" | "decision-bundle" | "verify-bundle-signature" => (RefusalCode::CliUsage, None),
            "activate" => (RefusalCode::BootstrapUsage, None),
            "crossing" => (RefusalCode::CrossingUsage, None),
            "compare" => (RefusalCode::CompareUsage, None),
            "validate-registry" => (RefusalCode::ValidateRegistryUsage, None),
            _ => return None,
        };
        Some(Self { usage_code, receipt })
    }
}
