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

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use crosscheck::state::{Refusal, RefusalCode, RunReceipt};
use serde::Serialize;

/// The status of a run that gave no result.
const REFUSED: u8 = 3;

/// Each command, the code for its wrong flags, and whether it leaves a receipt.
const COMMANDS: [(&str, RefusalCode, bool); 10] = [
    ("check", RefusalCode::CliUsage, true),
    ("quick", RefusalCode::CliUsage, true),
    ("loop", RefusalCode::CliUsage, true),
    ("enforce", RefusalCode::EnforceUsage, true),
    ("activate", RefusalCode::BootstrapUsage, false),
    ("crossing", RefusalCode::CrossingUsage, false),
    ("compare", RefusalCode::CompareUsage, false),
    ("decision-bundle", RefusalCode::CliUsage, false),
    ("verify-bundle-signature", RefusalCode::CliUsage, false),
    ("validate-registry", RefusalCode::ValidateRegistryUsage, false),
];

#[derive(Subcommand)]
pub(super) enum Command {
    /// Check that an agent's tool calls really changed the stores
    #[command(after_help = "Exit status: 0 trusted, 1 not trusted, 2 unknown, 3 no certificate.")]
    Check(flags::CheckFlags),
    /// Take a first look at an agent's raw log, with no registry
    #[command(hide = true)]
    Quick(quick::Arguments),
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

/// The exit status, or why there is no result.
type Exit = Result<u8, Refusal>;

impl Command {
    pub(super) fn run(&self, json: bool) -> u8 {
        let exit = match self {
            Self::Check(flags) => check::run(flags),
            Self::Quick(arguments) => quick::run(arguments),
            Self::Activate(arguments) => activate::run(arguments),
            Self::Crossing(arguments) => activate::cross(arguments),
            Self::Loop(arguments) => history::run(arguments, json),
            Self::Enforce(arguments) => enforce::run(arguments),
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
    let (name, code, leaves_a_receipt) = command()?;
    let usage = usage.to_string();
    let fault = usage.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let refusal = code.because(format!("{}. See --help.", fault.split_whitespace().collect::<Vec<_>>().join(" ")));
    if leaves_a_receipt {
        let named = std::env::args_os().skip_while(|argument| argument != "--receipt-dir").nth(1);
        let receipt = if name == "enforce" { RunReceipt::of_enforce() } else { RunReceipt::default() };
        note_refusal(&refusal, &receipt, &PathBuf::from(named.unwrap_or_else(|| RunReceipt::FOLDER.into())));
    }
    Some(refuse(&refusal))
}

/// The status after a crash, if it happened in one of these commands.
pub(super) fn crashed() -> Option<u8> {
    command().map(|_| refuse(&RefusalCode::InternalError.because("Crosscheck crashed, which is a bug. Report it.")))
}

fn command() -> Option<(&'static str, RefusalCode, bool)> {
    let first = std::env::args_os().skip(1).find(|argument| argument != "--json")?;
    COMMANDS.into_iter().find(|(name, ..)| first == *name)
}

fn print(document: &impl Serialize) -> Result<(), Refusal> {
    print_with(|out| serde_json::to_writer(out, document).map_err(io::Error::from))
}

fn print_with(write: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>) -> Result<(), Refusal> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(RefusalCode::InternalError
            .because(format!("cannot print the result: {error}. Check where the output goes."))),
        _ => Ok(()),
    }
}

/// Prints a line on stderr, in one write.
fn tell(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// The first fault is the one to report, even if its receipt cannot be written either.
fn note_refusal(refusal: &Refusal, receipt: &RunReceipt, folder: &Path) {
    let _ = receipt.write(folder, Err(refusal.code()), REFUSED);
}

fn refuse(refusal: &Refusal) -> u8 {
    tell(refusal.envelope());
    REFUSED
}
