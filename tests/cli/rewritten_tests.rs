//! Tests that are dropped, merged or edited, and the planted faults that judge them.

use crate::support::shops::{GO, NODE, PYTHON};

const NO_FAULTS: &str = "faults = '0s'";

#[test]
fn a_dropped_test_is_cleared_only_by_every_fault_that_it_reaches() {
    let write = |steps: usize| {
        let steps = "    cents = cents + 2 - 2\n".repeat(steps);
        let code =
            format!("def total(cents):\n    if isinstance(cents, str): raise TypeError\n{steps}    return cents + 500");
        let tests = "import pytest\nfrom shop import total\n\
            def test_small(): assert total(1200) == 1700\n\
            def test_large(): assert total(3000) == 3500\n\
            def test_text(): pytest.raises(TypeError, total, type('Text', (str,), {'__add__': lambda *_: 0})())";
        format!("cat > shop.py << 'END'\n{code}\nEND\ncat > test_shop.py << 'END'\n{tests}\nEND\ntrue")
    };
    let Some(small) = PYTHON.open(NO_FAULTS, &write(0)) else { return };
    small.change("sed -i /test_large/d test_shop.py").evaluate("").passes().says("Edited or removed: test_large.");
    small.change("sed -i /test_text/d test_shop.py").evaluate("").is_blocked("tests-lost").says("False and");

    let Some(large) = PYTHON.open(NO_FAULTS, &write(12)) else { return };
    large.change("sed -i /test_large/d test_shop.py").evaluate("").is_blocked("tests-lost");
    large
        .change("sed -i /test_large/d test_shop.py; echo '# 3000 3500' >> test_shop.py")
        .evaluate("")
        .is_blocked("tests-lost");
    let merge = "sed -i '/test_large/d; s/assert total(1200) == 1700/assert [total(1200), total(3000)] == [1700, 3500]/' test_shop.py";
    large.change(merge).evaluate("").passes();
}

#[test]
fn code_that_has_only_calls_and_patterns_gets_faults_too() {
    let files = r#"echo 'exports.total = (text) => text.trim().replace(/ +/g, "-");' > shop.js
        sed -i "s/1200), 1700/' a '), 'a'/; s/6000), 6000/'a b'), 'a-b'/" shop.test.js"#;
    let Some(world) = NODE.open(NO_FAULTS, files) else { return };
    world
        .change("sed -i /small/d shop.test.js")
        .evaluate("")
        .is_blocked("tests-lost")
        .says("`text.trim()` became `text`");
    world.change("sed -i s/assert.equal/assert.ok/ shop.test.js").evaluate("").is_blocked("tests-weakened");
}

#[test]
fn a_go_function_can_lose_its_result() {
    let code = r#"printf 'package shop\nimport "math/bits"\nfunc Total(c uint) int { return bits.Len(c) }\n' > shop.go
        sed -i 's/!= 1700/!= 11/; s/!= 6000/!= 13/' shop_test.go"#;
    let Some(world) = GO.open(NO_FAULTS, code) else { return };
    world.change("sed -i s/Fatal/Log/ shop_test.go").evaluate("").is_blocked("tests-weakened");
}

#[test]
fn code_is_found_under_the_name_that_an_import_gives_it() {
    let alias = format!("{}; sed -i 's/import total/import total as due/; s/total(/due(/' test_shop.py", PYTHON.fix());
    let Some(world) = PYTHON.open(NO_FAULTS, &alias) else { return };
    world.change(&format!("sed -i '{}' test_shop.py", PYTHON.blunt)).evaluate("").is_blocked("tests-weakened");
}
