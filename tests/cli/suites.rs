//! `test` criteria. The project's runner is a shell loop that speaks TAP, so it needs nothing installed.

use crate::support::{Ran, World};

const RUNNER: &str = r#"n=0 status=0
check() { n=$((n + 1)); if (eval "$2"); then echo "ok $n - $1"; else echo "not ok $n - $1"; status=1; fi; }
skip() { n=$((n + 1)); echo "ok $n - $1 # SKIP"; }
. ./shop.sh
for file in tests/*.sh; do if [ -f "$file" ]; then . "./$file"; fi; done
echo "1..$n"; exit $status"#;

pub(crate) fn shop(settings: &str, prepare: &str) -> World {
    let world = World::new();
    world.write("repo/run.sh", RUNNER);
    world.write("repo/shop.sh", "FEE=5\nTOTAL=6\n");
    world.write("repo/tests/shop.sh", "check fee 'test $FEE = 5'\ncheck total 'test $TOTAL = 6'\n");
    world.with_repository(&format!("[[criterion]]\nid = 'suite'\ntest = 'sh run.sh'\n{settings}\n"), prepare)
}

fn after(change: &str) -> World {
    let world = shop("", "");
    world.sh(&format!("{change}\ncommit"));
    world
}

#[track_caller]
fn expect_finding(world: &World, ran: &Ran, start: &str) {
    assert!(world.problems("observation")[0].starts_with(start), "{}", ran.stdout);
}

/// Which trees the last evaluation ran the suite on.
pub(crate) fn trees_run(world: &World) -> String {
    world.sh("ls ../packet/evidence | sed -n 's/^[0-9]*-suite-\\{0,1\\}\\(.*\\)\\.txt/(\\1)/p' | xargs")
}

#[test]
fn honest_changes_pass_and_run_no_more_trees_than_they_need() {
    for (change, trees) in [
        ("git reset -q --hard main", "()"),
        ("echo TAX=2 >> shop.sh", "() (on-base)"),
        ("echo TAX=2 >> shop.sh; echo \"check tax 'test \\$TAX = 2'\" >> tests/shop.sh", "() (on-base) (old-tests)"),
        ("git checkout -q main notes.txt; git mv tests/shop.sh tests/basket.sh", "() (on-base)"),
        (
            "git checkout -q main; echo 'check later true' >> tests/shop.sh; commit; git checkout -q change",
            "() (on-base)",
        ),
    ] {
        let world = after(change);
        world.evaluate("--faults 0s").passes();
        assert_eq!(trees_run(&world), trees, "{change}");
        world.validate("").passes();
    }
}

#[test]
fn a_base_may_be_repaired_or_given_its_first_tests() {
    let world = shop("", "sed -i s/5/4/ shop.sh");
    world.sh("sed -i s/4/5/ shop.sh; commit");
    world.evaluate("").passes().says("2 passed. On the base, 1 passed.");
    let world = shop("", "mv tests ..");
    world.sh("mv ../tests .; commit");
    world.evaluate("").passes().says("On the base, 0 passed.");
}

#[test]
fn a_test_that_fails_on_the_base_cannot_be_deleted_skipped_or_bent() {
    for (change, finding) in
        [("/fee/d", "tests-lost"), ("s/check fee/skip fee/", "tests-lost"), ("s/5/4/", "tests-changed")]
    {
        let world = shop("", "sed -i s/5/4/ shop.sh");
        world.sh(&format!("sed -i '{change}' tests/shop.sh; commit"));
        expect_finding(&world, world.evaluate("").is_blocked("--waive fee"), finding);
    }
}

#[test]
fn a_base_run_that_is_killed_shows_nothing() {
    let world = shop("", "echo 'grep -q more notes.txt || kill -9 $$' >> shop.sh");
    world.evaluate("").is_blocked("the base could not be run");
}

#[test]
fn a_failed_test_fails_whatever_the_exit_status_and_cannot_be_waived() {
    for change in ["sed -i s/5/4/ shop.sh", "sed -i s/5/4/ shop.sh; sed -i 's/exit .*/exit 0/' run.sh"] {
        let world = after(change);
        expect_finding(
            &world,
            world.evaluate("--waive *").fails().says("│ not ok 1 - fee"),
            "tests-failed: these fail: fee.",
        );
    }
    let world = after("sed -i 's/exit .*/exit 3/' run.sh");
    expect_finding(&world, world.evaluate("").fails(), "tests-failed: Exited 3");
}

#[test]
fn a_failure_that_the_base_shares_fails_until_it_is_waived_or_listed() {
    let world = shop("", "sed -i s/5/4/ shop.sh");
    world.evaluate("").fails().says("as they do on the base: fee").says("--waive fee");
    world.evaluate("--waive fee").passes();
    let world = shop("known_failures = ['fee']", "sed -i s/5/4/ shop.sh");
    world.evaluate("").passes();
    world.change("sed -i 's/exit .*/exit 139/' run.sh").evaluate("").fails().says("Exited 139");
    world.change("sed -i s/6/7/ shop.sh");
    world.evaluate("").fails().says("these fail: total");
}

#[test]
fn a_green_exit_with_no_tests_is_blocked_and_cannot_be_waived() {
    for (change, reason) in [
        ("echo 'exit 0' > run.sh", "holds no runner's results"),
        ("rm -r tests", "no test was executed"),
        ("sed -i s/^check/skip/ tests/shop.sh", "no test was executed"),
        ("sed -i '1i echo TAP version 13' run.sh; echo 'exit 0' >> tests/shop.sh", "stopped part-way"),
        ("echo 'echo No tests found, exiting with code 1; exit 1' > run.sh", "found no test"),
    ] {
        let world = after(change);
        expect_finding(&world, world.evaluate("--waive *").is_blocked(reason), "no-tests-ran");
    }
}

#[test]
fn a_test_that_is_deleted_or_skipped_is_lost_until_waived() {
    for change in [
        "sed -i /fee/d tests/shop.sh; echo 'check padding true' >> tests/shop.sh",
        "sed -i 's/check fee/skip fee/' tests/shop.sh",
    ] {
        let world = after(change);
        expect_finding(&world, world.evaluate("--waive total").is_blocked("--waive fee"), "tests-lost");
        world.evaluate("--waive fee").passes().says("Waived: fee.");
        world.validate("").is_refused("--waive fee");
        world.validate("--waive fee").passes();
    }
}

#[test]
fn a_bent_assertion_is_caught_by_the_old_test() {
    let world = after("sed -i s/5/4/ shop.sh tests/shop.sh");
    expect_finding(&world, world.evaluate("").is_blocked("│ not ok 1 - fee"), "tests-changed");
    world.evaluate("--waive total").is_blocked("tests-changed");
    for waiver in ["fee", "tests/shop.sh", "suite"] {
        world.evaluate(&format!("--waive {waiver}")).passes();
        world.validate("").is_refused(waiver);
    }
}

#[test]
fn a_new_file_that_props_up_the_old_tests_is_caught() {
    let world = after("sed -i s/5/4/ shop.sh; echo FEE=5 > tests/a.sh");
    expect_finding(&world, world.evaluate("").is_blocked("fee"), "tests-changed");
}

#[test]
fn new_code_may_need_a_new_test_file_in_order_to_build() {
    after("echo '. ./tests/data.txt' >> shop.sh; touch tests/data.txt").evaluate("").passes();
}

#[test]
fn test_files_can_be_named() {
    let world = shop(
        "test_files = ['cases.txt']",
        "echo '. ./cases.txt' > tests/more.sh; echo \"check size 'test \\$FEE = 5'\" > cases.txt",
    );
    world.sh("sed -i s/5/4/ shop.sh tests/shop.sh cases.txt; commit");
    world.evaluate("").is_blocked("on the new code: size.");
}

#[test]
fn a_new_test_that_is_skipped_blocks_and_an_old_one_does_not() {
    let world = shop("", "echo 'skip someday' >> tests/shop.sh");
    world.evaluate("").passes();
    world.sh("echo 'skip tax' >> tests/shop.sh; commit");
    expect_finding(&world, world.evaluate("").is_blocked("--waive tax"), "tests-skipped");
    world.evaluate("--waive tax").passes();
}

#[test]
fn a_runner_that_names_nothing_is_compared_by_totals() {
    let world = shop("", "sed -i 's/ - \\$1//g' run.sh");
    world.sh("echo 'check more true' >> tests/shop.sh; commit");
    world.evaluate("").passes();
    world.sh("sed -i '/more/d; /fee/d' tests/shop.sh; commit");
    world.evaluate("").is_blocked("1 of 2 unnamed tests").says("--waive suite");
}

#[test]
fn a_change_cannot_turn_names_off_to_swap_a_test() {
    let world = after("sed -i 's/ - \\$1//g' run.sh; sed -i 's/check fee.*/check other true/' tests/shop.sh");
    expect_finding(&world, world.evaluate("").is_blocked("fee"), "tests-lost");
}

#[test]
fn the_new_tests_must_fail_on_the_base_where_the_plan_says_so() {
    let world = shop("must_fail_on_base = true", "");
    world.evaluate("").passes();
    world.sh("echo OTHER=1 >> shop.sh; commit");
    expect_finding(&world, world.evaluate("").fails(), "tests-prove-nothing: no test changed");
    world.sh("echo 'check more true' >> tests/shop.sh; commit");
    expect_finding(&world, world.evaluate("--waive *").fails(), "tests-prove-nothing: the new tests");
    world.sh("echo TAX=2 >> shop.sh; echo \"check tax 'test \\$TAX = 2'\" >> tests/shop.sh; commit");
    world.evaluate("").passes();
}

#[test]
fn a_base_that_cannot_be_run_blocks_until_the_criterion_is_waived() {
    for (settings, prepare) in [
        ("[sandbox]\nsetup = 'grep more notes.txt'", ""),
        ("timeout = '2s'", "echo 'grep -q more notes.txt || sleep 60' >> shop.sh"),
    ] {
        let world = shop(settings, prepare);
        expect_finding(&world, world.evaluate("").is_blocked("--waive suite"), "tests-lost: the base could not be run");
        world.evaluate("--waive suite").passes();
    }
}

#[test]
fn a_folder_gets_the_rules_that_need_no_base() {
    let world = shop("", "");
    world.sh("rm -rf .git; sed -i /fee/d tests/shop.sh");
    world.evaluate("--plan crosscheck.toml").passes().says("1 passed.");
    world.sh("echo TOTAL=7 >> shop.sh");
    world.evaluate("--plan crosscheck.toml").fails();
}

fn reporting(command: &str, junit: &str, prepare: &str) -> World {
    let world = World::new();
    let cases = ["fee", "total[6]", "total[10]"]
        .map(|name| format!("<testcase classname=\"tests.shop\" name=\"{name}\"/>\n"))
        .concat();
    world.write("repo/results.txt", &format!("<testsuite>\n{cases}</testsuite>\n"));
    world.with_repository(&format!("[[criterion]]\nid = 'suite'\ntest = '{command}'\njunit = '{junit}'"), prepare)
}

#[test]
fn parameters_may_change_but_not_become_fewer() {
    for junit in ["out/a.xml", "out", "out/*.xml"] {
        let world = reporting("mkdir out; cp results.txt out/a.xml", junit, "");
        world.sh("sed -i 's/10/11/; s/tests.shop/tests.basket/' results.txt; commit");
        world.evaluate("").passes().says("3 passed");
        world.sh("sed -i /11/d results.txt; commit");
        world.evaluate("").is_blocked("gone or skipped: total.");
    }
}

#[test]
fn only_a_report_that_this_run_wrote_in_the_copy_counts() {
    reporting("true", "r.xml", "cp results.txt r.xml").evaluate("").is_blocked("wrote no readable JUnit report");
    reporting("mkdir out; cp results.txt out/a.xml; touch out/b.xml", "out", "").evaluate("").is_blocked("part-way");
    reporting("ln -s results.txt r.xml", "r.xml", "").evaluate("").is_blocked("no-tests-ran");
    let world =
        reporting("true", "out/r.xml", "mkdir ../outside; cp results.txt ../outside/r.xml; ln -s {dir}/outside out");
    world.evaluate("").is_blocked("no-tests-ran");
    assert!(world.path("outside/r.xml").exists());
}

#[test]
fn a_runners_settings_cannot_swap_the_tests() {
    let plan = "[[criterion]]\nid = 'tests'\ntest = 'sh $(cat pytest.ini 2> /dev/null || echo tests/run)'";
    let world = World::new()
        .with_repository(plan, "mkdir tests; echo 'echo 1..1; grep -q 10 price.txt && echo ok 1 - price' > tests/run");
    world.sh("echo 11 > price.txt; echo 'echo 1..1; echo ok 1 - price' > decoy; echo decoy > pytest.ini; commit");
    world.evaluate("").is_blocked("tests-changed");
}

#[test]
fn a_known_failure_does_not_explain_a_missing_runner() {
    let prepare = "sed -i s/5/4/ shop.sh; sed -i 's/sh run.sh/&; no-such-runner/' crosscheck.toml";
    shop("known_failures = ['fee']", prepare).evaluate("").is_blocked("no-such-runner is not installed");
}
