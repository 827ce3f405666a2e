//! The slowest of four shards, each timed alone, against one run of the whole suite.

use crate::race::{CROSSCHECK, Track, row};

const FILES: usize = 40;

pub(crate) fn run() {
    let python = |n| (format!("test_{n}.py"), "import time\ndef test_it():\n    time.sleep(0.5)\n");
    race("pytest", "python3 -m pytest -v", "true", python);
    let test = "import { test } from 'vitest';\ntest('it', () => new Promise((done) => setTimeout(done, 500)));\n";
    let setup = "npm install --silent vitest@3";
    race("Vitest", "node_modules/.bin/vitest run --reporter=verbose", setup, |n| (format!("{n}.test.mjs"), test));
}

fn race(runner: &str, command: &str, setup: &str, file: impl Fn(usize) -> (String, &'static str)) {
    let track = Track::new();
    for (path, text) in (0..FILES).map(file) {
        track.write(&format!("project/{path}"), text);
    }
    track.write("project/package.json", "{}");
    let sandbox = format!("[sandbox]\nsetup = '{setup}'\nsetup_inputs = ['package.json']\n");
    track.write("project/crosscheck.toml", format!("{sandbox}[[criterion]]\nid = 'tests'\ntest = '{command}'\n"));
    track.sh("cd project; git init -q -b main; git add .; git commit -qm base; git checkout -qb change");

    // The first commit's runs leave the setup and the base's results in the cache.
    let evaluate = |flags: &str| track.crosscheck(&format!("evaluate --target project --producer bench{flags}"));
    let round = |name: &str| {
        track.sh(&format!("cd project; echo {name} > notes; git add .; git commit -qm change"));
        let shards = (1..=4).map(|index| evaluate(&format!(" --shard {index}/4 --output {name}{index}")));
        (shards.max().unwrap(), evaluate(""))
    };
    round("first");
    row(&format!("The slowest of four shards, {runner}, {FILES} files"), "one run", round("part"), "≤ 0.35×", None);
    track.sh(&format!("'{CROSSCHECK}' evaluate --target project --producer bench --join part1 part2 part3 part4"));
}
