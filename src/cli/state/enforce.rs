//! `crosscheck enforce`

use std::path::PathBuf;

use crosscheck::Unattended;
use crosscheck::state::{BaselineMode, Enforced, PendingBaseline, Refusal, RefusalCode, RunReceipt};
use crosscheck::text::one_line;
use serde_json::json;

use super::check::{Certified, Checked, check_and_seal, verdict, with_a_receipt};
use super::flags::CheckFlags;
use super::streams::Streams;

const DRIFT: u8 = 4;
const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 4 if the result differs from the baseline, else as for `check`.")]
pub(in crate::cli) struct Arguments {
    /// The accepted results, which you commit [default: baseline.json beside the registry]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record this workflow's first result
    #[arg(long, conflicts_with = "accept_drift")]
    create_baseline: bool,
    /// Replace its recorded result with this one
    #[arg(long)]
    accept_drift: bool,
    #[command(flatten)]
    check: CheckFlags,
}

pub(super) fn run(
    Arguments { baseline, create_baseline, accept_drift, check: flags }: &Arguments,
    streams: &mut Streams<'_>,
) -> Result<Checked, Refusal> {
    let mode = match (create_baseline, accept_drift) {
        (true, _) => BaselineMode::Create,
        (_, true) => BaselineMode::Accept,
        _ => BaselineMode::Compare,
    };
    let work = |receipt: &mut RunReceipt| {
        let Certified { certificate, status, extra: default_file } =
            check_and_seal(flags, receipt, |check, _| Ok(check.registry.with_file_name("baseline.json")))?;
        let pending =
            PendingBaseline::new(baseline.as_ref().unwrap_or(&default_file), mode, &certificate, &Unattended)?;
        let status = if matches!(pending.outcome(), Enforced::Drift(_)) { DRIFT } else { status };
        Ok(Certified { certificate, status, extra: pending })
    };
    let Certified { certificate, status, extra: pending } =
        with_a_receipt(RunReceipt::of_enforce(), &flags.output.receipt_dir, work)?;
    let mut result = match pending.outcome() {
        Enforced::Match => json!({ "result_status": "match", "decision_reason_code": "CHECK_MATCH" }),
        Enforced::Drift(_) => json!({ "result_status": "drift", "decision_reason_code": "DRIFT_DETECTED" }),
        Enforced::Established => json!({ "decision_reason_code": "BASELINE_ESTABLISHED" }),
        Enforced::Accepted => json!({ "decision_reason_code": null }),
    };
    result["workflow_id"] = certificate.workflow_id().into();
    streams.print(&json!({ "schemaVersion": 2, "enforce": result }))?;
    // The baseline changes last, so that a run which exits 3 leaves it as it was.
    let enforced = pending.commit()?;
    streams.print_message(verdict(&certificate, flags.output.no_human_report));
    if let Enforced::Drift(differences) = enforced {
        streams.print_message("");
        differences.iter().take(MOST_SHOWN).for_each(|difference| streams.print_message(one_line(difference)));
        let fault = format!(
            "The result differs from the baseline ({} found). If that is meant, run with --accept-drift.",
            differences.len()
        );
        streams.print_message(RefusalCode::VerificationOutputLockMismatch.because(fault).envelope());
    }
    Ok(Checked { violates_a_policy: status == DRIFT || flags.misses_its_budget(&certificate), certificate, status })
}
