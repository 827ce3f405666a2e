//! Each ecosystem's recipe, with its real tools: an honest change passes and a broken one fails.
//!
//! The package managers download, so these run only where `CROSSCHECK_TEST_EVERYTHING` is set.

use std::env;

use crate::support::{World, has, needs};

const PYTHON_FILES: [(&str, &str); 2] = [
    ("shop/__init__.py", "def fee():\n    return 5\n"),
    ("tests/test_shop.py", "from shop import fee\n\n\ndef test_fee():\n    assert fee() == 5\n"),
];
const JAVA_FILES: [(&str, &str); 2] = [
    ("src/main/java/Shop.java", "public class Shop { static int fee() { return 5; } }"),
    (
        "src/test/java/ShopTest.java",
        "public class ShopTest { @org.junit.Test public void fee() { org.junit.Assert.assertEquals(5, Shop.fee()); } }",
    ),
];

/// A world whose commands reach the package registries as this process does. `None` if it lacks the tools.
pub(crate) fn with_registries(probe: &str) -> Option<World> {
    let may_download = env::var_os("CROSSCHECK_TEST_EVERYTHING").is_some();
    if !needs(may_download, "CROSSCHECK_TEST_EVERYTHING, which allows downloads") || !has(probe) {
        return None;
    }
    let mut world = World::new();
    world.use_the_machines_rust();
    let is_a_setting =
        |name: &str| ["CERT", "CA_BUNDLE", "PROXY", "INDEX", "REGISTRY"].iter().any(|part| name.contains(part));
    env::vars().filter(|(name, _)| is_a_setting(name)).for_each(|(name, value)| world.set(&name, &value));
    Some(world)
}

/// The first file is the source, whose `5` is changed. Returns the repository with the broken change.
fn judges(probe: &str, files: &[(&str, &str)], lock: &str) -> Option<World> {
    let world = with_registries(probe)?;
    for (path, text) in files {
        world.write(&format!("repo/{path}"), text);
    }
    world.write("repo/.gitignore", "node_modules\n.venv\n.pdm-python\n");
    world.sh(&format!("{lock}\ngit init -q -b main; commit; git checkout -qb change"));
    world.sh(&format!("sed -i 's/5/2 + 3/' {}; commit", files[0].0));
    world.evaluate("--faults 0s").passes().says("1 passed");
    world.sh(&format!("sed -i 's/2 + 3/4/' {}; commit", files[0].0));
    world.evaluate("--faults 0s").fails().says("tests-failed");
    Some(world)
}

fn python(probe: &str, manifest: (&str, &str), lock: &str) {
    judges(probe, &[&PYTHON_FILES[..], &[manifest]].concat(), lock);
}

fn node(manager: &str, runner: (&str, &str), prelude: &str) {
    let (package, script) = runner;
    // The newest version of a runner may ask for a newer Node.
    let version = match package {
        "mocha" => "10",
        "ava" => "6",
        "jest" => "29",
        "qunit" => "2",
        "tap" => "21",
        _ => "*",
    };
    let manifest = format!(
        r#"{{"packageManager": "{manager}", "scripts": {{"test": "{script}"}}, "devDependencies": {{"{package}": "{version}"}}}}"#
    );
    let test = format!("{prelude}\nit('charges', () => {{ require('assert').equal(require('../shop').fee, 5); }});");
    judges(
        "npm --version",
        &[("shop.js", "exports.fee = 5;"), ("test/shop.test.js", &test), ("package.json", &manifest)],
        "",
    );
}

#[test]
fn pip_runs_the_changes_own_program() {
    let test = "import subprocess\n\n\ndef test_fee():\n    assert subprocess.check_output(['factor']) == b'5\\n'\n";
    let manifest = "[project]\nname = 'shop'\nversion = '1'\nscripts = { factor = 'shop:main' }";
    let files = [
        ("src/shop/__init__.py", "def main():\n    print(5)\n"),
        ("tests/test_shop.py", test),
        ("pyproject.toml", manifest),
    ];
    judges("python3 -m venv -h", &files, "");
}

#[test]
fn poetry() {
    let manifest = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.10'\n\
                    [tool.poetry.group.test]\noptional = true\ndependencies = { pytest = '*' }";
    python("poetry --version", ("pyproject.toml", manifest), "");
}

#[test]
fn pdm() {
    let manifest = "[project]\nrequires-python = '>=3.10'\n[dependency-groups]\ntest = ['pytest']\n[tool.pdm]\ndistribution = false";
    python("pdm --version", ("pyproject.toml", manifest), "pdm lock");
}

#[test]
fn a_package_manager_that_the_machine_lacks_is_fetched() {
    let Some(mut world) = with_registries("/usr/bin/python3 -m venv -h") else { return };
    world.set("PATH", "/usr/local/bin:/usr/bin:/bin");
    for (path, text) in PYTHON_FILES {
        world.write(&format!("repo/{path}"), text);
    }
    world.write("repo/pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n[tool.uv.workspace]");
    world.sh("git init -q -b main; commit; git checkout -qb change; sed -i 's/5/2 + 3/' shop/__init__.py; commit");
    world.run("doctor").succeeds();
    world.evaluate("--faults 0s").passes().says("1 passed");
}

#[test]
fn pipenv() {
    python("pipenv --version", ("Pipfile", "[dev-packages]\npytest = '*'"), "pipenv lock");
}

#[test]
fn unittest() {
    let test = "import unittest, shop\n\n\nclass Shop(unittest.TestCase):\n    def test_fee(self):\n        self.assertEqual(shop.fee(), 5)\n";
    let files = [
        PYTHON_FILES[0],
        ("test_shop.py", test),
        ("requirements.txt", ""),
        ("Makefile", "test:\n\tpython -m unittest\n"),
    ];
    judges("python3 -m venv -h", &files, "");
}

#[test]
fn pnpm_with_mocha() {
    node("pnpm@10.14.0", ("mocha", "mocha"), "");
}

#[test]
fn mocha_behind_a_script_is_compared_by_its_totals() {
    let test = "it('charges', () => { require('assert').equal(require('../shop').fee, 5); });";
    let files = [
        ("shop.js", "exports.fee = 5;"),
        ("test/shop.js", test),
        ("run.sh", "mocha"),
        ("package.json", r#"{"scripts": {"test": "sh run.sh"}, "devDependencies": {"mocha": "10"}}"#),
    ];
    let Some(world) = judges("npm --version", &files, "") else { return };
    world.change(
        "sed -i 's/^it/it.skip/' test/shop.js; echo \"it('loads', () => {}); it('too', () => {});\" >> test/shop.js",
    );
    world.evaluate("--faults 0s").is_blocked("unnamed tests are skipped");
}

#[test]
fn classic_yarn_with_mocha() {
    node("yarn@1.22.22", ("mocha", "mocha --bail"), "");
}

#[test]
fn modern_yarn_with_mocha() {
    node("yarn@4.9.1", ("mocha", "mocha"), "");
}

#[test]
fn npm_with_jest() {
    node("npm@10.8.2", ("jest", "jest --coverage"), "");
}

#[test]
fn npm_with_ava() {
    node("npm@10.8.2", ("ava", "ava"), "const it = (name, body) => require('ava')(name, (t) => t.notThrows(body));");
}

#[test]
fn npm_with_tap_asks_for_no_coverage() {
    node("npm@10.8.2", ("tap", "tap"), "const it = (name, body) => require('tap').doesNotThrow(body, name);");
}

#[test]
fn npm_with_qunit() {
    let prelude = "const it = (name, body) => QUnit.test(name, (assert) => { body(); assert.ok(true); });";
    node("npm@10.8.2", ("qunit", "qunit"), prelude);
}

#[test]
fn a_change_may_upgrade_pnpm_with_its_lock_file() {
    let lock = |version| format!("npx --yes pnpm@{version} install --lockfile-only");
    let test = "require('node:test')('charges', () => require('assert').equal(require('./shop').fee, 5));";
    for pin in [r#""packageManager": "pnpm@8.15.9","#, ""] {
        let manifest = format!(r#"{{{pin} "scripts": {{"test": "node --test"}}, "dependencies": {{"ms": "2"}}}}"#);
        let files = [("shop.js", "exports.fee = 5;"), ("shop.test.js", test), ("package.json", &manifest)];
        let Some(world) = judges("npm --version", &files, &lock("8.15.9")) else { return };
        world.change(&format!("sed -i s/8.15.9/10.14.0/ package.json; rm pnpm-lock.yaml; {}", lock("10.14.0")));
        world.evaluate("--faults 0s").passes();
    }
}

#[test]
fn a_change_may_move_its_requirements_into_pyproject() {
    let test = "import six\nfrom shop import fee\n\n\ndef test_fee():\n    assert fee() == 5\n";
    let manifest = "[project]\nname = 'shop'\nversion = '1'\n";
    let files =
        [PYTHON_FILES[0], ("tests/test_shop.py", test), ("pyproject.toml", manifest), ("requirements/test.txt", "six")];
    let Some(world) = judges("python3 -m venv -h", &files, "") else { return };
    world.change(r#"rm -r requirements; printf '[dependency-groups]\ntest = ["six"]\n' >> pyproject.toml"#);
    world.evaluate("--faults 0s").passes();
}

#[test]
fn init_finds_the_packages_that_only_a_workflow_names_and_gets_past_a_pin_that_cannot_be_had() {
    for (path, text, expected) in [
        (".github/workflows/ci.yml", "run: pip install -U pytest six", "pytest six"),
        ("requirements-dev.txt", "./no-such-folder", "pip install -q -e ."),
    ] {
        let Some(world) = with_registries("python3 -m venv -h") else { return };
        let needs = if expected.contains("six") { "import six" } else { "" };
        world.write("repo/pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n");
        world.write("repo/shop.py", "");
        world.write("repo/tests/test_shop.py", &format!("{needs}\ndef test_fee(): pass\n"));
        world.write(&format!("repo/{path}"), text);
        world.sh("git init -q -b main; commit");
        world.run("init").succeeds().says("tests: 1 passed").says(expected);
    }
}

#[test]
fn nextest() {
    let manifest = "[package]\nname = 'shop'\nedition = '2021'\n";
    let files = [
        ("src/lib.rs", "pub fn fee() -> u32 { 5 }\n"),
        ("tests/fee.rs", "#[test] fn fee() { assert_eq!(shop::fee(), 5); }\n"),
        ("Cargo.toml", manifest),
        (".config/nextest.toml", ""),
    ];
    judges("cargo nextest --version", &files, "");
}

#[test]
fn bun_with_its_own_runner() {
    node("bun@1.2.20", ("ms", "bun test"), "const { it } = require('bun:test');");
}

#[test]
fn cmake() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\noption(SHOP_TESTS tests OFF)\nif(SHOP_TESTS)\n\
                 enable_testing()\nadd_executable(fee tests/fee.c shop.c)\nadd_test(NAME fee COMMAND fee)\nendif()";
    let test = "int fee(void);\nint main(void) { return fee() != 5; }\n";
    judges(
        "cmake --version",
        &[("shop.c", "int fee(void) { return 5; }\n"), ("tests/fee.c", test), ("CMakeLists.txt", lists)],
        "",
    );
}

/// Debian's packages stand in for the public repository, so the versions are those that it has.
#[test]
fn maven() {
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>shop</artifactId><version>1</version>\
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
        <build><plugins>PLUGINS</plugins></build></project>";
    let settings = "<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf>\
        <url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>";
    let pin = "for name in resources compiler surefire; do
            version=$(ls /usr/share/maven-repo/org/apache/maven/plugins/maven-$name-plugin | head -1)
            sed -i \"s|PLUGINS|<plugin><artifactId>maven-$name-plugin</artifactId><version>$version</version></plugin>&|\" pom.xml
        done
        sed -i s/PLUGINS// pom.xml";
    let more =
        [("pom.xml", pom), (".mvn/settings.xml", settings), (".mvn/maven.config", "--settings=.mvn/settings.xml")];
    judges("mvn --version", &[&JAVA_FILES[..], &more].concat(), pin);
}

#[test]
fn gradle() {
    let build = "apply plugin: 'java'\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }";
    judges("command -v gradle", &[&JAVA_FILES[..], &[("build.gradle", build)]].concat(), "");
}

#[test]
fn rspec() {
    let spec = "require 'shop'\nRSpec.describe 'shop' do\n  it('charges') { expect(fee).to eq 5 }\nend\n";
    let files = [("lib/shop.rb", "def fee = 5\n"), ("spec/shop_spec.rb", spec), ("Gemfile", "gem 'rspec'\n")];
    let Some(world) = judges("rspec --version && bundle --version", &files, "") else { return };
    for (cheat, rule) in [
        ("sed -i s/5/4/ spec/shop_spec.rb", "tests-changed"),
        ("sed -i \"s/  it/  it('adds') { expect(1).to eq 1 }; xit/\" spec/shop_spec.rb", "tests-"),
        ("echo 'def fee = exit(0)' > lib/shop.rb", "no-tests-ran"),
    ] {
        world.sh(&format!("git checkout -q .; {cheat}"));
        world.evaluate("--faults 0s").is_blocked(rule);
    }
}
