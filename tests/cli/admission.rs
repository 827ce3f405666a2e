//! A verifier that is not independent gets a BLOCKED packet, and runs nothing.

use crate::support::{World, plan_running};

/// With no sandbox, the file `ran` shows whether the check did.
fn tell_tale() -> World {
    World::repository(&plan_running("touch {dir}/ran"))
}

#[track_caller]
fn expect_no_admission(world: &World, flags: &str) {
    world.evaluate(&format!("--sandbox none {flags}")).is_blocked("independence-unproven");
    assert_eq!(world.problems("code")[0], "independence-unproven");
    assert!(!world.path("ran").exists());
    world.validate("").is_blocked("independence-unproven");
}

#[test]
fn a_declared_lack_of_independence_runs_nothing() {
    let world = tell_tale();
    world.write("h.toml", "inherited_context = true");
    for flags in ["--verifier BUILDER", "--inherited-context", "--target-write-owned", "--handoff ../h.toml"] {
        expect_no_admission(&world, flags);
    }
    world.evaluate("--sandbox none --verifier judge").passes();
    assert!(world.path("ran").exists());
}

#[test]
fn naming_another_verifier_does_not_hide_the_producers_execution() {
    for [own, other] in [["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"], ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID"]] {
        let mut world = tell_tale();
        world.set(own, "builder");
        world.set(other, "outer");
        expect_no_admission(&world, "--verifier judge");
        expect_no_admission(&world, "");
    }
}

#[test]
fn the_verifier_defaults_to_the_enclosing_execution() {
    let mut world = World::repository(&plan_running("true"));
    world.set("CODEX_THREAD_ID", "thread-22");
    world.evaluate("").passes();
    assert_eq!(world.receipt()["verifier_id"], "thread-22");
}

#[test]
fn the_producer_must_be_named() {
    tell_tale().run("evaluate").is_refused("--producer");
}
