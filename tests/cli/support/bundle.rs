//! Manifests as a harness would write them. The benchmark uses these too.

use std::time::{Duration, SystemTime};

use crosscheck::contract::{Digest, Target, Timestamp};
use serde_json::{Value, json};

pub(crate) fn seconds_ago(seconds: u64) -> Timestamp {
    (SystemTime::now() - Duration::from_secs(seconds)).into()
}

pub(crate) fn target() -> Value {
    json!({
        "kind": "code", "locator": "https://git.example.test/shop/basket", "revision": "3f2a9c4", "base": "0b1c0b1",
        "environment": "linux", "configuration_sha256": "c4".repeat(32),
    })
}

/// A manifest in which each artifact `logs/ID.txt` proves a criterion of the same id.
pub(crate) fn manifest(target: &Value, artifacts: &[(String, Digest, usize)]) -> Value {
    let fingerprint = serde_json::from_value::<Target>(target.clone()).unwrap().fingerprint();
    let each = |build: &dyn Fn(&str, Digest, usize) -> Value| -> Vec<Value> {
        artifacts.iter().map(|(id, sha256, size)| build(id, *sha256, *size)).collect()
    };
    json!({
        "schema_version": "1.0", "packet_id": "basket", "intent": "A discount lowers the total", "target": target,
        "session": {
            "producer_id": "builder", "verifier_id": "judge", "ephemeral": true, "inherited_context": false,
            "target_write_owned": false, "target_written": false, "started_at": seconds_ago(60),
            "finished_at": seconds_ago(10), "attestation": "A separate read-only run",
        },
        "freshness_seconds": 3600,
        "criteria": each(&|id, _, _| json!({
            "id": id, "description": format!("The {id} tests pass"), "required": true, "profile": "code",
            "visual": false, "sequence": false, "viewports": [],
        })),
        "checks": each(&|id, _, _| json!({
            "id": id, "criterion_id": id, "status": "pass", "observation": "All of them passed",
            "artifact_ids": [id], "owner": "builder", "action": "Repair them",
        })),
        "artifacts": each(&|id, sha256, size| json!({
            "id": id, "path": format!("logs/{id}.txt"), "sha256": sha256, "size": size, "kind": "test-output",
            "origin": "verifier", "session_id": "judge", "target_sha256": fingerprint, "captured_at": seconds_ago(30),
            "tool": {"name": "runner", "version": "1"}, "sharing": "local-only",
            "review": {"status": "unreviewed", "reviewer": "none", "sha256": sha256},
            "media": {
                "url": target["locator"], "revision": target["revision"],
                "viewport": {"width": 1280, "height": 720}, "sequence_proven": false,
            },
        })),
        "destinations": [], "risks": [],
    })
}
