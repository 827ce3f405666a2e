//! The committed schemas and reference cannot drift, and stored packets keep opening.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use crosscheck::contract::{Receipt, Verdict};
use crosscheck::{PublicKey, Subject, Validation};
use serde_json::{Value, json};

use crate::support::{PRICE_PLAN, World, assert_committed};
use crate::trust::Clock;

pub(crate) fn meets(schema: &str, document: &Value) -> bool {
    let schema = fs::read_to_string(format!("schemas/{schema}.schema.json")).unwrap();
    jsonschema::is_valid(&serde_json::from_str(&schema).unwrap(), document)
}

#[test]
fn the_schemas_are_those_of_the_types() {
    let schemas = crosscheck::schemas();
    for (name, text) in &schemas {
        assert_committed(&format!("schemas/{name}"), text);
    }
    assert_eq!(fs::read_dir("schemas").unwrap().count(), schemas.len());
}

#[test]
fn what_is_read_and_written_meets_its_schema() {
    let plan = format!("freshness = '1h'\nprotect = ['ci']\n{PRICE_PLAN}timeout = '1m'");
    assert!(meets("plan", &toml::from_str(&plan).unwrap()));
    assert!(!meets("plan", &json!({"protected": []})));

    let world = World::repository(&plan);
    world.sh("echo 99 > price.txt; touch ci");
    world.evaluate("--waive ci --publish-to worker").fails();
    let payload =
        BASE64_STANDARD.decode(world.json("packet/crosscheck-receipt.dsse.json")["payload"].as_str().unwrap());
    assert!(meets("attestation", &serde_json::from_slice::<Value>(&payload.unwrap()).unwrap()["predicate"]));
    assert!(meets("evidence-manifest", &world.manifest()) && meets("target", &world.manifest()["target"]));
    let mut receipt = world.receipt();
    assert!(meets("crosscheck-receipt", &receipt));
    receipt["verdict"] = "PASS".into();
    assert!(!meets("crosscheck-receipt", &receipt));
}

#[test]
fn the_command_reference_is_the_help() {
    let world = World::new();
    let mut page = String::from("# Commands\n\nThis page is generated from `--help`.\n");
    for command in [
        "-h",
        "help advanced",
        "init -h",
        "evaluate -h",
        "validate-receipt -h",
        "publish -h",
        "check -h",
        "quick -h",
        "snapshot -h",
        "activate -h",
        "crossing -h",
        "loop -h",
        "enforce -h",
        "compare certificates -h",
        "decision-bundle validate -h",
        "verify-bundle-signature -h",
        "validate-registry -h",
        "start -h",
        "record -h",
        "hook -h",
        "doctor -h",
        "cache -h",
        "approve -h",
        "key -h",
        "report -h",
        "explain -h",
        "handoff -h",
        "skill install -h",
        "completions -h",
    ] {
        let title = format!("crosscheck {}", command.trim_end_matches("-h"));
        let help = world.run(command).succeeds().stdout.clone();
        write!(page, "\n## {}\n\n```text\n{}\n```\n", title.trim(), help.trim_end()).unwrap();
    }
    assert_committed("docs/commands.md", &page);
}

/// These packets are never made again: each is what a release wrote for `stored/work`.
#[test]
fn stored_packets_still_validate() {
    let stored = Path::new("tests/fixtures/stored");
    let mut subject = Subject::at(stored.join("work"));
    subject.plan = Some(stored.join("plan.toml"));
    let mut verdicts = Vec::new();
    for packet in fs::read_dir(stored.join("packets")).unwrap().map(|entry| entry.unwrap().path()) {
        let receipt: Receipt =
            serde_json::from_slice(&fs::read(packet.join("crosscheck-receipt.json")).unwrap()).unwrap();
        let mut validation = Validation::of(subject.clone());
        validation.packet = Some(packet);
        validation.trust.keys.push(PublicKey::read(&stored.join("public.pem")).unwrap());
        let validated = crosscheck::validate_receipt(&validation, &Clock(SystemTime::from(&receipt.evaluated_at)));
        verdicts.push(validated.unwrap().verdict().to_string());
    }
    verdicts.sort();
    verdicts.dedup();
    assert_eq!(verdicts, ["BLOCKED", "FAIL", "PASS"]);
}

/// Release 0.5 wrote these for `stored/work` and `stored/state`. They are never made again either.
#[test]
fn a_stored_packet_part_and_snapshot_of_0_5_still_open() {
    let stored = Path::new("tests/fixtures/stored");
    let mut subject = Subject::at(stored.join("work"));
    subject.plan = Some(stored.join("plan.toml"));
    for (name, verdict) in [("packet", Verdict::Pass), ("part", Verdict::Blocked)] {
        let packet = stored.join("0.5").join(name);
        let receipt: Receipt =
            serde_json::from_slice(&fs::read(packet.join("crosscheck-receipt.json")).unwrap()).unwrap();
        let mut validation = Validation::of(subject.clone());
        validation.packet = Some(packet);
        validation.trust.keys.push(PublicKey::read(&stored.join("0.5/public.pem")).unwrap());
        let validated = crosscheck::validate_receipt(&validation, &Clock(SystemTime::from(&receipt.evaluated_at)));
        assert_eq!(validated.unwrap().verdict(), verdict);
    }

    let world = World::new();
    world.sh(&format!(
        "cd '{}'; cp state/desk.db state/*s.* 0.5/snapshot \"$OLDPWD\"",
        stored.canonicalize().unwrap().display()
    ));
    let check = "check --workflow-id w --events events.ndjson --registry tools.json --db desk.db --before snapshot";
    assert!(!world.run(check).says("not_trusted").stdout.contains("customers"));
    world.sh("sqlite3 desk.db 'DELETE FROM customers WHERE id = 2'");
    world.run(check).says("customers");
}
