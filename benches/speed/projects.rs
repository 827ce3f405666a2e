//! `evaluate` of the next commit on a branch, under the plan that `init` writes, against the developer's own command.
//!
//! The projects' dependencies are downloaded.

use crate::race::{CROSSCHECK, Race, Track, medians, row};

const EVALUATE: &str = "evaluate --target project --producer bench --faults 0s";

struct Project {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// What the developer runs once. It leaves the lock file.
    install: &'static str,
    test: &'static str,
    /// The source file, which holds the word `MARK` in a string.
    code: &'static str,
    /// A script that adds a test whose name ends in `$1`.
    add_a_test: &'static str,
}

const PROJECTS: [Project; 4] = [
    Project {
        name: "Cargo, with serde and regex",
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\nregex = '1'\nserde = { version = '1', features = ['derive'] }\n",
            ),
            (
                "src/lib.rs",
                "#[derive(serde::Serialize)]\npub struct Item { pub cents: u32 }\n\
                 pub fn label() -> &'static str { \"MARK\" }\n\
                 pub fn digits(text: &str) -> usize { regex::Regex::new(\"[0-9]\").unwrap().find_iter(text).count() }\n",
            ),
            ("tests/shop.rs", "#[test]\nfn digits() { assert_eq!(shop::digits(\"a12\"), 2); }\n"),
        ],
        install: "cargo fetch",
        test: "cargo test",
        code: "src/lib.rs",
        add_a_test: r##"echo "#[test] fn more_$1() { assert_eq!(shop::digits(\"345\"), 3); }" >> tests/shop.rs"##,
    },
    Project {
        name: "Python, with numpy and pydantic",
        files: &[
            ("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['numpy', 'pydantic']\n"),
            (
                "src/shop/__init__.py",
                "import numpy, pydantic\n\nLABEL = 'MARK'\n\nclass Item(pydantic.BaseModel):\n    cents: int\n\n\
                 def total(prices):\n    return int(numpy.sum(prices))\n",
            ),
            ("tests/test_shop.py", "from shop import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n"),
        ],
        install: "python3 -m venv .venv && .venv/bin/pip install -q -e . pytest",
        test: ".venv/bin/python -m pytest",
        code: "src/shop/__init__.py",
        add_a_test: r#"echo "def test_more_$1(): assert total([3, 4]) == 7" >> tests/test_shop.py"#,
    },
    Project {
        name: "Node, with Vitest",
        files: &[
            (
                "package.json",
                r#"{"type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3"}}"#,
            ),
            ("shop.js", "export const label = 'MARK';\nexport const total = (a, b) => a + b;\n"),
            (
                "shop.test.js",
                "import { expect, test } from 'vitest';\nimport { total } from './shop.js';\n\
                 test('total', () => { expect(total(1, 2)).toBe(3); });\n",
            ),
        ],
        install: "npm install --silent",
        test: "node_modules/.bin/vitest run",
        code: "shop.js",
        add_a_test: r#"echo "test('more $1', () => { expect(total(3, 4)).toBe(7); });" >> shop.test.js"#,
    },
    Project {
        name: "Go, with net/http",
        files: &[
            ("go.mod", "module shop\n\ngo 1.20\n"),
            (
                "shop.go",
                "package shop\n\nimport \"net/http\"\n\nvar Label = \"MARK\"\n\nfunc Text(code int) string { return http.StatusText(code) }\n",
            ),
            (
                "shop_test.go",
                "package shop\n\nimport \"testing\"\n\nfunc TestText(t *testing.T) { if Text(200) != \"OK\" { t.Fatal(Label) } }\n",
            ),
        ],
        install: "true",
        test: "go test ./...",
        code: "shop.go",
        add_a_test: r#"echo "func TestMore$1(t *testing.T) { if Text(410) != \"Gone\" { t.Fatal(Label) } }" >> shop_test.go"#,
    },
];

pub(crate) fn run() {
    for project in &PROJECTS {
        let track = Track::new();
        for (path, text) in project.files {
            track.write(&format!("project/{path}"), text);
        }
        track.write("project/.gitignore", "target\n.venv\nnode_modules\n__pycache__\n*.egg-info\n");
        let edit = format!("sed -i s/MARK[0-9]*/MARK$(date +%N)/ {}", project.code);
        first_evaluation(&track, project, &edit);

        let new_test = format!("set -- $(date +%N); git checkout -q main .; {edit}; {}", project.add_a_test);
        let own = format!("cd project; {}", project.test);
        let race = |work: &str, change: &str, flags: &str, goal| {
            let reset = format!("(cd project; {change}; git commit -qam change)");
            let (work, crosscheck) = (format!("{}: {work}", project.name), format!("{EVALUATE}{flags}"));
            let (baseline_name, baseline) = ("its tests in a warm checkout", &["sh", "-c", &own]);
            track.race(&Race {
                work: &work,
                crosscheck: &crosscheck,
                baseline_name,
                baseline,
                reset: &reset,
                rounds: 5,
                goal,
            });
            track.sh(&format!("'{CROSSCHECK}' {crosscheck}"));
        };
        race("code only", &edit, "", "≤ 1.25× + 150 ms");
        race("code and a new test", &new_test, "", "≤ 2.3× + 150 ms");
        race(
            "code only, under Landlock",
            &format!("git checkout -q main .; {edit}"),
            " --sandbox landlock",
            "≤ 1.25× + 150 ms",
        );
    }
}

/// Also leaves the project on a branch. One round, since neither side can be cold twice.
fn first_evaluation(track: &Track, Project { name, install, test, .. }: &Project, edit: &str) {
    let cold = track.time(&["sh", "-ec", &format!("cd project; {install}; {test}; {test}")]);
    track.sh(&format!(
        "cd project; git init -q -b main; git add .; git commit -qm base; '{CROSSCHECK}' init
         git add .; git commit -qm plan; git checkout -qb change; {edit}; git commit -qam change; rm -rf ~/.cache/crosscheck"
    ));
    let first = track.crosscheck(EVALUATE);
    row(&format!("{name}: nothing kept"), "an install and two test runs", (first, cold), "≤ 1.3×", None);
    let waived = medians(3, || (track.crosscheck(&format!("{EVALUATE} --waive tests")), first));
    row(&format!("{name}: a waiver added"), "the first evaluation", waived, "≤ 0.05×", None);
}
