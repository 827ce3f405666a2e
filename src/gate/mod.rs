//! The gate: a manifest, fresh readings and a time give a verdict. It does no I/O.
//!
//! [`decide`] applies the rules in three groups: those of the session, those of each artifact, and
//! those of each criterion.
//!
//! Validation decides again and compares, so the wording of problems is part of the stored format.

mod artifacts;
mod criteria;
mod problem;
pub(crate) mod profile;
mod readings;
mod session;

pub(crate) use session::independence_gaps;

use crate::contract::{
    CheckedManifest, CriterionTotals, Digest, Problem, ProblemCode, Publication, PublicationStatus, Receipt,
    ReceiptVersion, Timestamp, Totals, Verdict,
};
pub(crate) use problem::VERIFIER;
pub use readings::{ArtifactReading, Readings};

/// The gate's conclusion.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The receipt, whose `report_sha256` stays zero until its report is written.
    pub receipt: Receipt,
    /// How each criterion of the manifest came out, in order.
    pub criteria: Vec<CriterionDecision>,
}

/// How one criterion came out.
#[derive(Clone, Debug)]
pub struct CriterionDecision {
    /// Its own verdict.
    pub verdict: Verdict,
    /// Its own problems. The receipt leaves out those of an advisory criterion.
    pub problems: Vec<Problem>,
}

/// Decides whether the manifest proves its criteria for the target as it is at `now`.
pub fn decide(manifest: &CheckedManifest, readings: &Readings, now: &Timestamp) -> Decision {
    let target_sha256 = manifest.target.fingerprint();
    let mut problems = session::problems(manifest, readings, now);
    let usable = artifacts::inspect(manifest, target_sha256, &readings.artifacts, &mut problems);
    let blocked_as_a_whole = !problems.is_empty();

    let mut totals = CriterionTotals::default();
    let mut decisions = Vec::with_capacity(manifest.criteria.len());
    let mut gaps = Vec::new();
    for (criterion, checks) in manifest.by_criterion() {
        let own = criteria::problems(&manifest.target, criterion, checks, &usable);
        let verdict = verdict_of(blocked_as_a_whole, &own);
        if criterion.required {
            count(&mut totals.required, verdict);
            // The receipt lists every failure before any gap.
            problems.extend(own.iter().filter(|problem| is_failure(problem)).cloned());
            gaps.extend(own.iter().filter(|problem| !is_failure(problem)).cloned());
        } else {
            count(&mut totals.advisory, verdict);
        }
        decisions.push(CriterionDecision { verdict, problems: own });
    }
    problems.append(&mut gaps);

    let verdict = verdict_of(blocked_as_a_whole, &problems);
    let receipt = Receipt {
        schema_version: ReceiptVersion::V1_1,
        packet_id: manifest.packet_id.clone(),
        verdict,
        gate_cleared: verdict == Verdict::Pass,
        meaning: profile::meaning(verdict, &manifest.target),
        problems,
        criterion_totals: totals,
        verifier_id: manifest.session.verifier_id.clone(),
        evaluated_at: now.clone(),
        expires_at: manifest.expires_at().clone(),
        target_sha256,
        manifest_sha256: manifest.fingerprint(),
        report_sha256: Digest::default(),
        publication: unpublished(manifest),
    };
    Decision { receipt, criteria: decisions }
}

/// The order of precedence, for one criterion and for the whole.
fn verdict_of(blocked_as_a_whole: bool, problems: &[Problem]) -> Verdict {
    match (blocked_as_a_whole, problems.iter().any(is_failure), problems.is_empty()) {
        (true, _, _) | (false, false, false) => Verdict::Blocked,
        (false, true, _) => Verdict::Fail,
        (false, false, true) => Verdict::Pass,
    }
}

fn is_failure(problem: &Problem) -> bool {
    problem.code == ProblemCode::RequiredDefect
}

fn count(totals: &mut Totals, verdict: Verdict) {
    totals.total += 1;
    match verdict {
        Verdict::Pass => totals.passed += 1,
        Verdict::Fail => totals.failed += 1,
        Verdict::Blocked => totals.blocked += 1,
    }
}

fn unpublished(manifest: &CheckedManifest) -> Vec<Publication> {
    let entries = manifest.destinations.iter().map(|destination| Publication {
        destination_id: destination.id.clone(),
        status: if destination.authorized { PublicationStatus::Pending } else { PublicationStatus::NotAuthorized },
        comment_locator: None,
        reason: None,
    });
    entries.collect()
}
