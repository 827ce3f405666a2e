//! Does ten times the input take more than ten times as long?

use serde_json::json;

use crate::large::{history, plan};
use crate::race::{CROSSCHECK, Track, medians, row};
use crate::state::{CHECK, shop, write_calls};

const EVALUATE: &str = "evaluate --target tree --plan plan.toml --producer bench --no-reuse";

pub(crate) fn run() {
    // `edit` turns the base's results into the change's.
    let suite = |base: &'static str, edit: &'static str| {
        move |track: &Track, tests: usize| {
            plan(track, "test = 'cat tap'");
            track.sh(&format!(
                "git init -q -b main tree; cd tree; {{ echo 1..{tests}; seq {tests} | sed 's/.*/{base} & - test &/'; }} > tap
                 git add tap; git commit -qm base; git checkout -qb change; sed -i '{edit}' tap; touch new; git add .; git commit -qm change"
            ));
        }
    };
    grow("50,000 tests that pass", 50_000, EVALUATE, Track::new, suite("ok", ""));
    grow("50,000 tests that fail, on the base too", 50_000, EVALUATE, Track::new, suite("not ok", ""));
    grow("50,000 tests that are lost", 50_000, EVALUATE, Track::new, suite("ok", "s/test/other/"));
    grow("`evaluate`, 100,000 commits behind the base", 100_000, EVALUATE, Track::new, |track, commits| {
        plan(track, "run = 'true'");
        track.sh(&history(commits));
    });
    grow("`evaluate`, 50,000 uncommitted files", 50_000, EVALUATE, Track::new, |track, files| {
        plan(track, "run = 'true'");
        track.sh(&format!("{}; seq {files} | xargs touch", history(2)));
    });
    sources();

    let check = format!("{CHECK} --db shop.db");
    let calls = |track: &Track, calls: usize| {
        write_calls(track, calls.try_into().unwrap());
        track.sh("sed -i 's/shop.save/save_bench_order/; s/paid/lost/' events.ndjson tools.json");
    };
    grow("`quick`, 100,000 failing calls", 100_000, "quick --input events.ndjson --db shop.db", shop, calls);
    grow("`loop`, the same", 100_000, &check.replacen("check", "loop", 1), shop, calls);
    let run = |arguments: String| {
        move |track: &Track, count: usize| {
            calls(track, count);
            track.sh(&format!("'{CROSSCHECK}' {arguments} || true"));
        }
    };
    let enforce = check.replacen("check", "enforce", 1);
    grow("`enforce`, the same", 100_000, &enforce, shop, run(format!("{enforce} --create-baseline")));
    let sealed = || run(format!("{check} --proof p"));
    grow("`decision-bundle validate`, the same", 100_000, "decision-bundle validate p", shop, sealed());
    let compare = "compare certificates --before p/outcome-certificate.json --after p/outcome-certificate.json";
    grow("`compare certificates`, the same", 100_000, compare, shop, sealed());
}

/// Large changes, large files and large workspaces, in a language whose syntax is read.
fn sources() {
    const COMMIT_THE_BASE: &str = "git init -q -b main; git add .; git commit -qm base; git checkout -qb change";
    let project = |write: &'static str| {
        move |track: &Track, size: usize| {
            plan(track, "test = 'cat tap'\nfaults = '0s'");
            track.sh(&format!(
                "mkdir tree; cd tree; printf '1..1\\nok 1 - total\\n' > tap; size={size}; {write}; {COMMIT_THE_BASE}
                find . -name '*.py' -exec sed -i 's/== /== 1/' {{}} +; git commit -qam change"
            ));
        }
    };
    let files =
        r#"seq $size | awk '{ file = "m" $1 ".py"; print "def f(x):\n    return x == " $1 > file; close(file) }'"#;
    grow("`evaluate`, a change of 5,000 source files", 5000, EVALUATE, Track::new, project(files));
    let lines = r#"seq $((size / 2)) | awk '{ print "def f" $1 "(x):\n    return x == " $1 }' > long.py"#;
    grow("`evaluate`, half of a file of 50,000 lines changed", 50_000, EVALUATE, Track::new, project(lines));

    let packages = |track: &Track, count: usize| {
        track.write("tree/package.json", r#"{"private": true, "workspaces": ["packages/*"]}"#);
        for index in 0..count {
            let (name, test) = (format!("p{index}"), "sh test.sh");
            let dependencies = if index == 0 { json!({}) } else { json!({"p0": "*"}) };
            let manifest =
                json!({"name": name, "version": "1.0.0", "scripts": {"test": test}, "dependencies": dependencies});
            track.write(&format!("tree/packages/{name}/package.json"), manifest.to_string());
            track.write(&format!("tree/packages/{name}/test.sh"), "echo 1..1; echo ok 1 - loads");
        }
        track.sh(&format!(
            "cd tree; npm install --silent --package-lock-only; '{CROSSCHECK}' init --no-run; {COMMIT_THE_BASE}
            touch packages/p1/index.js; git add .; git commit -qm change; '{CROSSCHECK}' evaluate --producer bench"
        ));
    };
    let evaluate = "evaluate --target tree --producer bench";
    grow("`evaluate`, a workspace of 200 packages, all reusable", 200, evaluate, Track::new, packages);
}

fn grow(work: &str, size: usize, arguments: &str, new: fn() -> Track, prepare: impl Fn(&Track, usize)) {
    let [whole, tenth] = [size, size / 10].map(|size| {
        let track = new();
        prepare(&track, size);
        track
    });
    row(
        work,
        "a tenth of it",
        medians(3, || (whole.crosscheck(arguments), tenth.crosscheck(arguments))),
        "≤ 12×",
        None,
    );
}
