//! Decision bundles, run bundles and their signatures.

use std::fs;

use serde_json::{Value, json};

use super::{NOT_PAID, ORDERS, Shop, certificate, row};
use crate::support::has;

const SEAL: &str = "--db app.db --proof proof --write-run-bundle run --decision-next-action next.json";
const SIGN: &str = "--sign-ed25519-private-key ../home/.config/crosscheck/signing-key.pem";

fn sealed(flags: &str) -> Shop {
    let shop = Shop::new(ORDERS, &[row("orders", "id")]);
    shop.record(&[(0, NOT_PAID)]);
    shop.0.write("repo/key.pub", &shop.0.run("key --pem").succeeds().stdout);
    shop.0.write("repo/other.pub", &crosscheck::SigningKey::generate().public().to_pem());
    shop.0.write("repo/next.json", r#"{"schemaVersion":1,"summary":"Pay it","createdAt":"2031-01-02T03:04:05Z"}"#);
    assert_eq!(shop.check(&format!("{SEAL} {flags}")).status, Some(1));
    shop
}

impl Shop {
    fn bundle_faults(&self, flags: &str) -> Vec<String> {
        let report = certificate(&self.0.run(&format!("decision-bundle validate proof {flags}")));
        let code = |error: &Value| error["code"].as_str().unwrap().trim_start_matches("DECISION_BUNDLE_").to_owned();
        report["errors"].as_array().unwrap().iter().map(code).collect()
    }
}

#[test]
fn each_edit_of_a_decision_bundle_is_named() {
    for (file, pointer, value, fault) in [
        ("outcome-certificate", "/stateRelation", json!("matches_expectations"), "CERT_FINGERPRINT_MISMATCH"),
        ("material-truth", "/reasonCodes", json!([]), "MATERIAL_TRUTH_FINGERPRINT_MISMATCH"),
        ("exit", "/exitCode", json!(0), "INCONSISTENT"),
        ("human-layer", "/text", json!("All is well"), "INCONSISTENT"),
        ("manifest", "/workflowId", json!("other"), "INCONSISTENT"),
        ("manifest", "/schemaVersion", json!(1), "MANIFEST_SCHEMA"),
        ("manifest", "/certificate/relativePath", json!("../next.json"), "MANIFEST_SCHEMA"),
    ] {
        let shop = sealed("");
        shop.0.edit_json(&format!("repo/proof/{file}.json"), pointer, value);
        assert_eq!(shop.bundle_faults(""), [fault], "{file}");
    }
}

#[test]
fn only_the_given_key_decides() {
    let shop = sealed(SIGN);
    shop.0.sh("sed -i 's/$/\\r/' proof/manifest.json run/workflow-result.json");
    shop.0.run("decision-bundle validate proof --public-key key.pub").succeeds();
    shop.0.run("verify-bundle-signature --run-dir run --public-key key.pub").succeeds();
    assert_eq!(shop.bundle_faults(""), ["SIGNATURE_KEY_REQUIRED"]);
    assert_eq!(shop.bundle_faults("--public-key other.pub"), ["SIGNATURE_INVALID"]);
    shop.0.run("verify-bundle-signature --run-dir run --public-key other.pub").says("PUBLIC_KEY_MISMATCH");
    shop.0.edit_json("repo/proof/manifest.sig.json", "/signingPublicKeySpkiPem", shop.0.read("repo/other.pub"));
    assert_eq!(shop.bundle_faults("--public-key other.pub"), ["SIGNATURE_INVALID"]);
}

#[test]
fn openssl_verifies_the_signature() {
    if has("openssl version") {
        let shop = sealed(SIGN);
        shop.0.write("repo/sig.txt", shop.0.json("repo/proof/manifest.sig.json")["signatureBase64"].as_str().unwrap());
        let verify = "openssl pkeyutl -verify -rawin -pubin -inkey key.pub -in proof/manifest.json -sigfile sig";
        assert!(shop.0.sh(&format!("base64 -d sig.txt > sig; {verify}")).contains("Successfully"));
    }
}

#[test]
fn the_signature_covers_the_events() {
    let shop = sealed(SIGN);
    shop.0.write("repo/run/events.ndjson", "");
    let verify = || shop.0.run("verify-bundle-signature --run-dir run --public-key key.pub");
    verify().says("events.ndjson was changed");
    let listed =
        json!({ "relativePath": "events.ndjson", "sha256": crosscheck::contract::Digest::of(""), "byteLength": 0 });
    shop.0.edit_json("repo/run/agent-run.json", "/artifacts/events", listed);
    assert_eq!(verify().says("agent-run.json was changed").status, Some(3));
}

#[test]
fn a_new_bundle_keeps_nothing_of_the_old_one() {
    let shop = sealed(SIGN);
    shop.0.write("repo/proof/mine.txt", "mine");
    shop.check("--db app.db --proof proof --write-run-bundle run --no-human-report").says("not_trusted");
    assert_eq!(shop.0.run("decision-bundle validate proof").says("partial").status, Some(1));
    assert_eq!(shop.bundle_faults("--public-key key.pub"), ["SIGNATURE_INVALID"]);
    shop.0.run("verify-bundle-signature --run-dir run --public-key key.pub").says("UNSIGNED_MANIFEST");
    assert_eq!(shop.0.read("repo/proof/mine.txt"), "mine");
    assert_eq!(fs::read_dir(shop.0.path("repo/run")).unwrap().count(), 3);
}

#[test]
fn bad_inputs_are_refused_before_anything_is_written() {
    let shop = sealed("");
    shop.0.write("repo/web/manifest.json", r#"{"name":"Shop"}"#);
    for (flags, code) in [
        ("--proof web", "would be overwritten"),
        ("--proof new --sign-ed25519-private-key key.pub", "BUNDLE_SIGNATURE_PRIVATE_KEY_INVALID"),
        ("--proof new --decision-attestation next.json", "CLI_USAGE"),
        ("--proof app.db/new", "OUTPUT_WRITE_FAILED"),
        (SIGN, "CLI_USAGE"),
    ] {
        let ran = shop.check(&format!("--db app.db {flags}"));
        assert_eq!((ran.says(code).status, &*ran.stdout), (Some(3), ""));
    }
    assert!(!shop.0.path("repo/new").exists());
}
