//! The modes `check` and `enforce`.

use std::collections::BTreeSet;
use std::fs::{self, File};

use crosscheck::Result;
use crosscheck::state::{Certificate, Truth};
use serde_json::Value;

use super::runner::{Conclusion, Runner, failed, input, is_on, wrong};
use super::summary::{self, Shown};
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

pub(super) fn run(mode: &str, runner: &Runner) -> Result<Conclusion> {
    let (fail_on, flags) = (FailOn::given()?, flags(mode)?);
    let [stdout, stderr, certificate_file] =
        ["stdout.txt", "stderr.txt", "outcome-certificate.json"].map(|name| runner.folder.join(name));
    let unwritable = |error| failed("keep the check's output", &error);
    let (mut out, mut messages) = (File::create(&stdout).map_err(unwritable)?, Vec::new());
    let mut streams = Streams { out: &mut out, err: &mut messages };
    let checked = run_checking(mode, &flags, &mut streams).inspect_err(|refusal| streams.tell(refusal.envelope())).ok();
    let objection = checked.as_ref().and_then(|checked| fail_on.objection(checked));
    if let Some(why) = objection.filter(|why| !why.is_empty()) {
        streams.tell(format_args!("\n{why}"));
    }
    fs::write(&stderr, &messages).map_err(unwritable)?;

    let certificate = checked.as_ref().map(|checked| &checked.certificate);
    // `enforce` prints its comparison, and no certificate.
    let printed = certificate.filter(|_| mode == "check");
    printed.map(|_| fs::hard_link(&stdout, &certificate_file)).transpose().map_err(unwritable)?;
    let shown = Shown {
        verdicts: certificate.map(|certificate| (certificate.truth(), certificate.critical_truth())),
        certificate: printed.and_then(|certificate| serde_json::to_value(certificate).ok()).unwrap_or_default(),
        stderr: String::from_utf8_lossy(&messages).into(),
    };
    let exit_code = checked.as_ref().map_or(REFUSED, |checked| checked.status);
    let mut outputs = outputs(&shown, printed, exit_code);
    let paths = [("stdout-path", stdout), ("stderr-path", stderr), ("certificate-path", certificate_file)];
    outputs.extend(
        paths.map(|(name, file)| (name, if file.exists() { file.to_string_lossy().into() } else { String::new() })),
    );
    let status = if checked.is_none() || objection.is_some() { exit_code.max(1) } else { 0 };
    Ok(Conclusion { status, outputs, summary: summary::of_a_check(&shown), log: shown.stderr })
}

fn flags(mode: &str) -> Result<Vec<String>> {
    let mut flags =
        vec![format!("--workflow-id={}", input("workflow-id").ok_or_else(|| wrong("workflow-id", "given"))?)];
    match ["project", "events", "registry"].map(input) {
        [Some(project), None, None] => flags.push(format!("--project={project}")),
        [None, Some(events), Some(registry)] => {
            flags.extend([format!("--events={events}"), format!("--registry={registry}")]);
        }
        _ => return Err(wrong("project", "given alone, or replaced by both `events` and `registry`")),
    }
    flags.extend(input("db").map(|_| "--db-env=INPUT_DB".into()));
    flags.extend((is_on("enforce-coverage-budget")? && mode == "check").then(|| "--enforce-coverage-budget".into()));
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

    /// `Some` if the step fails, with a sentence where the verdicts alone do not say why.
    fn objection(self, Checked { certificate, breaks_a_demand, .. }: &Checked) -> Option<&'static str> {
        let findings = certificate.findings();
        let fails = match self {
            _ if *breaks_a_demand => true,
            Self::NotTrustedOrUnknown => certificate.truth() != Truth::Trusted,
            Self::NotTrusted => findings.has_a_contradiction,
            Self::CriticalNotTrustedOrUnknown if !findings.has_a_critical_tool => {
                return Some(
                    "No tool is marked releaseCritical, so this `fail-on` would check nothing. Mark one in the registry.",
                );
            }
            Self::CriticalNotTrustedOrUnknown if findings.has_an_unknown_tool => {
                return Some(
                    "A call's tool is not in the registry, and could be a critical one. Add it, or correct its name.",
                );
            }
            Self::CriticalNotTrustedOrUnknown => certificate.critical_truth() != Truth::Trusted,
            Self::Never => false,
        };
        fails.then_some("")
    }
}

fn outputs(shown: &Shown, certificate: Option<&Certificate>, exit_code: u8) -> Vec<(&'static str, String)> {
    let findings = certificate.map(Certificate::findings);
    let tools = findings.iter().flat_map(|findings| &findings.failing_tools).map(String::as_str);
    let kind =
        |code: &&str| WITNESSES.iter().find(|(prefix, _)| code.starts_with(prefix)).map_or("sql", |(_, kind)| kind);
    let kinds = findings.iter().flat_map(|findings| &findings.failing_codes).map(kind);
    vec![
        ("verdict", shown.verdicts.map(|(verdict, _)| verdict.to_string()).unwrap_or_default()),
        ("exit-code", exit_code.to_string()),
        ("state-relation", shown.text("/stateRelation")),
        ("release-critical-verdict", shown.text("/releaseCriticalVerdict")),
        ("trust-decision", shown.text("/failureSpine/trustDecision")),
        ("primary-reason-codes", listed(shown.list("/failureSpine/primaryCodes").iter().filter_map(Value::as_str))),
        ("recommended-action", shown.text("/failureSpine/actionableFailure/recommendedAction")),
        ("automation-safe", shown.text("/failureSpine/actionableFailure/automationSafe")),
        ("failing-tool-ids", listed(tools)),
        ("failing-witness-kinds", listed(kinds)),
    ]
}

fn listed<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let sorted: BTreeSet<_> = items.into_iter().collect();
    sorted.into_iter().take(MOST_LISTED).collect::<Vec<_>>().join(",")
}
