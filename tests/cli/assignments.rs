//! The tests that an agent was handed, and what a handoff says of its task.

use crate::suites::shop;
use crate::support::shops::PYTHON;

const TAX_TEST: &str = r#"echo "check tax 'test \"\$TAX\" = 2'" >> tests/shop.sh"#;

#[test]
fn a_failing_test_that_opens_the_branch_judges_like_the_bases() {
    let world = shop("", "");
    world.sh(&format!("git reset -q --hard main; {TAX_TEST}; commit; git tag handed"));
    world.sh("echo TAX=3 >> shop.sh; sed -i 's/= 2/= 3/' tests/shop.sh; commit");
    world.evaluate("").is_blocked("tests-changed").says("tax");
    world.sh("git reset -q --hard handed; echo TAX=2 >> shop.sh; commit");
    world.evaluate("").passes();
}

#[test]
fn since_names_what_was_handed_over() {
    let world = shop("", "");
    world
        .change(&format!("echo TAX=1 >> shop.sh; {TAX_TEST}"))
        .sh("git tag handed; sed -i /tax/d tests/shop.sh; commit");
    world.evaluate("").passes();
    world.evaluate("--since handed").is_blocked("tests-lost").says("tax");
}

#[test]
fn each_glob_of_must_pass_needs_a_test_that_passes() {
    let world = shop("known_failures = ['fee']", "sed -i s/5/4/ shop.sh");
    for (glob, verdict) in [("total", "PASS"), ("fee", "FAIL"), ("tax", "FAIL")] {
        world.write("h.toml", &format!("must_pass = ['{glob}']"));
        let ran = world.evaluate("--handoff ../h.toml");
        assert!(ran.stdout.starts_with(verdict), "{glob}: {}", ran.stdout);
    }
}

#[test]
fn hidden_tests_are_run_bound_and_only_counted() {
    let world = shop("", "");
    world.write("hidden/tests/more.sh", "check secret-name 'test \"$TAX\" = 2'\n");
    world.write("h.toml", "hidden_tests = '{dir}/hidden'");
    world.evaluate("--handoff ../h.toml --waive *").fails();
    assert!(!world.read("packet/qa-report.md").contains("secret-name"));
    world.change("echo TAX=2 >> shop.sh").evaluate("--handoff ../h.toml").passes();
    world.validate("--handoff ../h.toml").passes();
    world.write("hidden/tests/more.sh", "check other false\n");
    world.validate("--handoff ../h.toml").is_refused("hidden");
}

#[test]
fn hidden_tests_that_replace_a_file_must_still_run() {
    let Some(world) = PYTHON.open("faults = '0s'", &format!("{}; touch checks.py", PYTHON.fix())) else { return };
    let tests = world.read("repo/test_shop.py");
    for (file, verdict) in [("checks.py", "BLOCKED"), ("test_shop.py", "PASS")] {
        world.write(&format!("hidden-{verdict}/{file}"), &tests);
        world.write("h.toml", &format!("hidden_tests = '{{dir}}/hidden-{verdict}'"));
        let ran = world.evaluate("--handoff ../h.toml");
        assert!(ran.stdout.starts_with(verdict), "{file}: {}", ran.stdout);
    }
}
