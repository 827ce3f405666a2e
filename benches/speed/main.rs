//! `cargo bench [-- WORD]`: the release binary beside a baseline, on inputs made here.
//!
//! The two take turns, and each row gives their median times. It needs `openssl` and GNU `time`.

#![allow(clippy::print_stdout)]

#[path = "../../tests/cli/support/bundle.rs"]
mod bundle;
mod changes;
mod commands;
mod gate;
mod growth;
mod interfaces;
mod large;
mod projects;
mod race;
mod repository;
mod services;
mod shards;
mod state;
mod stores;
mod suites;
mod trees;

fn main() {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("| Work | Baseline | Baseline's time | Crosscheck's time | Ratio | Goal | Peak memory |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    let groups: [(&str, fn()); _] = [
        ("projects", projects::run),
        ("shards", shards::run),
        ("gate", gate::run),
        ("trees", trees::run),
        ("suites", suites::run),
        ("services", services::run),
        ("commands", commands::run),
        ("state", state::run),
        ("stores", stores::run),
        ("changes", changes::run),
        ("large", large::run),
        ("growth", growth::run),
        ("interfaces", interfaces::run),
    ];
    for (_, run) in groups.iter().filter(|(name, _)| name.contains(&word)) {
        run();
    }
    if word == "repository" {
        repository::run();
    }
}
