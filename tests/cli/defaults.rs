//! Ways in which an exit 0, a secret or the blame could go astray with no flag given.

use crate::support::{World, plan_running};

#[test]
fn a_newer_failure_outranks_an_older_pass() {
    let world = World::new();
    let until = world.sh("echo $(($(date +%s) + 5))");
    let world = world.with_repository(&plan_running(&format!("test $(date +%s) -lt {until}")), "");
    world.run("evaluate --producer builder").passes();
    world.sh(&format!("while [ $(date +%s) -lt {until} ]; do sleep 0.2; done"));
    world.run("evaluate --producer builder --no-reuse").fails();
    world.run("evaluate --producer builder").fails();
}

#[test]
fn a_kept_setup_that_was_damaged_is_made_again() {
    let sandbox = "[sandbox]\nsetup = 'mkdir build; echo forbidden > build/words'\nsetup_inputs = ['price.txt']\n";
    for damage in ["truncate -s 0", "rm"] {
        let world = World::repository(&format!("{sandbox}{}", plan_running("! grep -sf build/words notes.txt")));
        world.evaluate("").passes();
        world.sh(&format!("find ~/.cache -name words -exec {damage} {{}} +; echo forbidden >> notes.txt; commit"));
        world.evaluate("").fails();
    }
}

#[test]
fn an_edit_inside_an_installed_package_is_a_new_input() {
    let mut world = World::new();
    world.write_script("kit/bin/scan", ". {dir}/kit/lib/python3/site-packages/scan/rules.py");
    world.write("kit/lib/python3/site-packages/scan/rules.py", "true\n");
    world.set("PATH", &format!("{{dir}}/kit/bin:{}", std::env::var("PATH").unwrap()));
    let world = world.with_repository(&plan_running("scan"), "");
    world.run("evaluate --producer builder").passes();
    world.write("kit/lib/python3/site-packages/scan/rules.py", "false\n");
    world.run("evaluate --producer builder").fails();
}

#[test]
fn a_doubtful_base_is_refused_and_a_sure_one_is_named() {
    let world = World::repository(&plan_running("true"));
    world.evaluate("").passes().says("Base     main");
    world.sh("git branch develop; echo later >> notes.txt; commit");
    world.evaluate("").is_refused("--base");
    world.evaluate("--base develop").passes().says("Base     develop");
}

#[test]
fn a_failure_anywhere_in_a_pipeline_fails_it_but_a_closed_pipe_does_not() {
    World::repository(&plan_running("false | tee log")).evaluate("").fails();
    World::repository(&plan_running("yes | head -1")).evaluate("").passes();
    World::repository(&plan_running("! no-such-scanner 2> /dev/null")).evaluate("").is_blocked("no-such-scanner");
}

#[test]
fn a_check_that_is_killed_or_runs_out_of_disk_is_the_machines_fault() {
    for command in ["kill -9 $$", "echo 'write error: No space left on device'; exit 1"] {
        let ran = World::repository(&plan_running(command)).evaluate("");
        assert!(!ran.is_blocked("whoever runs verification").stdout.contains("Repair the work"));
    }
}

#[test]
fn a_secret_that_a_check_prints_is_stored_nowhere() {
    let command =
        "printf %s \"$API_TOKEN\" | cut -c-6 | tr -d '\\n'; sleep 0.1; echo \"$API_TOKEN\" | cut -c7-; exit 1";
    let mut world = World::repository(&format!("sandbox.env = ['API_TOKEN']\n{}", plan_running(command)));
    world.set("API_TOKEN", "plain-looking-value");
    assert!(!world.evaluate("").fails().stdout.contains("looking-value"));
    assert_eq!(world.sh("grep -rl looking-value ../packet ~ || true"), "");
}

#[test]
fn an_open_packet_cannot_be_edited_or_rolled_back() {
    let world = World::repository(&plan_running("true"));
    world.write("h.toml", "producer = 'builder'\n[[criterion]]\nid = 'asked'\ndescription = 'It is done'");
    world.run("start --handoff ../h.toml --output ../packet").succeeds();
    world.run("record ../packet --criterion asked -- true").succeeds();
    let before = world.read("packet/open.json");
    world.run("record ../packet --criterion asked -- false").succeeds();
    for edited in [world.read("packet/open.json").replace("\"fail\"", "\"pass\""), before] {
        world.write("packet/open.json", &edited);
        world.run("evaluate ../packet").is_refused("open.json");
    }
}

#[test]
fn cache_counts_packets_and_removes_the_expired() {
    let world = World::repository(&format!("freshness = '2s'\n{}", plan_running("true")));
    let packets = |flag: &str| {
        let cache: serde_json::Value =
            serde_json::from_str(&world.run(&format!("cache --json {flag}")).stdout).unwrap();
        cache["packets"].as_u64().unwrap()
    };
    let _ = world.run("evaluate --producer builder");
    assert_eq!(packets(""), 1);
    world.sh("sleep 3");
    assert_eq!((packets(""), packets("--remove-expired")), (1, 0));
}
