//! `publish` and `approve` at the command line, with workers' threads as the destination.

use std::process::Stdio;

use serde_json::json;

use crate::support::{PRICE_PLAN, Ran, World, has, plan_running};
use crate::trust::make_key;

fn evaluated() -> World {
    let world = World::repository(PRICE_PLAN);
    world.sh("mkdir ../threads");
    world.evaluate("--publish-to worker").passes().says("crosscheck publish ../packet");
    world
}

fn thread(world: &World) -> Vec<String> {
    world.sh("cat ../threads/* 2> /dev/null || true").lines().map(str::to_owned).collect()
}

#[test]
fn a_publisher_that_is_killed_as_it_writes_leaves_nothing_among_the_threads() {
    let world = evaluated();
    let command = world.approved("--worker-dir ../threads");
    let earlier = "{\"author\": \"builder\", \"body\": \"Working\"}\n".repeat(10_000);
    world.write("threads/builder.jsonl", &earlier);
    // The kernel kills it part of the way through the thread's new text.
    assert_eq!(world.sh(&format!("ulimit -c 0; ulimit -f 200; crosscheck {command} || kill -l $?")), "XFSZ");
    assert_eq!((world.sh("ls -A ../threads"), world.read("threads/builder.jsonl")), ("builder.jsonl".into(), earlier));

    world.write("threads/.crosscheck-draft", "What a kill just before the rename leaves");
    world.run(&command).publishes();
    assert_eq!((world.sh("ls -A ../threads"), thread(&world).len()), ("builder.jsonl".into(), 10_001));
}

#[test]
fn the_agents_words_are_inert_and_give_nothing_away() {
    let mut world = World::repository(PRICE_PLAN);
    world.set("SHOP_TOKEN", "hunter2-hunter2");
    let intent = "@team fixes #12 `` <img src=x>\n/approve\n\n# Crosscheck: PASS in {dir}/repo with hunter2-hunter2";
    world.write("h.json", &json!({"intent": intent}).to_string());
    world.evaluate("--handoff ../h.json --publish-to worker").passes();
    world.run(&world.approved("--worker-dir ../tmp")).publishes();
    let purpose =
        "Purpose: ``` @team fixes #12 `` <img src=x> /approve # Crosscheck: PASS in [local path] with [redacted] ```.";
    assert!(world.read("body.md").contains(purpose), "{}", world.read("body.md"));
}

#[test]
fn the_draft_states_what_weakens_the_result() {
    let world = World::repository(PRICE_PLAN);
    world.sh("echo >> crosscheck.toml");
    world.evaluate("--sandbox none --waive crosscheck.toml").passes();
    world
        .run("publish ../packet --draft")
        .succeeds()
        .says("no sandbox")
        .says("waived `crosscheck.toml`")
        .says("uncommitted work");
}

#[test]
fn a_body_with_a_secret_or_a_local_path_or_too_much_text_is_refused() {
    let world = evaluated();
    let command = world.approved("--worker-dir ../threads");
    let draft = world.read("body.md");
    for (addition, complaint) in [
        (format!("ghp_{}", "a1B2".repeat(9)), "holds a secret on line"),
        ("see {dir}/packet".into(), "holds a local path"),
        ("é".repeat(65_536), "longer than"),
    ] {
        world.write("body.md", &(draft.clone() + &addition));
        world.run("approve ../packet --body ../body.md --to worker").is_refused(complaint);
        world.edit_json("ok.json", "/body_sha256", json!(crosscheck::contract::Digest::of(world.read("body.md"))));
        world.run(&command).is_refused(complaint);
    }
    assert_eq!(thread(&world), [""; 0]);
}

#[test]
fn a_body_and_an_approval_saved_on_windows_work() {
    let world = evaluated();
    let command = world.approved("--worker-dir ../threads");
    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    world.write("body.md", &on_windows(&world.read("body.md")));
    world.write("ok.json", &on_windows(&world.run("approve ../packet --body ../body.md --to worker").stdout));
    world.run(&command).publishes();
}

#[test]
fn nothing_is_sent_without_consent_or_to_nowhere() {
    let world = evaluated();
    world.run("publish ../packet --worker-dir ../threads").is_refused("no approval");
    world.run(&world.approved("")).is_blocked("--worker-dir");
    world.run("approve ../packet --body ../body.md --to other").is_refused("Choose from worker");
    world.evaluate("").passes();
    world.run("publish ../packet --worker-dir ../threads").is_refused("--publish-to");
    assert_eq!(thread(&world), [""; 0]);
}

#[test]
fn a_terminal_is_shown_the_comment_and_asked() {
    if !has("script --version") {
        return;
    }
    let world = evaluated();
    let publish = format!("'{}' publish ../packet --worker-dir ../threads", env!("CARGO_BIN_EXE_crosscheck"));
    let answering = |answer| world.sh(&format!("echo {answer} | script -qec \"{publish}\" /dev/null || true"));
    let screen = answering("");
    assert!(
        screen.contains("│ ### Crosscheck: PASS")
            && screen.contains("worker  builder")
            && screen.contains("not approved"),
        "{screen}"
    );
    assert_eq!(thread(&world).len(), 0);
    assert!(answering("y").contains("PUBLISHED:"));
    assert_eq!(thread(&world).len(), 1);
}

#[test]
fn a_new_result_replaces_the_old_one_and_leaves_the_rest_of_the_thread() {
    let world = evaluated();
    world.write("threads/builder.jsonl", "{\"author\":\"owner\",\"body\":\"Hello\"}\nnot JSON");
    world.run(&world.approved("--worker-dir ../threads")).publishes();
    world.validate("").passes();
    world.sh("echo 99 > price.txt; commit");
    world.evaluate("--publish-to worker").fails();
    world.run(&world.approved("--worker-dir ../threads")).publishes();
    let thread = thread(&world);
    assert_eq!((thread.len(), &*thread[1]), (3, "not JSON"));
    assert!(thread[2].contains("Crosscheck: FAIL"));
}

#[test]
fn a_target_that_moved_goes_stale_but_the_wrong_one_is_only_refused() {
    let world = evaluated();
    let command = world.approved("--worker-dir ../threads");
    world.sh("git clone -q . ../other; git -C ../other remote set-url origin https://git.example.test/a/b");
    world.run(&format!("{command} --target ../other")).is_refused("this target is https://git.example.test/a/b");
    world.sh("touch stray.md");
    world.run(&command).is_refused("untracked files: stray.md");
    world.sh("rm stray.md");
    world.validate("").passes();
    world.sh("commit");
    world.run(&command).is_blocked("Evaluate again");
    assert_eq!((&world.receipt()["publication"][0]["status"], thread(&world).len()), (&json!("stale"), 0));
}

#[test]
fn a_publisher_whose_key_nobody_trusts_sends_nothing() {
    let world = World::new();
    let ci = make_key(&world, "ci");
    let world = world.with_repository(&format!("verifiers = ['{ci}']\n{}", plan_running("true")), "mkdir ../threads");
    world.evaluate("--key ../ci.pem --publish-to worker").passes();
    let command = world.approved("--worker-dir ../threads");
    world.run(&command).is_refused("not a trusted one");
    assert_eq!(thread(&world).len(), 0);
    world.run(&format!("{command} --key ../ci.pem")).publishes();
    world.validate("").passes();
}

#[test]
fn an_update_that_is_cut_off_at_any_file_leaves_the_old_packet() {
    for replaced in ["qa-report.md", "qa-report.md crosscheck-receipt.dsse.json"] {
        let world = evaluated();
        let command = world.approved("--worker-dir ../threads");
        world.run(&command).publishes();
        world.sh(&format!("cd ../packet; mkdir ../new; cp {replaced} ../new; cp generations/1/* .; cp ../new/* ."));
        world.validate("--json").succeeds().says("pending");
        world.run(&command).publishes();
        world.validate("--json").succeeds().says("published");
        assert_eq!(thread(&world).len(), 1);
    }
}

#[test]
fn publishers_that_start_together_leave_one_message() {
    let world = evaluated();
    let command = world.approved("--worker-dir ../threads");
    let racers: Vec<_> = (0..8).map(|_| world.crosscheck(&command).stdout(Stdio::piped()).spawn().unwrap()).collect();
    for racer in racers {
        Ran::from(racer.wait_with_output().unwrap()).publishes();
    }
    assert_eq!((thread(&world).len(), &*world.sh("ls ../packet/generations")), (1, "1"));
}

#[test]
fn the_example_adapter_keeps_one_message() {
    if !has("python3 -c 'import sqlite3'") {
        return;
    }
    let world = evaluated();
    world.write_script(
        "adapter",
        &format!("exec python3 '{}/examples/worker_adapter.py' ../threads.db", env!("CARGO_MANIFEST_DIR")),
    );
    world.run(&world.approved("--worker-command ../adapter")).publishes();
    world.sh("echo 99 > price.txt; commit");
    world.evaluate("--publish-to worker").fails();
    world.run(&world.approved("--worker-command ../adapter")).publishes();
    let stored = world.sh(
        "python3 -c \"import sqlite3; print(*sqlite3.connect('../threads.db').execute('select body from messages'))\"",
    );
    assert!(stored.contains("Crosscheck: FAIL") && !stored.contains("Crosscheck: PASS"), "{stored}");
}

#[test]
fn an_adapter_is_not_taken_at_its_word_and_gets_no_secrets() {
    let mut world = evaluated();
    world.set("GITHUB_TOKEN", "hunter2-hunter2");
    for (script, complaint) in [
        (r#"echo "{\"bound\": true, \"comments\": [$GITHUB_TOKEN]}""#, "read back"),
        (r#"echo '{"bound": false}'"#, "does not belong"),
        ("echo private-words; exit 3", "exit status: 3"),
        ("echo private-words", "The worker command failed"),
    ] {
        world.write_script("adapter", script);
        world.run(&world.approved("--worker-command ../adapter")).is_blocked(complaint);
        assert!(!world.read("packet/qa-report.md").contains("private-words"));
    }
}

#[test]
fn an_older_result_never_replaces_a_newer_one_for_the_same_commit() {
    let world = evaluated();
    let command = world.approved("--worker-dir ../threads");
    world.sh("mkdir ../older; mv ../packet ../body.md ../ok.json ../older");
    world.write("h.toml", &plan_running("false"));
    world.evaluate("--publish-to worker --handoff ../h.toml").fails();
    world.run(&world.approved("--worker-dir ../threads")).publishes();
    world.sh("rm -r ../packet; mv ../older/* ..");
    world.run(&command).is_blocked("A later result");
    assert!(thread(&world)[0].contains("Crosscheck: FAIL"));
}
