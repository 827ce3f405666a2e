//! `evaluate --manifest`, against hashing the same evidence.

use crosscheck::contract::Digest;

use crate::bundle;
use crate::race::{Race, Track, noise};

pub(crate) fn run() {
    race("`evaluate --manifest`, 1 small artifact", 1, 200, 101, "≤ 2×");
    race("5,000 criteria, checks and 4 KiB artifacts", 5000, 4 << 10, 21, "≤ 2×");
    race("1 GiB of evidence in 16 files", 16, 64 << 20, 5, "≤ 0.6×, ≤ 32 MiB");
}

fn race(work: &str, count: usize, size: usize, rounds: usize, goal: &str) {
    let track = Track::new();
    let (mut artifacts, mut files) = (Vec::new(), Vec::new());
    for index in 0..count {
        let (bytes, file) = (noise(size), format!("evidence/logs/a{index}.txt"));
        track.write(&file, &bytes);
        artifacts.push((format!("a{index}"), Digest::of(bytes), size));
        files.push(file);
    }
    track.write("target.json", bundle::target().to_string());
    track.write("manifest.json", format!("{:#}", bundle::manifest(&bundle::target(), &artifacts)));
    let baseline: Vec<&str> =
        ["openssl", "dgst", "-sha256"].into_iter().chain(files.iter().map(String::as_str)).collect();
    track.race(&Race {
        work,
        crosscheck: "evaluate --manifest manifest.json --evidence-root evidence --current-target target.json --target-root product --output out",
        baseline_name: "one `openssl dgst -sha256`",
        baseline: &baseline,
        reset: "rm -rf out",
        rounds,
        goal,
    });
}
