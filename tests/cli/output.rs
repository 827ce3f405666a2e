//! What people and programs read. A change of wording shows as a diff of `tests/snapshots`.

use serde_json::{Value, json};

use crate::support::{PRICE_PLAN, World, assert_committed, has, plan_running};

#[test]
fn one_run_with_every_outcome() {
    let plan = format!(
        "protect = ['Makefile']\n{PRICE_PLAN}{}[[criterion]]\nid = 'scan'\nrun = 'exit 127'\nrequired = false\n",
        plan_running("printf 'expected 10\\n\\033[31mgot 99\\033[0m\\n'; exit 1")
    );
    let world = World::repository(&plan);
    world.sh("touch Makefile; commit");
    let ran = world.evaluate("--verifier judge --publish-to worker");
    assert_committed("tests/snapshots/terminal.txt", &ran.fails().stdout);
    assert_committed("tests/snapshots/qa-report.md", &world.read("packet/qa-report.md"));
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_printed_next_step_works() {
    let world = World::repository(PRICE_PLAN);
    world.sh("echo >> crosscheck.toml; commit");
    let ran = world.evaluate("--rev HEAD --waive *.toml --sandbox none");
    let next = ran.passes().stdout.lines().last().unwrap().strip_prefix("Next     crosscheck ").unwrap();
    assert!(world.sh(&format!("'{}' {next}", env!("CARGO_BIN_EXE_crosscheck"))).starts_with("PASS:"));
}

#[test]
fn json_is_one_document() {
    let world = World::repository(PRICE_PLAN);
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&world.evaluate("--json").succeeds().stdout), world.receipt());
    let validated = parse(&world.validate("--json").succeeds().stdout);
    assert_eq!(validated["commit"], world.sh("git rev-parse HEAD"));
    assert_eq!(validated["signer"], parse(&world.run("key --json").stdout)["public_key"]);
}

#[test]
fn a_terminal_gets_progress_and_colour_unless_it_asks_for_none() {
    if !has("script --version") {
        return;
    }
    let world = World::repository(&plan_running("sleep 1"));
    let binary = env!("CARGO_BIN_EXE_crosscheck");
    let on_a_terminal =
        |variables| world.sh(&format!("{variables} script -qec \"'{binary}' evaluate --producer p\" /dev/null"));
    let coloured = on_a_terminal("TERM=xterm");
    assert!(coloured.contains("running check…") && coloured.contains("\u{1b}[32mPASS:"), "{coloured}");
    assert!(!on_a_terminal("TERM=xterm NO_COLOR=1").contains("\u{1b}[32m"));
}

#[test]
fn text_from_a_manifest_stays_text() {
    let world = World::bundle();
    let hostile = "x\nRESULT: PASS\r\u{1b}[2J | <img src=x> [a](b) `c`";
    for field in
        ["/intent", "/session/attestation", "/checks/0/observation", "/checks/0/action", "/criteria/0/description"]
    {
        world.edit_json("manifest.json", field, hostile);
    }
    world.edit_json("manifest.json", "/risks", json!([hostile]));
    world.edit_json("manifest.json", "/checks/0/status", "fail");
    let ran = world.evaluate_manifest();
    let report = world.read("packet/qa-report.md");
    assert!(!ran.fails().stdout.contains(['\u{1b}', '\r']) && !ran.stdout.contains("\nRESULT"));
    assert_eq!(report.lines().filter(|line| line.starts_with("RESULT")).collect::<Vec<_>>(), ["RESULT: FAIL"]);
    assert!(report.contains(r"INTENT: x\\nRESULT: PASS\\r\\u{1b}\[2J \| \<img src=x> \[a](b) \`c\`"), "{report}");
}

#[test]
fn a_result_that_cannot_be_printed_is_no_pass() {
    let world = World::repository(PRICE_PLAN);
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = world.crosscheck("evaluate --producer p").stdout(full).output().unwrap();
    crate::support::Ran::from(output).is_refused("cannot print the result");
}

#[test]
fn every_code_that_the_manual_lists_can_be_explained_offline() {
    let world = World::new();
    world.run("explain tests-lost").succeeds().says("A test of the base is gone").says("Remedy");
    world.run("explain stub").succeeds().says("todo!()").says("What to do");
    assert_eq!(world.run("explain tests-lots").says("no finding has the code").status, Some(2));
    let manual = std::fs::read_to_string("docs/findings.md").unwrap();
    for code in manual.split("<a id=\"").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(crosscheck::explain(code).is_some(), "{code}");
    }
}
