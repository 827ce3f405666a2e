//! The commands around an evaluation, each against the nearest thing that has to be done anyway.

use serde_json::json;

use crate::race::{CROSSCHECK, Race, Track, medians, row};
use crate::state::shop;

const VALIDATE: [&str; 5] = [CROSSCHECK, "validate-receipt", "packet", "--target", "project"];

pub(crate) fn run() {
    let track = project();
    let race = |work, crosscheck, baseline_name, baseline, reset| {
        track.race(&Race { work, crosscheck, baseline_name, baseline, reset, rounds: 11, goal: "" });
    };
    let validation = "`validate-receipt`";
    race(
        "`report --html`",
        "report packet --target project --html page.html",
        validation,
        &VALIDATE,
        "rm -f page.html",
    );
    race("`publish --draft`", "publish packet --target project --draft", validation, &VALIDATE, "");
    let publish = "publish packet --target project --body body.md --approval approval.json --worker-dir threads";
    let unpublished = format!(
        "rm -rf packet threads; mkdir threads
        '{CROSSCHECK}' evaluate --target project --producer bench --publish-to worker --output packet
        '{CROSSCHECK}' publish packet --target project --draft > body.md
        '{CROSSCHECK}' approve packet --body body.md --to worker > approval.json"
    );
    race("`publish` to a worker's thread", publish, validation, &VALIDATE, &unpublished);

    let list_files = ["git", "-C", "project", "status"];
    race(
        "`init --no-run`",
        "init --target project --no-run",
        "`git status`",
        &list_files,
        "rm project/crosscheck.toml",
    );
    hook(&track);
    activate();
}

/// A branch of a project of 200 files, with its passing packet.
fn project() -> Track {
    let track = Track::new();
    for index in 0..200 {
        track.write(&format!("project/module{index}.js"), format!("exports.size = () => {index};\n").repeat(100));
    }
    track.write("project/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    track.write("project/size.test.js", "require('node:test')('loads', () => require('./module0'));\n");
    track.write("project/crosscheck.toml", "[[criterion]]\nid = 'tests'\ntest = 'node --test'\nfaults = '0s'\n");
    track.sh(&format!(
        "cd project; git init -q -b main; git add .; git commit -qm base
        git checkout -qb change; echo '// Edited' >> module0.js; git commit -qam change
        '{CROSSCHECK}' evaluate --producer bench --output ../packet"
    ));
    track
}

fn hook(track: &Track) {
    track.write("stop.json", json!({"hook_event_name": "Stop", "cwd": track.path("project")}).to_string());
    track.sh("git -C project checkout -q .");
    let stop = format!("'{CROSSCHECK}' hook < stop.json > reply; ! grep block reply");
    for (work, edit) in
        [("The hook, after an edit", "date +//%N >> project/module0.js"), ("The same, with no edit", "")]
    {
        let round = || {
            track.sh(edit);
            (track.time(&["sh", "-ec", &stop]), track.time(&["sh", "-c", "cd project; node --test"]))
        };
        row(work, "the test command", medians(7, round), "", None);
    }
}

fn activate() {
    let track = shop();
    let function = json!({"name": "save_bench_order", "arguments": r#"{"id": 7, "status": "paid"}"#});
    let message = json!({"tool_calls": [{"id": "call", "type": "function", "function": function}]});
    let input =
        json!({"schemaVersion": 1, "workflowId": "w", "openaiChatCompletion": {"choices": [{"message": message}]}});
    track.write("completion.json", input.to_string());
    track.race(&Race {
        work: "`activate`, 1 call",
        crosscheck: "activate --input completion.json --db shop.db --out pack",
        baseline_name: "`sqlite3`, one SELECT",
        baseline: &["sqlite3", "shop.db", "SELECT * FROM bench_orders WHERE id = 7"],
        reset: "rm -rf pack",
        rounds: 21,
        goal: "",
    });
}
