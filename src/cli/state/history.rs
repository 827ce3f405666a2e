//! `crosscheck loop`

use std::io::Write;
use std::num::NonZeroUsize;

use crosscheck::Unattended;
use crosscheck::state::{Certificate, History, Refusal, Remembered, RunReceipt};
use crosscheck::text::one_line;
use serde_json::json;

use super::check::{sealed, with_a_receipt};
use super::flags::CheckFlags;
use super::streams::{Exit, Streams, print, tell};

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
        sealed(flags, receipt, |check, checked| history.add(checked, &check.registry, &Unattended))
    });
    let (certificate, status, run) = found.inspect_err(|refusal| {
        let _ = (!json).then(|| print_lines(&of_a_refusal(refusal)));
    })?;
    if json {
        print(&json!({ "verdict": certificate.truth(), "run": run }))?;
    } else {
        print_lines(&of_a_run(&certificate, &run))?;
    }
    certificate.budget().into_iter().for_each(tell);
    if status != 0 && !flags.output.no_human_report {
        tell(format_args!("\n{}", certificate.report()));
    }
    Ok(status)
}

fn of_a_run(certificate: &Certificate, Remembered { movement, time, file, .. }: &Remembered) -> [Option<String>; 5] {
    [
        Some(certificate.truth().to_string().replace('_', " ").to_uppercase()),
        Some(certificate.headline().into()),
        Some(movement.map_or_else(|| "no_anchor".into(), |movement| movement.to_string())),
        certificate.next_action().map(String::from),
        Some(format!("{time} workflowId={} path={}", certificate.workflow_id(), file.display())),
    ]
}

fn of_a_refusal(refusal: &Refusal) -> [Option<String>; 5] {
    ["UNKNOWN", &refusal.to_string(), "no_anchor", "Remove that cause, and run again.", "unavailable"]
        .map(|text| Some(text.into()))
}

fn print_lines(values: &[Option<String>; 5]) -> Result<(), Refusal> {
    let labels = ["VERDICT", "WHY", "LOCAL_REGRESSION_COMPARE", "NEXT_ACTION", "RUN_REF"];
    let lines =
        labels.iter().zip(values).filter_map(|(label, value)| Some(format!("{label}: {}", one_line(value.as_ref()?))));
    let text = lines.collect::<Vec<_>>().join("\n");
    Streams::standard(|streams| streams.print_with(|out| out.write_all(text.as_bytes())))
}
