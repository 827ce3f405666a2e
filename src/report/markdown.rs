//! `qa-report.md`: what a reviewer needs first, then the whole record in fields that start a line as `LABEL: value`.
//!
//! The receipt holds its digest. Nothing renders it again to compare, so its wording can change.

use std::collections::HashMap;
use std::fmt::{self, Display, Write};

use super::model::ReportModel;
use super::review::Writer;
use super::wording;
use crate::contract::{CheckStatus, Id, Manifest, ProblemCode, Receipt, Session, Totals, Verdict};
use crate::gate::profile;
use crate::support::text::{Inert, table_header};

/// The report lists no more findings than this. The checks' own files have them all.
const MOST_FINDINGS: usize = 1000;

pub(crate) fn render(model: &ReportModel<'_>) -> String {
    let (manifest, receipt) = (model.manifest, model.receipt);
    let mut page = Page(format!("# Crosscheck report: {}\n", Inert(&manifest.packet_id)));
    page.field("RESULT", receipt.verdict);
    page.write(format_args!("\n{}\n## The record\n", Writer { screen: None }.model(model)));
    page.field("MODE", profile::mode(manifest.target.kind));
    page.field("DECISION_MEANING", Inert(&receipt.meaning));
    scope(&mut page, manifest);
    page.field("INTENT", Inert(&manifest.intent));
    independence(&mut page, &manifest.session);
    page.field("TARGET_FINGERPRINT", receipt.target_sha256);
    page.field("EVIDENCE_SNAPSHOT", receipt.manifest_sha256);
    criteria(&mut page, model);
    findings(&mut page, receipt);
    places(&mut page, model);
    checks(&mut page, manifest);
    artifacts(&mut page, manifest);
    caveats(&mut page, manifest, receipt);
    publication(&mut page, receipt);
    page.field(
        "RECOMMENDATION",
        match receipt.verdict {
            Verdict::Pass => "Validate the receipt just before you rely on it, and act on this revision alone.",
            Verdict::Fail => "Return the findings to the producer.",
            Verdict::Blocked => "Do not rely on this work until each finding's owner has acted.",
        },
    );
    page.0
}

fn scope(page: &mut Page, Manifest { target, .. }: &Manifest) {
    page.field("SCOPE", format_args!("A target of kind {}.", target.kind));
    page.table(["Part", "Value"]);
    let parts = [
        ("Locator", &*target.locator),
        ("Revision", &target.revision),
        ("Base", &target.base),
        ("Environment", &target.environment),
        ("Configuration", &target.configuration_sha256.to_string()),
    ];
    for (part, value) in parts {
        page.row([&part, &Inert(value)]);
    }
}

fn independence(page: &mut Page, session: &Session) {
    let Session { producer_id, verifier_id, started_at, finished_at, .. } = session;
    let (verifier, producer) = (Inert(verifier_id), Inert(producer_id));
    page.field(
        "INDEPENDENCE",
        format_args!("{verifier} checked the work of {producer}, from {started_at} to {finished_at}."),
    );
    page.table(["Declared of the verifier", "Answer"]);
    let claims = [
        ("Started for this run alone", session.ephemeral),
        ("Shares the producer's context", session.inherited_context),
        ("Owns writes to the target", session.target_write_owned),
        ("Wrote to the target", session.target_written),
    ];
    for (claim, holds) in claims {
        page.row([&claim, &if holds { "yes" } else { "no" }]);
    }
    page.write(format_args!("\nIts attestation: {}\n", Inert(&session.attestation)));
}

fn criteria(page: &mut Page, model: &ReportModel<'_>) {
    let ReportModel { manifest, receipt, .. } = model;
    let blocked_as_a_whole = model.is_blocked_as_a_whole();
    let mut results: HashMap<&Id, &str> = HashMap::new();
    // Failures are listed before gaps, and outrank them.
    for problem in &receipt.problems {
        let result = if problem.code == ProblemCode::RequiredDefect { "failed" } else { "blocked" };
        if let Some(id) = &problem.criterion_id {
            results.entry(id).or_insert(result);
        }
    }
    page.section(
        "CRITERIA_MATRIX",
        manifest.criteria.len(),
        "What had to hold.",
        ["Criterion", "Result", "Profile", "Description"],
    );
    for criterion in &manifest.criteria {
        let result = match results.get(&criterion.id) {
            _ if !criterion.required => "advisory",
            _ if blocked_as_a_whole => "blocked",
            found => found.copied().unwrap_or("passed"),
        };
        let mut needs = criterion.profile.to_string();
        needs.extend(criterion.visual.then_some(", visual"));
        needs.extend(criterion.sequence.then_some(", sequence"));
        needs.extend(criterion.viewports.iter().map(|viewport| format!(", {viewport}")));
        page.row([&Inert(&criterion.id), &result, &needs, &Inert(&criterion.description)]);
    }
    let tally = |Totals { total, passed, failed, blocked }| {
        format!("{passed} of {total} passed, {failed} failed, {blocked} blocked")
    };
    let totals = receipt.criterion_totals;
    page.field(
        "CRITERION_TOTALS",
        format_args!("Required: {}. Advisory: {}.", tally(totals.required), tally(totals.advisory)),
    );
}

fn findings(page: &mut Page, receipt: &Receipt) {
    let columns = ["Code", "Criterion", "Observation", "Owner", "Action"];
    page.section("FINDINGS", receipt.problems.len(), "What stands in the way of a PASS.", columns);
    for problem in &receipt.problems {
        let criterion = Inert(problem.criterion_id.as_deref().unwrap_or("(all)"));
        page.row([
            &problem.code,
            &criterion,
            &Inert(&problem.observation),
            &Inert(&problem.owner),
            &Inert(&problem.action),
        ]);
    }
}

/// Each finding of Crosscheck's own checks, the waived ones and the notes included.
fn places(page: &mut Page, model: &ReportModel<'_>) {
    let all = model.findings().flat_map(|(criterion, found)| found.findings.iter().map(move |one| (criterion, one)));
    for (index, (criterion, finding)) in all.take(MOST_FINDINGS).enumerate() {
        if index == 0 {
            page.table(["Criterion", "Rule", "Finding", "Waived by"]);
        }
        let line = wording::line(finding).to_string();
        let waiver = finding.waived_by.as_deref().unwrap_or("");
        page.row([&Inert(&criterion.id), &finding.rule, &Inert(&line), &Inert(waiver)]);
    }
}

fn checks(page: &mut Page, Manifest { checks, .. }: &Manifest) {
    page.section(
        "INDEPENDENT_CHECKS",
        checks.len(),
        "What the verifier saw.",
        ["Check", "Criterion", "Status", "Observation"],
    );
    for check in checks {
        page.row([&Inert(&check.id), &Inert(&check.criterion_id), &check.status, &Inert(&check.observation)]);
    }
    page.section("EVIDENCE", checks.len(), "What each check cites.", ["Check", "Artifacts"]);
    for check in checks {
        let cited: Vec<&str> = check.artifact_ids.iter().map(|id| &**id).collect();
        page.row([&Inert(&check.id), &Inert(&if cited.is_empty() { "(none)".into() } else { cited.join(", ") })]);
    }
}

fn artifacts(page: &mut Page, Manifest { artifacts, .. }: &Manifest) {
    let columns = ["Artifact", "Kind", "Path", "Bytes", "Origin", "Sharing", "SHA-256"];
    page.section("ARTIFACTS", artifacts.len(), "The files of evidence.", columns);
    for file in artifacts {
        page.row([
            &Inert(&file.id),
            &file.kind,
            &Inert(&file.path),
            &file.size.get(),
            &file.origin,
            &file.sharing,
            &file.sha256,
        ]);
    }
}

fn caveats(page: &mut Page, manifest: &Manifest, receipt: &Receipt) {
    let blocked: Vec<_> = manifest.checks.iter().filter(|check| check.status == CheckStatus::Blocked).collect();
    page.section("SKIPPED_OR_INCONCLUSIVE", blocked.len(), "Checks that could not tell.", ["Check", "Reason"]);
    for check in blocked {
        page.row([&Inert(&check.id), &Inert(&check.observation)]);
    }
    page.section("RISK", manifest.risks.len(), "What no criterion covers.", ["Risk"]);
    for risk in &manifest.risks {
        page.row([&Inert(risk)]);
    }
    page.field(
        "INVALIDATION_TRIGGERS",
        format_args!(
            "This result was decided at {} and expires at {}. It ends sooner with any change of target, base, \
             environment, configuration, evidence, criteria, tools or session.",
            receipt.evaluated_at, receipt.expires_at
        ),
    );
}

fn publication(page: &mut Page, Receipt { publication, .. }: &Receipt) {
    page.section(
        "PUBLICATION",
        publication.len(),
        "Where the result is to go.",
        ["Destination", "Status", "Comment", "Reason"],
    );
    for entry in publication {
        let [comment, reason] =
            [&entry.comment_locator, &entry.reason].map(|text| Inert(text.as_deref().unwrap_or("")));
        page.row([&Inert(&entry.destination_id), &entry.status, &comment, &reason]);
    }
}

struct Page(String);

impl Page {
    fn write(&mut self, text: fmt::Arguments<'_>) {
        self.0.write_fmt(text).expect("a string takes any text");
    }

    fn field(&mut self, label: &str, value: impl Display) {
        self.write(format_args!("\n{label}: {value}\n"));
    }

    /// A field whose value is a table, unless it would have no rows.
    fn section<const N: usize>(&mut self, label: &str, rows: usize, caption: &str, columns: [&str; N]) {
        self.field(label, if rows == 0 { "None." } else { caption });
        if rows > 0 {
            self.table(columns);
        }
    }

    fn table<const N: usize>(&mut self, columns: [&str; N]) {
        self.write(format_args!("\n{}", table_header(&columns)));
    }

    fn row<const N: usize>(&mut self, cells: [&dyn Display; N]) {
        for cell in cells {
            self.write(format_args!("| {cell} "));
        }
        self.0.push_str("|\n");
    }
}
