//! What must hold for any input, tried on seeded ones.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crosscheck::contract::CheckedManifest;
use crosscheck::gate::{self, ArtifactReading, Readings};
use crosscheck::{Evaluation, SigningKey, Subject, Unattended, Validation, Verdict};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{World, bundle};

#[test]
fn a_changed_byte_is_refused_unless_it_changes_no_meaning() {
    let world = World::new();
    world.write("repo/price.txt", "10\n");
    world.write("plan.toml", crate::support::PRICE_PLAN);
    world.evaluate("--plan ../plan.toml --publish-to worker").passes();
    let mut validation = Validation::of(Subject::at(world.path("repo")));
    (validation.subject.plan, validation.packet) = (Some(world.path("plan.toml")), Some(world.path("packet")));
    validation.trust.own_key_file = Some(world.path("home/.config/crosscheck/signing-key.pem"));
    assert!(crosscheck::validate_receipt(&validation, &Unattended).unwrap().cleared());

    // The key's id is an unsigned hint, and both alphabets of base64 spell the same bytes.
    let meaning = |bytes: &[u8]| {
        let mut document: Value = serde_json::from_slice(bytes).ok()?;
        if let Some(Value::Array(signatures)) = document.get_mut("signatures") {
            *signatures = vec![signatures[0]["sig"].as_str()?.replace('-', "+").replace('_', "/").into()];
        }
        Some(document)
    };
    let mut random = Rng::with_seed(1);
    for file in walkdir::WalkDir::new(world.path("packet")).sort_by_file_name() {
        let Ok((original, file)) = file.map(|file| (fs::read(file.path()).unwrap_or_default(), file.into_path()))
        else {
            continue;
        };
        for _ in 0..original.len().min(400) {
            let (mut changed, at) = (original.clone(), random.usize(..original.len()));
            match random.u8(..4) {
                0 => drop(changed.remove(at)),
                1 => changed.insert(at, random.u8(32..127)),
                _ => changed[at] ^= 1 << random.u8(..8),
            }
            fs::write(&file, &changed).unwrap();
            let is_the_same = meaning(&changed).is_some_and(|changed| Some(changed) == meaning(&original));
            assert!(is_the_same || crosscheck::validate_receipt(&validation, &Unattended).is_err(), "{file:?} at {at}");
            fs::write(&file, &original).unwrap();
        }
    }
}

/// Few names and contents, so that the walk often returns to a state, and passes states that differ in little.
fn change_something(root: &Path, random: &mut Rng) {
    let names = ["a", "b", "a b", "a\nb", "d/a", "d/b", "d-a"];
    let [one, other] = [(); 2].map(|()| root.join(names[random.usize(..names.len())]));
    let text = ["", "a", "b", "a\n", "a\r\n", "a\0b"][random.usize(..6)];
    let _ = match random.u8(..6) {
        0 => fs::remove_file(one),
        1 => fs::rename(one, other),
        2 if !one.is_symlink() => {
            fs::set_permissions(one, fs::Permissions::from_mode([0o644, 0o755][random.usize(..2)]))
        }
        3 => fs::remove_file(&one).and_then(|()| symlink(["a", "b"][random.usize(..2)], one)),
        _ => {
            let _ = fs::remove_file(&one);
            fs::write(one, text)
        }
    };
}

#[test]
fn revisions_differ_exactly_when_contents_do() {
    for prepare in ["", "git init -q -b main; commit; git checkout -qb change"] {
        let (world, key, mut random) = (World::new(), SigningKey::generate(), Rng::with_seed(2));
        world.write("plan.toml", "[[criterion]]\nid = 'asked'\ndescription = 'It works'");
        world.sh(&format!("mkdir d; touch d/kept; printf a > a; printf b > d/b; {prepare}"));
        let (mut contents, mut revisions) = (HashMap::new(), HashMap::new());
        for round in 0..120 {
            let mut evaluation = Evaluation::of(Subject::at(world.path("repo")));
            evaluation.subject.plan = Some(world.path("plan.toml"));
            evaluation.handoff.producer = "builder".parse().ok();
            evaluation.output = Some(world.path(&format!("packet{round}")));
            let revision =
                crosscheck::evaluate(&evaluation, &key, &Unattended).unwrap().manifest().target.revision.clone();
            let walk = walkdir::WalkDir::new(world.path("repo")).sort_by_file_name().into_iter();
            let files =
                walk.filter_entry(|entry| entry.file_name() != ".git").flatten().map(walkdir::DirEntry::into_path);
            let describe = |file: &Path| {
                let bytes = (!file.is_symlink()).then(|| fs::read(file).ok());
                format!(
                    "{file:?} {:?} {bytes:?} {}",
                    fs::read_link(file).ok(),
                    file.symlink_metadata().unwrap().permissions().mode() & 0o100
                )
            };
            let content: Vec<_> = files.map(|file| describe(&file)).collect();
            assert_eq!(*contents.entry(revision.clone()).or_insert(content.clone()), content);
            assert_eq!(*revisions.entry(content).or_insert(revision.clone()), revision);
            change_something(&world.path("repo"), &mut random);
        }
        assert!(revisions.len() > 40);
    }
}

#[test]
fn taking_evidence_away_never_makes_a_pass() {
    let digest = |name: &str| crosscheck::contract::Digest::of(name);
    let files: Vec<_> = (0..4).map(|at| format!("file{at}")).map(|name| (name.clone(), digest(&name), 5)).collect();
    let verdict = |manifest: &Value, lost: Option<usize>| {
        let manifest = CheckedManifest::try_from(
            serde_json::from_value::<crosscheck::contract::Manifest>(manifest.clone()).unwrap(),
        )
        .unwrap();
        let reading = |(at, file): (usize, &crosscheck::contract::Artifact)| match lost {
            Some(lost) if lost == at => ArtifactReading::Unreadable,
            _ => ArtifactReading::File { sha256: file.sha256, size: 5, is_image: true },
        };
        let artifacts = manifest.artifacts.iter().enumerate().map(reading).collect();
        let readings = Readings { target: manifest.target.clone(), checkout_difference: None, artifacts };
        gate::decide(&manifest, &readings, &bundle::seconds_ago(0)).receipt.verdict
    };
    let (mut random, mut seen) = (Rng::with_seed(3), Vec::new());
    for _ in 0..400 {
        let mut manifest = bundle::manifest(&bundle::target(), &files);
        let ids: Vec<_> = manifest["artifacts"].as_array().unwrap().iter().map(|file| file["id"].clone()).collect();
        for at in 0..files.len() {
            let mut rarely = |usual: Value, others: &[Value]| {
                random.choice(others).filter(|_| random.u8(..8) == 0).cloned().unwrap_or(usual)
            };
            manifest["checks"][at]["status"] = rarely(json!("pass"), &[json!("fail"), json!("blocked")]);
            manifest["artifacts"][at]["kind"] = rarely(json!("test-output"), &[json!("log"), json!("render")]);
            manifest["artifacts"][at]["origin"] = rarely(json!("verifier"), &[json!("producer")]);
            manifest["checks"][at]["artifact_ids"] = ids.iter().filter(|_| random.bool()).cloned().collect();
        }
        let (before, at) = (verdict(&manifest, None), random.usize(..files.len()));
        assert_eq!(verdict(&manifest, Some(at)), Verdict::Blocked, "a file is gone");
        manifest["artifacts"].as_array_mut().unwrap().remove(at);
        for check in manifest["checks"].as_array_mut().unwrap() {
            check["artifact_ids"].as_array_mut().unwrap().retain(|id| *id != ids[at]);
        }
        let after = verdict(&manifest, None);
        assert!(after == before || after == Verdict::Blocked, "{before} became {after}: {manifest}");
        seen.push((before, after));
    }
    assert!([Verdict::Pass, Verdict::Fail].iter().all(|&before| seen.contains(&(before, Verdict::Blocked))));
}
