//! `evaluate` of a test suite, against the bare command.

use crate::race::{Race, Track, noise};

/// It leaves 10,000 files, as a package manager would.
const SETUP: &str =
    "mkdir -p packages && cd packages && seq 100 | xargs mkdir && for a in *; do seq -f $a/%g 100 | xargs touch; done";

pub(crate) fn run() {
    let change = "date +%N >> project/src/file0; git -C project commit -qam change";
    race("A new commit, base and setup kept, a suite of 0.1 s", "0.1", change, 21, "≤ +60 ms");
    race("The same, a suite of 2 s", "2", change, 5, "≤ +60 ms");
    race("Everything reusable, a suite of 10 s", "10", "", 1, "≤ 0.05×");
    side_by_side();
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

fn race(work: &str, seconds: &str, change: &str, rounds: usize, goal: &str) {
    let track = Track::new();
    for index in 0..200 {
        track.write(&format!("project/src/file{index}"), noise(5000));
    }
    track.write("project/test.sh", format!("sleep {seconds}; seq 1000 | sed 's/.*/ok & - test &/'; echo 1..1000"));
    let plan = format!(
        "[sandbox]\nsetup = '{SETUP}'\nsetup_inputs = ['deps.lock']\n[[criterion]]\nid = 'tests'\ntest = 'sh test.sh'\n"
    );
    track.write("project/crosscheck.toml", plan);
    track
        .sh("cd project; touch deps.lock; git init -q -b main; git add .; git commit -qm base; git checkout -qb change
              touch notes; git add .; git commit -qm change");
    track.race(&Race {
        work,
        crosscheck: "evaluate --target project --producer bench",
        baseline_name: "the bare command",
        baseline: &["sh", "project/test.sh"],
        reset: change,
        rounds,
        goal,
    });
}
