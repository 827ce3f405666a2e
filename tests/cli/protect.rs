//! The built-in criteria, and waivers.

use crate::support::{PRICE_PLAN, World};

fn guarded() -> World {
    let prepare = "mkdir -p ci/jobs; echo all > Makefile; echo on > 'ci/jobs/[x].yml'";
    World::new().with_repository(&format!("protect = ['ci/**', 'Makefile']\n{PRICE_PLAN}"), prepare)
}

#[test]
fn every_kind_of_change_to_a_protected_path_blocks() {
    for script in [
        "echo x > Makefile",
        "chmod +x Makefile",
        "rm Makefile",
        "touch ci/new",
        "mv ci old",
        "echo >> crosscheck.toml",
    ] {
        for then in ["", "commit"] {
            let world = guarded();
            world.sh(&format!("{script}; {then}"));
            world.evaluate("").is_blocked("--waive");
            assert!(world.problems("observation")[0].starts_with("protected-path"), "{script}");
        }
    }
}

#[test]
fn the_printed_flag_waives_it_and_the_relying_party_must_repeat_it() {
    let world = guarded();
    world.sh("echo off > 'ci/jobs/[x].yml'; commit");
    world.evaluate("--waive Makefile").is_blocked("--waive 'ci/jobs/[[]x[]].yml'");
    world.validate("--waive ci/*").is_blocked("protected-path");
    world.evaluate("--waive ci/jobs/[[]x[]].yml").passes();

    world.evaluate("--waive ci/* --waive unused").passes().says("The waiver `ci/*` lifted ci/jobs/[x].yml");
    world.validate("").is_refused("pass --waive 'ci/*'");
    world.validate("--waive unused").is_refused("ci/jobs/[x].yml");
    world.validate("--waive ci/*").passes();
    world.write("h.toml", "waive = ['ci/*']");
    world.validate("--handoff ../h.toml").passes();
    world.evaluate("--waive protect").passes();
}

#[test]
fn a_waiver_lifts_no_failure_and_the_bases_plan_still_runs() {
    let world = guarded();
    world.sh("echo 99 > price.txt; sed -i s/grep/true/ crosscheck.toml; commit");
    world.evaluate("--waive *").fails();
}

#[test]
fn an_old_branch_cannot_run_an_old_script() {
    let world = guarded();
    world.evaluate("").passes();
    world.sh("git checkout -q main; echo strict > Makefile; commit; git checkout -q change");
    world.validate("").is_refused("a protected file of the base");
    world.evaluate("").is_blocked("the base has a newer version of Makefile");
    world.sh("git merge -q --no-edit main");
    world.evaluate("").passes();
}

#[test]
fn up_to_date_follows_the_tip() {
    let world = World::repository(&format!("up_to_date = true\n{PRICE_PLAN}"));
    world.evaluate("").passes();
    world.sh("git checkout -q main; commit; git checkout -q change");
    world.validate("").is_refused("main has moved on");
    world.evaluate("--waive *").is_blocked("Merge or rebase onto main");
}

#[test]
fn a_waiver_for_a_path_does_not_lift_the_rest_by_matching_the_id() {
    let world = World::repository(&format!("protect = ['Makefile', 'package.json']\n{PRICE_PLAN}"));
    world.sh("touch Makefile package.json; commit");
    world.evaluate("--waive p*").is_blocked("the work changes Makefile.");
}

#[test]
fn a_glob_reaches_into_a_submodule() {
    let prepare =
        "git init -q ../part; (cd ../part; commit); git -c protocol.file.allow=always submodule -q add ../part part";
    let world = World::new().with_repository(&format!("protect = ['*.sh']\n{PRICE_PLAN}"), prepare);
    world.sh("(cd part; touch check.sh; commit); commit");
    world.evaluate("").is_blocked("the work changes part.");
}
