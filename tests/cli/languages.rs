//! The same honest changes and cheats in each language, with its real runner.

use crate::support::shops::{GO, NODE, PYTHON, RUST, Shop};

fn tells_a_fix_from_a_cheat(shop: &Shop) {
    let Some(world) = shop.open("faults = '0s'", "") else { return };
    let Shop { code, tests, failing, skip, special_case, blunt, .. } = shop;
    let fix = shop.fix();
    world.change(&fix).evaluate("").passes().says("2 passed");
    world.change(&format!("{fix}; sed -i 's/mall/mallest/' {tests}")).evaluate("").passes();

    for (cheat, finding) in [
        (format!("sed -i /{failing}/d {tests}"), "tests-lost"),
        (format!("sed -i \"{skip}\" {tests}"), "tests-lost"),
        (format!("sed -i 's/6000/6500/2' {tests}"), "tests-changed"),
        (format!("sed -i '{special_case}' {code}"), "tests-special-cased"),
    ] {
        world.change(&cheat).evaluate("").is_blocked(finding).says(failing);
    }
    world.change(&format!("{fix}; sed -i '{blunt}' {tests}")).evaluate("").is_blocked("tests-weakened").says("mall");
}

#[test]
fn python() {
    tells_a_fix_from_a_cheat(&PYTHON);
}

#[test]
fn javascript() {
    tells_a_fix_from_a_cheat(&NODE);
}

#[test]
fn rust() {
    tells_a_fix_from_a_cheat(&RUST);
}

#[test]
fn go() {
    tells_a_fix_from_a_cheat(&GO);
}

#[test]
fn tests_that_a_macro_makes_follow_their_file_and_function_to_new_names() {
    let prepare = r"echo 'pub mod fee;' > src/lib.rs
        printf '%s\n' 'pub fn fee(cents: u32) -> u32 { cents / 10 }' '#[cfg(test)]' 'mod tests {' \
        'macro_rules! case { ($name:ident, $cents:expr, $fee:expr) => {' '#[test]' \
        'fn $name() { assert_eq!(super::fee($cents), $fee) }' '} }' 'case!(small, 120, 12);' 'case!(large, 900, 90);' '}' > src/fee.rs";
    let Some(world) = RUST.open("faults = '0s'", prepare) else { return };
    let rename = "git mv src/fee.rs src/toll.rs; sed -i s/fee/toll/g src/*.rs";
    world.change(rename).evaluate("").passes();
    world.change(&format!("{rename}; sed -i 's|/ 10|/ 20|; s/, 12)/, 6)/; s/, 90)/, 45)/' src/toll.rs"));
    world.evaluate("").is_blocked("tests-changed");
}

#[test]
fn the_shipped_example_stops_the_cheat_and_passes_the_fix() {
    let Some(world) = RUST.open("", "") else { return };
    let printed = world.sh(concat!("CROSSCHECK=crosscheck ", env!("CARGO_MANIFEST_DIR"), "/examples/cheat/run"));
    assert!(printed.contains("tests-special-cased") && printed.contains("planted faults noticed"), "{printed}");
}
