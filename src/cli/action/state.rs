//! The modes `check` and `enforce`.

use std::collections::BTreeSet;
use std::fs::{self, File};

use crosscheck::Result;
use crosscheck::state::{Certificate, Truth};
use serde_json::Value;

use super::runner::{Conclusion, Runner, failed, input, is_on, wrong};
use super::summary::{self, CheckOutput};
use crate::cli::state::{Checked, REFUSED, Streams, run_checking};

const MOST_LISTED: usize = 24;
const WITNESSES: [(&str, &str); 5] = [
    ("HTTP_WITNESS_", "http_witness"),
    ("OBJECT_", "object_storage"),
    ("VECTOR_", "vector_document"),
    ("MONGO_", "mongo_document"),
    ("STATE_WITNESS_", "state_witness"),
];

#[derive(Clone, Copy, PartialEq)]
enum FailOn {
    NotTrustedOrUnknown,
    NotTrusted,
    CriticalNotTrustedOrUnknown,
    Never,
}

/// Whether the step fails the job.
#[derive(Clone, Copy, PartialEq)]
enum StepResult {
    Passes,
    Fails,
    /// The verdicts alone would not say why it fails, so this sentence does.
    FailsBecause(&'static str),
}

pub(super) fn run(mode: &str, runner: &Runner) -> Result<Conclusion> {
    let fail_on = FailOn::given()?;
    let flags = flags(mode)?;
    let [stdout, stderr, certificate_file] =
        ["stdout.txt", "stderr.txt", "outcome-certificate.json"].map(|name| runner.folder.join(name));
    let unwritable = |error| failed("keep the check's output", &error);
    let mut out = File::create(&stdout).map_err(unwritable)?;
    let mut messages = Vec::new();
    let mut streams = Streams { out: &mut out, err: &mut messages };
    let checked =
        run_checking(mode, &flags, &mut streams).inspect_err(|refusal| streams.print_message(refusal.envelope())).ok();
    let result = checked.as_ref().map_or(StepResult::Fails, |checked| fail_on.judge(checked));
    if let StepResult::FailsBecause(why) = result {
        streams.print_message(format_args!("\n{why}"));
    }
    fs::write(&stderr, &messages).map_err(unwritable)?;

    let certificate = checked.as_ref().map(|checked| &checked.certificate);
    // `enforce` prints its comparison, and no certificate.
    let printed = certificate.filter(|_| mode == "check");
    if printed.is_some() {
        fs::hard_link(&stdout, &certificate_file).map_err(unwritable)?;
    }
    let output = CheckOutput {
        verdicts: certificate.map(|certificate| (certificate.truth(), certificate.critical_truth())),
        certificate: printed.and_then(|certificate| serde_json::to_value(certificate).ok()).unwrap_or_default(),
        stderr: String::from_utf8_lossy(&messages).into(),
    };
    let exit_code = checked.as_ref().map_or(REFUSED, |checked| checked.status);
    let mut outputs = outputs(&output, printed, exit_code);
    let paths = [("stdout-path", stdout), ("stderr-path", stderr), ("certificate-path", certificate_file)];
    for (name, file) in paths {
        outputs.push((name, if file.exists() { file.to_string_lossy().into() } else { String::new() }));
    }
    let status = if result == StepResult::Passes { 0 } else { exit_code.max(1) };
    Ok(Conclusion { status, outputs, summary: summary::of_a_check(&output), log: output.stderr })
}

fn flags(mode: &str) -> Result<Vec<String>> {
    let workflow = input("workflow-id").ok_or_else(|| wrong("workflow-id", "given"))?;
    let mut flags = vec![format!("--workflow-id={workflow}")];
    match ["project", "events", "registry"].map(input) {
        [Some(project), None, None] => flags.push(format!("--project={project}")),
        [None, Some(events), Some(registry)] => {
            flags.extend([format!("--events={events}"), format!("--registry={registry}")]);
        }
        _ => return Err(wrong("project", "given alone, or replaced by both `events` and `registry`")),
    }
    if input("db").is_some() {
        // The address may hold a password, so it is not repeated as a flag.
        flags.push("--db-env=INPUT_DB".into());
    }
    if is_on("enforce-coverage-budget")? && mode == "check" {
        flags.push("--enforce-coverage-budget".into());
    }
    flags.extend(input("extra-args").unwrap_or_default().split_whitespace().map(String::from));
    Ok(flags)
}

impl FailOn {
    fn given() -> Result<Self> {
        match input("fail-on").as_deref() {
            None | Some("not_trusted_or_unknown") => Ok(Self::NotTrustedOrUnknown),
            Some("not_trusted") => Ok(Self::NotTrusted),
            Some("critical_not_trusted_or_unknown") => Ok(Self::CriticalNotTrustedOrUnknown),
            Some("never") => Ok(Self::Never),
            _ => Err(wrong("fail-on", "not_trusted_or_unknown, not_trusted, critical_not_trusted_or_unknown or never")),
        }
    }

    fn judge(self, checked: &Checked) -> StepResult {
        const NO_CRITICAL_TOOL: &str =
            "No tool is marked releaseCritical, so this `fail-on` would check nothing. Mark one in the registry.";
        const UNKNOWN_TOOL: &str =
            "A call's tool is not in the registry, and could be a critical one. Add it, or correct its name.";
        if checked.violates_a_policy {
            return StepResult::Fails;
        }
        let certificate = &checked.certificate;
        let findings = certificate.findings();
        let fails = match self {
            Self::NotTrustedOrUnknown => certificate.truth() != Truth::Trusted,
            Self::NotTrusted => findings.has_a_contradiction,
            Self::CriticalNotTrustedOrUnknown if !findings.has_a_critical_tool => {
                return StepResult::FailsBecause(NO_CRITICAL_TOOL);
            }
            Self::CriticalNotTrustedOrUnknown if findings.has_an_unknown_tool => {
                return StepResult::FailsBecause(UNKNOWN_TOOL);
            }
            Self::CriticalNotTrustedOrUnknown => certificate.critical_truth() != Truth::Trusted,
            Self::Never => false,
        };
        if fails { StepResult::Fails } else { StepResult::Passes }
    }
}

fn outputs(output: &CheckOutput, certificate: Option<&Certificate>, exit_code: u8) -> Vec<(&'static str, String)> {
    let findings = certificate.map(Certificate::findings);
    let tools = findings.iter().flat_map(|findings| &findings.failing_tools).map(String::as_str);
    let kind =
        |code: &&str| WITNESSES.iter().find(|(prefix, _)| code.starts_with(prefix)).map_or("sql", |(_, kind)| kind);
    let kinds = findings.iter().flat_map(|findings| &findings.failing_codes).map(kind);
    vec![
        ("verdict", output.verdicts.map(|(verdict, _)| verdict.to_string()).unwrap_or_default()),
        ("exit-code", exit_code.to_string()),
        ("state-relation", output.text("/stateRelation")),
        ("release-critical-verdict", output.text("/releaseCriticalVerdict")),
        ("trust-decision", output.text("/failureSpine/trustDecision")),
        ("primary-reason-codes", listed(output.list("/failureSpine/primaryCodes").iter().filter_map(Value::as_str))),
        ("recommended-action", output.text("/failureSpine/actionableFailure/recommendedAction")),
        ("automation-safe", output.text("/failureSpine/actionableFailure/automationSafe")),
        ("failing-tool-ids", listed(tools)),
        ("failing-witness-kinds", listed(kinds)),
    ]
}

fn listed<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let sorted: BTreeSet<_> = items.into_iter().collect();
    sorted.into_iter().take(MOST_LISTED).collect::<Vec<_>>().join(",")
}
