//! Full disks, kills, floods and inputs past their limits. Nothing is lost, nothing hangs and nothing exits 0.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use crate::sandbox::backends;
use crate::support::shops::PYTHON;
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

/// A suite with a setup, build products and a server. The tag `good` passes it, and the tag `bad` fails it.
fn warm_shop() -> Option<World> {
    let settings = "faults = '0s'\nservices = ['db']\n\
                    [sandbox]\nsetup = 'mkdir deps; seq 200 | split -l 1 - deps/'\nsetup_inputs = ['price.txt']\n\
                    [[service]]\nid = 'db'\nkind = 'redis'\nurl_env = 'URL'";
    let uses_both = r#"printf '%s\n' 'import glob, os' \
        'def test_deps(): assert len(glob.glob("deps/*")) == 200' \
        'def test_db(): assert os.popen("redis-cli -u $URL incr runs").read().strip() == "1"' >> test_shop.py"#;
    let has_the_tools = has("redis-cli --version") && has("bwrap --unshare-all --ro-bind / / true");
    let world = PYTHON.open(settings, &format!("{}; {uses_both}", PYTHON.fix())).filter(|_| has_the_tools)?;
    world.change("sed -i s/5000/9000/ shop.py").sh("git tag bad");
    world.change("sed -i s/5000/4000/ shop.py").sh("git tag good");
    Some(world)
}

#[test]
fn eight_runs_at_once_do_not_meet() {
    let Some(world) = warm_shop() else { return };
    let start = |rev| {
        let mut command = world.crosscheck(&format!("evaluate --producer builder --rev {rev}"));
        (rev, command.stdout(Stdio::piped()).spawn().unwrap())
    };
    for (rev, child) in ["good", "bad"].repeat(4).into_iter().map(start).collect::<Vec<_>>() {
        let ran = Ran::from(child.wait_with_output().unwrap());
        let _ = if rev == "good" { ran.passes() } else { ran.fails() };
    }
}

#[test]
fn a_kill_while_layers_are_made_changes_no_later_verdict() {
    let Some(world) = warm_shop() else { return };
    let began = Instant::now();
    world.evaluate("--rev good").passes();
    let whole_run = began.elapsed();
    for sixths in 1..6 {
        world.run("cache --clear").succeeds();
        let mut command = world.crosscheck("evaluate --producer builder --rev good");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(whole_run * sixths / 6);
        child.kill().and_then(|()| child.wait()).unwrap();
        world.evaluate("--rev good").passes();
    }
    world.evaluate("--rev bad").fails();
}

#[test]
fn a_disk_that_fills_under_the_cache_blames_no_work_and_spoils_no_layer() {
    let Some(world) = warm_shop().filter(|_| has("unshare -rm mount -t tmpfs none /mnt")) else { return };
    let evaluate = "XDG_CACHE_HOME={dir}/small crosscheck evaluate --producer builder --rev";
    let script = format!(
        "{evaluate} good > ../first 2>&1; test $? != 1 || {{ cat ../first; exit 1; }}
        mount -o remount,size=99m ../small; {evaluate} good"
    );
    for kib in [16, 400, 1200, 1700, 2200] {
        on_a_small_disk(&world, kib, &script).passes();
    }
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
