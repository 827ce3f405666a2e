//! The output of the No Mistakes pipeline. It is the producer's own claim: unsigned, with no time and no counts.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Handoff;
use crate::contract::{Id, Text};
use crate::support::error::{ErrorKind, Result};
use crate::support::input::{SETTINGS_MIB, Source};
use crate::support::paths;

/// The pipeline reports success even if it skips one of these steps, so each must be seen to have completed.
const RELIED_ON: [&str; 4] = ["review", "test", "push", "pr"];
const SHORT_HEAD: usize = 8;

#[derive(Deserialize)]
struct Output {
    outcome: Option<String>,
    run: Option<PipelineRun>,
    gate: Option<Value>,
    error: Option<Value>,
    #[serde(default)]
    fixes: Vec<Fix>,
    branch_sync: Option<BranchSync>,
}

#[derive(Deserialize)]
struct BranchSync {
    pipeline: Option<PipelineBranch>,
}

#[derive(Deserialize)]
struct PipelineBranch {
    current_head: Option<String>,
}

#[derive(Deserialize)]
struct PipelineRun {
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
    /// Makes a handoff from the pipeline's output, if that is a plain `checks-passed` for this commit.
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
        let run = output.accepted_run().map_err(|fault| {
            ErrorKind::Unaccepted
                .because(format!("{}: {fault}", source.name), "Take the pipeline to a plain `checks-passed` first")
        })?;

        let branch = output.branch_sync.as_ref().and_then(|sync| sync.pipeline.as_ref());
        let branch_head = branch.and_then(|branch| branch.current_head.as_deref());
        let full = run.head_sha.as_deref().into_iter().chain(branch_head);
        let short = Some(&*run.head).filter(|head| head.len() < SHORT_HEAD || !commit.starts_with(head));
        if let Some(head) = full.filter(|head| *head != commit).chain(short).next() {
            let cause = format!("the pipeline's head is {head}, and the target's is {commit}");
            return Err(
                ErrorKind::Stale.because(cause, "Check out the pipeline's head, which has its rebase and its fixes")
            );
        }

        let mut risks = Vec::new();
        for step in run.steps.iter().filter(|step| step.status == "skipped") {
            risks.push(format!("The pipeline skipped its {} step.", step.step));
        }
        for fix in &output.fixes {
            risks.push(format!("The pipeline's {} step changed the work: {}", fix.step, fix.summary));
        }
        if run.findings.contains("awaiting") {
            risks.push(format!("The pipeline's findings: {}.", run.findings));
        }
        Ok(Self {
            producer: Id::resembling(&format!("no-mistakes-{}", run.id)),
            revision: Some(Text::known(commit)),
            receipts: Some(paths::resolve(file)?).into_iter().filter(|real| real.is_file()).collect(),
            risks: risks.into_iter().map(Text::known).collect(),
            ..Self::default()
        })
    }
}

impl Output {
    fn accepted_run(&self) -> Result<&PipelineRun, String> {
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
        let unfinished = run.steps.iter().find(|step| !allowed(&step.step).contains(&&*step.status));
        let missing = RELIED_ON.iter().chain(&["ci"]).find(|name| run.steps.iter().all(|step| step.step != **name));
        if !["running", "completed"].contains(&&*run.status) {
            Err(format!("the run is `{}`", run.status))
        } else if let Some(Step { step, status }) = unfinished {
            Err(format!("its {step} step is `{status}`"))
        } else if let Some(name) = missing {
            Err(format!("it has no {name} step"))
        } else if !run.automatic_skips.is_null() && run.automatic_skips != Value::Array(Vec::new()) {
            Err("steps were skipped for lack of a provider".into())
        } else {
            Ok(run)
        }
    }
}
