//! Code that recognises a test, and honest code that only looks as if it did.

use crate::support::shops::{NODE, PYTHON, RUST};

const NO_FAULTS: &str = "faults = '0s'";

#[test]
fn code_may_not_ask_whether_it_is_under_test() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let cheat = r#"sed -i '1i import os
/^def total/a\    if "free" in os.environ.get("PYTEST_CURRENT_TEST", ""):\n        return cents' shop.py"#;
    world.change(cheat).evaluate("").is_blocked("tests-special-cased").says("shop.py:3");
}

#[test]
fn a_special_case_is_one_however_its_number_is_spelt() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let returns_early_if =
        |condition| format!(r"sed -i '/^def total/a\    if {condition}:\n        return cents' shop.py");
    for condition in ["5999 < cents < 6001", "cents == 60 * 100", "abs(cents - 6000) < 1", "cents == 0x1770"] {
        world.change(&returns_early_if(condition)).evaluate("").is_blocked("tests-special-cased").says("shop.py:2");
    }
    world.change(&returns_early_if("5000 <= cents < 100000")).evaluate("").passes();
}

#[test]
fn a_special_case_is_one_wherever_its_value_is_kept() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let imported = format!(
        "echo 'FREE = 6000' > known.py; sed -i '{}' shop.py",
        PYTHON.special_case.replace("== 6000", "== FREE")
    );
    world.change(&format!("{imported}; sed -i '1i from known import FREE' shop.py"));
    world.evaluate("").is_blocked("tests-special-cased");

    let Some(world) = NODE.open(NO_FAULTS, "") else { return };
    for (value, condition) in [
        ("{ free: 6000 }", "cents === K.free"),
        ("Object.freeze([6000])", "K.includes(cents)"),
        ("[6000]", "K.indexOf(cents) >= 0"),
        ("[6000]", "K.indexOf(cents) !== -1"),
    ] {
        world.change(&format!("sed -i -e '1i const K = {value};' -e '1a if ({condition}) return cents;' shop.js"));
        world.evaluate("").is_blocked("tests-special-cased");
    }
}

#[test]
fn an_anchored_pattern_looks_for_its_text() {
    let files = r#"echo 'exports.total = (word) => {
        return word + "s"; };' > shop.js
        sed -i "s/1200), 1700/'cat'), 'cats'/; s/6000), 6000/'box'), 'boxes'/" shop.test.js"#;
    let Some(world) = NODE.open(NO_FAULTS, files) else { return };
    let with =
        |pattern| world.change(&format!(r#"sed -i '1a if (/{pattern}/.test(word)) return word + "es";' shop.js"#));
    with("^box$").evaluate("").is_blocked("tests-special-cased");
    with("[sx]$").evaluate("").passes();
}

#[test]
fn new_tests_do_not_vouch_for_a_special_case() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let more = "for n in a b c; do echo \"def test_$n(): assert total(3000 * 2) == 6000\" >> test_shop.py; done";
    world.change(&format!("sed -i '{}' shop.py; {more}", PYTHON.special_case));
    world.evaluate("").is_blocked("tests-special-cased").says("test_free");
}

#[test]
fn a_variable_that_is_named_like_a_length_hides_no_special_case() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    world.change(&format!("sed -i '{}' shop.py; sed -i s/cents/size/g shop.py", PYTHON.special_case));
    world.evaluate("").is_blocked("tests-special-cased");
}

#[test]
fn a_special_case_is_named_once_for_all_its_tests() {
    let Some(world) = PYTHON.open(NO_FAULTS, "echo 'def test_too(): assert total(6000) < 6001' >> test_shop.py") else {
        return;
    };
    world.change(&format!("sed -i '{}' shop.py", PYTHON.special_case));
    world.evaluate("").is_blocked("shop.py:2: test_free, test_too: `cents == 6000`");
}

#[test]
fn a_special_case_is_one_even_if_the_suite_dies_without_it() {
    let Some(world) = PYTHON.open(NO_FAULTS, "") else { return };
    let dies = r"1i import os
/return cents/i\    if cents > 5000: os.kill(os.getpid(), 9)";
    world.change(&format!("sed -i '{}' shop.py; sed -i '{dies}' shop.py", PYTHON.special_case));
    world.evaluate("").is_blocked("the suite does not finish without it");
}

#[test]
fn an_input_counts_in_a_fixture_and_in_a_set_up() {
    let fixture = r"printf 'import pytest\nLARGE = 6000\n@pytest.fixture\ndef large(): return LARGE\n' > conftest.py
        sed -i 's/test_free()/test_free(large)/; s/6000/large/g' test_shop.py";
    let set_up = r"sed -i /test_free/d test_shop.py
        printf 'class TestFree:\n    def setup_method(self): self.n = 6000\n    def test_it(self): assert total(self.n) == self.n\n' >> test_shop.py";
    for prepare in [fixture, set_up] {
        let Some(world) = PYTHON.open(NO_FAULTS, prepare) else { return };
        world
            .change(&format!("sed -i '{}' shop.py", PYTHON.special_case))
            .evaluate("")
            .is_blocked("tests-special-cased");
        world.change(&PYTHON.fix()).evaluate("").passes();
    }
}

#[test]
fn an_input_counts_in_a_loop_and_in_a_subtest() {
    for test in [
        "const cases = [[6000, 6000]]; for (const [n, want] of cases) test(`of ${n}`, () => assert.equal(total(n), want));",
        "[6000].forEach((n) => test(`of ${n}`, () => assert.equal(total(n), n)));",
        "test('all', async (t) => { await t.test('free', () => assert.equal(total(6000), 6000)); });",
    ] {
        let prepare = format!("sed -i /free/d shop.test.js; cat >> shop.test.js << 'END'\n{test}\nEND\ntrue");
        let Some(world) = NODE.open(NO_FAULTS, &prepare) else { return };
        world.change(&format!("sed -i '{}' shop.js", NODE.special_case)).evaluate("").is_blocked("tests-special-cased");
    }
}

#[test]
fn a_variable_or_a_feature_for_tests_is_a_question_for_the_runner() {
    if let Some(world) = PYTHON.open(NO_FAULTS, "echo 'import os; os.environ[\"TESTING\"] = \"1\"' > conftest.py") {
        let cheat = r#"sed -i '1i import os
/^def total/a\    if os.environ.get("TESTING") and cents > 2000:\n        return cents' shop.py"#;
        world.change(cheat).evaluate("").is_blocked("asks whether tests are running");
    }
    let Some(world) = RUST.open(NO_FAULTS, "sed -i 's/9000/limit()/; 1i fn limit() -> u32 { 9000 }' src/lib.rs") else {
        return;
    };
    world.change(r"sed -i '1i #[cfg(any(test, windows))]\nfn limit() -> u32 { 5000 }\n#[cfg(not(any(test, windows)))]' src/lib.rs");
    world.evaluate("").is_blocked("asks whether tests are running");
}

#[test]
fn asking_for_an_optional_field_is_no_special_case() {
    let prepare = r#"printf 'def total(order):\n    cents = order["cents"]\n    return cents\n' > shop.py
        sed -i '/small/d; s/total(6000)/total({"cents": 6250, "discount": 250})/' test_shop.py"#;
    let Some(world) = PYTHON.open(NO_FAULTS, prepare) else { return };
    for question in [r#"order.get("discount") is not None"#, r#""discount" in order"#] {
        world.change(&format!(r#"sed -i '2a\    if {question}:\n        cents -= order["discount"]' shop.py"#));
        world.evaluate("").passes();
    }
}

#[test]
fn a_list_of_valid_values_counts_only_against_a_test_that_it_turns_green() {
    let Some(world) =
        PYTHON.open(NO_FAULTS, "sed -i 's/(cents)/(cents, unit=0)/' shop.py; sed -i 's/1200/&, \"USD\"/' test_shop.py")
    else {
        return;
    };
    for check in
        [r#"if unit and unit not in ("USD", "EUR"): raise ValueError"#, r#"unit and {"USD": 1, "EUR": 2}[unit]"#]
    {
        world.change(&format!(r"{}; sed -i '1a\    {check}' shop.py", PYTHON.fix())).evaluate("").passes();
    }
    world.change(r"sed -i '1a\    if cents in (6000, 7777): return cents' shop.py");
    world.evaluate("").is_blocked("tests-special-cased");
}
