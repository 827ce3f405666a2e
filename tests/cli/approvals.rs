//! Waivers that an approver grants by a review. Gitea shows the flow; a scripted server shows what only GitHub has.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::comments::{PLAN, RAISE_THE_FEE, billing};
use crate::gitea::Project;
use crate::support::server::{Reply, Server};
use crate::support::{PRICE_PLAN, World};

const WAIVER: &str = "The fee is meant to rise.\r\n/crosscheck waive Shipping.test_paid Shipping.test_small";

/// A pull request by `verifier` that raises a fee, and edits two tests to match. Its author is an approver too.
pub(crate) fn intended_change() -> Option<Project> {
    let project = Project::of(billing(&format!("approvers = ['Lead', 'verifier']\n{PLAN}")))?;
    project.push(RAISE_THE_FEE);
    Some(project)
}

pub(crate) fn approve(project: &Project) -> Value {
    project.review("lead", "APPROVED", WAIVER)
}

fn post(project: &Project) -> String {
    project.world.run(&project.world.approved("--pr 1")).publishes();
    let [comment] = &project.comments()[..] else { panic!("not one comment") };
    comment["body"].as_str().unwrap().to_owned()
}

#[test]
fn only_an_approvers_review_of_this_commit_lifts_a_block() {
    let Some(project) = intended_change() else { return };
    let world = &project.world;
    project.evaluate().is_blocked("2 tests now expect something else");
    let comment = post(&project);
    assert!(comment.contains("| `self.assertEqual(shipping(100), 499)` | `self.assertEqual(shipping(100), 599)` |"));
    assert!(comment.contains(&format!("\n{}\n", WAIVER.lines().last().unwrap())), "{comment}");

    project.review("verifier", "COMMENT", WAIVER);
    project.review("stranger", "APPROVED", WAIVER);
    project.review("lead", "COMMENT", &WAIVER.replace("/cross", "> /cross"));
    project.evaluate().is_blocked("tests-changed");

    // With the cache of runs gone, only the packet can stand in for the tests.
    world.sh("mv ../packet ../blocked; rm -r ~/.cache/crosscheck/kept");
    let review = approve(&project);
    let passed = world.evaluate(&format!("--pr 1 --reuse ../blocked --publish-to {}", project.address()));
    passed.passes().says("Reused from the run of").says("`lead` waived");
    assert!(!passed.stdout.contains("--waive"), "{}", passed.stdout);
    assert_eq!(world.sh("ls ~/.cache/crosscheck/kept"), "");
    assert!(post(&project).contains(&format!("in review {} of pull request 1", review["id"])));
    world.validate("--pr 1").passes();
    world.validate("").is_refused("Pass --pr 1");

    project.repo("POST", &format!("/pulls/1/reviews/{}/dismissals", review["id"]), &json!({"message": "No"}));
    world.validate("--pr 1").is_refused("was dismissed or edited");
    world.run("publish ../packet --pr 1 --draft").is_refused("was dismissed or edited");
    world.validate("--pr 1 --waive Shipping.test_paid --waive Shipping.test_small").passes();
    project.evaluate().is_blocked("tests-changed");

    approve(&project);
    project.evaluate().passes();
    project.push("true");
    world.validate("--pr 1").is_refused("the target is now");
    project.evaluate().is_blocked("tests-changed");
}

#[test]
fn a_word_in_a_sentence_waives_no_whole_criterion() {
    let Some(project) = intended_change() else { return };
    project.review("lead", "APPROVED", "/crosscheck waive Shipping.test_paid but keep the other tests");
    project.evaluate().is_blocked("test_small").says("its word `but` names no finding");
    project.review("lead", "APPROVED", "/crosscheck waive tests");
    project.evaluate().passes();
}

#[test]
fn a_change_cannot_name_its_own_approver() {
    let Some(project) = Project::open() else { return };
    project.push("sed -i \"1i approvers = ['lead']\" crosscheck.toml");
    project.review("lead", "APPROVED", "/crosscheck waive crosscheck.toml");
    project.evaluate().is_blocked("protected-path");
    assert!(post(&project).contains("names no `approvers`"));
    World::repository(&format!("approvers = ['@shop/leads']\n{PRICE_PLAN}"))
        .evaluate("")
        .is_refused("one person's login");
}

#[test]
fn a_review_that_is_edited_on_gitea_waives_nothing() {
    let Some(project) = intended_change() else { return };
    approve(&project);
    project.evaluate().passes();
    project.edit_the_last_review("lead", "On second thoughts, no.");
    project.world.validate("--pr 1").is_refused("was dismissed or edited");
}

#[test]
fn a_merge_queue_has_the_waivers_of_each_queued_head() {
    let mut world = World::repository(&format!("approvers = ['lead']\nprotect = ['one', 'two']\n{PRICE_PLAN}"));
    let commit =
        world.sh("git checkout -qb gh-readonly-queue/main/pr-2-0a1b; touch one two; commit; git rev-parse HEAD");
    let entry = |base: &str, head: &str, number: u8| {
        let pull = json!({"number": number, "headRefOid": format!("head{number}")});
        json!({"baseCommit": {"oid": base}, "headCommit": {"oid": head}, "pullRequest": pull})
    };
    let review = |number: u8, glob: &str| {
        json!({"id": number, "node_id": number.to_string(), "user": {"id": 5, "login": "lead", "type": "User"},
               "state": "APPROVED", "commit_id": format!("head{number}"), "lastEditedAt": null,
               "body": format!("/crosscheck waive {glob}")})
    };
    let sound = json!({
        "queue": [entry("tip", "first", 1), entry("first", &commit, 2), entry(&commit, "later", 3)],
        "1": review(1, "one"), "2": review(2, "two"), "3": review(3, "*"),
    });
    let state = Arc::new(Mutex::new(sound.clone()));
    let shared = state.clone();
    let server = Server::start(move |call| {
        let state = shared.lock().unwrap();
        let answer = match *call.path.split('/').collect::<Vec<_>>() {
            [.., "graphql"] => {
                let node = &state[call.json()["variables"]["id"].as_str().unwrap_or("")];
                json!({"data": {"node": node, "repository": {"mergeQueue": {"entries": {"nodes": state["queue"]}}}}})
            }
            [.., "pulls", _] => json!({"state": "open", "user": {"id": 9}, "head": {}, "base": {}}),
            [.., number, page] if page.ends_with("&page=1") => json!([state[number]]),
            _ => json!([]),
        };
        Reply::json(200, &answer)
    });
    world.set("GITHUB_API_URL", &format!("{}/api/v3", server.origin));
    world.sh(&format!(
        "git remote add origin {}/shop/basket; git update-ref refs/remotes/origin/main main",
        server.origin
    ));
    world.evaluate("").passes().says("of pull request 1").says("of pull request 2");
    world.validate("").passes();

    for (pointer, value) in [
        ("/1/lastEditedAt", "2027-01-01T09:00:00Z"),
        ("/1/state", "DISMISSED"),
        ("/1/state", "PENDING"),
        ("/1/user/type", "Bot"),
        ("/1/commit_id", "older"),
        ("/queue/1/headCommit/oid", "another"),
    ] {
        let mut changed = sound.clone();
        *changed.pointer_mut(pointer).unwrap() = value.into();
        *state.lock().unwrap() = changed;
        world.validate("").is_refused("was dismissed or edited");
    }
    *state.lock().unwrap() = json!({"queue": "unreadable"});
    world.evaluate("").is_blocked("The reviews could not be read");
    world.evaluate("--waive one --waive two").passes();
}
