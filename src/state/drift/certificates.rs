//! `compare certificates`: which way two certificates of one workflow differ.

use std::cmp::Ordering;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::state::bundles::BUNDLE_FILE_MIB;
use crate::state::certificate::Certificate;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::run::Truth;
use crate::state::values::json::Json;
use crate::support::digest::Digest;
use crate::support::input::Source;

/// The difference. It serializes as a verification diff certificate, version 1.
#[derive(Debug, Serialize)]
pub struct Comparison(Value);

impl Comparison {
    /// `improved`, `weakened`, `less_determinate`, `drifted` or `unchanged`.
    pub fn movement(&self) -> &str {
        self.0["postureMovement"].as_str().unwrap_or_default()
    }

    /// The movement in a sentence.
    pub fn headline(&self) -> &str {
        self.0["headline"].as_str().unwrap_or_default()
    }
}

/// Compares two saved certificates.
pub fn compare_certificates(before: &Path, after: &Path) -> Result<Comparison, Refusal> {
    let (prior, current) = rayon::join(|| read(before), || read(after));
    let ((prior, prior_summary), (current, current_summary)) = (prior?, current?);
    if prior.workflow_id != current.workflow_id {
        let fault =
            format!("One is of {} and one of {}. Name two of one workflow.", prior.workflow_id, current.workflow_id);
        return Err(RefusalCode::CompareWorkflowIdMismatch.because(fault));
    }
    let pair = |key: &str| {
        let (prior, current) = (&prior_summary[key], &current_summary[key]);
        json!({ "prior": prior, "current": current, "changed": prior != current })
    };
    let class = |certificate: &Certificate| {
        certificate.truth().pick(["established_positive", "established_negative", "not_established"])
    };
    let rank = |certificate: &Certificate| certificate.truth().pick([2, 1, 0]);
    let movement = Movement::between(&prior, &current);
    Ok(Comparison(json!({
        "$schema": "https://agentskeptic.com/schemas/verification-diff-certificate-v1.schema.json",
        "schemaVersion": 1,
        "comparisonKind": "outcome_certificate_v3_semantic",
        "workflowId": current.workflow_id,
        "prior": prior_summary,
        "current": current_summary,
        "stateRelation": pair("stateRelation"),
        "releaseCriticalVerdict": pair("releaseCriticalVerdict"),
        "highStakesReliance": pair("highStakesReliance"),
        "runKind": pair("runKind"),
        "evidenceCompletenessProjection": { "prior": projection(&prior), "current": projection(&current) },
        "completenessChanged": projection(&prior) != projection(&current),
        "determinacy": {
            "priorClass": class(&prior), "currentClass": class(&current),
            "priorRank": rank(&prior), "currentRank": rank(&current),
        },
        "lessDeterminate": movement.name == Movement::LESS_DETERMINATE.name,
        "postureMovement": movement.name,
        "headline": movement.headline,
        "recommendedNextAction": movement.next_step,
        "limits": { "certificateOnly": true, "noEvents": true, "noStepStructuralDiff": true },
        // The format fixes these two values.
        "nextStepHint": {
            "command": "agentskeptic compare --manifest <compare-run-manifest.json>",
            "docAnchor": "docs/agentskeptic.md#cross-run-comparison-normative",
        },
    })))
}

/// The certificate, and the few fields that stand for it.
fn read(file: &Path) -> Result<(Certificate, Value), Refusal> {
    let source = Source::read(file, BUNDLE_FILE_MIB).or_refuse(RefusalCode::CompareInputReadFailed)?;
    let json =
        Json::parse(&source.text).map_err(|error| RefusalCode::CompareInputJsonSyntax.after(&source.fault(error)))?;
    let certificate: Certificate = source.json().or_refuse(RefusalCode::CompareInputSchemaInvalid)?;
    let summary = json!({
        "certificateSha256": Digest::of(json.canonical()),
        "runKind": certificate.run_kind,
        "stateRelation": certificate.state_relation,
        "releaseCriticalVerdict": certificate.release_critical_verdict,
        "highStakesReliance": certificate.high_stakes_reliance,
    });
    Ok((certificate, summary))
}

fn projection(Certificate { evidence_completeness: evidence, .. }: &Certificate) -> Value {
    let label = evidence.witness_coverage.as_ref().map(|coverage| &coverage["supportLabel"]);
    json!({ "blockerCategory": evidence.blocker_category, "supportLabel": label })
}

/// The way in which the later certificate differs from the earlier one.
struct Movement {
    name: &'static str,
    headline: &'static str,
    next_step: &'static str,
}

impl Movement {
    const LESS_DETERMINATE: Self = Self {
        name: "less_determinate",
        headline: "The later run could not be confirmed.",
        next_step: "Restore what it could not read.",
    };
    const IMPROVED: Self = Self {
        name: "improved",
        headline: "The later run is better.",
        next_step: "Go by the later certificate's own verdict.",
    };
    const WEAKENED: Self = Self {
        name: "weakened",
        headline: "The later run is worse.",
        next_step: "Read the later certificate's report.",
    };
    const DRIFTED: Self = Self {
        name: "drifted",
        headline: "The verdict is the same, on other evidence.",
        next_step: "Check that this change was meant.",
    };
    const UNCHANGED: Self = Self { name: "unchanged", headline: "The two runs stand alike.", ..Self::IMPROVED };

    /// The first difference decides, in this order: the verdict, the critical verdict, reliance, unverified claims.
    fn between(prior: &Certificate, current: &Certificate) -> Self {
        let critical = |certificate: &Certificate| certificate.critical_truth().pick([2, 0, 1]);
        let unverified = |certificate: &Certificate| certificate.evidence_completeness.unverified_claims.len();
        // That list is cut at 24, and the details are not.
        let details = |certificate: &Certificate| {
            if unverified(certificate) < 24 { 0 } else { certificate.explanation.details.len() }
        };
        let direction = match current.truth() {
            truth if truth == prior.truth() => Ordering::Equal,
            Truth::Unknown => return Self::LESS_DETERMINATE,
            Truth::Trusted => Ordering::Greater,
            Truth::NotTrusted => Ordering::Less,
        };
        let direction = direction
            .then(critical(current).cmp(&critical(prior)))
            .then(current.high_stakes_reliance.cmp(&prior.high_stakes_reliance))
            .then((unverified(prior), details(prior)).cmp(&(unverified(current), details(current))));
        let has_other_evidence = prior.run_kind != current.run_kind || projection(prior) != projection(current);
        match direction {
            Ordering::Greater => Self::IMPROVED,
            Ordering::Less => Self::WEAKENED,
            Ordering::Equal if has_other_evidence => Self::DRIFTED,
            Ordering::Equal => Self::UNCHANGED,
        }
    }
}
