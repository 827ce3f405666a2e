//! The job summary, in Markdown.

use std::fmt::Write;

use crosscheck::state::Truth;
use crosscheck::text::{Inert, one_line};
use serde_json::Value;

const LAST_LINES: usize = 80;
const MOST_CHECKPOINTS: usize = 32;

/// What a state check's step shows.
pub(super) struct CheckOutput {
    /// The verdict, and the one on the critical tools.
    pub(super) verdicts: Option<(Truth, Truth)>,
    /// The certificate, or null if none was printed.
    pub(super) certificate: Value,
    pub(super) stderr: String,
}

impl CheckOutput {
    pub(super) fn text(&self, pointer: &str) -> String {
        self.certificate.pointer(pointer).map(plain).unwrap_or_default()
    }

    pub(super) fn list(&self, pointer: &str) -> &[Value] {
        self.certificate.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn of_a_check(output: &CheckOutput) -> String {
    let (verdict, critical) = output.verdicts.map_or_else(
        || ("no verdict".into(), "none".into()),
        |(verdict, critical)| (verdict.to_string(), critical.to_string()),
    );
    let mut parts = vec![format!("## Crosscheck: `{verdict}`\n\nRelease-critical verdict: `{critical}`\n")];
    let lines: Vec<_> = output.stderr.lines().collect();
    if output.certificate.is_null() {
        parts.extend(lines.last().filter(|line| line.starts_with('{')).map(|envelope| verbatim([*envelope])));
    } else {
        let field = |label, pointer| format!("**{label}:** {}\n", Inert(&output.text(pointer)));
        parts.extend([
            field("Summary", "/failureSpine/summary"),
            field("Next", "/evidenceCompleteness/nextActions/0/text"),
            table(["Seq", "Tool or effect", "Reason codes", "Action"], failing_steps(output)),
            field("Witness coverage", "/evidenceCompleteness/witnessCoverage/supportLabel"),
            field("Witnesses asked", "/evidenceCompleteness/witnessCoverage/exercisedKinds"),
            table(["Checkpoint", "Steps", "Verdict"], checkpoints(output)),
        ]);
    }
    let tail = verbatim(lines[lines.len().saturating_sub(LAST_LINES)..].iter().copied());
    parts.push(format!("<details><summary>The end of stderr</summary>\n\n{tail}\n</details>\n"));
    parts.join("\n")
}

fn failing_steps(output: &CheckOutput) -> Vec<[String; 4]> {
    let row = |item: &Value| {
        let mut place = item["id"].as_str()?.splitn(3, ':').skip(1);
        let seq = place.next().filter(|_| item["scope"] == "step" || item["scope"] == "effect")?;
        let step = output.list("/steps").iter().find(|step| step["seq"].as_u64() == seq.parse().ok())?;
        let name = place.fold(plain(&step["toolId"]), |tool, effect| format!("{tool}: {effect}"));
        Some([seq.into(), name, plain(&item["reasonCodes"]), plain(&item["actionText"])])
    };
    output.list("/evidenceCompleteness/remediationItems").iter().filter_map(row).collect()
}

fn checkpoints(output: &CheckOutput) -> Vec<[String; 3]> {
    let row = |checkpoint: &Value| {
        ["checkpointKey", "seqs", "verdict"].map(|key| plain(&checkpoint[key]).replace('\u{1f}', " / "))
    };
    output.list("/checkpointVerdicts").iter().take(MOST_CHECKPOINTS).map(row).collect()
}

fn table<const N: usize>(columns: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = format!("| {} |\n|{}\n", columns.join(" | "), " --- |".repeat(N));
    for cells in rows {
        let _ = writeln!(table, "| {} |", cells.map(|cell| Inert(&cell).to_string()).join(" | "));
    }
    table
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Returns the lines as an indented block, which no text can close.
pub(super) fn verbatim<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().fold(String::new(), |block, line| block + "    " + &one_line(line) + "\n")
}
