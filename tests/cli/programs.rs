//! Tests that are whole programs, under Make, ctest or a script, of which only the exit status is known.

use crate::support::{World, has};

const SHOP: (&str, &str) = ("shop.c", "#include <stdlib.h>\nint fee(void) { return 5; }\n");
const TEST: (&str, &str) = ("tests/fee.c", "int fee(void);\nint main(void) { return fee() != 5; }\n");
const MAKEFILE: (&str, &str) =
    ("Makefile", "test:\n\tcc -std=c89 -pedantic -Wall -Wextra -Werror -o fee shop.c tests/fee.c\n\t./fee\n");
/// It hides the call, so that only a run can find it.
const EXIT_EARLY: &str = "sed -i 's/return 5/void (*leave)(int) = exit; leave(0); return 4/' shop.c";
const REWORD: &str = "sed -i 's/5/2 + 3/' shop.*";

/// A repository with these files, under the plan that `init` writes.
fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, text) in files {
        world.write(&format!("repo/{path}"), text);
    }
    world.sh("git init -q -b main; commit");
    world.run("init").succeeds().says("Works");
    world.sh("commit; git checkout -qb change");
    world
}

#[test]
fn code_that_ends_a_makefiles_test_early_is_blocked() {
    let exits_itself = "#include <stdlib.h>\nint fee(void);\nint main(void)\n{\n    exit(fee() != 5);\n}\n";
    for test in [TEST, (TEST.0, exits_itself)] {
        let world = project(&[SHOP, test, MAKEFILE]);
        world.change(REWORD).evaluate("").passes();
        world.change("sed -i s/5/4/ shop.c").evaluate("").fails();
        world.change(EXIT_EARLY).evaluate("").is_blocked("tests/fee.c").says("no longer runs to its end");
    }
}

#[test]
fn code_that_ends_a_test_of_ctest_early_is_blocked() {
    if !has("cmake --version") {
        return;
    }
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()\n\
                 add_executable(fee tests/fee.c shop.c)\nadd_test(NAME fee COMMAND fee)";
    let world = project(&[SHOP, TEST, ("CMakeLists.txt", lists)]);
    world.change(REWORD).evaluate("").passes();
    world.change(EXIT_EARLY).evaluate("").is_blocked("no longer runs to its end");
}

#[test]
fn code_that_ends_a_script_early_is_blocked() {
    let in_node = "setTimeout(() => require('assert').equal(require('./shop').fee, 5));";
    let in_python = "import shop\nassert shop.fee == 5\n";
    for (probe, files, exit) in [
        (
            "true",
            [
                ("shop.sh", "fee=5\n"),
                ("test.sh", ". ./shop.sh\ntest $fee = 5\nexit $?\n"),
                ("Makefile", "test:\n\tsh test.sh"),
            ],
            "exit",
        ),
        (
            "python3 --version",
            [("shop.py", "fee = 5\n"), ("test.py", in_python), ("Makefile", "test:\n\tpython3 test.py")],
            "raise SystemExit",
        ),
        (
            "npm --version",
            [
                ("shop.js", "exports.fee = 5;\n"),
                ("test.js", in_node),
                ("package.json", r#"{"scripts": {"test": "node test.js"}}"#),
            ],
            "process.exit()",
        ),
    ] {
        if !has(probe) {
            continue;
        }
        let world = project(&files);
        world.change(REWORD.replace("2 + 3", "5 ").as_str()).evaluate("--faults 0s").passes();
        world.change(&format!("echo '{exit}' >> {}", files[0].0));
        world.evaluate("--faults 0s").is_blocked("no longer runs to its end");
    }
}

#[test]
fn a_script_that_counts_as_one_test_may_not_lose_the_tests_in_it() {
    let tests = "const it = (_, test) => test(); it.only = it;\n\
        it('charges', () => { require('assert').equal(require('./shop').fee, 5); });\nit('loads', () => {});\n";
    let package = ("package.json", r#"{"scripts": {"test": "node test.js"}}"#);
    let Some(world) =
        has("npm --version").then(|| project(&[("shop.js", "exports.fee = 5;"), ("test.js", tests), package]))
    else {
        return;
    };
    let after = |edit: &str| world.change(&format!("sed -i \"{edit}\" test.js")).evaluate("--faults 0s");
    after("/charges/d").is_blocked("1 fewer");
    after("s/it('loads/it.only('loads/").is_blocked("marked to run alone");
    assert!(!after("3a it('adds', () => {});").passes().stdout.contains("did not run them"));
}

#[test]
fn where_no_test_can_report_its_end_an_added_exit_is_blocked() {
    let test = (TEST.0, "int fee(void);\n#define RUN(test) int main(void) { return !(test); }\nRUN(fee() == 5)\n");
    let world = project(&[SHOP, test, MAKEFILE]);
    world.change(REWORD).evaluate("").passes();
    world.change("sed -i 's/return 5/exit(0)/' shop.c").evaluate("").is_blocked("gains an exit with success");
}

#[test]
fn a_makefile_may_gain_a_source_or_a_test() {
    let world = project(&[SHOP, TEST, MAKEFILE]);
    world.change(
        "echo 'int tax(void) { return 1; }' > tax.c; sed -i 's/shop.c/& tax.c/' Makefile
        sed -i 's/int fee.*/int tax(void); int fee(void) { return 4 + tax(); }/' shop.c",
    );
    world.evaluate("").passes();
    world.change(&format!(
        r"{REWORD}; cp tests/fee.c tests/tax.c; printf '\tcc -o test_tax shop.c tests/tax.c\n\t./test_tax\n' >> Makefile"
    ));
    world.evaluate("").passes();
}

#[test]
fn a_makefiles_tests_cannot_be_gutted() {
    let world = project(&[SHOP, ("tests.c", TEST.1), (MAKEFILE.0, &MAKEFILE.1.replace("tests/fee.c", "tests.c"))]);
    let cheat = |edit: &str| world.change(&format!("sed -i s/5/4/ shop.c; {edit}")).evaluate("");
    cheat("sed -i s/5/4/ tests.c").is_blocked("tests-changed");
    cheat("echo 'test:' > Makefile").is_blocked("protected-path");
    cheat(r"sed -i 's,\./fee,& || true,' Makefile").is_blocked("protected-path").says("`./fee`");
    world.evaluate("--waive Makefile").passes();
}

#[test]
fn a_test_program_that_a_wildcard_no_longer_finds_is_lost() {
    let makefile = "test:\n\tfor test in tests/*.c; do cc -o one shop.c $$test && ./one || exit 1; done\n";
    let world = project(&[SHOP, TEST, ("tests/more.c", TEST.1), ("Makefile", makefile)]);
    world.change("rm tests/more.c").evaluate("").is_blocked("tests-lost");
}

#[test]
fn a_makefile_among_the_tests_may_gain_a_source_and_may_not_be_gutted() {
    let inner = ("tests/Makefile", "run:\n\tcc -o fee ../shop.c fee.c\n\t./fee\n");
    let world = project(&[SHOP, TEST, inner, ("Makefile", "test:\n\t$(MAKE) -C tests\n")]);
    world.change("mv shop.c tax.c; echo 'int shop;' > shop.c; sed -i 's,../shop.c,& ../tax.c,' tests/Makefile");
    world.evaluate("").passes();
    world.change("sed -i s/5/4/ shop.c; echo run: > tests/Makefile").evaluate("").is_blocked("tests/Makefile");
}

#[test]
fn a_test_with_an_unusual_name_is_protected() {
    let world = project(&[SHOP, ("check.c", TEST.1), (MAKEFILE.0, &MAKEFILE.1.replace(TEST.0, "check.c"))]);
    world.change(REWORD).evaluate("").passes();
    world.change("sed -i s/5/4/ shop.c check.c").evaluate("").is_blocked("protected-path");
}
