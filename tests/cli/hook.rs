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

fn holds(reply: &Value) -> bool {
    reply["decision"] == "block"
}

fn start(world: &World) {
    let event = r#"{"hook_event_name": "SessionStart", "session_id": "one", "cwd": "{dir}/repo"}"#;
    assert_eq!(reply_to(world, event, ""), Value::Null);
}

fn stop_in(world: &World, session: &str) -> Value {
    reply_to(world, &json!({"hook_event_name": "Stop", "session_id": session, "cwd": "{dir}/repo"}).to_string(), "")
}

#[test]
fn a_failure_holds_the_agent_back_three_times_and_issues_no_receipt() {
    let mut world = shop("", "");
    world.set("CLAUDE_CODE_SESSION_ID", "builder");
    assert_eq!(stop(&world, ""), Value::Null);
    world.sh("sed -i s/5/4/ shop.sh");
    let reply = stop(&world, "");
    assert_eq!(reply["decision"], "block");
    assert!(reply["reason"].as_str().unwrap().contains("not ok 1 - fee"), "{reply}");
    let again = || reply_to(&world, r#"{"cwd": "{dir}/repo", "stop_hook_active": true}"#, "");
    assert_eq!([again(), again(), again(), again()].map(|reply| holds(&reply)), [true, true, false, false]);
    assert!(again()["systemMessage"].as_str().unwrap().contains("not ok 1 - fee"));
    assert!(holds(&stop(&world, "")), "a new turn starts a new row");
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

#[test]
fn it_ends_under_cursor_and_under_a_harness_that_never_says_it_is_held_back() {
    let world = World::repository(&plan_running("false"));
    let cursor = |conversation: &str, count: u8, status: &str| {
        let roots = ["{dir}/repo"];
        let event =
            json!({"conversation_id": conversation, "workspace_roots": roots, "loop_count": count, "status": status});
        reply_to(&world, &event.to_string(), "")
    };
    let replies = [0, 1, 2, 3, 4, 0].map(|count| cursor("one", count, "completed"));
    assert_eq!(replies.each_ref().map(holds), [true, true, true, false, false, true]);
    assert!(replies[0]["followup_message"] == replies[0]["reason"] && replies[3]["followup_message"].is_null());
    assert!(!holds(&cursor("two", 3, "completed")));
    assert_eq!(cursor("three", 0, "aborted"), Value::Null);
    assert_eq!([(); 4].map(|()| holds(&stop_in(&world, "silent"))), [true, true, true, false]);
}

#[test]
fn the_tests_that_were_there_at_the_start_judge_the_work_though_no_commit_has_them() {
    let world = shop("", "");
    world.sh("git checkout -q main; echo \"check tax 'test \\$TAX = 2'\" > tests/tax.sh");
    start(&world);
    world.sh("rm tests/tax.sh");
    start(&world);
    assert_eq!(stop_in(&world, "another"), Value::Null);
    let reason = stop_in(&world, "one")["reason"].as_str().unwrap().to_owned();
    assert!(reason.contains("tests-lost") && reason.contains("tax") && reason.contains("Restore"), "{reason}");
    world.sh("echo TAX=2 >> shop.sh; echo \"check tax 'test \\$TAX = 2'\" > tests/tax.sh");
    assert_eq!(stop_in(&world, "one"), Value::Null);
}

#[test]
fn a_commit_on_the_only_branch_hides_nothing_and_no_waiver_is_offered() {
    let world = crate::comments::billing(crate::comments::PLAN);
    world.sh("git checkout -q main");
    start(&world);
    world.sh(&format!("{}; touch Makefile; commit", crate::comments::RAISE_THE_FEE));
    let reason = stop_in(&world, "one")["reason"].as_str().unwrap().to_owned();
    assert!(reason.contains("test_billing.py:11") && reason.contains("499)` became") && reason.contains("Makefile"));
    assert!(!reason.contains("waive"), "{reason}");
}

#[test]
fn an_amended_commit_or_a_new_plan_on_the_only_branch_hides_nothing() {
    for hide in ["git commit -qa --amend -m again", "echo >> crosscheck.toml; commit"] {
        let world = shop("", "");
        world.sh("git checkout -q main; touch more; commit");
        start(&world);
        world.sh(&format!("sed -i s/5/4/ shop.sh tests/shop.sh; {hide}"));
        assert!(stop_in(&world, "one")["reason"].as_str().unwrap().contains("tests-changed"), "{hide}");
    }
}

#[test]
fn what_the_person_edited_before_the_start_is_not_held_against_the_agent() {
    let world = shop("", "sed -i '1i protect = [\"run.sh\"]' crosscheck.toml");
    world.sh("sed -i '/total/d; s/5/7/' tests/shop.sh; echo >> run.sh");
    start(&world);
    world.sh("sed -i s/5/7/ shop.sh");
    assert_eq!(stop_in(&world, "one"), Value::Null);
    world.sh("git checkout -q shop.sh tests; echo >> run.sh");
    let reason = stop_in(&world, "one")["reason"].as_str().unwrap().to_owned();
    assert!(reason.contains("tests-changed") && reason.contains("run.sh"), "{reason}");
}
