//! The Stop hook: it holds back a false "done", and never traps the agent.

use std::fs::File;

use serde_json::{Value, json};

use crate::suites::{shop, trees_run};
use crate::support::{PRICE_PLAN, Ran, World, plan_running};

/// The hook's reply, or null for none. It is started outside the project, as a harness may start it.
fn reply_to(world: &World, event: &str, flags: &str) -> Value {
    world.write("event.json", event);
    let mut hook = world.crosscheck(&format!("hook {flags}"));
    let ran = Ran::from(
        hook.current_dir(world.path("home")).stdin(File::open(world.path("event.json")).unwrap()).output().unwrap(),
    );
    serde_json::from_str(&ran.succeeds().stdout)
        .unwrap_or_else(|_| json!(Some(&ran.stdout).filter(|text| !text.is_empty())))
}

fn stop(world: &World, flags: &str) -> Value {
    world.sh("mkdir -p deep/inside");
    reply_to(world, r#"{"hook_event_name": "Stop", "cwd": "{dir}/repo/deep/inside", "stop_hook_active": false}"#, flags)
}

#[test]
fn a_failure_holds_the_agent_back_once_and_issues_no_receipt() {
    let mut world = shop("", "");
    world.set("CLAUDE_CODE_SESSION_ID", "builder");
    assert_eq!(stop(&world, ""), Value::Null);
    world.sh("sed -i s/5/4/ shop.sh");
    let reply = stop(&world, "");
    assert_eq!(reply["decision"], "block");
    assert!(reply["reason"].as_str().unwrap().contains("not ok 1 - fee"), "{reply}");
    assert_eq!(reply_to(&world, r#"{"cwd": "{dir}/repo", "stop_hook_active": true}"#, ""), Value::Null);
    assert_eq!(world.sh("find .. -name 'crosscheck-receipt*'; ls -A ../tmp"), "");
}

#[test]
fn a_deleted_test_holds_it_back_even_on_the_only_branch() {
    let world = shop("", "");
    world.sh("git checkout -q main; sed -i /fee/d tests/shop.sh");
    assert!(stop(&world, "")["reason"].as_str().unwrap().contains("tests-lost"));
    assert_eq!(stop(&world, "--waive fee"), Value::Null);
}

#[test]
fn paths_are_protected_under_a_plan_with_no_command() {
    let world = World::repository("[[criterion]]\nid = 'reads-well'\ndescription = 'It reads well.'\n");
    assert_eq!(stop(&world, ""), Value::Null);
    world.sh("echo '# eased' >> crosscheck.toml");
    assert!(stop(&world, "")["reason"].as_str().unwrap().contains("crosscheck.toml"));
}

#[test]
fn nothing_runs_when_nothing_has_changed() {
    let world = World::repository(&plan_running("false"));
    world.sh("git checkout -q main");
    assert_eq!(stop(&world, ""), Value::Null);
}

#[test]
fn a_broken_set_up_is_shown_to_the_person() {
    let expect_notice = |reply: Value, text| {
        assert!(
            reply["systemMessage"].as_str().is_some_and(|message| message.contains(text))
                && reply["decision"].is_null(),
            "{reply}"
        );
    };
    expect_notice(stop(&World::repository("protected = []"), ""), "unknown field");
    expect_notice(stop(&World::repository(&plan_running("no-such-scanner")), ""), "not installed");
    expect_notice(stop(&World::repository(&format!("sandbox.setup = 'false'\n{PRICE_PLAN}")), ""), "Setup failed");
    expect_notice(stop(&World::new(), ""), "crosscheck init");
    expect_notice(stop(&World::new(), "--no-such-flag"), "--no-such-flag");
    expect_notice(reply_to(&World::new(), "{", ""), "not an event");
}

#[test]
fn a_hook_keeps_its_own_passes_and_a_verifier_uses_none_of_them() {
    let world = shop("", "");
    let kept = || world.sh("cat ~/.cache/crosscheck/kept/*/.note");
    assert_eq!(stop(&world, ""), Value::Null);
    let first = kept();
    assert_eq!((stop(&world, ""), kept()), (Value::Null, first));
    world.evaluate("").passes();
    assert_eq!(trees_run(&world), "() (on-base)");
}
