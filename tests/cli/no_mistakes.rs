//! `handoff --no-mistakes`, and the example harness around it.

use crate::support::{PRICE_PLAN, Ran, World, has};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/no-mistakes");

/// A sound run that ended at the repository's head.
pub(crate) fn pipeline_output(world: &World) -> String {
    let output = include_str!("../../examples/no-mistakes/checks-passed.toon");
    output.replace("\"00000000\"", &format!("\"{}\"", &world.sh("git rev-parse HEAD")[..8]))
}

#[test]
fn a_sound_run_becomes_a_handoff_for_its_head_alone() {
    let world = World::repository(PRICE_PLAN);
    world.write("run.toon", &format!("\u{feff}{}\r\n", pipeline_output(&world).replace('\n', "\r\n")));
    let ran = world.run("handoff --no-mistakes ../run.toon --intent Coupons --producer builder");
    world.write("h.toml", &format!("{}[[criterion]]\nid = 'more'\nrun = 'true'", ran.succeeds().stdout));
    world.evaluate("--handoff ../h.toml").passes().says("skipped its lint step").says("name the coupon");
    world.sh("echo late >> notes.txt");
    world.run("handoff --no-mistakes ../run.toon").is_refused("not a commit");
    world.sh("commit");
    world.run("handoff --no-mistakes ../run.toon").is_refused("the pipeline's head is");
    world.evaluate("--handoff ../h.toml").is_refused("names the revision");
}

#[test]
fn no_other_output_does() {
    let world = World::repository(PRICE_PLAN);
    let head = world.sh("git rev-parse HEAD");
    let other_commit = format!("  head_sha: \"{}{}\"\n  branch:", &head[..8], "0".repeat(32));
    for (old, new, cause) in [
        ("checks-passed", "failed", "`failed`"),
        ("checks-passed", "passed", "`passed`"),
        ("checks-passed", "passed-with-override", "`passed-with-override`"),
        ("outcome: checks-passed", "note: \"x\\noutcome: checks-passed\"", "no outcome"),
        ("outcome:", "outcome: failed\noutcome:", "Duplicate"),
        ("outcome:", "gate:\n  step: review\noutcome:", "at a gate"),
        ("test,completed", "test,skipped", "test step is `skipped`"),
        ("lint,skipped", "lint,failed", "lint step is `failed`"),
        ("test,completed", "other,completed", "no test step"),
        ("steps[9]", "steps[10]", "not the pipeline's output"),
        ("run:", "other_branch_run:", "no run of this branch"),
        ("  status: running", "  status: cancelled", "`cancelled`"),
        ("  branch:", "  automatic_skips[1]: ci\n  branch:", "lack of a provider"),
        ("  branch:", &other_commit, "the pipeline's head is"),
        (&head[..8], &head[..2], "the pipeline's head is"),
    ] {
        world.write("run.toon", &pipeline_output(&world).replacen(old, new, 1));
        world.run("handoff --no-mistakes ../run.toon").is_refused(cause);
    }
}

fn harness(world: &World, output: &str, flags: &str) -> Ran {
    world.write("run.toon", output);
    world.write("threads/.keep", "");
    let script = format!(
        "rm -rf ../out; PATH=../bin:{EXAMPLE}/stand-in:$PATH {EXAMPLE}/harness.py ../run.toon --intent Coupons \
         --folder ../out --publish-to worker --threads ../threads {flags}"
    );
    world
        .command("sh")
        .args(["-c", &script.replace("../bin", world.path("bin").to_str().unwrap())])
        .output()
        .unwrap()
        .into()
}

#[test]
fn the_example_harness_routes_each_verdict() {
    if !has("python3 -c 'import jsonschema'") {
        return;
    }
    let world = World::repository(PRICE_PLAN);
    for (change, status, verdict, route) in [
        (":", 0, "PASS", "reviews this exact commit"),
        ("echo 11 > price.txt", 1, "FAIL", "bounded piece of rework"),
        ("echo 10 > price.txt; echo '# more' >> crosscheck.toml", 2, "BLOCKED", "unblock action"),
    ] {
        world.sh(&format!("{change}; commit"));
        let ran = harness(&world, &pipeline_output(&world), "--mark high-risk");
        assert_eq!(ran.says("PUBLISHED:").says(route).status, Some(status));
        assert!(world.sh("cat ../threads/*.jsonl").contains(&format!("Crosscheck: {verdict}")));
        assert!(world.read("out/verifier.jsonl").contains(r#""--effort", "high", "--model", "sonnet""#));
    }
}

#[test]
fn the_example_harness_takes_nobodys_word() {
    if !has("python3 -c 'import jsonschema'") {
        return;
    }
    let world = World::repository(PRICE_PLAN);
    let sound = pipeline_output(&world);
    for (old, new) in
        [("checks-passed", "failed"), ("checks-passed", "passed-with-override"), ("test,completed", "test,skipped")]
    {
        assert_eq!(harness(&world, &sound.replace(old, new), "").says("Route for BLOCKED").status, Some(2));
        assert!(!world.path("out").exists(), "no verifier is started");
    }
    assert_eq!(harness(&world, &sound, "--criterion Fits").says("asked-1").status, Some(2));
    world.write("routing.json", r#"{"inherit_producer_conversation": true}"#);
    assert_eq!(harness(&world, &sound, "--routing ../routing.json").says("inherit_producer").status, Some(2));
    world.write_script("bin/claude", r#"echo '{"session_id":"s","is_error":false,"result":"PASS"}'"#);
    assert_eq!(harness(&world, &sound, "").says("Route for BLOCKED").status, Some(2));
}

#[test]
fn real_agents_take_the_harnesss_flags_and_stop_at_the_login() {
    if !has("python3 -c 'import jsonschema' && command -v claude && command -v codex && unshare -rn true") {
        return;
    }
    let world = World::repository(PRICE_PLAN);
    world.write("run.toon", &pipeline_output(&world));
    for (agent, sign) in [("claude", "crosscheck:crosscheck"), ("codex", "Not logged in")] {
        let printed = world.sh(&format!(
            "unshare -rn env -i HOME=$HOME PATH=\"$PATH\" {EXAMPLE}/harness.py ../run.toon --intent x --agent {agent} \
             --folder ../{agent} 2>&1 || cat ../{agent}/verifier.jsonl"
        ));
        assert!(printed.contains("Route for BLOCKED") && printed.contains(sign), "{printed}");
    }
}
