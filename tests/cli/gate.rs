//! The gate as a pure function: one test for each rule.

use std::time::SystemTime;

use crosscheck::Verdict::{self, Blocked, Fail, Pass};
use crosscheck::contract::{CheckedManifest, Digest, Manifest, Receipt, Target};
use crosscheck::gate::{ArtifactReading, Readings, decide};
use serde_json::{Value, json};

use crate::support::bundle::{self, seconds_ago};

/// Decides on a sound manifest of two criteria, `a` and `b`, after these edits.
fn decide_with(edits: &[(&str, Value)], tamper: impl FnOnce(&mut Readings)) -> Receipt {
    let mut document = bundle::manifest(&bundle::target(), &["a", "b"].map(|id| (id.into(), Digest::of(id), 1)));
    for (pointer, value) in edits {
        *document.pointer_mut(pointer).unwrap() = value.clone();
    }
    let manifest = CheckedManifest::try_from(serde_json::from_value::<Manifest>(document).unwrap()).unwrap();
    let files =
        manifest.artifacts.iter().map(|file| ArtifactReading::File { sha256: file.sha256, size: 1, is_image: true });
    let mut readings =
        Readings { target: manifest.target.clone(), checkout_difference: None, artifacts: files.collect() };
    tamper(&mut readings);
    decide(&manifest, &readings, &SystemTime::now().into()).receipt
}

fn codes(receipt: &Receipt) -> (Verdict, String) {
    let codes: Vec<_> = receipt.problems.iter().map(|problem| problem.code.to_string()).collect();
    assert_eq!(receipt.gate_cleared, receipt.verdict == Pass);
    (receipt.verdict, codes.join(" "))
}

#[track_caller]
fn expect(edits: &[(&str, Value)], verdict: Verdict, problems: &str) {
    assert_eq!(codes(&decide_with(edits, |_| {})), (verdict, problems.into()), "{edits:?}");
}

#[test]
fn the_fingerprint_of_a_known_target() {
    let mut target = bundle::target();
    target["environment"] = "préprod 東京 🚀".into();
    let fingerprint = serde_json::from_value::<Target>(target).unwrap().fingerprint();
    assert_eq!(fingerprint.to_string(), "3528df1359be03a26c4c06515a698bdcc1474bc7786306d66682afaf85cea362");
}

#[test]
fn any_other_target_is_stale() {
    for (field, value) in
        [("kind", "ui"), ("locator", "x"), ("revision", "3F2A9C4"), ("base", "x"), ("environment", "linux ")]
    {
        let mut current = bundle::target();
        current[field] = value.into();
        let receipt = decide_with(&[], |readings| readings.target = serde_json::from_value(current).unwrap());
        assert_eq!(codes(&receipt), (Blocked, "stale-target".into()));
        assert!(receipt.problems[0].observation.contains(field));
        assert_eq!(receipt.criterion_totals.required.blocked, 2);
    }
}

#[test]
fn a_session_must_be_in_order_and_unexpired() {
    expect(&[("/freshness_seconds", json!(5))], Blocked, "stale-session");
    expect(&[("/freshness_seconds", json!(30))], Pass, "");
    expect(&[("/session/finished_at", json!("9000-01-01T00:00:00Z"))], Blocked, "stale-session");
}

#[test]
fn each_lack_of_independence_blocks() {
    expect(&[("/session/producer_id", json!("JUDGE"))], Blocked, "independence-unproven");
    expect(&[("/session/ephemeral", json!(false))], Blocked, "independence-unproven");
    for field in ["/session/inherited_context", "/session/target_write_owned", "/session/target_written"] {
        expect(&[(field, json!(true))], Blocked, "independence-unproven");
    }
}

#[test]
fn an_artifact_gets_its_first_problem_only() {
    let other = json!("ab".repeat(32));
    let faults = [
        (("/artifacts/0/size", json!(2)), "artifact-integrity"),
        (("/artifacts/0/target_sha256", other), "stale-evidence"),
        (("/artifacts/0/captured_at", json!(seconds_ago(61))), "stale-evidence"),
        (("/artifacts/0/sharing", json!("redacted")), "privacy-review"),
    ];
    for (index, (_, code)) in faults.iter().enumerate() {
        let edits: Vec<_> = faults[index..].iter().map(|(edit, _)| edit.clone()).collect();
        expect(&edits, Blocked, &format!("{code} inconclusive-check"));
    }
}

#[test]
fn an_artifact_without_a_reading_is_damaged() {
    let receipt = decide_with(&[], |readings| readings.artifacts.truncate(1));
    assert_eq!(codes(&receipt), (Blocked, "artifact-integrity inconclusive-check".into()));
}

#[test]
fn sharing_needs_an_approval_of_the_same_bytes() {
    let mut edits =
        vec![("/artifacts/0/sharing", json!("safe-to-share")), ("/artifacts/0/review/status", json!("approved"))];
    expect(&edits, Pass, "");
    edits.push(("/artifacts/0/review/sha256", json!("ab".repeat(32))));
    expect(&edits, Blocked, "privacy-review inconclusive-check");
}

#[test]
fn a_lead_proves_nothing_either_way() {
    for lead in [("/artifacts/0/origin", json!("producer")), ("/artifacts/0/session_id", json!("earlier"))] {
        expect(std::slice::from_ref(&lead), Blocked, "inconclusive-check");
        expect(&[lead, ("/checks/0/status", json!("fail"))], Blocked, "inconclusive-check");
    }
}

#[test]
fn a_failure_outranks_a_gap_and_yields_to_a_global_problem() {
    let mut edits = vec![("/checks/0/criterion_id", json!("b")), ("/checks/1/status", json!("fail"))];
    expect(&edits, Fail, "required-defect missing-check");
    edits.push(("/session/ephemeral", json!(false)));
    expect(&edits, Blocked, "independence-unproven required-defect missing-check");
}

#[test]
fn an_advisory_criterion_is_only_counted() {
    let receipt = decide_with(&[("/criteria/1/required", json!(false)), ("/checks/1/status", json!("fail"))], |_| {});
    assert_eq!(codes(&receipt), (Pass, String::new()));
    assert_eq!(json!(receipt.criterion_totals.advisory), json!({"total": 1, "passed": 0, "failed": 1, "blocked": 0}));
}

#[test]
fn each_profile_accepts_its_own_kinds_and_no_other() {
    let accepted = [
        ("code", "test-output"),
        ("ui", "screenshot"),
        ("interaction", "trace video readback"),
        ("document", "render"),
        ("data", "reconciliation"),
        ("operations", "readback"),
        ("decision", "claim-ledger"),
        ("process", "case-results"),
    ];
    for (profile, own) in accepted {
        for kind in accepted.iter().flat_map(|(_, kinds)| kinds.split(' ')).chain(["log"]) {
            let edits = [
                ("/criteria/0/profile", json!(profile)),
                ("/criteria/0/viewports", json!([{"width": 1280, "height": 720}])),
                ("/artifacts/0/kind", json!(kind)),
            ];
            let (verdict, problems) = codes(&decide_with(&edits, |_| {}));
            assert_eq!(verdict == Pass, own.split(' ').any(|own| own == kind), "{profile} with {kind}");
            assert_eq!(problems.starts_with("missing-profile-evidence"), verdict != Pass);
        }
    }
}

fn two_screenshots(extra: &[(&'static str, Value)]) -> Vec<(&'static str, Value)> {
    let phone = json!({"width": 390, "height": 844});
    let edits = [
        ("/criteria/0/profile", json!("ui")),
        ("/criteria/0/viewports", json!([{"width": 1280.0, "height": 720}, phone])),
        ("/criteria/1/required", json!(false)),
        ("/checks/0/artifact_ids", json!(["a", "b"])),
        ("/artifacts/0/kind", json!("screenshot")),
        ("/artifacts/1/kind", json!("screenshot")),
        ("/artifacts/1/media/viewport", phone),
    ];
    edits.into_iter().chain(extra.iter().cloned()).collect()
}

#[test]
fn every_viewport_needs_a_screenshot_of_this_target() {
    expect(&two_screenshots(&[]), Pass, "");
    for edit in [
        ("/checks/0/artifact_ids", json!(["a"])),
        ("/criteria/0/viewports", json!([])),
        ("/artifacts/1/media/revision", json!("older")),
        ("/artifacts/1/media/url", json!("elsewhere")),
    ] {
        expect(&two_screenshots(&[edit]), Blocked, "missing-current-screenshot");
    }
    expect(&[("/criteria/0/visual", json!(true))], Blocked, "missing-current-screenshot");
}

#[test]
fn one_image_stands_for_one_shape() {
    let same = ("/artifacts/1/sha256", json!(Digest::of("a")));
    expect(&two_screenshots(std::slice::from_ref(&same)), Blocked, "invalid-screenshot missing-current-screenshot");
    let half = json!({"width": 640, "height": 360});
    expect(
        &two_screenshots(&[same, ("/artifacts/1/media/viewport", half.clone()), ("/criteria/0/viewports/1", half)]),
        Pass,
        "",
    );
}

#[test]
fn a_sequence_needs_a_recording_that_proves_it() {
    let mut edits = vec![
        ("/criteria/0/profile", json!("interaction")),
        ("/criteria/0/sequence", json!(true)),
        ("/artifacts/0/kind", json!("video")),
    ];
    expect(&edits, Blocked, "missing-interaction-media");
    edits.push(("/artifacts/0/media/sequence_proven", json!(true)));
    expect(&edits, Pass, "");
    edits.push(("/artifacts/0/kind", json!("readback")));
    expect(&edits, Blocked, "missing-interaction-media");
}
