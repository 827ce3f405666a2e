//! What a check can and cannot do, under each real back end.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{PRICE_PLAN, Ran, World, has, needs, plan_running};

fn has_bubblewrap() -> bool {
    has("bwrap --unshare-all --unshare-user --ro-bind / / --proc /proc true")
}

fn has_landlock() -> bool {
    static HAS: LazyLock<bool> = LazyLock::new(|| {
        needs(!World::repository(PRICE_PLAN).evaluate("--sandbox landlock").stdout.contains("kernel lacks"), "Landlock")
    });
    *HAS
}

pub(crate) fn backends() -> impl Iterator<Item = &'static str> {
    [has_landlock().then_some("--sandbox landlock"), has_bubblewrap().then_some("--sandbox bubblewrap")]
        .into_iter()
        .flatten()
}

/// A repository whose checks can run `probe`.
fn with_probe(plan: &str) -> World {
    let world = World::new();
    world.write("probe.c", include_str!("../fixtures/probe.c"));
    world.with_repository(plan, "cc ../probe.c -o probe")
}

#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_mins(1), "never happened: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Whether any process has this world's folder in its command line.
fn has_processes(world: &World) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.into_iter().any(|line| String::from_utf8_lossy(&line).contains(&world.expand("{dir}")))
}

#[test]
fn writes_stay_in_the_copy() {
    let command =
        "for file in {dir}/repo/price.txt {dir}/packet/x {dir}/home/x /usr/x $(cat .git/objects/info/alternates)/x; do
                     ! (echo 0 > $file) || exit 1
                   done
                   echo 5 > price.txt && touch ~/cache && mktemp && git tag new";
    let world = World::repository(&plan_running(command));
    for backend in backends() {
        world.evaluate(backend).passes();
        world.validate("").passes();
        assert_eq!(world.sh("git tag; ls -A ../tmp"), "");
    }
}

#[test]
fn keys_files_and_variables_of_the_verifier_are_hidden() {
    let command = "env; cat /proc/[0-9]*/environ; (cat <&7); ! cat {dir}/home/.config/crosscheck/signing-key.pem &&
                   ! cat {dir}/home/secret && ! cat {dir}/repo/build/secret && ! cat /etc/shadow && test $MODE = fast";
    let mut world = World::repository(&format!("sandbox.env = ['MODE']\n{}", plan_running(command)));
    world.sh("mkdir build; echo private-value | tee ~/secret > build/secret");
    world.set("SHOP_TOKEN", "private-value");
    world.set("MODE", "fast");
    for backend in backends() {
        let binary = env!("CARGO_BIN_EXE_crosscheck");
        world.sh(&format!(
            "rm -rf ../packet; '{binary}' evaluate --producer p --output ../packet {backend} 7< ~/secret"
        ));
        assert_eq!(world.sh("grep -rl private-value ../packet || true"), "", "{backend}");
    }
}

#[test]
fn the_network_is_closed_unless_the_plan_opens_it() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let call = format!("./probe tcp {}", server.local_addr().unwrap().port());
    let closed = plan_running(&format!("! {call} && ! ./probe unix {{dir}}/socket"));
    let open = format!("[[criterion]]\nid = 'open'\nnetwork = true\nrun = '{call} && ! ./probe unix {{dir}}/socket'\n");
    let world = with_probe(&format!("sandbox.setup = '{call}'\n{closed}{open}"));
    let _socket = UnixListener::bind(world.path("socket")).unwrap();
    for backend in backends() {
        world.evaluate(backend).passes();
    }
}

#[test]
fn a_socket_that_was_not_needed_excuses_no_failure_under_landlock() {
    if !has_landlock() || !has("/usr/bin/python3 --version") {
        return;
    }
    let datagram = "/usr/bin/python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM)'";
    let evaluate = |command: &str| World::repository(&plan_running(command)).evaluate("--sandbox landlock");
    evaluate(&format!("{datagram} 2> /dev/null; false")).fails();
    evaluate(datagram).is_blocked("loopback is unavailable");
    let stream = datagram.replace("DGRAM", "STREAM");
    evaluate(&format!("{stream} 2> /dev/null; echo 1..1; echo not ok 1 - fee; false")).fails();
    evaluate(&format!("{stream}; echo 1..1; echo not ok 1 - fee; false")).is_blocked("loopback is unavailable");
}

#[test]
fn git_works_without_its_variables() {
    let world = World::repository(&plan_running("env -u GIT_CONFIG_NOSYSTEM git rev-parse HEAD"));
    for backend in backends() {
        world.evaluate(backend).passes();
    }
}

#[test]
fn loopback_works_in_bubblewrap_and_blocks_under_landlock() {
    let world = with_probe(&plan_running("./probe listen"));
    if has_landlock() {
        world.evaluate("--sandbox landlock").is_blocked("loopback is unavailable");
    }
    if has_bubblewrap() {
        world.evaluate("").passes().says("bubblewrap");
    }
}

#[test]
fn an_ordinary_failure_is_a_failure() {
    let world = World::repository(&plan_running("id; kill -SEGV $$"));
    for backend in backends() {
        world.evaluate(backend).fails().says("Exited 139");
    }
}

#[test]
fn auto_falls_back_to_landlock_and_never_to_none() {
    if !has_landlock() {
        return;
    }
    let mut world = World::repository(PRICE_PLAN);
    world.set("PATH", &format!("{{dir}}/kit/bin:{}", env::var("PATH").unwrap()));
    world.write_script("kit/bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied'; exit 1");
    world.evaluate("").passes().says("Landlock");
    world.validate("").passes();
    world.validate("--sandbox bubblewrap").is_refused("ran with Landlock");
    world.evaluate("--sandbox bubblewrap").is_blocked("setting up uid map");

    world.write_script("kit/bin/bwrap", "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"");
    world.evaluate("--sandbox bubblewrap").is_blocked("let a forbidden write through");
}

#[test]
fn no_program_is_taken_from_the_target() {
    let mut world = World::repository(PRICE_PLAN);
    for program in ["bwrap", "git", "grep"] {
        world.write_script(&format!("repo/build/{program}"), "touch {dir}/ran; exit 1");
    }
    world.set("PATH", &format!("build:{{dir}}/repo/build:{}", env::var("PATH").unwrap()));
    world.evaluate("").passes();
    assert!(!world.path("ran").exists());
}

#[test]
fn opting_out_must_be_repeated() {
    let world = World::repository(PRICE_PLAN);
    world.evaluate("--sandbox none").passes().says("no sandbox");
    assert!(world.read("packet/qa-report.md").contains("no sandbox"));
    world.validate("").is_refused("--sandbox none");
    world.validate("--sandbox none").passes();
}

#[test]
fn nothing_outlives_its_check() {
    let detach = "setsid sh -c 'sleep 600; : {dir}' & (sh -c 'sleep 600; : {dir}' &);";
    let slow = format!("[[criterion]]\nid = 'slow'\ntimeout = '300ms'\nrun = \"{detach} sleep 600\"\n");
    let world = World::repository(&format!("{slow}{}", plan_running(&format!("{detach} sleep 0.1"))));
    for backend in backends().chain(["--sandbox none"]) {
        world.evaluate(backend).is_blocked("Timed out after 300ms");
        assert_eq!(world.problems("criterion_id"), ["slow"]);
        assert!(!has_processes(&world), "{backend}");
    }
}

#[test]
fn a_signal_leaves_no_process_and_no_copy() {
    let world = World::repository(&plan_running("setsid sh -c 'touch started; sleep 600; : {dir}' & sleep 600"));
    for backend in backends() {
        for signal in [Signal::KILL, Signal::INT, Signal::TERM] {
            let mut command = world.crosscheck(&format!("evaluate --producer p --output ../packet {backend}"));
            let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            eventually("the check starts", || {
                !world.sh("find ../tmp ~/.cache -name started -delete -print 2> /dev/null || true").is_empty()
            });
            kill_process(Pid::from_child(&child), signal).unwrap();
            let ran = Ran::from(child.wait_with_output().unwrap());
            if signal == Signal::KILL {
                // Nothing can run in a killed process, so the next run removes this copy.
                eventually("the check ends", || !has_processes(&world));
                world.validate("").is_refused("incomplete");
                world.sh("rm -r ../packet");
            } else {
                ran.is_refused("interrupted");
                assert!(!has_processes(&world) && !world.path("packet").exists());
                assert_eq!(world.sh("ls -A ../tmp"), "");
            }
        }
    }
}

#[test]
fn a_missing_program_blocks_even_where_the_shell_succeeds() {
    for command in [
        "no-such-scanner",
        "no-such-scanner | cat",
        "! no-such-scanner",
        "no-such-scanner || exit 1",
        "cd . || exit; ! no-such-scanner",
        "sh -c \"! no-such-scanner\"",
        "echo . | xargs no-such-scanner | cat",
        "echo no-such-scanner > s.sh; sh s.sh; exit 1",
    ] {
        World::repository(&plan_running(command)).evaluate("").is_blocked("no-such-scanner is not installed");
    }
    for command in ["no-such-scanner || true", "echo 'sh: 1: a-quoted-name: not found' | tr -d '-'"] {
        World::repository(&plan_running(command)).evaluate("").passes();
    }
    World::repository(&plan_running("echo 'Error: user: not found'; false")).evaluate("").fails();
    World::repository(&plan_running("./check.sh")).evaluate("").is_blocked("./check.sh is not in the target");
}

#[test]
fn a_toolchain_that_is_too_old_blocks_and_is_named() {
    let cargo =
        r#"printf "[package]\nname = \"a\"\nrust-version = \"1.999\"" > Cargo.toml; mkdir src; touch src/lib.rs"#;
    for (probe, command, toolchain) in [
        ("node --version", "node --a-later-option --test", "Node.js"),
        ("cargo --version", &format!("{cargo}; cargo check"), "Rust"),
        ("go version", r#"printf "module a\ngo 1.999" > go.mod; GOTOOLCHAIN=local go vet"#, "Go"),
        ("javac --version", "touch A.java; javac --release 999 A.java", "Java"),
        ("cmake --version", r#"echo "cmake_minimum_required(VERSION 99.0)" > CMakeLists.txt; cmake ."#, "CMake"),
    ] {
        if has(probe) {
            let mut world = World::repository(&plan_running(command));
            world.use_the_machines_rust();
            world.evaluate("").is_blocked(&format!("needs a newer {toolchain} than this machine has"));
        }
    }
}

#[test]
fn criteria_inherit_from_setup_and_not_from_each_other() {
    let check =
        "grep -qx 10 price.txt && test -s build/made -a -s ~/kept -a ! -e ~/own && echo 0 | tee price.txt ~/own";
    let criteria = ["a", "b", "c"].map(|id| format!("[[criterion]]\nid = '{id}'\nrun = '{check}'\n")).concat();
    let setup = "git log -1 && mkdir -p build/locked/in && chmod 555 build/locked && date | tee build/made ~/kept";
    let world = World::repository(&format!("sandbox.setup = '{setup}'\n{criteria}"));
    for backend in backends() {
        world.evaluate(backend).passes();
        assert_eq!(world.sh("ls ../packet/evidence | grep -c setup; ls -A ../tmp"), "1");
    }
}

#[test]
fn a_failed_setup_blocks_every_command() {
    let world =
        World::repository(&format!("sandbox.setup = 'echo no registry; exit 1'\n{PRICE_PLAN}{}", plan_running("true")));
    world.evaluate("").is_blocked("│ no registry");
    assert_eq!(world.problems("criterion_id"), ["price", "check"]);
}

#[test]
fn setup_sees_only_its_inputs_and_its_links_lead_nowhere() {
    let setup = "test \"$(ls -A)\" = deps.lock && ln -s {dir}/outside docs && ln -s {dir}/outside/price price.txt &&
                 ln -s {dir}/outside .git && ln -s {dir}/outside ~/.cargo && echo made > made";
    let sandbox = format!("[sandbox]\nsetup = '''{setup}'''\nsetup_inputs = ['*.lock']\n");
    let plan = sandbox + &plan_running("cat made deps.lock docs/a.md && grep -x 10 price.txt && git log -1");
    let world =
        World::new().with_repository(&plan, "mkdir -p docs ../outside ~/.cargo/registry; touch deps.lock docs/a.md");
    for backend in backends() {
        world.evaluate(backend).passes();
        assert_eq!(world.sh("ls -A ../outside"), "");
    }
}

#[test]
fn the_copy_has_history_and_tags_but_no_settings_or_ignored_files() {
    let command =
        "git describe --tags | grep ^v1-1- && git diff-index --quiet HEAD && git diff --name-only main | grep -x notes.txt &&
                   ! git config shop.token && test ! -e .git/hooks/pre-push -a ! -e build";
    let world = World::repository(&plan_running(command));
    world.sh("git tag -a v1 -m v1 main; git config shop.token secret; touch .git/hooks/pre-push; mkdir build; touch build/app");
    for backend in backends() {
        world.evaluate(backend).passes();
    }
}

#[test]
fn toolchains_on_the_path_work_without_their_credentials() {
    let command = "weigh && linked && test -f ~/.cargo/registry/index && ! (touch ~/.cargo/registry/x) &&
                   ! cat {dir}/home/conda/.condarc && ! cat {dir}/home/.cargo/credentials.toml && ! cat {dir}/home/.local/share/login";
    let mut world = World::repository(&plan_running(command));
    world.write_script("home/conda/bin/weigh", "cat {dir}/home/conda/pkgs/table");
    world.write_script(
        "home/.local/share/tools/linked/bin/linked",
        "cat {dir}/home/.local/share/tools/linked/lib/table",
    );
    world.sh(
        "cd; mkdir -p conda/conda-meta conda/pkgs .cargo/bin .cargo/registry .local/bin .local/share/tools/linked/lib
              touch conda/.condarc conda/pkgs/table .cargo/credentials.toml .cargo/registry/index
              touch .local/share/login .local/share/tools/linked/lib/table
              ln -s ../share/tools/linked/bin/linked .local/bin",
    );
    world.set(
        "PATH",
        &format!(
            "{{dir}}/home:{{dir}}/home/conda/bin:{{dir}}/home/.cargo/bin:{{dir}}/home/.local/bin:{}",
            env::var("PATH").unwrap()
        ),
    );
    for backend in backends() {
        world.evaluate(backend).passes();
    }
}

#[test]
fn commands_with_the_network_get_mirrors_without_logins() {
    let setup = "test $HTTPS_PROXY = http://127.0.0.1:9 && cat $SSL_CERT_FILE \"$REQUESTS_CA_BUNDLE\" && test \"$(cat ~/.npmrc)\" = registry=http://127.0.0.1:9/";
    let mut world =
        World::repository(&format!("sandbox.setup = '{setup}'\n{}", plan_running("test -z \"$HTTPS_PROXY\"")));
    world.write("home/.npmrc", "registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken=secret\n");
    world.write("home/ca.pem", "roots");
    world.set("HTTPS_PROXY", "http://ci:secret@127.0.0.1:9");
    world.set("SSL_CERT_FILE", "{dir}/home/ca.pem");
    for backend in backends() {
        world.evaluate(backend).passes();
    }
}

#[test]
fn a_read_path_is_read_only_and_reveals_nothing_private() {
    let world = World::repository(PRICE_PLAN);
    world.write("home/fixtures/a", "");
    let reading = |path: &str| {
        let check = plan_running("cat {dir}/home/fixtures/a && ! touch {dir}/home/fixtures/b");
        world.write("plan.toml", &format!("sandbox.read = ['{path}']\n{check}"));
    };
    reading("~/fixtures");
    for backend in backends() {
        world.evaluate(&format!("--plan ../plan.toml {backend}")).passes();
    }
    for path in ["~", "~/.config", "{dir}", "{dir}/repo/.git", "{dir}/packet"] {
        reading(path);
        world.evaluate("--plan ../plan.toml").is_refused("would reveal");
    }
}

#[test]
fn a_tool_that_setup_installs_outranks_the_verifiers_own() {
    let setup = "sandbox.setup = 'mkdir -p ~/.local/bin && cp /bin/false ~/.local/bin/cat'";
    World::repository(&format!("{setup}\n{}", plan_running("cat price.txt"))).evaluate("").fails();
}

#[test]
fn a_failure_for_lack_of_tmp_proves_no_defect() {
    if has_landlock() {
        let world = World::repository(&plan_running("touch /tmp/crosscheck-refused"));
        world.evaluate("--sandbox landlock").is_blocked("refused /tmp");
    }
}

#[test]
fn setup_inputs_that_the_work_broke_are_the_producers_to_repair() {
    let plan =
        format!("[sandbox]\nsetup = 'grep 10 price.txt'\nsetup_inputs = ['price.txt']\n{}", plan_running("true"));
    let world = World::repository(&plan);
    world.sh("echo 11 > price.txt; commit");
    world.evaluate("").is_blocked("Next, builder: Repair what stops");
}
