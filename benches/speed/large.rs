//! Inputs that are large in one way each.

use std::env;
use std::path::PathBuf;

use crate::race::{Race, Track};
use crate::trees::both_commands;

const EVALUATE: &str = "evaluate --target tree --plan plan.toml --producer bench --output packet --no-reuse";
const VALIDATE: &str = "validate-receipt packet --target tree --plan plan.toml";

pub(crate) fn run() {
    real_sources();
    let track = Track::new();
    let race = |work, crosscheck, baseline_name, script, reset| {
        track.race(&Race {
            work,
            crosscheck,
            baseline_name,
            baseline: &["sh", "-c", script],
            reset,
            rounds: 3,
            goal: "",
        });
    };
    plan(&track, "run = 'true'");
    track.sh("mkdir tree; openssl enc -aes-128-ctr -pbkdf2 -k x < /dev/zero 2> /dev/null | head -c 4G > tree/file");
    let (hash, copy) =
        ("openssl dgst -sha256 tree/file", "cp tree/file copy; rm copy; openssl dgst -sha256 tree/file tree/file");
    race("`evaluate` of one file of 4 GiB", EVALUATE, "`cp`, `rm` and two `openssl dgst`", copy, "rm -rf packet");
    race("`validate-receipt` of the same", VALIDATE, "`openssl dgst`", hash, "");

    plan(&track, "run = 'true'");
    track.sh(&history(100_000));
    race(
        "`validate-receipt`, 100,000 commits behind the base",
        VALIDATE,
        "`git merge-base`",
        "git -C tree merge-base main change",
        &format!("[ -d packet ] || '{}' {EVALUATE}", crate::race::CROSSCHECK),
    );
}

/// The crates that this machine has unpacked, as one repository.
fn real_sources() {
    let track = Track::new();
    let cargo = env::var_os("CARGO_HOME").map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    plan(&track, "run = 'true'");
    track.sh(&format!(
        "cp -R '{}/registry/src' tree; cd tree; find . -name '.git*' -prune -exec rm -r {{}} +
         git init -q -b main; git config gc.auto 0; git -c core.bigFileThreshold=1 -c core.compression=0 add .; git commit -qm base; git checkout -qb change",
        cargo.display()
    ));
    let files = walkdir::WalkDir::new(track.path("tree")).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let sizes: Vec<_> = files
        .flatten()
        .filter_map(|entry| entry.path().metadata().ok())
        .filter(|file| !file.is_dir())
        .map(|file| file.len())
        .collect();
    let files = format!("{} real source files, {} MB", sizes.len(), sizes.iter().sum::<u64>() / 1_000_000);
    both_commands(&track, &files, "a repository of loose objects");
    track.sh("git -C tree repack -dq");
    both_commands(&track, &files, "a packed repository");
}

pub(crate) fn plan(track: &Track, check: &str) {
    track.write("plan.toml", format!("[[criterion]]\nid = 'check'\n{check}\n"));
}

/// A script that makes `tree`, whose branch left `main` this many commits ago.
pub(crate) fn history(commits: usize) -> String {
    format!(
        r#"rm -rf tree packet; git init -q -b main tree; cd tree
        seq {commits} | awk '{{ print "commit refs/heads/main\ncommitter b <b> " $1 " +0000\ndata 0\nM 644 inline f\ndata <<E\n" $1 "\nE" }}' | git fast-import --quiet
        git checkout -qfb change "$(git rev-list --max-parents=0 main)"; touch new; git add new; git commit -qm change"#
    )
}
