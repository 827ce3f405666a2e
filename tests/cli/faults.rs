//! Full disks, kills, floods and inputs past their limits. Nothing is lost, nothing hangs and nothing exits 0.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::sandbox::backends;
use crate::support::{PRICE_PLAN, Ran, World, has, plan_running};

/// Runs a script in which `small` is a file system of this many KiB.
fn on_a_small_disk(world: &World, kib: usize, script: &str) -> Ran {
    let script = format!("mkdir -p ../small; mount -t tmpfs -o size={kib}k none ../small; {script}");
    world.command("unshare").args(["-rm", "sh", "-c", &world.expand(&script)]).output().unwrap().into()
}

#[test]
fn a_disk_that_fills_at_any_point_leaves_a_whole_packet_or_none() {
    if !has("unshare -rm mount -t tmpfs none /mnt") {
        return;
    }
    let world = World::repository(PRICE_PLAN);
    let evaluate = "crosscheck evaluate --producer p --sandbox none --no-reuse --output ../small/packet";
    let script = format!(
        "{evaluate} && crosscheck validate-receipt --sandbox none ../small/packet || {{ ls ../small; exit 2; }}"
    );
    let runs: Vec<_> = (1..12).map(|pages| on_a_small_disk(&world, pages * 4, &script)).collect();
    assert!(runs[0].status == Some(2) && runs[10].status == Some(0));
    for ran in runs.iter().filter(|ran| ran.status != Some(0)) {
        ran.is_refused("Free some space");
    }
    on_a_small_disk(&world, 8, &format!("TMPDIR={{dir}}/small {}", evaluate.replace("small/", "")))
        .is_refused("Free some space");
    on_a_small_disk(&world, 99, &format!("mount -o remount,ro ../small; {evaluate}")).is_refused("Read-only");
}

#[test]
fn a_full_disk_keeps_the_old_baseline() {
    if !has("unshare -rm mount -t tmpfs none /mnt") {
        return;
    }
    let world = World::new();
    world.run("init --database sqlite").succeeds();
    let enforce =
        "crosscheck enforce --project . --db demo.db --create-baseline --baseline ../small/b.json --workflow-id";
    let script = format!(
        "{enforce} wf_missing; cp ../small/b.json ..; {enforce} wf_complete; echo status $?; cmp ../small/b.json ../b.json"
    );
    on_a_small_disk(&world, 4, &script).succeeds().says("OUTPUT_WRITE_FAILED").says("status 3");
}

#[test]
fn a_kill_at_any_instant_leaves_no_pass_and_no_obstacle() {
    let world = World::repository(&format!("{PRICE_PLAN}[[criterion]]\nid = 'asked'\ndescription = 'It works'"));
    let kill = |arguments: &str, milliseconds| {
        let mut child = world.crosscheck(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_millis(milliseconds));
        child.kill().and_then(|()| child.wait()).unwrap();
    };
    for delay in [0, 15, 30, 50, 75, 100, 140, 200] {
        world.sh("rm -rf ../packet");
        world.run("start --producer builder --output ../packet").succeeds();
        world.run("record ../packet --criterion asked -- false").succeeds();
        kill("record ../packet --criterion asked -- true", delay);
        kill("evaluate ../packet", delay);
        if !world.path("packet/crosscheck-receipt.json").exists() {
            world.validate("").is_refused("still open");
            world.run("evaluate ../packet").fails();
        }
        world.validate("").fails();
    }
}

#[test]
fn runs_at_once_do_not_meet() {
    let world = World::repository(&format!(
        "[sandbox]\nsetup = 'echo 10 > made'\nsetup_inputs = ['price.txt']\n{}",
        plan_running("cmp made price.txt")
    ));
    let start = |_| world.crosscheck("evaluate --producer builder").stdout(Stdio::piped()).spawn().unwrap();
    for child in (0..4).map(start).collect::<Vec<_>>() {
        Ran::from(child.wait_with_output().unwrap()).passes();
    }
    world.run("validate-receipt").passes();
}

#[test]
fn a_check_that_forks_or_prints_without_end_is_stopped() {
    let world = World::repository(&plan_running("while :; do sleep 600 & done"));
    for backend in backends() {
        world.evaluate(backend).is_blocked("more than 4096 processes");
    }
    World::repository(&format!("{}timeout = '1s'", plan_running("while :; do echo more; sleep 0.001; done")))
        .evaluate("")
        .is_blocked("Timed out");
}

#[test]
fn input_past_its_limit_is_refused_in_little_memory() {
    let world = World::repository(PRICE_PLAN);
    world.evaluate("").passes();
    world.sh("mkdir ../demo; cd ../demo; crosscheck init --database sqlite; truncate -s 9G ../huge");
    world.write("deep.json", &r#"{"a":"#.repeat(200_000));
    world.write("deep.toml", &format!("protect = {}", "[".repeat(200_000)));
    world.write(
        "deep.toon",
        &(0..2000).fold(String::new(), |text, depth| {
            text + &"  ".repeat(depth / 2) + if depth % 2 == 0 { "b: 1\n" } else { "a:\n" }
        }),
    );
    let check = "check --workflow-id w --project ../demo --db ../demo/demo.db --receipt-dir ../tmp";
    for command in [
        "evaluate --producer p --plan",
        "evaluate --handoff",
        "validate-receipt ../packet --trust",
        "approve ../packet --to worker --body",
        "handoff --no-mistakes",
        "evaluate --evidence-root ../demo --current-target ../deep.json --target-root . --output ../new --manifest",
        &format!("{check} --events"),
        &format!("{check} --capture"),
        &format!("{check} --registry"),
        &format!("{check} --coverage-budget"),
        &format!("{} --baseline", check.replace("check", "enforce")),
        "quick --db ../demo/demo.db --receipt-dir ../tmp --input",
        "activate --db ../demo/demo.db --out ../new --input",
        "compare certificates --after ../deep.json --before",
    ] {
        for file in ["huge", "deep.json", "deep.toml", "deep.toon"] {
            let script =
                format!("ulimit -d 500000; ulimit -t 60; RAYON_NUM_THREADS=2 exec crosscheck {command} ../{file}");
            let ran = Ran::from(world.command("sh").args(["-c", &script]).output().unwrap());
            assert!(
                matches!(ran.status, Some(2 | 3)) && !ran.stderr.contains("crashed"),
                "{script}: {:.300}",
                ran.stderr
            );
            assert!(file != "huge" || ran.stderr.contains("larger than the limit"), "{script}: {}", ran.stderr);
        }
    }
}
