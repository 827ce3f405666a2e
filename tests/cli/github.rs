//! GitHub's own behaviour, which Gitea cannot show: paging, App tokens, limits and check runs.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::server::{Call, Reply, Server};
use crate::support::{PRICE_PLAN, Ran, World};

const TOKEN: &str = "test-token-0123";
const OUR_ID: i64 = 41_898_282;
const COMMENTS: &str = "/api/v3/repos/shop/basket/issues/7/comments";

type Override = Box<dyn FnMut(&Call, &mut State) -> Option<Reply> + Send>;

#[derive(Default)]
struct State {
    pull: Value,
    comments: Vec<Value>,
    check_runs: Vec<Value>,
    /// Each has its `jobs`.
    workflow_runs: Vec<Value>,
}

/// An Enterprise Server with pull request 7 and issue 8.
struct Hub {
    world: World,
    server: Server,
    state: Arc<Mutex<State>>,
}

impl State {
    fn add(&mut self, author: Option<i64>, body: &Value) -> Value {
        let id = (1 << 33) + self.comments.len();
        let user = author.map(|id| json!({"id": id}));
        self.comments.push(json!({"id": id, "user": user, "body": body, "html_url": format!("web#{id}")}));
        self.comments.last().unwrap().clone()
    }

    fn answer(&mut self, call: &Call) -> Reply {
        let (path, query) = call.path.split_once('?').unwrap_or((&call.path, ""));
        let route = path.to_lowercase().replace("/api/v3/repos/shop/basket", "").replace("/api/v3/repositories/1", "");
        let page = |items: &[Value], wrap: &dyn Fn(&[Value]) -> Value| {
            let number = query.strip_prefix("page=").map_or(0, |number| number.parse().unwrap());
            let reply = Reply::json(200, &wrap(items.chunks(100).nth(number).unwrap_or_default()));
            let link =
                |number, rel| format!("<{}/api/v3/repositories/1{route}?page={number}>; rel=\"{rel}\"", call.origin);
            let more = items.len() > (number + 1) * 100;
            if more {
                reply.with("Link", &format!("{}, {}", link(0, "first"), link(number + 1, "next")))
            } else {
                reply
            }
        };
        match (&*call.method, &*route.split('/').collect::<Vec<_>>()) {
            (_, [.., "user"]) => Reply::json(200, &json!({"id": OUR_ID})),
            (_, ["", "pulls", "7"]) => Reply::json(200, &self.pull),
            (_, ["", "issues", "7"]) => Reply::json(200, &json!({"pull_request": {}})),
            (_, ["", "issues", "8"]) => Reply::json(200, &json!({})),
            ("GET", ["", "issues", _, "comments"]) => page(&self.comments, &|items| json!(items)),
            ("POST", ["", "issues", _, "comments"]) => Reply::json(201, &self.add(Some(OUR_ID), &call.json()["body"])),
            (method, ["", "issues", "comments", id])
                if let Some(comment) = self.comments.iter_mut().find(|it| it["id"].as_i64() == id.parse().ok()) =>
            {
                if method == "PATCH" {
                    comment["body"] = call.json()["body"].take();
                }
                Reply::json(200, comment)
            }
            (_, ["", "commits", _, "check-runs"]) => page(&self.check_runs, &|items| json!({"check_runs": items})),
            (_, ["", "actions", "runs"]) => page(&self.workflow_runs, &|items| json!({"workflow_runs": items})),
            (_, ["", "actions", "runs", id, "jobs"]) => {
                let run = self.workflow_runs.iter().find(|run| run["id"].as_i64() == id.parse().ok()).unwrap();
                page(run["jobs"].as_array().unwrap(), &|items| json!({"jobs": items}))
            }
            _ => Reply::json(404, &json!({"message": "Not Found"})),
        }
    }
}

impl Hub {
    fn new(plan: &str, mut script: Override) -> Self {
        let mut world = World::repository(plan);
        let pull = json!({"state": "open", "head": {"sha": world.sh("git rev-parse HEAD"), "repo": null}, "base": {}});
        let state = Arc::new(Mutex::new(State { pull, ..State::default() }));
        let shared = state.clone();
        let server = Server::start(move |call| {
            let mut state = shared.lock().unwrap();
            script(call, &mut state).unwrap_or_else(|| state.answer(call))
        });
        world.set("GITHUB_API_URL", &format!("{}/api/v3", server.origin));
        world.set("GITHUB_TOKEN", TOKEN);
        world.sh(&format!(
            "git remote add origin {}/Shop/basket.git; git update-ref refs/remotes/origin/main main",
            server.origin
        ));
        Self { world, server, state }
    }

    fn with(script: impl FnMut(&Call, &mut State) -> Option<Reply> + Send + 'static) -> Self {
        Self::new(PRICE_PLAN, Box::new(script))
    }

    /// The first calls of this method to the comments get these replies.
    fn replying(method: &'static str, replies: impl IntoIterator<Item = Reply, IntoIter: Send + 'static>) -> Self {
        let mut replies = replies.into_iter();
        Self::with(move |call, _| {
            (call.method == method && call.path.starts_with(COMMENTS)).then(|| replies.next()).flatten()
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn evaluate(&self, path: &str) -> String {
        self.world.evaluate(&format!("--publish-to {}/{path}", self.server.origin)).passes();
        self.world.approved("")
    }

    fn publish(&self) -> Ran {
        let ran = self.world.run(&self.evaluate("shop/basket/pull/7"));
        assert!(!format!("{ran:?}{}", self.world.sh("cat ../packet/*.*")).contains(TOKEN));
        ran
    }

    fn writes(&self) -> Vec<String> {
        self.server.take_calls().into_iter().map(|call| call.method).filter(|method| method != "GET").collect()
    }
}

#[test]
fn a_comment_is_created_then_changed_and_read_back_each_time() {
    let hub = Hub::with(|_, _| None);
    let comment_calls = || {
        let calls = hub.server.take_calls();
        assert!(calls.len() <= 10);
        for call in &calls {
            assert_eq!(call.header("authorization"), Some(&*format!("Bearer {TOKEN}")));
            assert_eq!(
                (call.header("accept"), call.header("x-github-api-version")),
                (Some("application/vnd.github+json"), Some("2022-11-28"))
            );
        }
        let about_comments = calls.iter().filter(|call| call.path.contains("comments"));
        about_comments.map(|call| &*call.method).collect::<Vec<_>>().join(" ")
    };
    hub.publish().publishes().says("web#8589934592");
    assert_eq!(comment_calls(), "GET POST GET");
    hub.publish().publishes();
    assert_eq!(comment_calls(), "GET PATCH GET");
    assert_eq!(hub.state().comments[0]["body"], hub.world.read("body.md"));
}

#[test]
fn only_the_open_pull_request_at_this_commit_or_an_issue_of_this_repository_is_bound() {
    let hub = Hub::with(|_, _| None);
    for path in ["shop/other/pull/7", "shop/basket/issues/7"] {
        hub.world.run(&hub.evaluate(path)).is_blocked("does not belong to this target");
    }
    for (pointer, value) in [("/head/sha", "9d".repeat(20)), ("/state", "closed".into())] {
        let before = std::mem::replace(hub.state().pull.pointer_mut(pointer).unwrap(), value.into());
        hub.publish().is_blocked("does not belong to this target");
        *hub.state().pull.pointer_mut(pointer).unwrap() = before;
    }
    assert_eq!(hub.writes(), [""; 0]);
    hub.world.run(&hub.evaluate("shop/basket/issues/8")).publishes();
}

#[test]
fn an_address_of_another_kind_or_server_is_never_called() {
    let (hub, elsewhere) = (Hub::with(|_, _| None), Server::start(|_| Reply::text(200, "")));
    for (kind, origin) in [("github-issue", &hub.server.origin), ("github-pr", &elsewhere.origin)] {
        let place =
            json!({"id": "a", "kind": kind, "locator": format!("{origin}/shop/basket/pull/7"), "authorized": true});
        hub.world.write("h.json", &json!({"destination": [place]}).to_string());
        hub.world.evaluate("--handoff ../h.json").passes();
        hub.world.run(&hub.world.approved("")).is_blocked("not one of this kind on the configured server");
    }
    assert!(hub.server.take_calls().is_empty() && elsewhere.take_calls().is_empty());
}

#[test]
fn ours_is_found_on_a_later_page_among_copies_and_deleted_accounts() {
    let hub = Hub::with(|_, _| None);
    let command = hub.evaluate("shop/basket/pull/7");
    let body = hub.world.read("body.md");
    for author in 0..100 {
        hub.state().add(Some(author), &json!(body));
    }
    hub.state().add(None, &Value::Null);
    hub.state().add(Some(OUR_ID), &json!(format!("> {body}")));
    let ours = hub.state().add(Some(OUR_ID), &json!(body.trim_end()));
    hub.world.run(&command).publishes().says(ours["html_url"].as_str().unwrap());

    hub.state().add(Some(OUR_ID), &json!(body));
    hub.world.run(&command).is_blocked("Two of our comments");
    assert_eq!(hub.writes(), [""; 0]);
}

#[test]
fn an_app_or_actions_token_learns_its_identity_from_graphql() {
    let hub = Hub::with(|call, _| match &*call.path {
        "/api/v3/user" => Some(Reply::json(403, &json!({"message": "Resource not accessible by integration"}))),
        "/api/graphql" => Some(Reply::json(200, &json!({"data": {"viewer": {"databaseId": OUR_ID}}}))),
        _ => None,
    });
    hub.publish().publishes();
    assert!(hub.server.take_calls().len() <= 10);
}

#[test]
fn with_no_identity_nothing_is_posted() {
    let hub = Hub::with(|call, _| match &*call.path {
        "/api/v3/user" => Some(Reply::text(403, "")),
        "/api/graphql" => Some(Reply::json(200, &json!({"errors": [{}]}))),
        _ => None,
    });
    hub.publish().is_blocked("--github-actor-id");
    assert!(hub.state().comments.is_empty());
    hub.world.run(&format!("{} --github-actor-id {OUR_ID}", hub.world.approved(""))).publishes();
}

#[test]
fn a_post_that_was_stored_but_answered_502_is_not_repeated() {
    let hub = Hub::with(|call, state| {
        (call.method == "POST").then(|| state.answer(call)).map(|_| Reply::text(502, "<html>"))
    });
    hub.publish().publishes();
    assert_eq!(hub.writes(), ["POST"]);
}

#[test]
fn a_retry_waits_for_a_post_that_is_still_on_its_way() {
    let (mut late, mut lists) = (None, 0);
    let hub = Hub::with(move |call, state| {
        lists += usize::from(call.path.starts_with(COMMENTS));
        // It lands after the first run's last look and the retry's first.
        if let Some(post) = late.take_if(|_| lists == 5) {
            state.answer(&post);
        }
        (call.method == "POST").then(|| late = Some(call.clone())).map(|()| Reply::text(504, ""))
    });
    hub.publish().is_blocked("GitHub failed");
    hub.world.run(&hub.world.approved("")).publishes();
    assert_eq!(hub.writes(), ["POST"]);
}

#[test]
fn a_failed_page_is_tried_again_and_never_taken_for_an_empty_one() {
    Hub::replying("GET", [Reply::text(503, "")]).publish().publishes();
    let hub = Hub::replying("GET", std::iter::repeat_with(|| Reply::text(500, "")));
    hub.publish().is_blocked("HTTP 500");
    assert_eq!(hub.writes(), [""; 0]);
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_named() {
    let exhausted = |reset| Reply::text(403, "").with("X-RateLimit-Remaining", "0").with("X-RateLimit-Reset", reset);
    let hub = Hub::replying("POST", [Reply::text(429, "").with("Retry-After", "0"), exhausted("1")]);
    hub.publish().publishes();
    assert_eq!(hub.state().comments.len(), 1);
    Hub::replying("POST", [exhausted("99999999999")]).publish().is_blocked("rate limit");
}

#[test]
fn a_refusal_names_its_cause_without_the_servers_words() {
    for (status, message, cause) in [
        (403, "Resource not accessible by integration", "read-only token"),
        (403, "Unable to create comment because issue is locked.", "is locked"),
        (403, "Repository was archived so is read-only.", "is archived"),
        (401, "Bad credentials", "valid token"),
    ] {
        let hub = Hub::replying("POST", [Reply::json(status, &json!({"message": format!("{message} {TOKEN}")}))]);
        hub.publish().is_blocked(cause);
        assert!(
            hub.world.read("packet/qa-report.md").contains(cause)
                && !hub.world.read("packet/qa-report.md").contains(message)
        );
        assert_eq!(hub.writes(), ["POST"]);
    }
}

#[test]
fn a_redirected_post_stays_a_post() {
    for status in [301, 307] {
        let hub = Hub::replying(
            "POST",
            [Reply::text(status, "").with("Location", "/api/v3/repositories/1/issues/7/comments")],
        );
        hub.publish().publishes();
        assert_eq!(hub.state().comments.len(), 1);
    }
}

#[test]
fn the_token_follows_no_link_or_redirect_to_another_origin() {
    let elsewhere = Server::start(|_| Reply::text(200, "[]"));
    let link = Reply::text(200, "[]").with("Link", &format!("<{}/next>; rel=\"next\"", elsewhere.origin));
    for reply in [link, Reply::text(307, "").with("Location", &elsewhere.origin)] {
        Hub::replying("GET", [reply]).publish().is_blocked("another server");
    }
    assert!(elsewhere.take_calls().is_empty());
    let looping = std::iter::repeat_with(|| Reply::text(200, "[]").with("Link", "<?page=1>; rel=next"));
    Hub::replying("GET", looping).publish().is_blocked("does not end");
}

#[test]
fn an_issue_that_was_transferred_is_not_the_authorized_one() {
    let hub = Hub::with(|call, _| match call.path.strip_prefix("/api/v3")? {
        "/repos/shop/basket/issues/8" => Some(Reply::text(301, "").with("Location", "/api/v3/repositories/2/issues/8")),
        "/repositories/2/issues/8" => Some(Reply::json(200, &json!({"html_url": "web/shop/other/issues/8"}))),
        "/repos/shop/basket" => Some(Reply::json(200, &json!({"full_name": "shop/basket"}))),
        _ => None,
    });
    hub.world.run(&hub.evaluate("shop/basket/issues/8")).is_blocked("does not belong");
}

#[test]
fn a_comment_that_is_deleted_before_its_update_is_made_again() {
    let hub = Hub::with(|call, state| {
        state.comments.retain(|_| call.method != "PATCH");
        None
    });
    hub.publish().publishes();
    hub.publish().publishes();
    assert_eq!(hub.writes(), ["POST", "PATCH", "POST"]);
}

#[test]
fn a_comment_that_reads_back_otherwise_is_not_published() {
    for (pointer, value) in [("/body", json!("Crosscheck: PASS")), ("/user/id", json!(1))] {
        let hub = Hub::with(move |_, state| {
            state.comments.iter_mut().for_each(|comment| *comment.pointer_mut(pointer).unwrap() = value.clone());
            None
        });
        hub.publish().is_blocked("read back");
    }
}

fn check_run(id: usize, name: &str, conclusion: Option<&str>) -> Value {
    let status = if conclusion.is_some() { "completed" } else { "queued" };
    json!({"id": id, "name": name, "status": status, "conclusion": conclusion, "app": {"id": 15368, "slug": "github-actions"}})
}

fn relying_on_ci(more: &str) -> Hub {
    Hub::new(&format!("[[criterion]]\nid = 'ci'\nci = ['build', 'test (ubuntu)']\n{more}"), Box::new(|_, _| None))
}

fn job(name: &str, attempt: u8, conclusion: Option<&str>) -> Value {
    let mut job = check_run(1, name, conclusion);
    (job["run_attempt"], job["steps"]) = (attempt.into(), json!([{"name": "Set up job"}]));
    job
}

impl Hub {
    fn workflow_run(&self, id: u8, workflow: u8, jobs: &[Value]) -> Value {
        json!({"id": id, "workflow_id": workflow, "head_sha": self.world.sh("git rev-parse HEAD"), "jobs": jobs})
    }

    /// Evaluates with these runs, and one in which `build` succeeded among many other jobs.
    fn after(&self, runs: &[Value]) -> Ran {
        let jobs = [vec![job("other", 1, Some("failure")); 150], vec![job("build", 1, Some("success"))]].concat();
        let runs = [&[self.workflow_run(1, 1, &jobs)], runs].concat();
        self.state().workflow_runs = runs;
        self.world.evaluate("")
    }
}

#[test]
fn ci_needs_every_job_of_each_name_to_have_succeeded() {
    let hub = relying_on_ci("");
    let test = |attempt, conclusion| job("test (ubuntu)", attempt, conclusion);
    let [passed, failed, cancelled] = ["success", "failure", "cancelled"].map(|ending| [test(1, Some(ending))]);
    let attempts = |jobs: &[Value]| hub.after(&[hub.workflow_run(2, 2, jobs)]);
    attempts(&[test(2, Some("success")), test(1, Some("failure"))]).passes();
    hub.world.validate("").passes();
    attempts(&[test(2, Some("timed_out")), test(1, Some("success"))]).fails();
    attempts(&[test(1, Some("success")), test(2, None)]).is_blocked("test (ubuntu) is unfinished");
    attempts(&[]).is_blocked("is absent");
    for conclusion in ["skipped", "neutral", "cancelled", "new_kind"] {
        attempts(&[test(1, Some(conclusion))]).is_blocked("CI has no result");
    }

    attempts(&[test(1, Some("failure")), test(1, Some("success"))]).fails();
    hub.after(&[hub.workflow_run(2, 2, &failed), hub.workflow_run(3, 3, &passed)]).fails();
    hub.after(&[hub.workflow_run(2, 2, &failed), hub.workflow_run(3, 2, &passed)]).fails();
    hub.after(&[hub.workflow_run(2, 2, &cancelled), hub.workflow_run(3, 2, &passed)]).passes();
    hub.after(&[hub.workflow_run(2, 2, &cancelled), hub.workflow_run(3, 3, &passed)]).is_blocked("is cancelled");
}

#[test]
fn a_check_run_that_another_branchs_workflow_made_is_no_job() {
    let hub = relying_on_ci("");
    let mut made = job("test (ubuntu)", 2, Some("success"));
    let mut elsewhere = hub.workflow_run(3, 3, &[made.clone()]);
    (elsewhere["head_sha"], made["steps"]) = ("9d".repeat(20).into(), json!([]));
    hub.state().check_runs = vec![made.clone()];
    hub.after(&[elsewhere]).is_blocked("is absent");
    hub.after(&[hub.workflow_run(2, 2, &[made.clone()])]).is_blocked("is absent");
    hub.after(&[hub.workflow_run(2, 2, &[job("test (ubuntu)", 1, Some("failure")), made])]).fails();
}

#[test]
fn another_apps_check_runs_count_by_the_latest_in_each_suite() {
    let hub = relying_on_ci("ci_app = 'builds'");
    let own = |id, name, conclusion, suite: u8| {
        let mut run = check_run(id, name, Some(conclusion));
        (run["app"], run["check_suite"]) = (json!({"id": 7, "slug": "builds"}), json!({"id": suite}));
        run
    };
    let with = |runs: &[Value]| {
        hub.state().check_runs = [&[own(1, "build", "success", 1)], runs].concat();
        hub.world.evaluate("")
    };
    with(&[own(3, "test (ubuntu)", "success", 1), own(2, "test (ubuntu)", "failure", 1)]).passes();
    with(&[own(3, "test (ubuntu)", "success", 1), own(2, "test (ubuntu)", "failure", 2)]).fails();
    for (field, value) in [("app", json!({"id": 8, "slug": "other"})), ("app", Value::Null), ("head_sha", json!("9d"))]
    {
        let mut run = own(2, "test (ubuntu)", "success", 1);
        run[field] = value;
        with(&[run]).is_blocked("is absent");
    }
}

#[test]
fn ci_says_nothing_about_uncommitted_work_or_changed_workflows() {
    let hub = relying_on_ci("ci_app = '15368'");
    hub.after(&[hub.workflow_run(2, 2, &[job("test (ubuntu)", 1, Some("success"))])]).passes();
    hub.world.sh("mkdir -p .github/workflows; touch .github/workflows/ci.yml");
    hub.world.evaluate("--waive .github").is_blocked("CI runs on commits");
    hub.world.sh("commit");
    hub.world.evaluate("").is_blocked("protected-path");
}

#[test]
fn check_runs_that_cannot_be_read_are_not_an_empty_list() {
    let hub = Hub::new(
        "[[criterion]]\nid = 'ci'\nci = ['build']",
        Box::new(|_, _| Some(Reply::text(403, "Resource not accessible"))),
    );
    hub.world.evaluate("").is_blocked("checks: read");
}

#[test]
fn a_push_during_a_rate_limit_stops_the_write() {
    let hub = Hub::with(|call, state| {
        (call.method == "POST").then(|| state.pull["head"]["sha"] = "9d".repeat(20).into())?;
        Some(Reply::text(429, "").with("Retry-After", "0"))
    });
    hub.publish().is_blocked("does not belong");
    assert_eq!(hub.writes(), ["POST"]);
}
