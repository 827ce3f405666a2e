//! Keys, signatures and expiry.

use std::time::{Duration, SystemTime};

use crosscheck::{ErrorKind, Evaluation, Host, SigningKey, Subject, Unattended, Validation};

use crate::support::{PRICE_PLAN, World};

/// Makes `NAME.pem` and `NAME.pub`, and returns the public key's line.
pub(crate) fn make_key(world: &World, name: &str) -> String {
    let line = world.run("key").succeeds().stdout.trim().to_owned();
    world.write(&format!("{name}.pub"), &world.run("key --pem").stdout);
    world.sh(&format!("mv ~/.config/crosscheck/signing-key.pem ../{name}.pem"));
    line
}

#[test]
fn the_own_key_is_made_once_and_kept_private() {
    let world = World::new();
    let racers: Vec<_> =
        (0..8).map(|_| world.crosscheck("key").stdout(std::process::Stdio::piped()).spawn().unwrap()).collect();
    let keys: Vec<_> = racers.into_iter().map(|racer| racer.wait_with_output().unwrap().stdout).collect();
    assert!(keys.iter().all(|key| key.starts_with(b"MCowBQYDK2VwAyEA") && *key == keys[0]));
    assert_eq!(world.sh("stat -c %a ~/.config/crosscheck/*"), "600");
}

#[test]
fn only_a_trusted_key_counts() {
    let world = World::repository(PRICE_PLAN);
    make_key(&world, "ci");
    make_key(&world, "other");
    world.evaluate("--key ../ci.pem").passes();
    world.validate("").is_refused("no key is trusted");
    assert!(!world.path("home/.config/crosscheck/signing-key.pem").exists());
    world.validate("--trust ../other.pub").is_refused("claims the signature of key");
    world.validate("--trust ../other.pub --trust ../ci.pub").passes();
    world.validate("--trust ../ci.pem").is_refused("ci.pem: not an Ed25519 public key");
}

#[test]
fn the_plans_verifiers_replace_the_own_key() {
    let world = World::new();
    let ci = make_key(&world, "ci");
    let mut world = world.with_repository(&format!("verifiers = ['{ci}']\n{PRICE_PLAN}"), "");
    world.evaluate("").passes();
    world.validate("").is_refused("claims the signature");
    world.set("CROSSCHECK_SIGNING_KEY", &world.read("ci.pem").replace('\n', "\r\n"));
    world.evaluate("").passes();
    world.validate("").passes().says(&ci);
}

#[test]
fn a_lasting_key_is_refused_where_the_change_could_read_it() {
    let mut world = World::repository(PRICE_PLAN);
    make_key(&world, "repo/ci");
    world.evaluate("--key ci.pem").is_refused("part of the target");
    world.sh("mv ci.* ..");
    world.set("GITHUB_EVENT_NAME", "pull_request");
    world.evaluate("--key ../ci.pem").is_refused("`pull_request` workflow");
    world.evaluate("").passes();
}

#[test]
fn any_edit_to_a_packet_is_refused() {
    for (script, complaint) in [
        ("echo x >> evidence/01-price.txt", "evidence/01-price.txt"),
        ("rm evidence/02-protect.txt", "evidence/02-protect.txt"),
        ("sed -i s/builder/other/ evidence-manifest.json", "manifest is not the one"),
        ("rm crosscheck-receipt.dsse.json", "dsse.json is missing"),
        ("rm qa-report.md; mkfifo qa-report.md", "qa-report.md is missing"),
        ("cp ../earlier/crosscheck-receipt.dsse.json .", "receipt is not the one"),
        ("sed -i 's/\"payload\": \"e/\"payload\": \"f/' *.dsse.json", "does not match what it signs"),
        ("sed -i s/in-toto/in-tutu/ *.dsse.json", "does not match what it signs"),
    ] {
        let world = World::repository(PRICE_PLAN);
        world.run("evaluate --producer builder --output ../earlier").passes();
        world.evaluate("").passes();
        world.sh(&format!("cd ../packet; {script}"));
        world.validate("").is_refused(complaint);
    }
}

pub(crate) struct Clock(pub(crate) SystemTime);

impl Host for Clock {
    fn now(&self) -> SystemTime {
        self.0
    }
}

#[test]
fn a_receipt_holds_from_its_decision_to_its_expiry() {
    let world = World::repository(&format!("freshness = '1h'\n{PRICE_PLAN}"));
    let (key, subject) = (SigningKey::generate(), Subject::at(world.path("repo")));
    let mut evaluation = Evaluation::of(subject.clone());
    evaluation.handoff.producer = Some("builder".parse().unwrap());
    evaluation.output = Some(world.path("packet"));
    let outcome = crosscheck::evaluate(&evaluation, &key, &Unattended).unwrap();

    let mut validation = Validation::of(subject);
    validation.packet = evaluation.output;
    validation.trust.keys.push(key.public());
    let at = |time| crosscheck::validate_receipt(&validation, &Clock(time));
    let (decided, expiry) =
        (SystemTime::from(&outcome.receipt().evaluated_at), SystemTime::from(&outcome.receipt().expires_at));
    let tick = Duration::from_micros(1);
    assert_eq!(at(expiry).unwrap().commit(), Some(&*world.sh("git rev-parse HEAD")));
    assert!(at(decided).unwrap().cleared());
    assert_eq!(at(decided - tick).unwrap_err().kind(), ErrorKind::Stale);
    assert!(at(expiry + tick).unwrap_err().cause().contains(&format!("expired at {}", outcome.receipt().expires_at)));
}
