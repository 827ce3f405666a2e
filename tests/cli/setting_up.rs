//! `init` and `doctor`.

use std::fmt::Write;
use std::fs;

use crate::support::{PRICE_PLAN, World, assert_committed, has, plan_running};

#[test]
fn each_kind_of_project_gets_a_plan_that_doctor_can_read() {
    let package = |rest: &str| format!(r#"touch a.test.js; echo '{{"scripts": {{"test": "{rest}"}}}}' > package.json"#);
    let mut all = String::new();
    for project in [
        "touch Cargo.toml",
        "mkdir .config src; touch Cargo.toml .config/nextest.toml src/lib.rs; echo 'lint: ; cargo clippy' > Makefile",
        "touch go.mod",
        "touch requirements.txt requirements-dev.txt",
        "mkdir src; printf '[project]\\nname = \"a\"\\n[project.optional-dependencies]\\ntest = []' > pyproject.toml",
        "printf '[project]\\n[dependency-groups]\\ndev = [\"ruff\"]\\n[tool.ruff]' > pyproject.toml; touch uv.lock",
        "printf '[tool.poetry.group.test.dependencies]' > pyproject.toml",
        "printf '[project]' > pyproject.toml; touch pdm.lock",
        "touch Pipfile Pipfile.lock; echo 'import django' > manage.py",
        "touch requirements.txt test_a.py; echo 'test: ; python -m unittest discover' > Makefile",
        "touch setup.py; printf '[testenv]\\ndeps = pytest\\nsetenv =\\n SLOW = on time\\n PIP_USER = 0\\n py39: OLD = 1\\n' > tox.ini",
        "touch setup.py; printf '[testenv:lint]\\ndeps =\\n flake8\\n flake8-bugbear>=24\\n' > tox.ini",
        "printf '[project]\\n[tool.tox.env_run_base]\\nset_env = { SLOW = \"1\", DATA = \"{tox_root}\" }' > pyproject.toml",
        &format!("{}; touch package-lock.json", package("eslint --fix . && jest")),
        &format!("{}; touch pnpm-lock.yaml", package("vitest")),
        &package("mocha test/unit && mocha test/api"),
        &format!("{}; touch yarn.lock", package("tsc && node out/test.js")),
        &format!("{}; touch yarn.lock .yarnrc.yml", package("mocha")),
        &format!("{}; touch bun.lock", package("bun test")),
        &format!("{}; touch go.mod a_test.go", package("node --test")),
        "echo 'option(SHOP_BUILD_TESTS tests OFF)' > CMakeLists.txt",
        "printf 'if(MY_SHOP_ENABLE_TESTS)\\nif(NO_TESTS)' > CMakeLists.txt",
        "echo 3.13 > .python-version; touch requirements.txt",
        "printf '[project]\\nrequires-python = \">=3.12\"\\n[tool.uv]\\ndev-dependencies = [\"six\"]' > pyproject.toml",
        "printf 'include rules.mk\\ncheck: all' > Makefile",
        "touch pom.xml",
        "touch settings.gradle gradlew",
        "mkdir -p api web examples/a; touch api/go.mod api/a_test.go web/Pipfile web/test_a.py examples/a/go.mod examples/a/a_test.go",
    ] {
        let world = World::new();
        world.sh(project);
        world.run("init").succeeds().says("crosscheck evaluate --producer me --plan crosscheck.toml");
        world.run("doctor --plan crosscheck.toml").says("ok   plan");
        write!(all, "==> {project}\n{}\n", world.read("repo/crosscheck.toml").split_once("\n\n").unwrap().1).unwrap();
    }
    assert_committed("tests/snapshots/starter-plans.txt", &all);
}

#[test]
fn any_other_project_gets_comments_that_work_once_they_are_plain() {
    let world = World::new();
    world.sh("touch Makefile");
    world.run("init").succeeds().says("Put your own commands in it");
    world.evaluate("--plan crosscheck.toml").is_refused("no required criterion");
    world.sh("sed -i -E 's/^# (\\[|[a-z_]+ =)/\\1/' crosscheck.toml");
    world.run("doctor --plan crosscheck.toml").says("with tests, lint");
}

#[test]
fn init_never_overwrites() {
    let world = World::repository(PRICE_PLAN);
    world.run("init").is_refused("already exists");
    assert_eq!(world.read("repo/crosscheck.toml"), PRICE_PLAN);
}

#[test]
fn the_command_that_init_prints_checks_a_cargo_project() {
    let mut world = World::new();
    world.use_the_machines_rust();
    world.write("repo/Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n");
    world.write("repo/src/lib.rs", "#[test] fn fee() {}\n#[test] fn total() {}\n");
    world.sh("git init -q -b main; commit");
    let printed = world.run("init").succeeds().stdout.clone();
    let command = printed.lines().find_map(|line| line.strip_prefix("Try it   crosscheck ")).unwrap();
    world.run(command).passes().says("2 passed");
    fs::write(world.path("repo/src/lib.rs"), "#[test] fn total() {}\n").unwrap();
    world.run(command).is_blocked("gone or skipped: fee");
}

#[test]
fn doctor_names_what_a_run_would_use_and_makes_no_key() {
    let world = World::repository(PRICE_PLAN);
    let ran = world.run("doctor");
    ran.succeeds().says("base     main at").says("main:crosscheck.toml, with price").says("none yet").says("grep is /");
    assert!(!world.path("home/.config").exists());
}

#[test]
fn doctor_gives_each_gap_its_remedy() {
    let verifiers = "verifiers = ['MCowBQYDK2VwAyEAA6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=']\n";
    let world = World::repository(&(verifiers.to_owned() + &plan_running("MODE=1 no-such-scanner 'a | b' | cat")));
    let ran = world.run("doctor");
    assert_eq!((ran.status, ran.stdout.matches("gap").count()), (Some(2), 2));
    ran.says("no-such-scanner is not on PATH").says("plan's `verifiers`");
    world.sh("git checkout -q main");
    world.run("doctor").says("gap  base").says("Pass --base").says("ok   sandbox");
}

const NODE_PROJECT: &str = r#"echo '{"scripts": {"test": "node --test", "lint": "eslint ."}}' > package.json
    echo 'exports.fee = 5;' > shop.js
    for name in a b; do
        echo "require('node:test')('$name', () => require('node:assert').equal(require('./shop').fee, 5));" > $name.test.js
    done"#;

fn node_project(more: &str) -> World {
    let world = World::new();
    world.sh(&format!("git init -q -b main\n{NODE_PROJECT}\n{more}\ncommit"));
    world
}

#[test]
fn init_lists_the_tests_that_fail_and_drops_a_linter_that_cannot_work() {
    if !has("node --version") {
        return;
    }
    let world = node_project("echo \"require('node:test')('old [bug]', () => { throw 1 });\" > c.test.js");
    world.run("init").succeeds().says("Dropped  eslint: eslint is not installed").says("the plan's `known_failures`");
    let plan = world.read("repo/crosscheck.toml");
    assert!(plan.contains(r#"known_failures = ["old [[]bug[]]"]"#) && !plan.contains("eslint"), "{plan}");
    world.sh("commit; git checkout -qb change; echo >> shop.js; commit");
    world.evaluate("--faults 0s").passes();
    world.sh("sed -i s/5/4/ shop.js");
    world.evaluate("").fails();
}

#[test]
fn init_keeps_a_suite_that_mostly_fails_and_excuses_none_of_it() {
    if !has("node --version") {
        return;
    }
    let world = node_project("sed -i s/5/4/ shop.js");
    world.run("init").succeeds().says("Broken   tests: 2 fail and 0 pass").says("Commit it only once that passes");
    let plan = world.read("repo/crosscheck.toml");
    assert!(plan.contains("--test") && !plan.contains("known_failures"), "{plan}");
}

#[test]
fn init_takes_nothing_from_a_change_and_writes_at_the_top() {
    if !has("node --version") {
        return;
    }
    let world = node_project("mkdir docs; touch docs/notes");
    world.sh("git checkout -qb change; sed -i 's/node --test/true/' package.json; sed -i s/5/4/ a.test.js; commit");
    world.run("init --target docs").succeeds().says("on main").says("tests: 2 passed, 0 failed");
    assert!(world.read("repo/crosscheck.toml").contains("--test"));
}

#[test]
fn init_asks_less_of_an_install_that_fails() {
    if !has("npm --version") {
        return;
    }
    let world = node_project(r#"sed -i 's/"lint"/"postinstall": "false", &/' package.json"#);
    world.run("init").succeeds().says("tests: 2 passed").says("--ignore-scripts");
}

#[test]
fn init_counts_the_tests_that_are_skipped() {
    if !has("node --version") {
        return;
    }
    let world = node_project("echo \"require('node:test').skip('later', () => {});\" > c.test.js");
    world.run("init").succeeds().says("tests: 2 passed, 0 failed, 1 skipped.");
}

#[test]
fn doctor_leaves_the_programs_of_a_virtual_environment_to_setup() {
    let world = World::new();
    world.sh("touch requirements.txt test_a.py");
    world.run("init").succeeds();
    world
        .run("doctor --plan crosscheck.toml")
        .says("python is left to the plan's setup")
        .succeeds()
        .says("python3 is /");
}

#[test]
fn no_run_keeps_the_linters_untried() {
    let world = node_project("");
    world.run("init --no-run").succeeds().says("Untried").says("required = false");
    assert!(!world.path("home/.config").exists());
}

#[test]
fn a_base_with_no_plan_gets_one_from_its_own_files() {
    if !has("node --version") {
        return;
    }
    let world = node_project("");
    world.sh("git checkout -qb change; echo >> shop.js; commit");
    world.evaluate("--faults 0s").passes().says("Inferred").says("node --test-reporter=tap --test");
    world.validate("").passes();

    world.write("repo/crosscheck.toml", &plan_running("true"));
    world.sh("commit");
    world.evaluate("--faults 0s").is_blocked("protected-path: the work changes crosscheck.toml");
    world.evaluate("--plan crosscheck.toml").passes();
    world.sh("sed -i 's/node --test/true/' package.json; sed -i s/5/4/ shop.js; commit");
    world.evaluate("").fails();
}

#[test]
fn a_manifest_gives_the_same_plan_however_it_was_saved() {
    let plan_for = |start: &str, line_end: &str| {
        let world = World::new();
        world.write(
            "repo/pyproject.toml",
            &format!("{start}[project]{line_end}{line_end}[dependency-groups]{line_end}test = []"),
        );
        world.write("repo/package.json", &format!(r#"{start}{{{line_end}"scripts": {{"test": "ava"}}}}"#));
        world.sh("touch test_a.py test.js");
        world.run("init").succeeds().says("--group test").says("ava --tap");
        world.read("repo/crosscheck.toml")
    };
    assert_eq!(plan_for("\u{feff}", "\r\n"), plan_for("", "\n"));
}
