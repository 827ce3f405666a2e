//! Flags that several state commands take.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use crosscheck::state::{Bundles, Certificate, Eventual, Refusal, RefusalCode, RunReceipt, Scope, StateCheck, Truth};

#[derive(Args)]
pub(super) struct DatabaseFlags {
    /// A SQLite file, or a postgres:// or mysql:// URL
    #[arg(long, visible_alias = "postgres-url", value_name = "DATABASE")]
    db: Option<String>,
    /// The variable that holds it, so that no command line shows a password
    #[arg(long, value_name = "NAME", conflicts_with = "db")]
    db_env: Option<String>,
}

impl DatabaseFlags {
    pub(super) fn given(&self, usage: RefusalCode) -> Result<Option<String>, Refusal> {
        let Some(name) = &self.db_env else { return Ok(self.db.clone()) };
        let value = std::env::var(name).ok().filter(|value| !value.is_empty());
        value.map(Some).ok_or_else(|| usage.because(format!("{name} is not set. Set it to the database's URL.")))
    }

    pub(super) fn required(&self, usage: RefusalCode) -> Result<String, Refusal> {
        self.given(usage)?.ok_or_else(|| usage.because("There is no database. Name one with --db."))
    }
}

#[derive(Args)]
pub(super) struct ScopeFlags {
    /// Only these tables are the agent's
    #[arg(long, value_name = "TABLE", value_delimiter = ',', num_args = 1..)]
    tables: Vec<String>,
    /// Changes here are not the agent's
    #[arg(long, value_name = "TABLE[.COLUMN]", value_delimiter = ',', num_args = 1..)]
    ignore: Vec<String>,
}

impl ScopeFlags {
    pub(super) fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        scope.tables.clone_from(&self.tables);
        scope.ignore.clone_from(&self.ignore);
        scope
    }
}

#[derive(Args)]
pub(super) struct BeforeFlags {
    /// A snapshot from before the run, so that every change must have a call
    #[arg(long, value_name = "FILE")]
    pub(super) before: Option<PathBuf>,
    #[command(flatten)]
    pub(super) scope: ScopeFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// Leave the report out of stderr and the bundle
    #[arg(long)]
    pub(super) no_human_report: bool,
    /// Where the run's receipt goes
    #[arg(long, value_name = "DIR", default_value = RunReceipt::FOLDER)]
    pub(super) receipt_dir: PathBuf,
    /// Write a decision bundle: the certificate and what a decision on it needs
    #[arg(long, visible_alias = "write-decision-bundle", value_name = "DIR")]
    proof: Option<PathBuf>,
    /// An attestation to copy into it
    #[arg(long, value_name = "FILE")]
    decision_attestation: Option<PathBuf>,
    /// A next action to copy into it
    #[arg(long, value_name = "FILE")]
    decision_next_action: Option<PathBuf>,
    /// Sign each bundle with this key
    #[arg(long, value_name = "FILE")]
    sign_ed25519_private_key: Option<PathBuf>,
}

impl OutputFlags {
    pub(super) fn bundles(&self, run: Option<PathBuf>) -> Bundles {
        let mut bundles = Bundles::default();
        bundles.decision.clone_from(&self.proof);
        bundles.attestation.clone_from(&self.decision_attestation);
        bundles.next_action.clone_from(&self.decision_next_action);
        bundles.key.clone_from(&self.sign_ed25519_private_key);
        bundles.run = run;
        bundles.without_report = self.no_human_report;
        bundles
    }
}

#[derive(Args)]
pub(in crate::cli) struct CheckFlags {
    /// The workflow whose calls are checked
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new(), required_unless_present = "capture")]
    workflow_id: Option<String>,
    /// The tool calls, one JSON object a line
    #[arg(long, value_name = "FILE", required_unless_present_any = ["project", "capture"])]
    events: Option<PathBuf>,
    /// An agent's raw log, instead of --events
    #[arg(long, value_name = "FILE", conflicts_with_all = ["events", "langgraph_checkpoint_trust"])]
    capture: Option<PathBuf>,
    /// What each tool's call claims about a store
    #[arg(long, value_name = "FILE", required_unless_present = "project")]
    registry: Option<PathBuf>,
    /// Take the events, the registry and any budget from DIR/agentskeptic/
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    before: BeforeFlags,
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
    #[command(flatten)]
    pub(super) output: OutputFlags,
    /// Write a run bundle: the events and each step's status
    #[arg(long, value_name = "DIR")]
    write_run_bundle: Option<PathBuf>,
}

impl CheckFlags {
    pub(super) fn state_check(&self) -> Result<StateCheck, Refusal> {
        let in_project = |name| self.project.as_ref().map(|project| project.join("agentskeptic").join(name));
        let file = |given: Option<&PathBuf>, name| given.cloned().or_else(|| in_project(name)).unwrap_or_default();
        let mut check = StateCheck::new(
            self.workflow_id.as_deref().unwrap_or(StateCheck::CAPTURE),
            file(self.capture.as_ref().or(self.events.as_ref()), "events.ndjson"),
            file(self.registry.as_ref(), "tools.json"),
        );
        check.is_a_capture = self.capture.is_some();
        check.database = self.database.given(RefusalCode::CliUsage)?;
        check.before.clone_from(&self.before.before);
        check.scope = self.before.scope.scope();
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

    pub(super) fn bundles(&self) -> Bundles {
        self.output.bundles(self.write_run_bundle.clone())
    }

    fn eventual(&self) -> Result<Option<Eventual>, Refusal> {
        let milliseconds = |text: &str| {
            let fault =
                |_| RefusalCode::VerificationPolicyInvalid.because(format!("{text} is not a whole number of ms."));
            text.parse().map(Duration::from_millis).map_err(fault)
        };
        match (self.consistency.as_str(), &self.verification_window_ms, &self.poll_interval_ms) {
            ("strong", None, None) => Ok(None),
            ("eventual", Some(window), Some(interval)) => {
                Eventual::new(milliseconds(window)?, milliseconds(interval)?).map(Some)
            }
            _ => {
                let flags = "--consistency eventual, --verification-window-ms and --poll-interval-ms";
                Err(RefusalCode::CliUsage.because(format!("Give {flags} together, or none of them.")))
            }
        }
    }

    /// Whether a budget is enforced and is not met.
    pub(super) fn misses_its_budget(&self, certificate: &Certificate) -> bool {
        self.enforce_coverage_budget && certificate.budget().is_some_and(|budget| !budget.is_met())
    }

    pub(super) fn status(&self, certificate: &Certificate) -> u8 {
        if certificate.truth() == Truth::Trusted {
            self.misses_its_budget(certificate).into()
        } else {
            certificate.truth().status()
        }
    }
}
