//! `evaluate` of a test suite, against the bare command.

use crate::large::plan;
use crate::race::{Race, Track, noise};

/// It leaves 10,000 files, as a package manager would.
const SETUP: &str =
    "mkdir -p packages && cd packages && seq 100 | xargs mkdir && for a in *; do seq -f $a/%g 100 | xargs touch; done";

pub(crate) fn run() {
    let change = "date +%N >> project/src/file0; git -C project commit -qam change";
    let check = "[[criterion]]\nid = 'check'\nrun = 'sh test.sh'\n";
    let suite = "[[criterion]]\nid = 'tests'\ntest = 'sh test.sh'\n";
    let installed = format!("[sandbox]\nsetup = '{SETUP}'\nsetup_inputs = ['deps.lock']\n{suite}");
    race("A new commit, a check of 0.1 s", check, "0.1", change, "≤ +60 ms");
    race("The same, as a suite of 1,000 tests", suite, "0.1", change, "≤ +60 ms");
    race("The same, with 10,000 installed files", &installed, "0.1", change, "");
    race("Everything reusable, a suite of 5 s", &installed, "5", "", "≤ 0.05×");
    side_by_side();
    much_output();
}

fn side_by_side() {
    const BUSY: &str = "awk 'BEGIN { for (n = 0; n < 30000000; n++) sum += n }'";
    let track = Track::new();
    let criterion = |id| format!("[[criterion]]\nid = '{id}'\nrun = 'sh busy.sh'\n");
    track.write("project/crosscheck.toml", ["a", "b", "c", "d"].map(criterion).concat());
    track.write("project/busy.sh", BUSY);
    track.race(&Race {
        work: "Four single-threaded criteria",
        crosscheck: "evaluate --target project --plan project/crosscheck.toml --producer bench --no-reuse",
        baseline_name: "one after another",
        baseline: &["sh", "-c", "for n in 1 2 3 4; do sh project/busy.sh; done"],
        reset: "",
        rounds: 5,
        goal: "≤ 0.6×",
    });
}

fn much_output() {
    let track = Track::new();
    plan(&track, "test = 'cat output'");
    track.sh(r"mkdir tree; seq -f 'warning: line %g of a long and talkative build' 2100000 > tree/output
              printf '1..1\nok 1\n' >> tree/output");
    track.race(&Race {
        work: "A suite that prints 100 MB",
        crosscheck: "evaluate --target tree --plan plan.toml --producer bench --output packet --no-reuse",
        baseline_name: "`cp`, then `cat`, `tee` and `openssl dgst`",
        baseline: &["sh", "-c", "cp tree/output copy; cat copy | tee log | openssl dgst -sha256; rm copy log"],
        reset: "rm -rf packet",
        rounds: 5,
        goal: "≤ 1.5×",
    });
}

fn race(work: &str, plan_text: &str, seconds: &str, change: &str, goal: &str) {
    let track = Track::new();
    for index in 0..200 {
        track.write(&format!("project/src/file{index}"), noise(5000));
    }
    track.write("project/test.sh", format!("sleep {seconds}; seq 1000 | sed 's/.*/ok & - test &/'; echo 1..1000"));
    track.write("project/crosscheck.toml", plan_text);
    track
        .sh("cd project; touch deps.lock; git init -q -b main; git add .; git commit -qm base; git checkout -qb change
              touch notes; git add .; git commit -qm change");
    track.race(&Race {
        work,
        crosscheck: "evaluate --target project --producer bench",
        baseline_name: "the bare command",
        baseline: &["sh", "project/test.sh"],
        reset: change,
        rounds: if change.is_empty() { 1 } else { 21 },
        goal,
    });
}
