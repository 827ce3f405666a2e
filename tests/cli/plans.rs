//! Plans and handoffs: where they come from, and what they may say.

use serde_json::json;

use crate::support::{PRICE_PLAN, World, plan_running};

#[test]
fn the_plan_comes_from_the_tip_of_the_base() {
    let world = World::repository(PRICE_PLAN);
    world.evaluate("").passes();
    world.write("docs.toml", "[[criterion]]\nid = 'docs'\nrun = 'test -f README'\n");
    world.sh("git checkout -q main; cat ../docs.toml >> crosscheck.toml; commit; git checkout -q change");
    world.validate("").is_refused("the plan");
    world.evaluate("").fails();
    assert_eq!(world.problems("criterion_id"), ["docs"]);
}

#[test]
fn a_change_cannot_supply_its_own_plan() {
    let world = World::new().with_repository(PRICE_PLAN, "mv crosscheck.toml ..");
    world.sh("mv ../crosscheck.toml .; commit");
    world.evaluate("").is_refused("--plan crosscheck.toml");
    world.evaluate("--plan crosscheck.toml").passes();
    world.validate("--plan crosscheck.toml").passes();
}

#[test]
fn a_packet_for_a_weaker_plan_is_refused() {
    let world = World::repository(PRICE_PLAN);
    world.write("weak.toml", "[[criterion]]\nid = 'price'\nrun = 'true'\n");
    world.evaluate("--plan ../weak.toml").passes();
    world.validate("").is_refused("the plan");
}

#[test]
fn a_plan_saved_on_windows_is_the_same_plan() {
    let world = World::repository(PRICE_PLAN);
    let plan = format!("freshness = '2h'\nkind = 'data'\n\n{}profile = 'data'\n", plan_running("test 1 = \\\n1"));
    world.write("plan.toml", &format!("\u{feff}{}", plan.replace('\n', "\r\n")));
    world.evaluate("--plan ../plan.toml").passes();
    assert_eq!(world.manifest()["freshness_seconds"], 7200);
    assert_eq!(world.manifest()["artifacts"][0]["kind"], "reconciliation");
    world.write("plan.toml", &plan);
    world.validate("--plan ../plan.toml").passes();
}

#[test]
fn a_bad_plan_is_refused_by_file_and_line() {
    let world = World::repository(PRICE_PLAN);
    for (before, after, complaint) in [
        ("\nprotected = []", "", "plan.toml: line 2 (`protected = []`): unknown field `protected`"),
        ("", "timeout = 30", "line 5 (`timeout = 30`): expected a length of time"),
        ("", "required = false", "no required criterion"),
        ("", "profile = 'ui'", "cannot prove the `ui` profile"),
        ("", PRICE_PLAN, "`price` is given twice"),
        ("", "[[criterion]]\nid = 'protect'\nrun = 'true'", "built in"),
        ("", "[[criterion]]\nid = 'blank'\nrun = ' '", "`run` is blank"),
        ("", "[[criterion]]\nid = 'bare'", "criterion `bare`: give it a `run`"),
        ("freshness = '31d'", "", "at most"),
        ("protect = ['[']", "", "line 1"),
        ("verifiers = ['abc']", "", "not an Ed25519 public key"),
        ("sandbox.env = ['CROSSCHECK_SIGNING_KEY']", "", "never passed in"),
        ("sandbox.read = ['fixtures']", "", "must be absolute"),
    ] {
        world.write("plan.toml", &format!("{before}\n{PRICE_PLAN}{after}"));
        world.evaluate("--plan ../plan.toml").is_refused(complaint);
        assert!(!world.path("packet").exists());
    }
}

#[test]
fn a_key_that_could_never_work_is_refused_before_anything_runs() {
    let world = World::repository(PRICE_PLAN);
    let long = "x".repeat(65 << 10);
    let service = |id: usize| format!("[[service]]\nid = 's{id}'\nkind = 'redis'\n");
    let variable = |id: usize| format!("V{id} = '{}'\n", &long[..60 << 10]);
    for (keys, complaint) in [
        ("inputs = ['../shared']".into(), "cannot hold `..`"),
        ("dir = 'api'\ninputs = ['src']".into(), "leave out all of `dir`"),
        (format!("dir = '{long}'"), "limit of 4096 bytes"),
        ("setup = ' '".into(), "`setup` is blank"),
        (format!("setup = '{long}'"), "`setup` is longer than the limit of 64 KiB"),
        (format!("[sandbox.env]\nBIG = '{long}'"), "`BIG` is longer than the limit of 64 KiB"),
        (format!("[sandbox.env]\n{}", (0..5).map(variable).collect::<String>()), "limit of 256 KiB"),
        ("faults = '25h'".into(), "`faults` is longer than the limit of 24h"),
        (service(0) + "timeout = '25h'", "`timeout` is longer than the limit of 24h"),
        ((0..65).map(service).collect(), "at most 64 services"),
        (format!("known_failures = [{}]", "'a',".repeat(20_001)), "at most 20000 globs"),
    ] {
        world.write("plan.toml", &format!("[[criterion]]\nid = 'tests'\ntest = 'true'\n{keys}"));
        world.evaluate("--plan ../plan.toml").is_refused(complaint);
    }
}

#[test]
fn a_dir_can_end_in_a_dot() {
    let plan = "[[criterion]]\nid = 'here'\ndir = './misc./'\nrun = 'test -f own.txt'";
    World::new().with_repository(plan, "mkdir misc misc.; touch misc/other.txt misc./own.txt").evaluate("").passes();
}

#[test]
fn an_advisory_failure_is_shown_and_passes() {
    let world = World::repository(&format!("{PRICE_PLAN}{}required = false", plan_running("exit 3")));
    world.evaluate("").passes().says("(advisory) Exited 3");
    world.validate("").passes();
}

#[test]
fn a_criterion_with_no_check_blocks() {
    let world = World::repository(&format!("{PRICE_PLAN}[[criterion]]\nid = 'asked'\ndescription = 'It reads well'"));
    world.evaluate("").is_blocked("has no check");
    world.validate("").is_blocked("has no check");
}

#[test]
fn a_handoff_adds_to_the_plan_in_toml_or_json() {
    let world = World::repository(PRICE_PLAN);
    let handoff = json!({
        "packet_id": "job-7", "intent": "Add notes", "producer": "builder", "risks": ["Untested on paper"],
        "revision": world.sh("git rev-parse HEAD"), "criterion": [{"id": "notes", "run": "grep more notes.txt"}],
    });
    world.write("h.json", &handoff.to_string());
    world.write("h.toml", &toml::to_string(&handoff).unwrap());
    world.evaluate("--handoff ../h.json --publish-to worker").passes().says("notes").says("Untested on paper");
    assert_eq!(world.receipt()["packet_id"], "job-7");
    assert_eq!(world.manifest()["destinations"][0]["locator"], "builder");
    world.validate("--handoff ../h.toml").passes();
    world.validate("").passes();
    world.sh("commit");
    world.evaluate("--handoff ../h.toml").is_refused("the handoff names the revision");
}

#[test]
fn a_handoff_cannot_redefine_the_plan_or_be_overruled() {
    let world = World::repository(PRICE_PLAN);
    world.write("h.toml", "[[criterion]]\nid = 'price'\nrun = 'true'");
    world.evaluate("--handoff ../h.toml").is_refused("redefines the plan's criterion `price`");
    world.write("h.toml", "producer = 'judge'");
    world.evaluate("--handoff ../h.toml --verifier judge").is_refused("Name one producer");
}

#[test]
fn a_packet_must_match_the_handoff_that_it_is_validated_with() {
    let world = World::repository(PRICE_PLAN);
    world.write("given.toml", &plan_running("true"));
    world.evaluate("--handoff ../given.toml").passes();
    for (handoff, complaint) in [
        ("producer = 'other'", "producer is \"other\""),
        ("packet_id = 'other'", "packet_id"),
        ("base = 'abc'", "names the base abc"),
        ("inherited_context = true", "not independent"),
        (&plan_running("false"), "`check` was defined otherwise"),
        ("[[criterion]]\nid = 'more'\nrun = 'true'", "`more` was not part of the run"),
    ] {
        world.write("h.toml", handoff);
        world.validate("--handoff ../h.toml").is_refused(complaint);
    }
}
