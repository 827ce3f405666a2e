//! The draft of a published comment, and the job summary, which adds the output behind each concern.

use std::fmt::Write;

use url::Url;

use super::concern::Concern;
use super::excerpt;
use super::model::ReportModel;
use super::review::{Writer, fence_for};
use crate::contract::Marker;
use crate::support::secrets::Screen;

const MOST_OUTPUTS: usize = 10;

/// `run` is the address at which the full report can be found.
pub(crate) fn draft(model: &ReportModel<'_>, screen: &Screen, run: Option<&Url>) -> String {
    let ReportModel { manifest, receipt, .. } = model;
    let writer = Writer { screen: Some(screen) };
    let mut out = format!("{}\n### Crosscheck: {}\n{}", Marker::of(receipt), receipt.verdict, writer.model(model));
    let report = match run {
        Some(address) => format!("The full report is with [the run](<{address}>)."),
        None => format!("The full report is with the verifier, {}.", writer.quote(&manifest.session.verifier_id)),
    };
    let purpose = writer.quote(&manifest.intent);
    let _ = writeln!(
        out,
        "\n<sub>Purpose: {purpose}. {report} This comment is a notice; the signed receipt is the proof.</sub>\n"
    );
    out + &Marker::time_stamp(&manifest.session.finished_at) + "\n"
}

pub(crate) fn job_summary(model: &ReportModel<'_>) -> String {
    let writer = Writer { screen: None };
    let mut out = format!("## Crosscheck: {}\n\n{}", model.receipt.verdict, writer.model(model));
    for concern in model.concerns().iter().chain(&model.advisory_concerns()).take(MOST_OUTPUTS) {
        let Some(lines) = output_behind(concern, model) else { continue };
        let fence = fence_for(&lines, 3);
        let _ = write!(out, "\n**{}**\n\n{fence}text\n{lines}\n{fence}\n", writer.prose(&concern.cause()));
    }
    out
}

fn output_behind(concern: &Concern<'_>, model: &ReportModel<'_>) -> Option<String> {
    Some(excerpt::of(model.artifact(concern.evidence()?)?, model.evidence_root)?.join("\n"))
}
