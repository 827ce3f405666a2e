//! `compare certificates`, `loop` and `enforce`.

use std::fs;

use super::{NOT_PAID, ORDERS, PAID, Shop, certificate, row};
use crate::formats::meets;
use crate::support::{Ran, World};

const OPEN: &str = r#"{"id":2,"set":{"status":"open"}}"#;
const LOST: &str = r#"{"id":3,"set":{}}"#;

impl Shop {
    fn after(&self, calls: &[&str], command: &str) -> Ran {
        self.record(&calls.iter().map(|params| (0, *params)).collect::<Vec<_>>());
        self.0.run(&format!("{command} --workflow-id w --events events.ndjson --registry tools.json --db app.db"))
    }
}

#[test]
fn the_first_difference_gives_the_movement() {
    let shop = Shop::new(ORDERS, &[row("orders", "id")]);
    for (before, after, movement) in [
        (&[PAID][..], &[OPEN][..], "unchanged"),
        (&[PAID], &[NOT_PAID], "weakened"),
        (&[NOT_PAID], &["{}"], "less_determinate"),
        (&["{}"], &[NOT_PAID], "weakened"),
        (&[NOT_PAID, LOST], &[LOST], "improved"),
        (&[LOST; 30], &[LOST; 40], "weakened"),
        (&["{}"], &["{}", PAID], "drifted"),
    ] {
        shop.0.write("repo/a.json", &shop.after(before, "check").stdout);
        shop.0.write("repo/b.json", &shop.after(after, "check").stdout);
        let ran = shop.0.run("compare certificates --before a.json --after b.json");
        assert_eq!(certificate(ran.succeeds())["postureMovement"], movement, "{before:?} to {after:?}");
    }
    shop.0.edit_json("repo/b.json", "/workflowId", "other");
    shop.0.run("compare certificates --before a.json --after b.json").says("COMPARE_WORKFLOW_ID_MISMATCH");
    shop.0.run("compare certificates --before a.json --after tools.json").says("COMPARE_INPUT_SCHEMA_INVALID");
    shop.0.run("compare").says("COMPARE_USAGE");
}

#[test]
fn a_step_is_followed_by_its_row_and_within_its_project() {
    let shop = Shop::new(ORDERS, &[row("orders", "id")]);
    let command = "loop --max-history-runs 2";
    shop.after(&[PAID, NOT_PAID], command).says("VERDICT: NOT TRUSTED").says("no_anchor");
    shop.after(&[LOST, OPEN], command).says("mixed; introduced=1; resolved=1; recurring=0");
    shop.after(&[PAID, LOST], command).says("unchanged; introduced=0; resolved=0; recurring=1");
    assert_eq!(fs::read_dir(shop.0.path("home/.crosscheck/runs")).unwrap().count(), 2);
    shop.0.sh("cp tools.json other.json");
    shop.0.run("loop --workflow-id w --events events.ndjson --registry other.json --db app.db").says("no_anchor");
    let refused = shop.0.run("loop --workflow-id w --events none --registry tools.json --db app.db");
    assert_eq!(refused.says("RUN_REF: unavailable").says("EVENTS_READ_FAILED").status, Some(3));
}

#[test]
fn a_baseline_shows_drift_and_never_excuses_a_failure() {
    let shop = Shop::new(ORDERS, &[row("orders", "id")]);
    shop.after(&[PAID], "enforce --accept-drift").says("ENFORCE_BASELINE_REQUIRED");
    shop.after(&[PAID, OPEN], "enforce --create-baseline").succeeds();
    shop.after(&[PAID], "enforce --create-baseline").says("ENFORCE_USAGE");
    shop.0
        .run("enforce --create-baseline --workflow-id other --events events.ndjson --registry tools.json --db app.db")
        .says("ESTABLISHED");
    assert_eq!(shop.after(&[PAID], "enforce").says("Step 1 was t0").says("LOCK_MISMATCH").status, Some(4));
    assert_eq!(shop.after(&[NOT_PAID], "enforce --accept-drift").status, Some(1));
    assert_eq!(shop.after(&[NOT_PAID], "enforce").says("CHECK_MATCH").status, Some(1));

    let mut baseline = shop.0.json("repo/baseline.json");
    baseline.sort_all_objects();
    assert!(meets("baseline", &baseline) && baseline["workflows"]["other"].is_object());
    assert_eq!(shop.0.read("repo/baseline.json"), format!("{baseline:#}\n"), "its keys are sorted");
    shop.0.write("repo/baseline.json", "<<<<<<< ours");
    shop.after(&[PAID], "enforce --accept-drift").says("ENFORCE_USAGE");
    assert_eq!(shop.0.read("repo/baseline.json"), "<<<<<<< ours");
}

/// These files are never made again: each is what a release wrote, so a step's wording cannot change.
#[test]
fn stored_baselines_and_bundles_still_hold() {
    let world = World::new();
    world.sh(&format!("cp -R '{}/tests/fixtures/stored/state/.' .", env!("CARGO_MANIFEST_DIR")));
    world.run("enforce --workflow-id w --events events.ndjson --registry tools.json --db desk.db").says("CHECK_MATCH");
    world.run("decision-bundle validate proof --public-key public.pem").says(r#""status":"valid""#);
    world.run("verify-bundle-signature --run-dir run --public-key public.pem").succeeds();
}
