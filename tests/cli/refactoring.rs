//! Tests may follow a rename or a move of the code, and nothing else may hide behind one.

use crate::support::World;
use crate::support::shops::{GO, PYTHON, RUST, Shop};

/// The shop with its code repaired, and these files added or replaced.
fn with_files(shop: &Shop, files: &[(&str, &str)]) -> Option<World> {
    let write =
        |(path, text): &(&str, &str)| format!("mkdir -p $(dirname {path}); cat > {path} << 'END'\n{text}\nEND\n");
    shop.open("faults = '0s'", &format!("{}\n{}true", shop.fix(), files.iter().map(write).collect::<String>()))
}

#[test]
fn a_rename_hides_no_negation() {
    let source = "pub fn fee() -> u32 { 500 }\npub fn is_free(cents: u32) -> bool { cents >= 5000 }\n\
        #[test] fn flat() { assert_eq!(fee(), 500); }\n#[test] fn large() { assert!(is_free(6000)); }";
    let Some(world) = with_files(&RUST, &[("src/lib.rs", source)]) else { return };
    let rename = "sed -i 's/fee()/flat_fee()/' src/lib.rs";
    world.change(rename).evaluate("").passes();
    world.change(&format!("{rename}; sed -i 's/5000/9000/; s/(is_free/(!is_free/' src/lib.rs"));
    world.evaluate("").is_blocked("tests-changed").says("large");
}

#[test]
fn a_new_parameter_hides_no_other_variant_and_no_patch() {
    let code = "class Ship:\n    FREE = 1\n    PAID = 2\ndef limit(): return 5000\n\
        def shipping(cents): return Ship.FREE if cents >= limit() else Ship.PAID";
    let tests = "import shop\nfrom shop import *\ndef test_large(): assert shipping(6000) == Ship.FREE";
    let Some(world) = with_files(&PYTHON, &[("shop.py", code), ("test_shop.py", tests)]) else { return };
    let parameter = "sed -i 's/(cents)/(cents, country)/' shop.py; sed -i 's/6000/&, \"US\"/' test_shop.py";
    world.change(parameter).evaluate("").passes();
    for edit in ["s/Ship.FREE/Ship.PAID/", r#"s/(): /(monkeypatch): monkeypatch.setattr(shop, "limit", lambda: 5); /"#]
    {
        world.change(&format!("{parameter}; sed -i s/5000/9000/ shop.py; sed -i '{edit}' test_shop.py"));
        world.evaluate("").is_blocked("tests-changed");
    }
}

#[test]
fn attributes_keywords_and_the_targets_of_patches_may_be_renamed() {
    let code = "def get_fee(): return 500\nclass Cart:\n    def __init__(self, amt): self.due = amt + get_fee()";
    let tests = "from unittest.mock import patch\nfrom shop import Cart\n\
        @patch(\"shop.get_fee\", return_value=300)\ndef test_small(fee): assert Cart(amt=1200).due == 1500";
    let Some(world) = with_files(&PYTHON, &[("shop.py", code), ("test_shop.py", tests)]) else { return };
    for rename in ["s/get_fee/fetch_fee/", "s/amt/amount/", "s/due/owed/"] {
        world.change(&format!("sed -i {rename}g *.py")).evaluate("").passes();
    }
}

#[test]
fn a_go_test_follows_a_rename_in_its_message_but_not_in_its_output() {
    let tests = "package shop\nimport (\"fmt\"; \"testing\")\n\
        func TestTotal(t *testing.T) { if Total(1200) != 1700 { t.Error(\"Total(1200) is wrong\") } }\n\
        func Example() {\n\tfmt.Println(Total(6000))\n\t// Output: 6000\n}";
    let Some(world) = with_files(&GO, &[("shop_test.go", tests)]) else { return };
    world.change("sed -i s/Total/Price/g *.go").evaluate("").passes();
    world.change("sed -i 's/Total/Price/g; s/5000/9000/; s/Output: 6000/Output: 6500/' *.go");
    world.evaluate("").is_blocked("tests-changed").says("Example");
}

#[test]
fn a_package_may_move_with_its_data() {
    let tests = "package cart\nimport (\"os\"; \"testing\")\n\
        func TestSize(t *testing.T) { b, _ := os.ReadFile(\"testdata/in.txt\"); if Size(b) != 8 { t.Fail() } }";
    let code = "package cart\nfunc Size(b []byte) int { return len(b) + 2 }";
    let files = [("cart/cart.go", code), ("cart/cart_test.go", tests), ("cart/testdata/in.txt", "hello")];
    let Some(world) = with_files(&GO, &files) else { return };
    let moved = "mkdir -p internal; git mv cart internal/cart";
    world.change(moved).evaluate("").passes();
    world.change(&format!("{moved}; cd internal/cart; sed -i s/2/3/ cart.go; echo hell > testdata/in.txt"));
    world.evaluate("").is_blocked("tests-changed");
}

#[test]
fn the_examples_of_an_included_readme_are_tests() {
    let code = "#![doc = include_str!(\"../README.md\")]\npub fn total(cents: u32) -> u32 { cents + 500 }";
    let readme = "```rust\nassert_eq!(shop::total(6000), 6500);\n```";
    let Some(world) = with_files(&RUST, &[("src/lib.rs", code), ("README.md", readme)]) else { return };
    world.sh("git checkout -q main; sed -i 's/ --lib//' crosscheck.toml; commit; git checkout -q change");
    world.change("sed -i s/total/price/ README.md src/lib.rs").evaluate("").passes();
    world.change("sed -i s/500/900/ README.md src/lib.rs").evaluate("").is_blocked("tests-changed");
}

#[test]
fn a_variable_that_vanishes_excuses_no_other_text() {
    let code = "def state(n):\n    pending = n > 5\n    return \"pending\" if pending else \"paid\"";
    let tests = "from shop import state\ndef test_state():\n    want = \"pending\"\n    assert state(9) == want";
    let Some(world) = with_files(&PYTHON, &[("shop.py", code), ("test_shop.py", tests)]) else { return };
    world.change("echo 'def state(n): return \"paid\"' > shop.py; sed -i s/pending/paid/ test_shop.py");
    world.evaluate("").is_blocked("tests-changed");
}

#[test]
fn a_method_may_be_renamed_though_another_class_has_its_name() {
    let code = "class Cart:\n    def total(self): return 5\nclass Bill:\n    def total(self): return 6";
    let tests = "from shop import Cart\ndef test_cart(): assert Cart().total() == 5";
    let Some(world) = with_files(&PYTHON, &[("shop.py", code), ("test_shop.py", tests)]) else { return };
    world.change("sed -i 2s/total/subtotal/ shop.py test_shop.py").evaluate("").passes();
}

#[test]
fn a_data_file_that_moves_alone_is_an_edit() {
    let tests = "import glob\nfrom shop import accepts\n\
        def test_valid(): assert all(accepts(open(name).read()) for name in glob.glob('tests/valid/*'))";
    let data = [("tests/valid/a", "1"), ("tests/valid/b", "-1"), ("tests/invalid/c", "x")];
    let files =
        [&[("shop.py", "def accepts(text): return text[0] != 'x'"), ("test_shop.py", tests)][..], &data].concat();
    let Some(world) = with_files(&PYTHON, &files) else { return };
    world.change("git mv tests/valid/b tests/invalid; sed -i \"s/accepts/allows/g; s/!= 'x'/== '1'/\" *.py");
    world.evaluate("").is_blocked("tests-changed");
}
