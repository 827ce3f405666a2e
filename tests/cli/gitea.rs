//! The whole flow against a real server. `.ci/with-servers` starts it; without it these pass over.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, thread};

use serde_json::{Value, json};

use crate::support::server::{Call, Reply, Server};
use crate::support::{PRICE_PLAN, Ran, World, needs};

const HEADERS: &str = "-H \"Authorization: Bearer $GITHUB_TOKEN\" -H 'Content-Type: application/json'";
/// Of the reviewers' accounts on the throw-away server.
const PASSWORD: &str = "only-for-this-test";

/// A new repository with one open pull request, from `change` into `main`.
pub(crate) struct Project {
    pub(crate) world: World,
    pub(crate) server: String,
    pub(crate) name: String,
}

impl Project {
    pub(crate) fn open() -> Option<Self> {
        Self::of(World::repository(PRICE_PLAN))
    }

    pub(crate) fn of(mut world: World) -> Option<Self> {
        let found = env::var("CROSSCHECK_TEST_GITEA").ok().zip(env::var("CROSSCHECK_TEST_GITEA_TOKEN").ok());
        needs(found.is_some(), "Gitea");
        let (server, token) = found?;
        world.set("GITHUB_API_URL", &format!("{server}/api/v1"));
        world.set("GITHUB_TOKEN", &token);
        let name = format!("shop{}", getrandom::u64().unwrap());
        let project = Self { world, server, name };
        project.api("POST", "/user/repos", &json!({"name": project.name, "private": true, "default_branch": "main"}));
        let remote = format!(
            "{}/verifier/{}.git",
            project.server.replace("://", &format!("://verifier:{token}@")),
            project.name
        );
        project.world.sh(&format!("git remote add origin {remote}; git push -q origin main change"));
        project.until("/branches/change", |branch| branch["name"] == "change");
        project.repo("POST", "/pulls", &json!({"head": "change", "base": "main", "title": "Change"}));
        Some(project)
    }

    fn api(&self, method: &str, route: &str, body: &Value) -> Value {
        serde_json::from_str(
            &self.world.sh(&format!("curl -s -X {method} {HEADERS} -d '{body}' \"$GITHUB_API_URL{route}\"")),
        )
        .unwrap_or_default()
    }

    pub(crate) fn repo(&self, method: &str, route: &str, body: &Value) -> Value {
        self.api(method, &format!("/repos/verifier/{}{route}", self.name), body)
    }

    /// Gitea takes in a push after it has answered.
    fn until(&self, route: &str, holds: impl Fn(&Value) -> bool) {
        crate::sandbox::eventually(route, || holds(&self.repo("GET", route, &Value::Null)));
    }

    pub(crate) fn push(&self, script: &str) -> String {
        let head = self.world.sh(&format!("{script}; commit; git push -q origin HEAD; git rev-parse HEAD"));
        let remote_head = || self.world.sh("git ls-remote origin refs/pull/1/head");
        self.until("/pulls/1", |pull| pull["head"]["sha"] == head && remote_head().starts_with(&head));
        head
    }

    pub(crate) fn address(&self) -> String {
        format!("{}/verifier/{}/pulls/1", self.server, self.name)
    }

    pub(crate) fn evaluate(&self) -> Ran {
        self.world.evaluate(&format!("--pr 1 --publish-to {}", self.address()))
    }

    /// A review of the head by its author, `verifier`, or by the collaborator `lead` or `stranger`.
    pub(crate) fn review(&self, login: &str, event: &str, body: &str) -> Value {
        self.repo("PUT", &format!("/collaborators/{login}"), &json!({"permission": "write"}));
        let (name, request) = (&self.name, json!({"event": event, "body": body}));
        let password = if login == "verifier" { "$GITHUB_TOKEN" } else { PASSWORD };
        let printed = self.world.sh(&format!(
            "curl -s -u {login}:{password} --json '{request}' $GITHUB_API_URL/repos/verifier/{name}/pulls/1/reviews"
        ));
        let review: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(review["user"]["login"], login, "{review}");
        review
    }

    /// Through the web form, since the API cannot edit a review.
    pub(crate) fn edit_the_last_review(&self, login: &str, body: &str) {
        let timeline = self.repo("GET", "/issues/1/timeline", &Value::Null);
        let comment = &timeline.as_array().unwrap().iter().rfind(|event| event["type"] == "review").unwrap()["id"];
        let Self { server, name, .. } = self;
        self.world.sh(&format!(
            "web() {{ curl -sf -o /dev/null -b ../cookies -c ../cookies \"$@\"; }}
             web -d user_name={login} -d password={PASSWORD} {server}/user/login; web {server}/verifier/{name}/pulls/1
             web -d \"_csrf=$(awk '$6 == \"_csrf\" {{ print $7 }}' ../cookies)\" -d content_version=0 \\
                 --data-urlencode 'content={body}' {server}/verifier/{name}/comments/{comment}"
        ));
    }

    /// Markdown as the server shows it in this repository.
    pub(crate) fn render(&self, markdown: &str) -> String {
        let context = format!("/verifier/{}", self.name);
        self.world.write("request.json", &json!({"Text": markdown, "Mode": "comment", "Context": context}).to_string());
        self.world.sh(&format!("curl -sf {HEADERS} -d @../request.json $GITHUB_API_URL/repos{context}/markdown"))
    }

    pub(crate) fn comments(&self) -> Vec<Value> {
        self.repo("GET", "/issues/1/comments", &Value::Null).as_array().unwrap().clone()
    }
}

/// Passes a call on to the real server, for a scripted one that stands in front of it.
fn relay(call: &Call, server: &str) -> Reply {
    let body = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&body, &call.body).unwrap();
    let mut curl = Command::new("curl");
    curl.args(["-s", "-w", "%{stderr}%{content_type}", "-X", &call.method, "--data-binary"])
        .arg(format!("@{}", body.path().display()));
    for name in ["Authorization", "Content-Type", "Git-Protocol"] {
        curl.args(call.header(name).map(|value| format!("-H{name}: {value}")));
    }
    let output = curl.arg(format!("{server}{}", call.path)).output().unwrap();
    Reply::bytes(200, output.stdout).with("Content-Type", str::from_utf8(&output.stderr).unwrap())
}

#[test]
fn a_pull_request_keeps_one_comment_that_follows_its_head() {
    let Some(project) = Project::open() else { return };
    let world = &project.world;
    project.evaluate().passes();
    let command = world.approved("--pr 1");
    world.run(&command).publishes();
    let first = project.comments();
    world.run(&command).publishes();
    assert_eq!((first.len(), project.comments()), (1, first.clone()));
    world.validate(&format!("--pr {} --target ..", project.address())).passes();

    let head = project.push("echo again >> notes.txt");
    world.validate("--pr 1").is_refused("notes.txt");
    world.run(&command).is_blocked("stale");
    project.evaluate().passes();
    world.run(&world.approved("--pr 1")).publishes().says(first[0]["html_url"].as_str().unwrap());
    let comments = project.comments();
    assert!(comments.len() == 1 && comments[0]["body"].as_str().unwrap().contains(&head[..7]));
    assert_eq!(world.sh("grep -rl $GITHUB_TOKEN ../packet ../home || true"), "");
}

#[test]
fn head_base_and_plan_come_from_the_server_and_not_from_the_clone() {
    let Some(project) = Project::open() else { return };
    let head = project.push("echo 99 > price.txt");
    project.world.sh("echo 10 > price.txt; sed -i s/grep/true/ crosscheck.toml; commit; git update-ref refs/remotes/origin/main HEAD");
    project.evaluate().fails().says(&head);
    project.world.run("publish ../packet --draft").is_refused("pass --pr");
}

#[test]
fn a_local_packet_validates_against_the_pull_request() {
    let Some(project) = Project::open() else { return };
    project.world.evaluate("").passes();
    project.world.validate("--pr 1").passes();
}

#[test]
fn a_head_that_trails_its_branch_blocks() {
    let Some(mut project) = Project::open() else { return };
    let lagging = project.repo("GET", "/pulls/1", &Value::Null);
    project.evaluate().passes();
    project.push("true");
    let api = Server::start(move |_| Reply::json(200, &lagging));
    project.world.set("GITHUB_API_URL", &api.origin);
    project.world.set("GITHUB_SERVER_URL", &project.server);
    project.world.validate("--pr 1").is_refused("trails its branch");
}

#[test]
fn a_new_base_or_a_closure_ends_the_receipt() {
    let Some(project) = Project::open() else { return };
    project.evaluate().passes();
    project
        .world
        .sh("git checkout -q main; git push -q origin main:release; touch later; commit; git push -q origin main");
    project.world.validate("--pr 1").passes();
    project.until("/branches/release", |branch| branch["name"] == "release");
    project.repo("PATCH", "/pulls/1", &json!({"base": "release"}));
    project.world.validate("--pr 1").is_refused("now goes into release");
    project.repo("PATCH", "/pulls/1", &json!({"state": "closed"}));
    project.world.validate("--pr 1").is_refused("is not open");
}

#[test]
fn a_renamed_repository_takes_the_comment_and_an_archived_one_says_why_not() {
    let Some(mut project) = Project::open() else { return };
    project.repo("POST", "/issues", &json!({"title": "Task"}));
    let issue = project.address().replace("pulls/1", "issues/2");
    project.world.evaluate(&format!("--publish-to {} --publish-to {issue}", project.address())).passes();
    let renamed = format!("{}-new", project.name);
    project.repo("PATCH", "", &json!({"name": renamed}));
    project.name = renamed;
    project.world.run(&project.world.approved("")).publishes();

    project.repo("DELETE", &format!("/issues/comments/{}", project.comments()[0]["id"]), &Value::Null);
    project.repo("PATCH", "", &json!({"archived": true}));
    project.world.run(&project.world.approved("")).is_blocked("is archived");
    project.world.set("GITHUB_TOKEN", "wrong");
    project.world.run(&project.world.approved("")).is_blocked("valid token");
}

#[test]
fn a_first_publication_makes_at_most_ten_api_requests() {
    let Some(mut project) = Project::open() else { return };
    project.evaluate().passes();
    let (command, gitea) = (project.world.approved("--pr 1"), project.server.clone());
    let counter = Server::start(move |call| relay(call, &format!("{gitea}/api/v1")));
    project.world.set("GITHUB_API_URL", &counter.origin);
    project.world.set("GITHUB_SERVER_URL", &project.server);
    project.world.run(&command).publishes();
    // A token that must ask GraphQL who it is makes one more.
    assert_eq!(counter.take_calls().len(), 9);
}

#[test]
fn eight_publishers_leave_one_comment() {
    let Some(project) = Project::open() else { return };
    project.evaluate().passes();
    let command = project.world.approved("--pr 1");
    let racers: Vec<_> =
        (0..8).map(|_| project.world.crosscheck(&command).stdout(Stdio::piped()).spawn().unwrap()).collect();
    for racer in racers {
        Ran::from(racer.wait_with_output().unwrap()).publishes();
    }
    assert_eq!(project.comments().len(), 1);
}

/// Each lane kills 50 first publications, at instants spread over the time that one takes.
#[test]
fn a_publisher_killed_at_200_instants_never_tears_the_packet_or_posts_twice() {
    let lane = || {
        let Some(project) = Project::open() else { return };
        let world = &project.world;
        world.evaluate(&format!("--publish-to {}", project.address())).passes();
        let command = world.approved("");
        world.sh("cp -a ../packet ../unpublished");
        let began = Instant::now();
        world.run(&command).publishes();
        let whole = began.elapsed();
        for _ in 0..50 {
            let [comment] = &project.comments()[..] else { panic!("not one comment: {:?}", project.comments()) };
            project.repo("DELETE", &format!("/issues/comments/{}", comment["id"]), &Value::Null);
            world.sh("rm -r ../packet; cp -a ../unpublished ../packet");
            let mut publisher = world.crosscheck(&command).stdout(Stdio::null()).spawn().unwrap();
            thread::sleep(whole * (getrandom::u32().unwrap() % 1000) / 900);
            publisher.kill().and_then(|()| publisher.wait()).unwrap();
            world.validate("").passes();
            world.run(&command).publishes();
        }
        assert_eq!(project.comments().len(), 1);
    };
    thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(lane))));
}

#[test]
fn a_fork_that_cannot_be_reached_is_not_taken_for_a_hidden_one() {
    let Some(mut project) = Project::open() else { return };
    let mut pull = project.repo("GET", "/pulls/1", &Value::Null);
    pull["head"]["repo"]["full_name"] = "someone/fork".into();
    let (gitea, name) = (project.server.clone(), project.name.clone());
    let mut fork_statuses = [404, 404].into_iter();
    let front = Server::start(move |call| {
        if call.path.starts_with("/someone/") {
            return Reply::text(fork_statuses.next().unwrap_or(503), "");
        }
        if call.path.ends_with("/pulls/1") { Reply::json(200, &pull) } else { relay(call, &gitea) }
    });
    project.world.set("GITHUB_API_URL", &format!("{}/api/v1", front.origin));
    let flag = format!("--pr {}/verifier/{name}/pulls/1", front.origin);
    project.world.evaluate(&flag).passes();
    assert_eq!(project.world.receipt()["packet_id"], "someone-fork-change");
    project.world.validate(&flag).is_refused("git cannot read");
}
