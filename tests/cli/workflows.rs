//! The workflows of `init --github`: what the Action does on each of their events, with Gitea as the server.

use serde_json::{Value, json};

use crate::action::Step;
use crate::approvals::{approve, intended_change};
use crate::gitea::Project;
use crate::support::{PRICE_PLAN, World, has};

const TOOLS: &str = "python3 -c 'import yaml' && command -v bwrap";

/// Gives a project the variables of a job on the default branch.
fn on_a_runner(project: Option<Project>) -> Option<Project> {
    let mut project = project.filter(|_| has(TOOLS))?;
    let (server, repository) = (project.server.clone(), format!("verifier/{}", project.name));
    project.world.sh("mkdir ../store");
    for (name, value) in [
        ("GITHUB_EVENT_PATH", "{dir}/event.json"),
        ("GITHUB_SERVER_URL", &server),
        ("GITHUB_REPOSITORY", &repository),
        ("GITHUB_REF", "refs/heads/main"),
        ("GITHUB_REF_NAME", "main"),
        ("SERVER_STORE", "{dir}/store"),
    ] {
        project.world.set(name, value);
    }
    Some(project)
}

/// Starts a job on a new machine, which has nothing of the last one's.
fn job(project: &mut Project, (name, mut event): (&str, Value), inputs: &[&str]) -> Step {
    let world = &mut project.world;
    let run = world.sh("rm -rf ~/.cache ../tmp/*; echo >> ../runs; wc -l < ../runs");
    event["repository"] = json!({"default_branch": "main"});
    world.write("event.json", &event.to_string());
    world.set("GITHUB_EVENT_NAME", name);
    world.set("GITHUB_RUN_ID", &run);
    Step::of(world, inputs)
}

fn woken_by(project: &Project, event: &str) -> (&'static str, Value) {
    let [head, branch] = ["HEAD", "--abbrev-ref HEAD"].map(|what| project.world.sh(&format!("git rev-parse {what}")));
    ("workflow_run", json!({"workflow_run": {"event": event, "head_sha": head, "head_branch": branch}}))
}

fn status(project: &Project) -> String {
    let head = project.world.sh("git rev-parse HEAD");
    let status = &project.repo("GET", &format!("/commits/{head}/status"), &Value::Null)["statuses"][0];
    format!("{} {}", status["context"].as_str().unwrap(), status["status"].as_str().unwrap())
}

#[test]
fn init_writes_workflows_that_actionlint_accepts_and_replaces_no_others() {
    let world = World::repository(PRICE_PLAN);
    world.sh("git branch -m main master");
    world.run("init --github --action shop/crosscheck@v1").succeeds().says("`Crosscheck (master)`");
    let verify = world.read("repo/.github/workflows/crosscheck-verify.yml");
    assert!(verify.contains("uses: shop/crosscheck@v1") && verify.contains(r#"branches: ["master"]"#), "{verify}");
    if has("command -v actionlint") {
        // As a local action, its inputs are checked too.
        world.sh(concat!(
            "mkdir ../copy; cp -r .git .github ../copy; cp ",
            env!("CARGO_MANIFEST_DIR"),
            "/action.yml ../copy"
        ));
        world.sh("actionlint; cd ../copy; sed -i 's|shop/crosscheck@v1|./|' .github/workflows/*; actionlint");
    }
    world.run("init --github --action shop/crosscheck@v1").succeeds();
    world.run("init --github --action shop/crosscheck@v2").is_refused("already exists");
    world.run("init --github --action x").is_refused("OWNER/NAME@REF");
}

#[test]
fn a_review_turns_the_status_green_with_no_new_run_and_a_dismissal_turns_it_back() {
    let Some(mut project) = on_a_runner(intended_change()) else { return };
    project.world.run("key").succeeds();
    let key = format!("signing-key={}", project.world.read("home/.config/crosscheck/signing-key.pem"));
    let inputs = ["mode=evaluate", &key, "status=Crosscheck", "comment=true"];
    // Gitea cannot list artifacts, so this answers that the first run has the packet.
    project.world.write_script("bin/gh", "echo 1");
    project.world.set("PATH", &format!("{{dir}}/bin:{}", std::env::var("PATH").unwrap()));

    let pushed = woken_by(&project, "pull_request");
    let blocked = job(&mut project, pushed, &inputs);
    blocked.ends(2, "::error file=test_billing.py,line=11,title=tests-changed::");
    assert!(blocked.summary.contains("| Test | Before | After |") && blocked.summary.contains("AssertionError"));
    assert_eq!(status(&project), "Crosscheck (main) error");
    assert!(project.comments()[0]["body"].as_str().unwrap().contains("/actions/runs/1>)"));

    let (review, reviewed) = (approve(&project), woken_by(&project, "pull_request_review"));
    job(&mut project, reviewed.clone(), &inputs).ends(0, "Reused from the run of");
    assert_eq!((status(&project), project.comments().len()), ("Crosscheck (main) success".into(), 1));
    let keyless = job(&mut project, reviewed.clone(), &["mode=evaluate"]);
    assert!(!keyless.ends(0, "PASS").report["log"].as_str().unwrap().contains("Reused"));

    project.repo("POST", &format!("/pulls/1/reviews/{}/dismissals", review["id"]), &json!({"message": "No"}));
    job(&mut project, reviewed, &inputs).ends(2, "tests-changed");
    assert_eq!(status(&project), "Crosscheck (main) error");
}

#[test]
fn a_merge_queues_commit_is_checked_by_the_plan_of_its_base() {
    let Some(mut project) = on_a_runner(Project::open()) else { return };
    let branch = "gh-readonly-queue/main/pr-1-0a1b";
    project.world.sh(&format!("git checkout -qb {branch}; commit; git push -q origin HEAD"));
    project.world.set("NO_UPLOADS", "1");
    let queued = woken_by(&project, "merge_group");
    let passed = job(&mut project, queued, &["mode=evaluate", "status=Crosscheck", "comment=true"]);
    assert_eq!(passed.ends(0, "PASS").report["artifacts"], json!({}));
    assert_eq!(status(&project), "Crosscheck (main) success");

    let head = project.world.sh("echo 99 > price.txt; sed -i s/grep/true/ crosscheck.toml; commit; git rev-parse HEAD");
    let group = ("merge_group", json!({"merge_group": {"head_sha": head, "head_ref": format!("refs/heads/{branch}")}}));
    job(&mut project, group.clone(), &["mode=evaluate"]).ends(1, "FAIL");
    job(&mut project, group, &["mode=evaluate", "signing-key=any"]).ends(2, "a lasting key was supplied");
}

#[test]
fn the_default_branch_warms_the_cache_and_a_change_only_reads_it() {
    // Each run of the setup leaves another stamp, which the failing check prints.
    let plan = "[sandbox]\nsetup = 'date +%s%N > stamp'\nsetup_inputs = ['price.txt']
        [[criterion]]\nid = 'check'\nrun = 'echo made $(cat stamp); false'";
    let Some(mut project) = on_a_runner(Project::of(World::repository(plan))) else { return };
    let stamp = |step: &Step| step.summary.lines().find(|line| line.starts_with("made ")).unwrap().to_owned();
    project.world.sh("git checkout -q main");
    let warmed = stamp(job(&mut project, ("push", json!({})), &["mode=warm"]).ends(0, "FAIL"));
    let saved = project.world.sh("git checkout -q change; cksum ../store/*.tar");

    let pushed = woken_by(&project, "pull_request");
    assert_eq!(stamp(job(&mut project, pushed, &["mode=evaluate"]).ends(1, "FAIL")), warmed);
    project.world.set("GITHUB_REF", "refs/pull/1/merge");
    assert_ne!(stamp(&job(&mut project, ("pull_request", json!({})), &["mode=evaluate", "pr=1"])), warmed);
    job(&mut project, ("pull_request", json!({})), &["mode=warm", "base=main"]).ends(0, "FAIL");
    assert_eq!(project.world.sh("cksum ../store/*.tar"), saved);
}

#[test]
fn a_releases_binary_is_fetched_and_checked_and_only_another_revision_is_built() {
    let Some(mut project) = on_a_runner(Project::open()) else { return };
    project.repo("PATCH", "", &json!({"private": false}));
    project.world.write_script("release/crosscheck", "echo the released program");
    project.world.write_script("bin/cargo", "echo building; exit 9");
    for (tag, digested) in [("v1", "$archive"), ("v2", "crosscheck")] {
        let release = project.repo("POST", "/releases", &json!({"tag_name": tag, "target_commitish": "main"}));
        project.world.sh(&format!(
            "cd ../release; archive=crosscheck-{tag}-linux-$(uname -m).tar.gz; tar -czf $archive crosscheck
             echo \"$(sha256sum {digested} | cut -c-64)  ./$archive\" > SHA256SUMS
             for file in $archive SHA256SUMS; do
                 curl -sf -H \"Authorization: Bearer $GITHUB_TOKEN\" -F attachment=@$file \
                     $GITHUB_API_URL/repos/$GITHUB_REPOSITORY/releases/{}/assets
             done",
            release["id"]
        ));
    }
    project.world.set("PATH", &format!("{{dir}}/bin:{}", std::env::var("PATH").unwrap()));
    project.world.set("ACTION_REPOSITORY", &format!("verifier/{}", project.name));
    for (revision, status, said) in [("v1", 0, "the released program"), ("v2", 2, "digest"), ("main", 9, "building")] {
        project.world.set("ACTION_REF", revision);
        job(&mut project, ("push", json!({})), &["binary="]).ends(status, said);
    }
}
