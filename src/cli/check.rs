//! `crosscheck check` and `validate-registry`. They have exit statuses and an error format of their own.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use crosscheck::Unattended;
use crosscheck::state::{
    Certificate, Eventual, Refusal, RefusalCode, RunReceipt, StateCheck, Truth, validate_registry,
};
use crosscheck::text::one_line;
use serde::Serialize;

/// The status of a run that gave no certificate.
const REFUSED: u8 = 3;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 trusted, 1 not trusted, 2 unknown, 3 no certificate.")]
pub(super) struct Arguments {
    /// The workflow whose calls are checked
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    workflow_id: String,
    /// The tool calls, one JSON object a line
    #[arg(long, value_name = "FILE", required_unless_present = "project")]
    events: Option<PathBuf>,
    /// What each tool's call claims about a store
    #[arg(long, value_name = "FILE", required_unless_present = "project")]
    registry: Option<PathBuf>,
    /// Take the events, the registry and any budget from DIR/agentskeptic/
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// A SQLite file, or a postgres:// or mysql:// URL
    #[arg(long, visible_alias = "postgres-url", value_name = "DATABASE")]
    db: Option<String>,
    /// Read once, or again until the window has passed
    #[arg(long, value_name = "MODE", value_parser = ["strong", "eventual"], default_value = "strong")]
    consistency: String,
    /// How long `eventual` waits in all
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    verification_window_ms: Option<String>,
    /// How long `eventual` waits between readings
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    poll_interval_ms: Option<String>,
    /// The kinds of store that must agree
    #[arg(long, value_name = "FILE")]
    coverage_budget: Option<PathBuf>,
    /// Exit 1 instead of 0 when the budget is not met
    #[arg(long)]
    enforce_coverage_budget: bool,
    /// Require version 3 events, and judge each LangGraph checkpoint
    #[arg(long)]
    langgraph_checkpoint_trust: bool,
    /// Print only the machine lines on stderr
    #[arg(long)]
    no_human_report: bool,
    /// Where the run's receipt goes
    #[arg(long, value_name = "DIR", default_value = RunReceipt::FOLDER)]
    receipt_dir: PathBuf,
}

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 valid, 1 not valid, 3 no result.")]
pub(super) struct RegistryArguments {
    /// The registry
    #[arg(long, value_name = "FILE")]
    registry: PathBuf,
    /// Also resolve each call of these events
    #[arg(long, value_name = "FILE", requires = "workflow_id")]
    events: Option<PathBuf>,
    /// The workflow whose calls are resolved
    #[arg(long, value_name = "ID", requires = "events")]
    workflow_id: Option<String>,
}

impl Arguments {
    fn state_check(&self) -> Result<StateCheck, Refusal> {
        let in_project = |name| self.project.as_ref().map(|project| project.join("agentskeptic").join(name));
        let file = |given: &Option<PathBuf>, name| given.clone().or_else(|| in_project(name)).unwrap_or_default();
        let mut check =
            StateCheck::new(&self.workflow_id, file(&self.events, "events.ndjson"), file(&self.registry, "tools.json"));
        check.database.clone_from(&self.db);
        check.eventual = self.eventual()?;
        check.by_checkpoint = self.langgraph_checkpoint_trust;
        check.coverage_budget =
            self.coverage_budget.clone().or_else(|| in_project("coverage-budget.json").filter(|file| file.exists()));
        if self.enforce_coverage_budget && check.coverage_budget.is_none() {
            return Err(
                RefusalCode::CliUsage.because("There is no budget to enforce. Name one with --coverage-budget.")
            );
        }
        Ok(check)
    }

    fn eventual(&self) -> Result<Option<Eventual>, Refusal> {
        let milliseconds = |text: &str| {
            let fault =
                |_| RefusalCode::VerificationPolicyInvalid.because(format!("{text} is not a whole number of ms."));
            text.parse().map(Duration::from_millis).map_err(fault)
        };
        match (self.consistency.as_str(), &self.verification_window_ms, &self.poll_interval_ms) {
            ("strong", None, None) => Ok(None),
            ("eventual", Some(window), Some(interval)) => Eventual::new(milliseconds(window)?, milliseconds(interval)?).map(Some),
            _ => Err(RefusalCode::CliUsage.because(
                "Give --consistency eventual, --verification-window-ms and --poll-interval-ms together, or none of them.",
            )),
        }
    }

    fn status(&self, certificate: &Certificate) -> u8 {
        let falls_short = self.enforce_coverage_budget && certificate.budget().is_some_and(|budget| !budget.is_met());
        match certificate.truth() {
            Truth::Trusted => falls_short.into(),
            Truth::NotTrusted => 1,
            Truth::Unknown => 2,
        }
    }
}

pub(super) fn run(arguments: &Arguments) -> u8 {
    let mut receipt = RunReceipt::default();
    let certificate = match arguments.state_check().and_then(|check| check.run_noting(&mut receipt, &Unattended)) {
        Ok(certificate) => certificate,
        Err(refusal) => return abort(&refusal, &receipt, &arguments.receipt_dir),
    };
    let status = arguments.status(&certificate);
    if let Err(refusal) =
        receipt.write(&arguments.receipt_dir, Ok(certificate.truth()), status).and_then(|()| print(&certificate))
    {
        return refuse(&refusal);
    }
    let mut lines = vec![
        format!("truth_check_verdict: {}", certificate.truth()),
        format!("release_critical_truth_check_verdict: {}", certificate.critical_truth()),
    ];
    lines.extend(certificate.budget().map(ToString::to_string));
    lines.extend((!arguments.no_human_report).then(|| format!("\n{}", certificate.report())));
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
    status
}

pub(super) fn run_on_a_registry(arguments: &RegistryArguments) -> u8 {
    let calls = arguments.events.as_deref().zip(arguments.workflow_id.as_deref());
    match validate_registry(&arguments.registry, calls).and_then(|report| print(&report).map(|()| report)) {
        Ok(report) => {
            let _ = report.issues().try_for_each(|issue| writeln!(io::stderr(), "{}", one_line(issue)));
            (!report.is_valid()).into()
        }
        Err(refusal) => refuse(&refusal),
    }
}

/// Refuses flags that did not parse, if they belong to one of these commands.
pub(super) fn misused(usage: &clap::Error) -> Option<u8> {
    let usage = usage.to_string();
    let fault = usage.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let message = format!("{}. See --help.", fault.split_whitespace().collect::<Vec<_>>().join(" "));
    match command()?.as_str() {
        "check" => {
            let named = std::env::args_os().skip_while(|argument| argument != "--receipt-dir").nth(1);
            let folder = PathBuf::from(named.unwrap_or_else(|| RunReceipt::FOLDER.into()));
            Some(abort(&RefusalCode::CliUsage.because(message), &RunReceipt::default(), &folder))
        }
        _ => Some(refuse(&RefusalCode::ValidateRegistryUsage.because(message))),
    }
}

/// The status after a crash, if it happened in one of these commands.
pub(super) fn crashed() -> Option<u8> {
    command().map(|_| refuse(&RefusalCode::InternalError.because("Crosscheck crashed, which is a bug. Report it.")))
}

fn command() -> Option<String> {
    let first = std::env::args_os().skip(1).find(|argument| argument != "--json")?.into_string().ok();
    first.filter(|name| name == "check" || name == "validate-registry")
}

fn print(document: &impl Serialize) -> Result<(), Refusal> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let printed = serde_json::to_writer(&mut out, document).map_err(io::Error::from);
    match printed.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(RefusalCode::InternalError
            .because(format!("cannot print the result: {error}. Check where the output goes."))),
        _ => Ok(()),
    }
}

fn abort(refusal: &Refusal, receipt: &RunReceipt, folder: &std::path::Path) -> u8 {
    // The first fault is the one to report, even if its receipt cannot be written either.
    let _ = receipt.write(folder, Err(refusal.code()), REFUSED);
    refuse(refusal)
}

fn refuse(refusal: &Refusal) -> u8 {
    let _ = writeln!(io::stderr(), "{}", refusal.envelope());
    REFUSED
}
