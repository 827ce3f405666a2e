//! `evaluate` of a one-line edit to this repository, under its own plan. It takes most of an hour.

use crate::race::{CROSSCHECK, Track, row};

const COMMANDS: &str = "cd project; cargo fmt --check; cargo clippy --locked --all-targets -- -D warnings
    cargo test --locked --no-fail-fast";
const EVALUATE: &str = "evaluate --target project --base main --producer bench --faults 0s";

pub(crate) fn run() {
    let track = Track::new();
    let edit = "echo '// An edit.' >> project/src/lib.rs; git -C project commit -qam edit";
    track.sh(&format!(
        "git clone -q '{}' project; git -C project checkout -qB main; git -C project checkout -qb change; {edit}",
        env!("CARGO_MANIFEST_DIR")
    ));
    track.sh("cd project; cargo clippy --locked --all-targets; cargo test --locked --no-run");
    track.sh(&format!("'{CROSSCHECK}' {EVALUATE}; {edit}"));
    let times = (track.crosscheck(EVALUATE), track.time(&["sh", "-ec", COMMANDS]));
    row("This repository: code only", "its three commands in a warm checkout", times, "≤ 1.25× + 150 ms", None);
}
