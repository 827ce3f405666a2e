//! `evaluate` of a one-line edit to this repository, under its own plan. It takes most of an hour.

use crate::race::{CROSSCHECK, Track, row};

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
    let commands = format!("cd project; {}", commands_of_the_plan().join("; "));
    let times = (track.crosscheck(EVALUATE), track.time(&["sh", "-ec", &commands]));
    row("This repository: code only", "its three commands in a warm checkout", times, "≤ 1.25× + 150 ms", None);
}

fn commands_of_the_plan() -> Vec<String> {
    let plan: toml::Table = include_str!("../../crosscheck.toml").parse().unwrap();
    let command = |criterion: &toml::Value| Some(criterion.get("run").or(criterion.get("test"))?.as_str()?.to_owned());
    plan["criterion"].as_array().unwrap().iter().filter_map(command).collect()
}
