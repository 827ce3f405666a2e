//! `init` and `doctor`.

use std::fmt::Write;
use std::{env, fs};

use crate::support::{PRICE_PLAN, World, assert_committed, plan_running};

#[test]
fn each_kind_of_project_gets_a_plan_that_doctor_can_read() {
    let package = |rest: &str| format!(r#"echo '{{"scripts": {{"test": "{rest}"}}}}' > package.json"#);
    let mut all = String::new();
    for project in [
        "touch Cargo.toml",
        "touch go.mod",
        "touch requirements.txt requirements-dev.txt",
        "printf '[project.optional-dependencies]\\ntest = []' > pyproject.toml",
        "printf '[project]\\n[dependency-groups]\\ndev = []' > pyproject.toml; touch uv.lock",
        &format!("{}; touch package-lock.json", package("eslint . && jest")),
        &format!("{}; touch pnpm-lock.yaml", package("vitest")),
        &format!("{}; touch yarn.lock", package("tsc && node out/test.js")),
        &format!("{}; touch go.mod", package("node --test")),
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
    let rustup = env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", env::var("HOME").unwrap()));
    world.set("RUSTUP_HOME", &rustup);
    if let Ok(toolchain) = env::var("RUSTUP_TOOLCHAIN") {
        world.set("RUSTUP_TOOLCHAIN", &toolchain);
    }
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
