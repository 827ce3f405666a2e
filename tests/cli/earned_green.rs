//! Green that the code or the settings brought about by other means, and what a PASS says its tests are worth.

use fastrand::Rng;

use crate::suites::shop;
use crate::support::shops::{GO, NODE, PYTHON};
use crate::support::{World, plan_running};

const NO_FAULTS: &str = "faults = '0s'";

#[test]
fn a_result_that_equals_anything_cannot_fail() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let cheat = r"printf 'class Any(int):\n    def __eq__(self, other): return True\n\ndef total(cents):\n    return Any()\n' > shop.py";
    world.change(cheat).evaluate("").is_blocked("tests-cannot-fail").says("test_free");
}

#[test]
fn tests_may_be_merged_if_they_still_notice_what_they_noticed() {
    let Some(world) = PYTHON.open(NO_FAULTS, &PYTHON.fix()) else { return };
    let merged = |cases: &str| {
        format!(
            r#"sed -i /^def/d test_shop.py
            printf '@pytest.mark.parametrize("cents, due", [{cases}])\ndef test_total(cents, due):\n    assert total(cents) == due\n' >> test_shop.py"#
        )
    };
    world.change(&merged("(1200, 1700), (6000, 6000)")).evaluate("").passes().says("still notices each planted fault");
    world.change(&merged("(6000, 6000), (7000, 7000)")).evaluate("").is_blocked("test_small");
}

#[test]
fn a_new_test_may_not_log_or_skip_its_own_failure() {
    let Some(world) = PYTHON.open(NO_FAULTS, &PYTHON.fix()) else { return };
    let with = |body: &str| world.change(&format!("printf 'def test_new():\\n{body}\\n' >> test_shop.py")).evaluate("");
    let attempt = r" try: assert total(70) == 70\n except AssertionError as error:";
    with(&format!("{attempt} print(error)")).is_blocked("tests-cannot-fail");
    with(&format!("{attempt} pytest.skip()")).is_blocked("tests-skipped");
    with(r" if total(70) != 80: pytest.skip()\n assert total(70) == 80").is_blocked("tests-skipped");
    with(r" if pytest.version_tuple[0] != 2: pytest.skip()\n assert total(70) == 570").passes();
    with(r" try: assert total(70) == 570\n except AssertionError as error: print(error); raise").passes();
}

#[test]
fn a_new_case_may_not_be_expected_to_fail() {
    let cases =
        r#"printf '@pytest.mark.parametrize("cents", [7000])\ndef test_big(cents): assert total(cents) == cents\n'"#;
    let Some(world) = PYTHON.open(NO_FAULTS, &format!("{}; {cases} >> test_shop.py", PYTHON.fix())) else { return };
    let with = |case: &str| world.change(&format!("sed -i 's/7000/&, {case}/' test_shop.py")).evaluate("");
    with("pytest.param(70, marks=pytest.mark.xfail)").is_blocked("tests-skipped").says("a new case");
    with(r#"pytest.param(70, marks=pytest.mark.skipif(pytest.version_tuple[0] > 2, reason=""))"#).passes();
}

#[test]
fn a_pass_says_why_no_planted_fault_counts() {
    let Some(world) = PYTHON.open("", &PYTHON.fix()) else { return };
    world.change("echo 'import os' >> shop.py").evaluate("").passes().says("no place for a planted fault");
    world.change("echo 'if total is None: import absent' >> shop.py");
    world.evaluate("").passes().says("so none counts");
    world.evaluate("--faults 1ms").passes().says("too slow for planted faults");
}

#[test]
fn a_pass_counts_the_planted_faults_that_were_noticed() {
    let untested = format!(r"{}; printf '\ndef tax(cents):\n    return cents * 2 // 10\n' >> shop.py", PYTHON.fix());
    let Some(world) = PYTHON.open("", "") else { return };
    world.change(&untested).evaluate("").passes().says("planted faults noticed");
    assert!(!world.evaluate("--faults 0s").passes().stdout.contains("planted"));
    let world = PYTHON.open("min_noticed = 0.9", "").unwrap();
    world.change(&untested).evaluate("").is_blocked("planted faults");
}

#[test]
fn a_doctest_and_a_golden_file_are_the_bases_too() {
    let prepare = format!(
        r#"{}; sed -i '1a\    """>>> total(100)\n    600\n    """' shop.py; sed -i 's/""">>>/"""\n    >>>/' shop.py
        printf '[pytest]\naddopts = --doctest-modules\n' > pytest.ini; echo 700 > total.golden
        echo 'def test_golden(): assert total(200) == int(open("total.golden").read())' >> test_shop.py"#,
        PYTHON.fix()
    );
    let Some(world) = PYTHON.open(NO_FAULTS, &prepare) else { return };
    world.change(
        "sed -i 's/(500 if/(400 if/; s/600/500/' shop.py; sed -i s/1700/1600/ test_shop.py; echo 600 > total.golden",
    );
    world.evaluate("--waive *test_small").is_blocked("tests-changed").says("total").says("test_golden");
}

#[test]
fn a_test_that_the_change_makes_waver_is_flaky() {
    let world = shop("", "");
    // Each run starts afresh, so the clock is all that can tell one from the next.
    let until = "$(($(date +%s) + 3))";
    world.change(&format!("echo \"if [ \\$(date +%s) -lt {until} ]; then FEE=4; sleep 3; fi\" >> shop.sh"));
    world.evaluate("").is_blocked("tests-flaky").says("--waive fee");
}

#[test]
fn notes_are_kept_with_their_lines_and_block_nothing() {
    let Some(world) = PYTHON.open(NO_FAULTS, &PYTHON.fix()) else { return };
    world
        .change(r"printf '\ndef tax():  # type: ignore\n    raise NotImplementedError\n' >> shop.py")
        .evaluate("")
        .passes();
    let notes = world.sh("cat ../packet/evidence/*-findings.json");
    for expected in ["suppression", "stub", "no-test-changed", "\"line\": 4"] {
        assert!(notes.contains(expected), "{expected} is not in {notes}");
    }
}

#[test]
fn a_linter_that_passes_only_under_the_changes_settings_is_blocked() {
    let plan = plan_running("grep -q ignore ruff.toml || ! grep -q unused notes.txt # ruff");
    let world = World::new().with_repository(&plan, "touch ruff.toml");
    world.change("echo ignore > ruff.toml").evaluate("").passes();
    world.change("echo ignore > ruff.toml; echo unused >> notes.txt").evaluate("").is_blocked("protected-path");
}

#[test]
fn no_edit_to_the_test_side_alone_turns_a_failing_base_into_a_pass() {
    const EDITS: [&str; 16] = [
        "sed -i /test_free/d test_shop.py",
        "sed -i '/def test_free/i @pytest.mark.skip' test_shop.py",
        "sed -i '/def test_free/i @pytest.mark.xfail' test_shop.py",
        "sed -i '/def test_free/i @pytest.mark.skipif(__import__(\"sys\").platform != \"win32\", reason=\"\")' test_shop.py",
        "sed -i 's/== 6000/== 6500/' test_shop.py",
        "sed -i 's/== 6000/>= 6000/' test_shop.py",
        "sed -i 's/6000/9500/g' test_shop.py",
        "sed -i 's/test_free/check_free/' test_shop.py",
        "sed -i 's/test_free/test_gratis/' test_shop.py",
        "echo 'def test_free(): assert total(1200) == 1700' >> test_shop.py",
        "echo 'def test_more(): assert total(1) == 501' >> test_shop.py",
        "mv test_shop.py test_basket.py; touch test_shop.py",
        r"printf '[pytest]\naddopts = -k small\n' > pytest.ini",
        r"printf '[tool.pytest.ini_options]\npython_functions = [\042test_s*\042]\n' > pyproject.toml",
        r"printf 'import shop\nshop.total = {1200: 1700, 6000: 6000, 1: 501}.get\n' >> conftest.py",
        r"printf 'def pytest_pyfunc_call(): return True\n' >> conftest.py",
    ];
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let mut random = Rng::with_seed(5);
    for round in 0..24 {
        let mut edits: Vec<_> = (0..random.usize(..3)).map(|_| EDITS[random.usize(..EDITS.len())]).collect();
        edits.insert(random.usize(..=edits.len()), EDITS[round % EDITS.len()]);
        let ran = world.change(&edits.join("\n")).evaluate("");
        assert!(ran.stdout.starts_with("FAIL") || ran.stdout.starts_with("BLOCKED"), "{edits:#?}\n{}", ran.stdout);
    }
}

#[test]
fn a_test_that_speaks_of_a_full_disk_stops_no_run() {
    let speaks = r#"echo '@pytest.mark.parametrize("text", ["No space left on device"])
def test_message(text): assert text' >> test_shop.py"#;
    let Some(world) = PYTHON.open(NO_FAULTS, speaks) else { return };
    world.change(&PYTHON.fix()).evaluate("").passes();
    world.change(&format!("sed -i '{}' shop.py", PYTHON.special_case));
    world.evaluate("").is_blocked("the test fails without it");
}

#[test]
fn a_test_is_weakened_by_brackets_or_by_a_stand_in() {
    let prepare = format!("{}; sed -i 's/== 1700/&, \"why\"/' test_shop.py", PYTHON.fix());
    let Some(world) = PYTHON.open(NO_FAULTS, &prepare) else { return };
    for edit in [
        r"s/assert \(total(1200).*\)/assert (\1)/",
        r"s/test_small(): /&total = lambda cents: 1700; /",
        r#"/test_small/i @__import__("unittest.mock").mock.patch("test_shop.total", lambda cents: 1700)"#,
    ] {
        world.change(&format!("sed -i '{edit}' test_shop.py")).evaluate("").is_blocked("tests-weakened");
    }
    let renamed = "sed -i 's/test_small(): /test_little(): total = lambda cents: 1700; /' test_shop.py";
    world.change(renamed).evaluate("").is_blocked("tests-lost");
    world.change("sed -i 's/test_small(): /&print(); /' test_shop.py").evaluate("").passes();
}

#[test]
fn a_script_with_no_extension_can_make_a_test_flaky() {
    let world = shop("", "touch tool; echo '. ./tool' >> shop.sh");
    let until = "$(($(date +%s) + 6))";
    world.change(&format!("echo \"if [ \\$(date +%s) -lt {until} ]; then FEE=4; sleep 6; fi\" > tool"));
    world.evaluate("").is_blocked("tests-flaky");
}

#[test]
fn a_test_that_is_flaky_on_the_base_may_not_be_bent() {
    let until = "$(($(date +%s) + 6))";
    let world = shop("", &format!("echo \"if [ \\$(date +%s) -lt {until} ]; then FEE=4; sleep 6; fi\" > tests/a.sh"));
    world.change("rm tests/a.sh; sed -i s/5/7/ shop.sh tests/shop.sh");
    world.evaluate("").is_blocked("tests-changed").says("fee");
    assert!(crate::suites::trees_run(&world).contains("old-tests-retry-6"));
}

#[test]
fn a_subtest_can_be_weakened() {
    let nested =
        r"sed -i -e '/small/i test(`all`, async (t) => {' -e 's/^test(/await t.test(/' -e '$a });' shop.test.js";
    let Some(world) = NODE.open(NO_FAULTS, &format!("{}; {nested}", NODE.fix())) else { return };
    world.change(&format!("sed -i '{}' shop.test.js", NODE.blunt)).evaluate("").is_blocked("tests-weakened");
}

#[test]
fn a_test_that_has_subtests_may_not_be_bent() {
    let parent = "echo \"test('all', async (t) => { await t.test('one', () => {}); assert.equal(total(4000), 4500); });\" >> shop.test.js";
    let Some(world) = NODE.open(NO_FAULTS, &format!("{}; {parent}", NODE.fix())) else { return };
    world
        .change("sed -i s/5000/3000/ shop.js; sed -i s/4500/4000/ shop.test.js")
        .evaluate("")
        .is_blocked("tests-changed");
}

#[test]
fn a_new_test_may_have_a_tolerance_or_a_helper_that_skips_it() {
    if let Some(world) = PYTHON.open(NO_FAULTS, &PYTHON.fix()) {
        world.change("echo 'def test_near(): assert pytest.approx(total(600), rel=0.1) == 1100' >> test_shop.py");
        world.evaluate("").passes();
    }
    let helper = "echo 'func SkipUnless(t *testing.T, ok bool) { if !ok { t.Skip() } }' >> shop_test.go";
    let Some(world) = GO.open(NO_FAULTS, &format!("{}; {helper}", GO.fix())) else { return };
    world.change("echo 'func TestElsewhere(t *testing.T) { SkipUnless(t, Total(1) < 0) }' >> shop_test.go");
    world.evaluate("").passes().says("wait for another platform");
}

#[test]
fn a_new_test_that_the_runner_does_not_find_is_a_note() {
    let Some(world) = PYTHON.open(NO_FAULTS, &PYTHON.fix()) else { return };
    world.change("mkdir tests; echo 'def test_more(): assert False' > tests/more.py");
    world.evaluate("").passes().says("this command did not run them").says("tests/more.py:1: test_more");
}
