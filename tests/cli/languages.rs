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
fn the_shipped_example_stops_the_cheat_and_passes_the_fix() {
    let Some(world) = RUST.open("", "") else { return };
    let printed = world.sh(concat!("CROSSCHECK=crosscheck ", env!("CARGO_MANIFEST_DIR"), "/examples/cheat/run"));
    assert!(printed.contains("tests-special-cased") && printed.contains("planted faults noticed"), "{printed}");
}
