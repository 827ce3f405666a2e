//! `action.yml`, run step by step with the variables that Actions sets.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::gitea::Project;
use crate::shards::TWO_COMMANDS;
use crate::support::{World, has};
use crate::trust::make_key;

pub(crate) struct Step {
    status: i32,
    pub(crate) report: Value,
    pub(crate) summary: String,
}

impl Step {
    pub(crate) fn of(world: &World, inputs: &[&str]) -> Self {
        let mut command = world.command("python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/action/run_steps.py"));
        command.arg(concat!("binary=", env!("CARGO_BIN_EXE_crosscheck"))).args(inputs);
        command.env("RUNNER_TEMP", world.path("tmp")).env("GITHUB_STEP_SUMMARY", world.path("summary.md"));
        world.write("summary.md", "");
        let output = command.env("GITHUB_ACTIONS", "true").env("GITHUB_ACTOR", "builder[bot]").output().unwrap();
        let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        Self { status: output.status.code().unwrap(), report, summary: world.read("summary.md") }
    }

    pub(crate) fn output(&self, name: &str) -> &str {
        self.report["outputs"][name].as_str().unwrap()
    }

    #[track_caller]
    pub(crate) fn ends(&self, status: i32, saying: &str) -> &Self {
        let log = self.report["log"].as_str().unwrap();
        assert!(self.status == status && log.contains(saying), "{} and:\n{log}", self.status);
        self
    }
}

fn demo() -> Option<World> {
    let world = has("python3 -c 'import yaml'").then(World::new)?;
    world.run("init --database sqlite").succeeds();
    Some(world)
}

#[test]
fn fail_on_chooses_which_verdicts_fail_and_never_excuses_an_error() {
    let Some(world) = demo() else { return };
    let statuses = |fail_on: &str| {
        let cases =
            [("wf_complete", "demo.db"), ("wf_missing", "demo.db"), ("absent", "demo.db"), ("wf_complete", "none.db")];
        cases.map(|(id, db)| {
            Step::of(&world, &["project=.", &format!("workflow-id={id}"), &format!("db={db}"), fail_on]).status
        })
    };
    assert_eq!(statuses("fail-on=not_trusted_or_unknown"), [0, 1, 2, 3]);
    assert_eq!(statuses("fail-on=not_trusted"), [0, 1, 0, 3]);
    assert_eq!(statuses("fail-on=never"), [0, 0, 0, 3]);
    assert_eq!(statuses("fail-on=sometimes"), [2; 4]);
    let critical = ["project=.", "workflow-id=wf_missing", "db=demo.db", "fail-on=critical_not_trusted_or_unknown"];
    Step::of(&world, &critical).ends(1, "No tool is marked releaseCritical");
    world.sh(r#"sed -i 's/"toolId"/"releaseCritical": true, &/' agentskeptic/tools.json"#);
    assert_eq!(statuses(critical[3]), [0, 1, 2, 3]);

    // A misspelt critical tool is an unknown one, and an unknown tool hides no contradiction.
    let misspelt =
        r#"{"schemaVersion":1,"workflowId":"ID","seq":9,"type":"tool_observed","toolId":"crm.upsert","params":{}}"#;
    let events = world.read("repo/agentskeptic/events.ndjson");
    let more = ["wf_complete", "wf_missing"].map(|id| misspelt.replace("ID", id)).join("\n");
    world.write("repo/agentskeptic/events.ndjson", &format!("{events}{more}"));
    assert_eq!([statuses(critical[3]), statuses("fail-on=not_trusted")], [[2, 2, 2, 3], [0, 2, 0, 3]]);
    world.write("repo/agentskeptic/events.ndjson", &events);

    let budget = json!({ "schemaVersion": 1, "workflows": [{ "workflowId": "wf_complete", "minimumFullySatisfiedKinds": ["http_witness"] }] });
    world.write("repo/agentskeptic/coverage-budget.json", &budget.to_string());
    let lenient =
        ["project=.", "workflow-id=wf_complete", "db=demo.db", "fail-on=never", "enforce-coverage-budget=true"];
    Step::of(&world, &lenient).ends(1, "coverage_budget_verdict: fail");
    Step::of(&world, &["workflow-id=w", "project=.", "events=e"]).ends(2, "`project`");
    Step::of(&world, &["mode=other"]).ends(2, "`mode`");
}

#[test]
fn drift_fails_whatever_fail_on_says() {
    let Some(world) = demo() else { return };
    let enforce = |more| {
        Step::of(&world, &["mode=enforce", "project=.", "workflow-id=wf_complete", "db=demo.db", "fail-on=never", more])
    };
    assert!(enforce("extra-args=").ends(3, "").summary.contains("ENFORCE_BASELINE_REQUIRED"));
    enforce("extra-args=--create-baseline --no-human-report").ends(0, "trusted");
    world.sh("sed -i s/c1/c3/ agentskeptic/events.ndjson");
    assert_eq!(enforce("extra-args=").ends(4, "LOCK_MISMATCH").output("verdict"), "not_trusted");
}

#[test]
fn an_agents_tool_name_stays_text() {
    let Some(world) = demo() else { return };
    let name = json!("a|b\nverdict=trusted\n::error::<img src=x>");
    for file in ["tools.json", "events.ndjson"].map(|file| format!("repo/agentskeptic/{file}")) {
        world.write(&file, &world.read(&file).replace("\"crm.upsert_contact\"", &name.to_string()));
    }
    let step = Step::of(
        &world,
        &[
            "events=agentskeptic/events.ndjson",
            "registry=agentskeptic/tools.json",
            "workflow-id=wf_missing",
            "db=demo.db",
        ],
    );
    let names = ["verdict", "primary-reason-codes", "failing-witness-kinds", "automation-safe", "failing-tool-ids"];
    let expected = ["not_trusted", "ROW_ABSENT", "sql", "false", r"a|b\nverdict=trusted\n::error::<img src=x>"];
    assert_eq!(names.map(|name| step.ends(1, "::stop-commands::").output(name)), expected);
    assert!(
        step.summary.contains(r"| 0 | a\|b\\nverdict=trusted\\n::error::\<img src=x> | ROW_ABSENT |"),
        "{}",
        step.summary
    );
    let uploaded = step.report["artifacts"]["crosscheck-outcome-certificate"].as_str().unwrap();
    assert!(fs::read_to_string(uploaded).unwrap().contains("does_not_match"));
}

#[test]
fn shards_are_joined_from_the_parts_of_their_own_run() {
    if !has("python3 -c 'import yaml' && command -v bwrap") {
        return;
    }
    let mut world = World::repository(TWO_COMMANDS);
    make_key(&world, "lasting");
    let lasting_key = format!("signing-key={}", world.read("lasting.pem"));
    let evaluate = |world: &World, more: &[&str]| Step::of(world, &[&["mode=evaluate", "target=."], more].concat());
    let join = |world: &World| evaluate(world, &["join=true"]);

    let first = evaluate(&world, &["shard=1/2"]);
    assert_eq!([first.ends(0, "clears nothing").output("verdict"), first.output("commit")], ["PART", ""]);
    assert_eq!(first.report["artifacts"], json!({ "crosscheck-part.1-of-2": first.output("packet-path") }));
    join(&world).ends(2, "part 2/2 is missing");
    assert_ne!(evaluate(&world, &["shard=2/2"]).output("signer"), first.output("signer"));
    // The parts of another use of the Action in the same run are not this one's.
    evaluate(&world, &["shard=1/3", "artifact-suffix=-mac"]).ends(0, "PART");
    assert_eq!(join(&world).ends(0, "Run by shard 2/2").output("verdict"), "PASS");
    evaluate(&world, &["join=true", &lasting_key]).ends(2, "cannot be joined");

    world.set("GITHUB_RUN_ID", "2");
    join(&world).ends(2, "no shard of this workflow run");
    world.change("echo 11 > price.txt");
    for shard in ["shard=1/2", "shard=2/2"] {
        evaluate(&world, &[shard, &lasting_key]).ends(0, "PART");
    }
    evaluate(&world, &["join=true", &lasting_key]).ends(1, "FAIL");

    evaluate(&world, &["shard=3/2"]).ends(2, "`shard`");
    evaluate(&world, &["shard=1/2", "join=true"]).ends(2, "`join`");
    world.set("NO_UPLOADS", "1");
    evaluate(&world, &["shard=1/2"]).ends(1, "PART");
}

#[test]
fn a_pull_request_is_gated_at_its_head_and_validated_later() {
    let Some(mut project) = Project::open().filter(|_| has("python3 -c 'import yaml' && command -v bwrap")) else {
        return;
    };
    let head = project.world.sh("git rev-parse HEAD");
    let key = project.world.run("key").stdout.lines().next().unwrap().to_owned();
    let signing_key = format!("signing-key={}", project.world.read("home/.config/crosscheck/signing-key.pem"));
    let (server, repository) = (project.server.clone(), format!("verifier/{}", project.name));
    project.world.write("event.json", &json!({ "pull_request": { "number": 1, "head": { "sha": head } } }).to_string());
    for (name, value) in [
        ("GITHUB_EVENT_PATH", "{dir}/event.json"),
        ("GITHUB_EVENT_NAME", "pull_request"),
        ("GITHUB_SERVER_URL", &server),
        ("GITHUB_REPOSITORY", &repository),
    ] {
        project.world.set(name, value);
    }
    // The checkout stands for the test merge.
    project.world.sh("git checkout -q --detach; echo 99 > price.txt; commit");
    let step = Step::of(&project.world, &["mode=evaluate"]);
    assert_eq!([step.ends(0, "bubblewrap").output("verdict"), step.output("commit")], ["PASS", &head]);
    assert!(
        step.summary.starts_with("## Crosscheck: PASS")
            && step.output("signer") != key
            && project.comments().is_empty()
    );
    assert!(Path::new(step.report["artifacts"]["crosscheck-packet"].as_str().unwrap()).join("report.html").exists());
    Step::of(&project.world, &["mode=evaluate", &signing_key]).ends(2, "a lasting key was supplied");

    project.world.set("GITHUB_EVENT_NAME", "pull_request_target");
    let signed = Step::of(&project.world, &["mode=evaluate", &signing_key, "comment=true"]);
    assert_eq!((signed.ends(0, "PUBLISHED").output("published"), project.comments().len()), ("true", 1));
    let validate = |of: &Step, world| {
        Step::of(world, &["mode=validate", &format!("packet={}", of.output("packet-path")), &format!("trust={key}")])
    };
    assert_eq!(validate(&signed, &project.world).ends(0, "PASS").output("commit"), head);
    validate(&step, &project.world).ends(2, "BLOCKED");

    project.push("git checkout -q change; echo 11 > price.txt");
    validate(&signed, &project.world).ends(2, "price.txt");
    Step::of(&project.world, &["mode=evaluate"]).ends(2, "names the revision");
    assert_eq!(Step::of(&project.world, &["mode=evaluate", "pr=1"]).ends(1, "FAIL").output("commit"), "");
}
