//! What a check runs among: servers, variables, its user, and files that it is not given.

use std::fs;

use crate::support::{World, has, plan_running};

fn with_service(service: &str, command: &str) -> World {
    World::repository(&format!("[[service]]\nid = 'db'\n{service}\n{}services = ['db']\n", plan_running(command)))
}

fn has_bubblewrap() -> bool {
    has("bwrap --unshare-all --ro-bind / / true")
}

/// Each command fails if what it writes is there already.
#[test]
fn each_kind_of_server_is_new_for_each_run() {
    for (probe, kind, command) in [
        ("psql --version", "postgres", r#"psql -v ON_ERROR_STOP=1 "$URL" -c 'create table orders(id int)'"#),
        (
            "mariadb --version",
            "mysql",
            r#"test "$URL" = mysql://root@127.0.0.1:3306/test && mariadb -h 127.0.0.1 -u root test -e 'create table orders(id int)'"#,
        ),
        ("redis-cli --version", "redis", r#"test "$(redis-cli -u "$URL" incr orders)" = 1"#),
    ] {
        if has_bubblewrap() && has(probe) {
            let world = with_service(&format!("kind = '{kind}'\nurl_env = 'URL'"), command);
            world.evaluate("").passes();
            world.sh("echo again >> notes.txt; commit");
            world.evaluate("").passes();
        }
    }
}

#[test]
fn a_server_on_the_machines_loopback_keeps_off_the_usual_port() {
    if has("redis-cli --version") {
        let command = r#"test "$URL" != redis://127.0.0.1:6379/0 && redis-cli -u "$URL" ping | grep PONG"#;
        with_service("kind = 'redis'\nurl_env = 'URL'", command).evaluate("--sandbox none").passes();
    }
}

#[test]
fn a_check_waits_for_any_other_server_and_still_decides() {
    if !has_bubblewrap() {
        return;
    }
    let service = "run = 'sleep 0.3; cp price.txt ~/served; sleep 60'\nready = 'test -s ~/served'";
    let world = with_service(service, "grep -qx 10 ~/served || exit 125");
    world.evaluate("").passes();
    world.sh("echo 11 > price.txt");
    world.evaluate("").fails();
}

#[test]
fn a_server_that_stops_or_is_never_ready_blocks_with_its_log_and_leaves_nothing() {
    if !has_bubblewrap() {
        return;
    }
    for run in ["echo bad $((6 * 7)); exit 3", "echo bad $((6 * 7)); sleep 4817"] {
        let world = with_service(&format!("run = '{run}'\nready = 'false'\ntimeout = '1s'"), "true");
        world
            .evaluate("")
            .is_blocked("`db` stopped, or was not ready within 1s")
            .says("bad 42")
            .says("longer `timeout`");
        assert_eq!(world.sh("grep -ls 'sleep.481[7]' /proc/[0-9]*/cmdline || true"), "");
        assert_eq!(fs::read_dir(world.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn a_missing_server_blocks_with_its_package() {
    if !has_bubblewrap() {
        return;
    }
    let mut world = with_service("kind = 'redis'", "true");
    world.sh("mkdir ../bin; ln -s $(command -v git) $(command -v bwrap) ../bin");
    world.set("PATH", "{dir}/bin");
    world
        .evaluate("")
        .is_blocked("needs redis-server, which is not installed")
        .says("Install the package redis-server");
    world.run("doctor").says("Install the package redis-server");
}

#[test]
fn a_pass_is_not_reused_for_another_server() {
    if !has_bubblewrap() {
        return;
    }
    let world = World::repository("");
    for (word, status) in [("yes", 0), ("no", 1)] {
        let service = format!("[[service]]\nid = 'db'\nrun = 'echo {word} > ~/said'\nready = 'test -s ~/said'\n");
        world.write("plan.toml", &(service + &plan_running("grep yes ~/said") + "services = ['db']"));
        assert_eq!(world.run("evaluate --producer builder --plan ../plan.toml").status, Some(status));
    }
}

#[test]
fn a_faulty_service_or_variable_is_refused_by_its_field() {
    for (text, fault) in [
        ("[[service]]\nid = 'db'\nkind = 'oracle'", "line 3"),
        ("[[service]]\nid = 'db'\nrun = 'serve'", "service `db`: give it either a `kind`"),
        ("[[service]]\nid = 'db'\nkind = 'redis'\nurl_env = 'A;B'", "`url_env`: `A;B` is not the name"),
        ("service = [{id = 'db', kind = 'redis'}, {id = 'db', kind = 'redis'}]", "service `db` is given twice"),
        ("[[criterion]]\nid = 'a'\nrun = 'true'\nservices = ['db']", "no [[service]] has that id"),
        ("[sandbox]\nenv = { PORT = 80 }", "values are in quotes"),
        ("[sandbox]\nenv = { CROSSCHECK_SIGNING_KEY = 'a' }", "the verifier's own"),
    ] {
        let world = World::repository(&format!("{text}\n{}", plan_running("true")));
        world.evaluate("").is_refused(fault).says("crosscheck.toml");
    }
}

#[test]
fn a_table_gives_values_as_text_and_they_are_no_secrets() {
    let table = "[sandbox]\nenv = { MODE = \"it's $(false)\", API_TOKEN = 'made-up-for-tests' }\n";
    let command = r#"test "$MODE" = "it's \$(false)" && echo "got $API_TOKEN" && false"#;
    World::repository(&(table.to_owned() + &plan_running(command))).evaluate("").fails().says("got made-up-for-tests");
}

#[test]
fn a_check_is_an_ordinary_user_with_no_terminal_type() {
    if has_bubblewrap() {
        let command = r#"test "$(id -u) $(id -un) ${TERM-unset}" = "1000 $USER unset" && chmod 400 price.txt && test ! -w price.txt"#;
        World::repository(&plan_running(command)).evaluate("").passes();
    }
}

#[test]
fn a_failure_says_that_the_file_it_names_is_ignored() {
    let world = World::new().with_repository(&plan_running("cat .env"), "echo .env >> .gitignore");
    world.evaluate("").fails().says("The output names .env, which git ignores");
    let ran = World::repository(&plan_running("cat .env")).evaluate("");
    assert!(!ran.fails().stdout.contains("git ignores"));
}

#[test]
fn a_failure_says_that_the_submodule_it_names_was_not_fetched() {
    let link = "mkdir lib; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,lib";
    let world = World::new().with_repository(&plan_running("cat lib/fee.h"), link);
    world.evaluate("").fails().says("lib, a submodule that was not fetched");
}
