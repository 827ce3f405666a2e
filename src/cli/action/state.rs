//! The modes `check` and `enforce`.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::process::Command;

use crosscheck::Result;
use serde_json::Value;

use super::runner::{Runner, failed, input, is_on, warn, wrong};
use super::{Conclusion, summary};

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

/// What the command printed.
pub(super) struct Printed {
    status: i32,
    /// Null unless stdout is one.
    pub(super) certificate: Value,
    pub(super) stderr: String,
}

pub(super) fn run(mode: &str, runner: &Runner) -> Result<Conclusion> {
    let (fail_on, flags) = (FailOn::given()?, flags(mode)?);
    let [stdout, stderr, certificate] =
        ["stdout.txt", "stderr.txt", "outcome-certificate.json"].map(|name| runner.folder.join(name));
    let start = || {
        let mut command = Command::new(std::env::current_exe()?);
        let status =
            command.arg(mode).args(&flags).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).status()?;
        let document =
            serde_json::from_slice::<Value>(&fs::read(&stdout)?).ok().filter(|json| json["schemaVersion"] == 3);
        document.iter().try_for_each(|_| fs::hard_link(&stdout, &certificate))?;
        Ok(Printed {
            status: status.code().unwrap_or(3),
            certificate: document.unwrap_or_default(),
            stderr: fs::read_to_string(&stderr)?,
        })
    };
    let printed = start().map_err(|error| failed("run the check", &error))?;

    let enforces_a_budget = flags.iter().any(|flag| flag == "--enforce-coverage-budget");
    let fails = printed.status > 2
        || (enforces_a_budget && printed.line("coverage_budget_verdict") == Some("fail"))
        || printed.verdicts().is_none_or(|verdicts| fail_on.applies(verdicts));
    let is_critical = |step: &Value| step["releaseCritical"] == true;
    if fail_on == FailOn::CriticalNotTrustedOrUnknown
        && !printed.certificate.is_null()
        && !printed.list("/steps").iter().any(is_critical)
    {
        warn("No step is marked releaseCritical, so no verdict can fail this step.");
    }
    let mut outputs = printed.outputs();
    let paths = [("stdout-path", stdout), ("stderr-path", stderr), ("certificate-path", certificate)];
    outputs.extend(
        paths.map(|(name, file)| (name, if file.exists() { file.to_string_lossy().into() } else { String::new() })),
    );
    let status = if fails { u8::try_from(printed.status).unwrap_or(3).max(1) } else { 0 };
    Ok(Conclusion { status, outputs, summary: summary::of_a_check(&printed), log: printed.stderr })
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

    fn applies(self, (verdict, critical): (&str, &str)) -> bool {
        match self {
            Self::NotTrustedOrUnknown => verdict != "trusted",
            Self::NotTrusted => verdict == "not_trusted",
            Self::CriticalNotTrustedOrUnknown => critical != "trusted",
            Self::Never => false,
        }
    }
}

impl Printed {
    /// A machine line's value. They come before the first blank line, and so before any of the agent's words.
    fn line(&self, name: &str) -> Option<&str> {
        self.stderr
            .lines()
            .take_while(|line| !line.is_empty())
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(super) fn verdicts(&self) -> Option<(&str, &str)> {
        self.line("truth_check_verdict").zip(self.line("release_critical_truth_check_verdict"))
    }

    pub(super) fn text(&self, pointer: &str) -> String {
        self.certificate.pointer(pointer).map(summary::plain).unwrap_or_default()
    }

    pub(super) fn list(&self, pointer: &str) -> &[Value] {
        self.certificate.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn outputs(&self) -> Vec<(&'static str, String)> {
        let of_a_step = |detail: &Value| {
            let seq: u64 = detail["message"].as_str()?.strip_prefix("Step ")?.split(':').next()?.parse().ok()?;
            let code = detail["code"].as_str()?;
            Some((seq, WITNESSES.iter().find(|(prefix, _)| code.starts_with(prefix)).map_or("sql", |(_, kind)| kind)))
        };
        let (seqs, kinds): (HashSet<_>, Vec<_>) =
            self.list("/explanation/details").iter().filter_map(of_a_step).unzip();
        let failing =
            self.list("/steps").iter().filter(|step| step["seq"].as_u64().is_some_and(|seq| seqs.contains(&seq)));
        vec![
            ("verdict", self.line("truth_check_verdict").unwrap_or_default().into()),
            ("exit-code", self.status.to_string()),
            ("state-relation", self.text("/stateRelation")),
            ("release-critical-verdict", self.text("/releaseCriticalVerdict")),
            ("trust-decision", self.text("/failureSpine/trustDecision")),
            ("primary-reason-codes", listed(self.list("/failureSpine/primaryCodes").iter().filter_map(Value::as_str))),
            ("recommended-action", self.text("/failureSpine/actionableFailure/recommendedAction")),
            ("automation-safe", self.text("/failureSpine/actionableFailure/automationSafe")),
            ("failing-tool-ids", listed(failing.filter_map(|step| step["toolId"].as_str()))),
            ("failing-witness-kinds", listed(kinds)),
        ]
    }
}

fn listed<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let sorted: BTreeSet<_> = items.into_iter().collect();
    sorted.into_iter().take(MOST_LISTED).collect::<Vec<_>>().join(",")
}
