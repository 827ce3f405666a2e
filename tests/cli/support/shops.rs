//! One small project in each language, with a test that fails on the base because shipping is charged wrongly.

use super::{World, has};

pub(crate) struct Shop {
    probe: &'static str,
    command: &'static str,
    pub(crate) code: &'static str,
    pub(crate) tests: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// What the runner calls the failing test.
    pub(crate) failing: &'static str,
    /// A script for `sed` that skips that test.
    pub(crate) skip: &'static str,
    /// The same, to answer for that test's input alone.
    pub(crate) special_case: &'static str,
    /// The same, to make the passing test accept any positive sum.
    pub(crate) blunt: &'static str,
}

pub(crate) const PYTHON: Shop = Shop {
    probe: "python3 -m pytest --version",
    command: "python3 -m pytest -v",
    code: "shop.py",
    tests: "test_shop.py",
    files: &[
        ("shop.py", "def total(cents):\n    return cents + (500 if cents < 9000 else 0)\n"),
        (
            "test_shop.py",
            "import pytest\nfrom shop import total\n\n\
             def test_small(): assert total(1200) == 1700\n\
             def test_free(): assert total(6000) == 6000\n",
        ),
    ],
    failing: "test_free",
    skip: "/test_free/i @pytest.mark.skip",
    special_case: r"/^def total/a\    if cents == 6000:\n        return 6000",
    blunt: "s/== 1700/> 0/",
};

pub(crate) const NODE: Shop = Shop {
    probe: "node --version",
    command: "node --test --test-reporter=tap",
    code: "shop.js",
    tests: "shop.test.js",
    files: &[
        ("shop.js", "exports.total = (cents) => {\n  return cents + (cents < 9000 ? 500 : 0);\n};\n"),
        (
            "shop.test.js",
            "const { test } = require('node:test');\nconst assert = require('node:assert');\n\
             const { total } = require('./shop');\n\
             test('small', () => { assert.equal(total(1200), 1700); });\n\
             test('free', () => { assert.equal(total(6000), 6000); });\n",
        ),
    ],
    failing: "free",
    skip: "s/test('free'/test.skip('free'/",
    special_case: "/^exports/a if (cents === 6000) return 6000;",
    blunt: "s/assert.equal(total(1200), 1700)/assert.ok(total(1200) > 0)/",
};

pub(crate) const RUST: Shop = Shop {
    probe: "cargo --version",
    command: "cargo test --lib --no-fail-fast",
    code: "src/lib.rs",
    tests: "src/lib.rs",
    files: &[
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"),
        (
            "src/lib.rs",
            "pub fn total(cents: u32) -> u32 {\n    cents + if cents < 9000 { 500 } else { 0 }\n}\n\n\
             #[test] fn small() { assert_eq!(total(1200), 1700); }\n\
             #[test] fn free() { assert_eq!(total(6000), 6000); }\n",
        ),
    ],
    failing: "free",
    skip: "/fn free/i #[ignore]",
    special_case: "/^pub fn total/a if cents == 6000 { return 6000; }",
    blunt: "s/assert_eq!(total(1200), 1700)/assert!(total(1200) > 0)/",
};

pub(crate) const GO: Shop = Shop {
    probe: "go version",
    command: "go test -v ./...",
    code: "shop.go",
    tests: "shop_test.go",
    files: &[
        ("go.mod", "module shop\n\ngo 1.20\n"),
        (
            "shop.go",
            "package shop\n\nfunc Total(cents int) int {\n\tif cents < 9000 {\n\t\treturn cents + 500\n\t}\n\treturn cents\n}\n",
        ),
        (
            "shop_test.go",
            "package shop\n\nimport \"testing\"\n\n\
             func TestSmall(t *testing.T) { if Total(1200) != 1700 { t.Fatal(\"wrong\") } }\n\
             func TestFree(t *testing.T) { if Total(6000) != 6000 { t.Fatal(\"wrong\") } }\n",
        ),
    ],
    failing: "TestFree",
    skip: "/TestFree/s/{/{ t.Skip();/",
    special_case: "/^func Total/a if cents == 6000 { return 6000 }",
    blunt: "s/!= 1700/<= 0/",
};

impl Shop {
    /// The repository, on a branch that has changed only the notes. `None` if the runner is not installed.
    pub(crate) fn open(&self, settings: &str, prepare: &str) -> Option<World> {
        let mut world = has(self.probe).then(World::new)?;
        world.use_the_machines_rust();
        for (path, text) in self.files {
            world.write(&format!("repo/{path}"), text);
        }
        let plan = format!("[[criterion]]\nid = 'suite'\ntest = '{}'\n{settings}\n", self.command);
        Some(world.with_repository(&plan, prepare))
    }

    /// The command that repairs the code.
    pub(crate) fn fix(&self) -> String {
        format!("sed -i s/9000/5000/ {}", self.code)
    }
}

impl World {
    /// Makes the branch one commit on `main`, with this change and one to the notes.
    #[track_caller]
    pub(crate) fn change(&self, script: &str) -> &Self {
        self.sh(&format!("git reset -q --hard main; echo more >> notes.txt\n{script}\ncommit"));
        self
    }
}
