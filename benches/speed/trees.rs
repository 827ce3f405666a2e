//! Reading and copying a tree of 40,000 files and 500 MB.

use crate::race::{Race, Track, noise};

const HASH_THE_TREE: &str = "find tree -name .git -prune -o -type f -print0 | xargs -0 -P2 openssl dgst -sha256";

pub(crate) fn run() {
    let track = Track::new();
    for index in 0..40_000 {
        // Sizes are spread evenly from 0 to 25,000 bytes, twenty files to a folder.
        let (folder, size) = (index / 20, index * 7919 % 25_000);
        track.write(&format!("tree/part{}/folder{folder}/file{index}", folder / 50), noise(size));
    }
    track.write("plan.toml", "[[criterion]]\nid = 'nothing'\nrun = 'true'\n");
    both_commands(&track, "40,000 files, 500 MB", "a folder");
    track.sh("cd tree; git init -q -b main; git -c core.bigFileThreshold=1 -c core.compression=0 add .
              git commit -qm base; git checkout -qb change");
    both_commands(&track, "40,000 files, 500 MB", "a clean git tree");
}

pub(crate) fn both_commands(track: &Track, files: &str, form: &str) {
    track.race(&Race {
        work: &format!("`evaluate` of {files}, as {form}"),
        crosscheck: "evaluate --target tree --plan plan.toml --producer bench --output packet --no-reuse",
        baseline_name: "`rm -rf` and `cp -a` of the files",
        baseline: &["sh", "-c", "rm -rf copy; mkdir copy; cp -a tree/* copy"],
        reset: "rm -rf packet",
        rounds: 5,
        goal: "≤ 1×",
    });
    track.race(&Race {
        work: &format!("`validate-receipt` of the same, as {form}"),
        crosscheck: "validate-receipt packet --target tree --plan plan.toml",
        baseline_name: "`find … \\| xargs -P2 openssl dgst`",
        baseline: &["sh", "-c", HASH_THE_TREE],
        reset: "",
        rounds: 11,
        goal: "≤ 0.9×",
    });
}
