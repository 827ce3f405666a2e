//! `evaluate --manifest` and `verify-receipt`: the files around the gate.

use base64::prelude::{BASE64_STANDARD, Engine};
use crosscheck::contract::Digest;
use serde_json::{Value, json};

use crate::support::{PRICE_PLAN, Ran, World, bundle};

const FILES: &str =
    "--manifest ../manifest.json --evidence-root ../evidence --current-target ../target.json --target-root .";
const RECEIPT: &str = "packet/crosscheck-receipt.json";

pub(crate) fn one_pixel() -> Vec<u8> {
    BASE64_STANDARD
        .decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")
        .unwrap()
}

impl World {
    pub(crate) fn with_bundle(self, target: &Value, evidence: &[u8]) -> Self {
        self.write_bytes("evidence/logs/unit.txt", evidence);
        self.write("target.json", &target.to_string());
        let manifest = bundle::manifest(target, &[("unit".into(), Digest::of(evidence), evidence.len())]);
        self.write("manifest.json", &manifest.to_string());
        self
    }

    pub(crate) fn bundle() -> Self {
        Self::new().with_bundle(&bundle::target(), b"12 passed\n")
    }

    pub(crate) fn evaluate_manifest(&self) -> Ran {
        self.sh("rm -rf ../packet");
        self.run(&format!("evaluate {FILES} --output ../packet"))
    }

    fn verify(&self, flags: &str) -> Ran {
        self.run(&format!("verify-receipt {FILES} --receipt ../{RECEIPT} {flags}"))
    }
}

#[test]
fn a_valid_receipt_reports_its_own_verdict() {
    let world = World::bundle();
    world.evaluate_manifest().passes();
    world.verify("").passes();
    assert_eq!(world.manifest(), world.json("manifest.json"));
    assert_eq!(world.sh("stat -c %a ../packet"), "700");

    world.edit_json("manifest.json", "/checks/0/status", "fail");
    world.evaluate_manifest().fails().says("│ 12 passed");
    world.verify("").fails();

    world.edit_json("manifest.json", "/checks", json!([]));
    world.evaluate_manifest().is_blocked("has no check");
    world.verify("").is_blocked("has no check");
}

#[test]
fn a_bad_manifest_is_refused_by_file_and_field() {
    let place = json!({"id": "a", "kind": "github-pr", "locator": "x", "authorized": true});
    let viewport = json!({"width": 1, "height": 1});
    for (pointer, value, complaint) in [
        ("/schema_version", json!("2.0"), "manifest.json: schema_version"),
        ("/packet_id", json!("a\n"), "packet_id: an id is"),
        ("/intent", json!(""), "intent: the text must not be empty"),
        ("/freshness_seconds", json!(2_592_001), "30 days"),
        ("/freshness_seconds", json!(1.5), "whole number"),
        ("/session/started_at", json!("2024-03-01T09:00:00"), "session.started_at: a time is"),
        ("/session/finished_at", json!("9999-12-31T23:59:59Z"), "year 9999"),
        ("/criteria/0/required", json!(false), "must be required"),
        ("/criteria/0/viewports", json!([viewport, viewport]), "criteria[0].viewports[1]"),
        ("/checks/0/criterion_id", json!("absent"), "checks[0].criterion_id: `absent`"),
        ("/checks/0/artifact_ids/0", json!("absent"), "checks[0].artifact_ids: `absent`"),
        ("/checks/0/status", json!({"pass": null}), "wrong form"),
        ("/artifacts/0/tool", json!(["runner", "1"]), "wrong form"),
        ("/artifacts/0/tool", json!({"name": "a", "version": "1", "vendor": "b"}), "unknown field `vendor`"),
        ("/artifacts/0/path", json!("/etc/passwd"), "artifacts[0].path"),
        ("/artifacts/0/sha256", json!("AB".repeat(32)), "lower-case"),
        ("/destinations", json!([place, place]), "destinations[1].id"),
    ] {
        let world = World::bundle();
        world.edit_json("manifest.json", pointer, value);
        world.evaluate_manifest().is_refused(complaint);
        assert!(!world.path("packet").exists());
    }
}

#[test]
fn a_key_given_twice_and_an_oversized_file_are_refused() {
    let world = World::bundle();
    world.sh(r#"sed -i 's/"status":"pass"/"status":"fail",&/' ../manifest.json"#);
    world.evaluate_manifest().is_refused("duplicate field `status`");
    world.sh("truncate -s 1T ../manifest.json");
    world.evaluate_manifest().is_refused("limit of 256 MiB");
}

#[test]
fn layout_does_not_matter_but_the_spelling_of_a_number_does() {
    let world = World::bundle();
    world.evaluate_manifest().passes();
    for file in ["manifest.json", "target.json", RECEIPT] {
        world.write(file, &format!("\u{feff}\n{:#}\n\n", world.json(file)).replace('\n', "\r\n"));
    }
    world.verify("").passes();
    world.sh("sed -i 's/: 3600,/: 3.6e3,/' ../manifest.json");
    world.verify("").is_refused("not the one that the receipt was issued for");
    world.evaluate_manifest().passes();
    assert!(world.read("packet/evidence-manifest.json").contains(": 3600.0,"));
}

#[test]
fn evidence_must_be_a_plain_file_under_the_root() {
    for script in [
        "rm logs/unit.txt",
        "echo '12 failed' > logs/unit.txt",
        "rm logs/unit.txt; mkfifo logs/unit.txt",
        "mv logs/unit.txt logs/real; ln -s real logs/unit.txt",
        "mv logs real; ln -s real logs",
        "sed -i 's|logs/unit|logs/../logs/unit|' ../manifest.json",
    ] {
        let world = World::bundle();
        world.sh(&format!("cd ../evidence; {script}"));
        world.evaluate_manifest().is_blocked("artifact-integrity");
    }
    let world = World::bundle();
    world.sh("mv ../evidence ../real; ln -s real ../evidence");
    world.evaluate_manifest().passes();
}

#[test]
fn a_screenshot_must_be_a_whole_image() {
    let png = one_pixel();
    for (bytes, problems) in [(&png[..], 0), (&png[..40], 2), (b"error: the browser did not start", 2)] {
        let world = World::new().with_bundle(&bundle::target(), bytes);
        world.edit_json("manifest.json", "/artifacts/0/kind", "screenshot");
        world.edit_json("manifest.json", "/criteria/0/profile", "ui");
        world.edit_json("manifest.json", "/criteria/0/viewports", json!([{"width": 1280, "height": 720}]));
        assert_eq!(world.evaluate_manifest().stderr, "");
        assert_eq!(world.problems("code"), ["invalid-screenshot", "inconclusive-check"][..problems]);
    }
}

#[test]
fn the_output_is_new_and_outside_the_inputs() {
    let world = World::bundle();
    world.sh("ln -s repo ../door; mkdir ../taken");
    let into = |output| world.run(&format!("evaluate {FILES} --output {output}"));
    into("../taken").is_refused("already exists");
    into("../door/out").is_refused("inside the target");
    into("../missing/../door/out").is_refused("inside the target");
    into("../evidence/a/b").is_refused("inside the evidence");
    assert_eq!(world.sh("ls . ../evidence"), ".:\n\n../evidence:\nlogs");
    into("../repo-reports/first").passes();
}

#[test]
fn any_edit_after_signing_is_refused() {
    for (script, complaint) in [
        ("sed -i s/3f2a9c4/9d9d9d9/ target.json", "revision was 3f2a9c4 and is now 9d9d9d9"),
        ("echo more >> evidence/logs/unit.txt", "logs/unit.txt"),
        ("sed -i s/discount/rebate/ manifest.json", "manifest is not the one"),
        ("echo Approved >> packet/qa-report.md", "not the report"),
        ("sed -i 's/$/\\r/' packet/qa-report.md", "not the report"),
        ("rm packet/qa-report.md", "qa-report.md is missing"),
        ("sed -i 's/\"expires_at\": \"2/\"expires_at\": \"3/' packet/crosscheck-receipt.json", "not the one that"),
        ("sed -i 's/\"1.1\"/\"1.0\"/' packet/crosscheck-receipt.json", "schema_version"),
    ] {
        let world = World::bundle();
        world.evaluate_manifest().passes();
        world.sh(&format!("cd ..; {script}"));
        world.verify("").is_refused(complaint);
    }
}

#[test]
fn the_report_can_lie_elsewhere() {
    let world = World::bundle();
    world.evaluate_manifest().passes();
    world.sh("mv ../packet/qa-report.md ../report.md");
    world.verify("--report ../report.md --output ignored").passes();
}

#[test]
fn a_checkout_outranks_the_current_target_file() {
    let world = World::repository(PRICE_PLAN);
    let mut target = bundle::target();
    target["revision"] = world.sh("git rev-parse HEAD").into();
    let world = world.with_bundle(&target, b"passed");
    world.sh("echo scratch > untracked.txt");
    world.evaluate_manifest().passes();
    world.sh("echo 99 > price.txt");
    world.verify("").is_refused("changes to tracked files: price.txt");
    world.sh("commit");
    world.evaluate_manifest().is_blocked("The checkout is at");
}

#[test]
fn neither_form_validates_the_packet_of_the_other() {
    let world = World::repository(PRICE_PLAN);
    world.evaluate("").passes();
    let target = world.manifest()["target"].clone();
    world.write("target.json", &target.to_string());
    world.sh("cp ../packet/evidence-manifest.json ../manifest.json; ln -s packet ../evidence");
    world.verify("").is_refused("made from a plan");

    world.sh("rm ../evidence");
    let world = world.with_bundle(&target, b"passed");
    world.evaluate_manifest().passes();
    world.sh("cp -r ../evidence/logs ../packet");
    world.validate("").is_refused("ran none of the plan's checks");
}
