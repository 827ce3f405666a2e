//! `start`, `record` and `evaluate PACKET`.

use crosscheck::contract::Digest;

use crate::manifest_form::one_pixel;
use crate::support::{PRICE_PLAN, Ran, World};

/// An open packet whose criterion `asked` needs a record.
fn open(settings: &str) -> World {
    let world = World::repository(PRICE_PLAN);
    world.write(
        "h.toml",
        &format!("producer = 'builder'\n[[criterion]]\nid = 'asked'\ndescription = 'The notes say more'\n{settings}"),
    );
    world.write("seen.txt", "line 2 says more\n");
    world.run("start --handoff ../h.toml --output ../packet").succeeds().says("asked (").says("crosscheck record");
    world
}

impl World {
    fn record(&self, flags: &str) -> Ran {
        self.run(&format!("record ../packet --criterion asked {flags}"))
    }

    fn attach(&self, file: &str, kind: &str, flags: &str) -> Ran {
        self.record(&format!("--attach ../{file} --kind {kind} --status pass --observation Seen {flags}"))
    }

    /// From another folder, since the packet remembers its target.
    fn finish(&self) -> Ran {
        self.crosscheck("evaluate packet").current_dir(self.path(".")).output().unwrap().into()
    }
}

#[test]
fn a_recorded_command_runs_in_the_sandbox_and_counts() {
    let world = open("");
    world.validate("").is_refused("still open");
    world.record("--scratch -- rm notes.txt {dir}/repo/notes.txt").succeeds().says("Not kept");
    world.record("-- grep -e more -e $(exit) notes.txt").succeeds().says("│ more");
    world.finish().passes().says("price");
    world.validate("--handoff ../h.toml").passes();
    assert_eq!(
        world.sh("ls ../packet/evidence | xargs"),
        "01-asked.txt 02-price.txt 03-protect.txt 04-change-diff.json"
    );
    assert!(world.read("packet/qa-report.md").contains("own judgement: asked"));
    world.record("-- true").is_refused("has its verdict");
    world.finish().is_refused("has its verdict");
}

#[test]
fn a_scratch_run_is_no_check() {
    let world = open("");
    world.record("--scratch -- true").succeeds();
    world.finish().is_blocked("has no check");
}

#[test]
fn a_later_record_cannot_overrule_a_failure() {
    let world = open("");
    world.record("-- false").succeeds().says("fail for asked");
    world.attach("seen.txt", "test-output", "").succeeds();
    world.finish().fails();
}

#[test]
fn no_record_stands_in_for_a_check_of_the_plan() {
    let world = open("");
    world.run("record ../packet --criterion price -- true").is_refused("has its own check");
    world.run("record ../packet --criterion protect -- true").is_refused("Choose from asked");
}

#[test]
fn every_profile_is_proved_by_its_own_kind() {
    for (profile, kind) in [
        ("code", "test-output"),
        ("interaction", "trace"),
        ("document", "render"),
        ("data", "reconciliation"),
        ("operations", "readback"),
        ("decision", "claim-ledger"),
        ("process", "case-results"),
    ] {
        let world = open(&format!("profile = '{profile}'"));
        world.attach("seen.txt", "log", "").succeeds();
        world.sh("cp -r ../packet ../only-a-log");
        world.run("evaluate ../only-a-log").is_blocked("lacks an artifact of kind");
        world.attach("seen.txt", kind, "").succeeds();
        world.finish().passes();
    }
}

#[test]
fn screenshots_are_recorded_a_viewport_at_a_time() {
    let world = open("profile = 'ui'\nviewports = ['390x844', '1280x720']\nsequence = true");
    let (phone, mut desk) = (one_pixel(), one_pixel());
    desk[30] ^= 1;
    world.write_bytes("phone.png", &phone);
    world.write_bytes("desk.png", &desk);
    world.attach("seen.txt", "screenshot", "").is_refused("not a whole image");
    world.attach("phone.png", "screenshot", "--viewport 390x844").succeeds();
    world.attach("phone.png", "screenshot", "--viewport 1280x720").is_refused("another shape");
    world.sh("cp -r ../packet ../half");
    world.run("evaluate ../half").is_blocked("a screenshot of this target at 1280x720");
    world.attach("desk.png", "screenshot", "--viewport 1280x720").succeeds();
    world.attach("seen.txt", "trace", "--sequence-proven").succeeds();
    world.finish().passes();
    world.validate("").passes();
}

#[test]
fn sharing_needs_a_review_of_the_exact_bytes() {
    let world = open("");
    let reviewed =
        |text: &str| format!("--sharing redacted --reviewed-by owner --reviewed-sha256 {}", Digest::of(text));
    world
        .attach("seen.txt", "test-output", &reviewed("an earlier version"))
        .is_refused("not the file that was reviewed");
    world.attach("seen.txt", "test-output", &reviewed(&world.read("seen.txt"))).succeeds();
    world.finish().passes();
    assert_eq!(world.manifest()["artifacts"][0]["review"]["reviewer"], "owner");
}

#[test]
fn a_target_or_a_record_that_changes_between_steps_blocks() {
    let world = open("");
    world.record("-- true").succeeds();
    world.sh("cp -r ../packet ../edited; echo x >> ../edited/evidence/01-asked.txt");
    world.run("evaluate ../edited").is_blocked("artifact-integrity");
    world.sh("echo late >> notes.txt");
    world.record("-- true").is_refused("notes.txt");
    world.finish().is_blocked("Changed during the run: notes.txt");
}

#[test]
fn the_producer_can_take_no_step() {
    let mut world = open("");
    world.run("start --producer builder --verifier builder").is_blocked("independence-unproven");
    world.record("-- true").succeeds();
    world.set("CODEX_THREAD_ID", "builder");
    world.record("-- true").is_refused("producer's context");
    world.finish().is_blocked("independence-unproven");
}

#[test]
fn a_step_with_no_sandbox_is_remembered() {
    let world = World::repository(&format!("{PRICE_PLAN}[[criterion]]\nid = 'asked'\ndescription = 'More'"));
    world.run("start --producer builder --output ../packet --sandbox none").succeeds();
    world.record("-- true").succeeds();
    world.run("evaluate ../packet --sandbox auto").passes();
    world.validate("").is_refused("no sandbox");
}

#[test]
fn records_made_at_once_are_all_kept() {
    let world = open("");
    let recorders: Vec<_> = (0..4)
        .map(|_| {
            world
                .crosscheck("record ../packet --criterion asked -- true")
                .stdout(std::process::Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    assert!(recorders.into_iter().all(|mut recorder| recorder.wait().unwrap().success()));
    world.finish().passes();
    assert_eq!(world.manifest()["checks"].as_array().unwrap().len(), 6);
}
