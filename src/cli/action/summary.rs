//! The job summary, in Markdown.

use crosscheck::text::{Inert, one_line};
use serde_json::Value;

use super::state::Printed;

const LAST_LINES: usize = 80;
const MOST_CHECKPOINTS: usize = 32;

pub(super) fn of_a_check(printed: &Printed) -> String {
    let (verdict, critical) = printed.verdicts().unwrap_or(("no verdict", "none"));
    let mut parts = vec![format!("## Crosscheck: `{verdict}`\n\nRelease-critical verdict: `{critical}`\n")];
    let lines: Vec<_> = printed.stderr.lines().collect();
    if printed.certificate.is_null() {
        parts.extend(lines.last().filter(|line| line.starts_with('{')).map(|envelope| verbatim([*envelope])));
    } else {
        let field = |label, pointer| format!("**{label}:** {}\n", Inert(&printed.text(pointer)));
        parts.extend([
            field("Summary", "/failureSpine/summary"),
            field("Next", "/evidenceCompleteness/nextActions/0/text"),
            table(["Seq", "Tool or effect", "Reason codes", "Action"], failing_steps(printed)),
            field("Witness coverage", "/evidenceCompleteness/witnessCoverage/supportLabel"),
            field("Witnesses asked", "/evidenceCompleteness/witnessCoverage/exercisedKinds"),
            table(["Checkpoint", "Steps", "Verdict"], checkpoints(printed)),
        ]);
    }
    let tail = verbatim(lines[lines.len().saturating_sub(LAST_LINES)..].iter().copied());
    parts.push(format!("<details><summary>The end of stderr</summary>\n\n{tail}\n</details>\n"));
    parts.join("\n")
}

fn failing_steps(printed: &Printed) -> Vec<[String; 4]> {
    let row = |item: &Value| {
        let mut place = item["id"].as_str()?.splitn(3, ':').skip(1);
        let seq = place.next().filter(|_| item["scope"] == "step" || item["scope"] == "effect")?;
        let step = printed.list("/steps").iter().find(|step| step["seq"].as_u64() == seq.parse().ok())?;
        let name = place.fold(plain(&step["toolId"]), |tool, effect| format!("{tool}: {effect}"));
        Some([seq.into(), name, plain(&item["reasonCodes"]), plain(&item["actionText"])])
    };
    printed.list("/evidenceCompleteness/remediationItems").iter().filter_map(row).collect()
}

fn checkpoints(printed: &Printed) -> Vec<[String; 3]> {
    let row = |checkpoint: &Value| {
        ["checkpointKey", "seqs", "verdict"].map(|key| plain(&checkpoint[key]).replace('\u{1f}', " / "))
    };
    printed.list("/checkpointVerdicts").iter().take(MOST_CHECKPOINTS).map(row).collect()
}

fn table<const N: usize>(columns: [&str; N], rows: Vec<[String; N]>) -> String {
    let head =
        if rows.is_empty() { String::new() } else { format!("| {} |\n|{}\n", columns.join(" | "), " --- |".repeat(N)) };
    rows.into_iter()
        .fold(head, |table, cells| table + "| " + &cells.map(|cell| Inert(&cell).to_string()).join(" | ") + " |\n")
}

pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// An indented block, which no text can close.
pub(super) fn verbatim<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().fold(String::new(), |block, line| block + "    " + &one_line(line) + "\n")
}
