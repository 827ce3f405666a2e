//! `crosscheck loop`

use std::io::Write;
use std::num::NonZeroUsize;

use crosscheck::Unattended;
use crosscheck::state::{Certificate, History, Refusal, Remembered, RunReceipt};
use crosscheck::text::one_line;
use serde_json::json;

use super::check::{Certified, check_and_seal, with_a_receipt};
use super::flags::CheckFlags;
use super::streams::{Exit, Streams, print, print_message};

#[derive(clap::Args)]
#[command(after_help = "Exit status: as for `check`.")]
pub(in crate::cli) struct Arguments {
    /// How many runs to keep in ~/.crosscheck/runs
    #[arg(long, value_name = "N", default_value = "100")]
    max_history_runs: NonZeroUsize,
    #[command(flatten)]
    check: CheckFlags,
}

pub(super) fn run(Arguments { max_history_runs, check: flags }: &Arguments, json: bool) -> Exit {
    let found = with_a_receipt(RunReceipt::default(), &flags.output.receipt_dir, |receipt| {
        let history = History::of_this_user(*max_history_runs)?;
        check_and_seal(flags, receipt, |check, checked| history.add(checked, &check.registry, &Unattended))
    });
    if let Err(refusal) = &found
        && !json
    {
        let _ = Summary::of_a_refusal(refusal).print();
    }
    let Certified { certificate, status, extra: run } = found?;
    if json {
        print(&json!({ "verdict": certificate.truth(), "run": run }))?;
    } else {
        Summary::of_a_run(&certificate, &run).print()?;
    }
    certificate.budget().into_iter().for_each(print_message);
    if status != 0 && !flags.output.no_human_report {
        print_message(format_args!("\n{}", certificate.report()));
    }
    Ok(status)
}

/// The labelled lines that the command prints.
struct Summary {
    verdict: String,
    why: String,
    comparison: String,
    next_action: Option<String>,
    stored_run: String,
}

impl Summary {
    fn of_a_run(certificate: &Certificate, Remembered { movement, time, file, .. }: &Remembered) -> Self {
        Self {
            verdict: certificate.truth().to_string().replace('_', " ").to_uppercase(),
            why: certificate.headline().into(),
            comparison: movement.map_or_else(|| "no_anchor".into(), |movement| movement.to_string()),
            next_action: certificate.next_action().map(String::from),
            stored_run: format!("{time} workflowId={} path={}", certificate.workflow_id(), file.display()),
        }
    }

    fn of_a_refusal(refusal: &Refusal) -> Self {
        Self {
            verdict: "UNKNOWN".into(),
            why: refusal.to_string(),
            comparison: "no_anchor".into(),
            next_action: Some("Remove that cause, and run again.".into()),
            stored_run: "unavailable".into(),
        }
    }

    fn print(&self) -> Result<(), Refusal> {
        let line = |label: &str, value: &str| format!("{label}: {}", one_line(value));
        let mut lines = vec![
            line("VERDICT", &self.verdict),
            line("WHY", &self.why),
            line("LOCAL_REGRESSION_COMPARE", &self.comparison),
        ];
        lines.extend(self.next_action.as_ref().map(|action| line("NEXT_ACTION", action)));
        lines.push(line("RUN_REF", &self.stored_run));
        Streams::standard(|streams| streams.print_with(|out| out.write_all(lines.join("\n").as_bytes())))
    }
}
