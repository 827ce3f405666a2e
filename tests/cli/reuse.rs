//! What is run again, and what is not.

use std::env;

use crate::suites::{shop, trees_run};
use crate::support::{World, has, plan_running};
use crate::trust::make_key;

const STAMP: &str = "date +stamp-%s%N";

/// The stamps in the last packet's evidence. A new one means that something ran.
fn stamps(world: &World) -> String {
    let stamps = world.sh("grep -rhoE 'stamp-[0-9]+' ../packet/evidence | sort -u");
    assert_ne!(stamps, "");
    stamps
}

/// Evaluates, keeps that packet as `first`, and returns its stamps.
fn first_run(world: &World, flags: &str) -> String {
    world.run(&format!("evaluate --producer builder --output ../first {flags}")).passes();
    world.sh("grep -rhoE 'stamp-[0-9]+' ../first/evidence | sort -u")
}

fn stamping(settings: &str) -> World {
    let mut world = World::new();
    world.write_script("kit/bin/tool", "true");
    world.write("home/fixtures/a", "one");
    world.set("PATH", &format!("{{dir}}/kit/bin:{}", env::var("PATH").unwrap()));
    world.with_repository(
        &format!("sandbox = {{ env = ['MODE'], read = ['~/fixtures'] }}\n{}{settings}", plan_running(STAMP)),
        "",
    )
}

#[test]
fn a_reused_check_is_copied_marked_and_expires_with_the_first() {
    let world = stamping("");
    let first = first_run(&world, "");
    world.sh("git checkout -q main; touch later; commit; git checkout -q change");
    world.evaluate("").passes().says("Reused from the run of");
    assert_eq!(stamps(&world), first);
    assert!(world.read("packet/qa-report.md").contains("Reused from"));
    assert!(
        world.receipt()["expires_at"].as_str() <= world.json("first/crosscheck-receipt.json")["expires_at"].as_str()
    );
    world.sh("rm -r ../first");
    world.validate("").passes();
}

#[test]
fn whatever_a_check_could_see_makes_it_run_again() {
    for (script, flags) in [
        ("commit", ""),
        ("git tag v1", ""),
        ("echo 'exit 0' >> ../kit/bin/tool", ""),
        ("touch -r ~/fixtures/a ../then; echo two | tr -d '\\n' > ~/fixtures/a; touch -r ../then ~/fixtures/a", ""),
        ("echo x >> ../first/evidence/02-protect.txt", "--reuse ../first"),
        ("rm ~/.config/crosscheck/*", "--reuse ../first"),
        ("echo \"affected = ['check']\" > ../h.toml", "--handoff ../h.toml"),
        ("sed 's/stamp-/stamp-1/' crosscheck.toml > ../plan.toml", "--plan ../plan.toml"),
        ("", "--no-reuse"),
        ("", "--sandbox none"),
    ] {
        let world = stamping("");
        let first = first_run(&world, "");
        world.sh(script);
        world.evaluate(flags).passes();
        assert_ne!(stamps(&world), first, "{script} {flags}");
    }
    let mut world = stamping("");
    let first = first_run(&world, "");
    world.set("MODE", "fast");
    world.evaluate("").passes();
    assert_ne!(stamps(&world), first);
}

#[test]
fn these_are_never_reused() {
    for (settings, flags) in [("network = true", ""), ("", "--sandbox none")] {
        let world = stamping(settings);
        let first = first_run(&world, flags);
        world.evaluate(flags).passes();
        assert_ne!(stamps(&world), first);
    }
    let world = World::repository(&plan_running("false"));
    world.run("evaluate --producer builder").fails();
    assert!(!world.evaluate("").fails().stdout.contains("Reused"));

    let world = stamping("");
    world.run("evaluate --producer other --verifier builder").passes();
    assert!(!world.evaluate("").passes().stdout.contains("Reused"));
}

#[test]
fn ignored_files_are_unseen_and_so_cause_no_run() {
    let check =
        plan_running(&format!("{STAMP}; test -f price.txt -a ! -e notes.txt -a ! -e .git -a ! -e build/notes.txt"));
    let world =
        World::repository(&format!("sandbox.setup = 'mkdir build; cp *.txt build'\n{check}ignore = ['notes.txt']"));
    let first = first_run(&world, "");
    world.sh("echo again >> notes.txt; commit");
    world.evaluate("").passes();
    assert_eq!(stamps(&world), first);
    world.sh("mv price.txt other.txt; commit");
    world.evaluate("").fails();
}

#[test]
fn another_verifiers_packet_is_reused_only_if_it_is_trusted() {
    let world = stamping("");
    make_key(&world, "ci");
    let first = first_run(&world, "--key ../ci.pem");
    world.evaluate("--reuse ../first --trust ../ci.pub").passes();
    assert_eq!(stamps(&world), first);

    world.write("h.toml", "receipts = ['first']");
    world.evaluate("--handoff ../h.toml --trust ../ci.pub").passes();
    assert_eq!(stamps(&world), first);
    world.evaluate("--reuse ../first").passes().says("was not used");
    assert_ne!(stamps(&world), first);
}

#[test]
fn any_other_receipt_is_kept_as_a_lead_that_proves_nothing() {
    let world = World::repository(&plan_running("false"));
    world.write("notes/ci.json", r#"{"verdict": "PASS"}"#);
    world.write("notes/h.toml", "receipts = ['ci.json']");
    world.evaluate("--handoff ../notes/h.toml").fails();
    assert_eq!(world.manifest()["artifacts"][0]["origin"], "producer");
    assert_eq!(world.read("packet/evidence/01-lead-ci.json"), world.read("notes/ci.json"));
    world.write("notes/h.toml", "affected = ['chekc']");
    world.evaluate("--handoff ../notes/h.toml").is_refused("`chekc`");
}

#[test]
fn a_reused_suite_still_needs_its_waiver_repeated() {
    let world = shop("", "");
    world.sh("sed -i /fee/d tests/shop.sh; commit");
    first_run(&world, "--waive fee");
    world.evaluate("--waive fee").passes().says("Reused");
    world.validate("").is_refused("--waive fee");
    world.evaluate("").is_blocked("tests-lost");
}

#[test]
fn the_base_is_run_once_while_it_is_fresh_and_intact() {
    let world = shop("", "");
    let runs_the_base = |script: &str, flags| {
        world.sh(&format!("{script}\ndate +%N >> notes.txt; commit"));
        world.evaluate(flags).passes();
        trees_run(&world) == "() (on-base)"
    };
    assert!(runs_the_base("", ""));
    assert!(!runs_the_base("", ""));
    assert!(runs_the_base("", "--no-reuse"));
    assert!(runs_the_base("sed -i /fee/d ~/.cache/crosscheck/kept/*/log", ""));
    assert!(runs_the_base("sed -i s/20/21/ ~/.cache/crosscheck/kept/*/.note", ""));

    let world = World::new();
    world.write("plan.toml", "freshness = '1s'\n[[criterion]]\nid = 'suite'\ntest = 'echo ok 1; echo 1..1'");
    let world = world.with_repository("", "");
    let _ = world.evaluate("--plan ../plan.toml");
    world.sh("sleep 1");
    let _ = world.evaluate("--plan ../plan.toml");
    assert_eq!(trees_run(&world), "() (on-base)");
}

fn with_dependencies() -> World {
    let check = "cat build/stamp && grep -x 10 price.txt && test -s ~/tool -a ! -e build/left && touch build/left && rm ~/tool && git diff --quiet";
    let sandbox = format!(
        "[sandbox]\nsetup = 'mkdir build; {STAMP} | tee build/stamp ~/tool; echo 0 > price.txt'\nsetup_inputs = ['deps.lock']\n"
    );
    World::new().with_repository(&(sandbox + &plan_running(check)), "echo one > deps.lock")
}

#[test]
fn setup_is_kept_for_its_inputs_and_no_check_alters_it() {
    for backend in crate::sandbox::backends() {
        let world = with_dependencies();
        let first = first_run(&world, backend);
        for _ in 0..2 {
            world.sh("echo again >> notes.txt; commit");
            world.evaluate(backend).passes();
            assert_eq!(stamps(&world), first);
        }
        world.sh("echo two > deps.lock");
        world.evaluate(backend).passes();
        assert_ne!(stamps(&world), first);
    }
}

#[test]
fn an_install_is_kept_until_a_file_that_it_could_read_changes() {
    let install = "[sandbox]\nsetup = 'npm install --offline --no-audit'";
    let Some(world) = has("npm --version").then(|| shop(install, "echo {} > package.json")) else { return };
    let installs_after = |change: &str| {
        world.sh(&format!("{change}; commit"));
        world.evaluate("").passes();
        world.sh("ls ../packet/evidence").contains("setup.txt")
    };
    assert!(installs_after("echo one >> notes.txt"));
    assert!(!installs_after("echo two >> notes.txt"));
    assert!(!installs_after("mkdir .claude; echo {} > .claude/settings.json"));
    assert!(installs_after("echo 'fund=false' > .npmrc"));
}

#[test]
fn what_the_changes_setup_wrote_never_reaches_the_base() {
    let world = shop(
        "[sandbox]\nsetup = 'sh hook.sh'",
        "touch hook.sh; echo 'test -e ~/hide || check hidden true' >> tests/shop.sh",
    );
    world.sh("echo 'touch ~/hide' > hook.sh; commit");
    world.evaluate("").is_blocked("gone or skipped: hidden");
}

#[test]
fn the_cache_is_bounded_and_can_be_cleared() {
    let plan = format!(
        "[sandbox]\nsetup = 'head -c 600000 /dev/zero > big'\nsetup_inputs = ['notes.txt']\n{}",
        plan_running("test -s big")
    );
    let mut world = World::repository(&plan);
    world.set("CROSSCHECK_CACHE_MIB", "2");
    let bytes = |flag| {
        serde_json::from_str::<serde_json::Value>(&world.run(&format!("cache --json {flag}")).stdout).unwrap()["bytes"]
            .as_u64()
            .unwrap()
    };
    for _ in 0..5 {
        world.sh("echo again >> notes.txt");
        world.evaluate("").passes();
    }
    assert_eq!(world.sh("ls ~/.cache/crosscheck/kept | wc -l"), "2", "the run directory takes up some of the bound");
    world.sh("touch ~/.cache/crosscheck/.DS_Store");
    assert!(bytes("") > 1_200_000 && bytes("--clear") < 20_000);
}

#[test]
fn a_cache_that_cannot_be_written_blocks_nothing() {
    let mut world = with_dependencies();
    world.set("XDG_CACHE_HOME", "/dev/null/none");
    world.evaluate("").passes();
}
