//! The output of the No Mistakes pipeline. It is the producer's own claim: unsigned, with no time and no counts.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Handoff;
use crate::contract::{Id, Text};
use crate::support::error::{ErrorKind, Result};
use crate::support::input::{SETTINGS_MIB, Source};
use crate::support::paths;

/// Skipping one of these still ends in success there.
const RELIED_ON: [&str; 4] = ["review", "test", "push", "pr"];
const SHORT_HEAD: usize = 8;

#[derive(Deserialize)]
struct Output {
    outcome: Option<String>,
    run: Option<Run>,
    gate: Option<Value>,
    error: Option<Value>,
    #[serde(default)]
    fixes: Vec<Fix>,
    #[serde(default)]
    branch_sync: Value,
}

#[derive(Deserialize)]
struct Run {
    id: String,
    status: String,
    head: String,
    head_sha: Option<String>,
    #[serde(default)]
    findings: String,
    steps: Vec<Step>,
    #[serde(default)]
    automatic_skips: Value,
}

#[derive(Deserialize)]
struct Step {
    step: String,
    status: String,
}

#[derive(Deserialize)]
struct Fix {
    step: String,
    summary: String,
}

impl Handoff {
    /// Accepts only a sound `checks-passed` for this commit.
    pub(crate) fn of_no_mistakes(file: &Path, commit: &str) -> Result<Self> {
        let source = Source::read(file, SETTINGS_MIB)?;
        let text = source.with_plain_line_ends();
        let text = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let unreadable = |fault: &dyn std::fmt::Display| {
            let cause = format!("{} is not the pipeline's output: {fault}", source.name);
            ErrorKind::Input.because(cause, "Save all that `no-mistakes axi run` or `respond` prints on stdout")
        };
        let document: Value = toon_format::decode_strict(&text).map_err(|error| unreadable(&error))?;
        let output: Output = serde_path_to_error::deserialize(document).map_err(|error| unreadable(&error))?;
        let run = output.sound_run().map_err(|fault| {
            ErrorKind::Unaccepted
                .because(format!("{}: {fault}", source.name), "Take the pipeline to a plain `checks-passed` first")
        })?;

        let full =
            [run.head_sha.as_deref(), output.branch_sync["pipeline"]["current_head"].as_str()].into_iter().flatten();
        let short = Some(&*run.head).filter(|head| head.len() < SHORT_HEAD || !commit.starts_with(head));
        if let Some(head) = full.filter(|head| *head != commit).chain(short).next() {
            let cause = format!("the pipeline's head is {head}, and the target's is {commit}");
            return Err(
                ErrorKind::Stale.because(cause, "Check out the pipeline's head, which has its rebase and its fixes")
            );
        }

        let skipped = run.steps.iter().filter(|step| step.status == "skipped");
        let risks = (skipped.map(|step| format!("The pipeline skipped its {} step.", step.step)))
            .chain(
                output
                    .fixes
                    .iter()
                    .map(|fix| format!("The pipeline's {} step changed the work: {}", fix.step, fix.summary)),
            )
            .chain(run.findings.contains("awaiting").then(|| format!("The pipeline's findings: {}.", run.findings)));
        Ok(Self {
            producer: Id::resembling(&format!("no-mistakes-{}", run.id)),
            revision: Some(Text::known(commit)),
            receipts: Some(paths::resolve(file)?).into_iter().filter(|real| real.is_file()).collect(),
            risks: risks.map(Text::known).collect(),
            ..Self::default()
        })
    }
}

impl Output {
    fn sound_run(&self) -> Result<&Run, String> {
        let run = match (self.outcome.as_deref(), &self.run) {
            _ if self.error.is_some() => return Err("the pipeline reports an error".into()),
            _ if self.gate.is_some() => return Err("the run is waiting at a gate".into()),
            (None, _) => return Err("there is no outcome, which `axi status` never prints for such a run".into()),
            (Some("checks-passed"), run) => run.as_ref().ok_or("there is no run of this branch")?,
            (Some(other), _) => return Err(format!("the outcome is `{other}`")),
        };
        let allowed = |step: &str| match step {
            "ci" => &["running", "completed"][..],
            _ if RELIED_ON.contains(&step) => &["completed"],
            _ => &["completed", "skipped"],
        };
        if !["running", "completed"].contains(&&*run.status) {
            Err(format!("the run is `{}`", run.status))
        } else if let Some(Step { step, status }) =
            run.steps.iter().find(|step| !allowed(&step.step).contains(&&*step.status))
        {
            Err(format!("its {step} step is `{status}`"))
        } else if let Some(name) =
            RELIED_ON.iter().chain(&["ci"]).find(|name| run.steps.iter().all(|step| step.step != **name))
        {
            Err(format!("it has no {name} step"))
        } else if !run.automatic_skips.is_null() && run.automatic_skips != Value::Array(Vec::new()) {
            Err("steps were skipped for lack of a provider".into())
        } else {
            Ok(run)
        }
    }
}
