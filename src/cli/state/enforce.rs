//! `crosscheck enforce`

use std::path::PathBuf;

use crosscheck::Unattended;
use crosscheck::state::{BaselineMode, Enforced, RefusalCode, RunReceipt, enforce};
use crosscheck::text::one_line;
use serde_json::json;

use super::check::{sealed, tell_verdict, with_a_receipt};
use super::flags::CheckFlags;
use super::{Exit, print, tell};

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

pub(super) fn run(Arguments { baseline, create_baseline, accept_drift, check: flags }: &Arguments) -> Exit {
    let mode = match (create_baseline, accept_drift) {
        (true, _) => BaselineMode::Create,
        (_, true) => BaselineMode::Accept,
        _ => BaselineMode::Compare,
    };
    let (certificate, status, enforced) =
        with_a_receipt(RunReceipt::of_enforce(), &flags.output.receipt_dir, |receipt| {
            let (certificate, status, beside) =
                sealed(flags, receipt, |check, _| Ok(check.registry.with_file_name("baseline.json")))?;
            let enforced = enforce(baseline.as_ref().unwrap_or(&beside), mode, &certificate, &Unattended)?;
            Ok((certificate, if matches!(enforced, Enforced::Drift(_)) { DRIFT } else { status }, enforced))
        })?;
    let mut result = match enforced {
        Enforced::Match => json!({ "result_status": "match", "decision_reason_code": "CHECK_MATCH" }),
        Enforced::Drift(_) => json!({ "result_status": "drift", "decision_reason_code": "DRIFT_DETECTED" }),
        Enforced::Established => json!({ "decision_reason_code": "BASELINE_ESTABLISHED" }),
        Enforced::Accepted => json!({ "decision_reason_code": null }),
    };
    result["workflow_id"] = certificate.workflow_id().into();
    print(&json!({ "schemaVersion": 2, "enforce": result }))?;
    tell_verdict(&certificate, flags.output.no_human_report);
    if let Enforced::Drift(differences) = enforced {
        tell("");
        differences.iter().take(MOST_SHOWN).for_each(|difference| tell(one_line(difference)));
        let fault = format!(
            "The result differs from the baseline ({} found). If that is meant, run with --accept-drift.",
            differences.len()
        );
        tell(RefusalCode::VerificationOutputLockMismatch.because(fault).envelope());
    }
    Ok(status)
}
