//! Kept build products must never change a verdict.

use fastrand::Rng;

use crate::sandbox::backends;
use crate::support::World;
use crate::support::shops::{GO, PYTHON, RUST, Shop};

const NO_FAULTS: &str = "faults = '0s'";

#[test]
fn a_file_that_is_changed_back_or_keeps_its_size_and_time_is_built_again() {
    for (shop, backend) in
        [&RUST, &PYTHON, &GO].into_iter().flat_map(|shop| backends().map(move |backend| (shop, backend)))
    {
        let Some(world) = shop.open(NO_FAULTS, &shop.fix()) else { continue };
        let with_limit = |limit| format!("sed -i s/5000/{limit}/ {0}; touch -d 2020-01-01 {0}", shop.code);
        world.change(&with_limit(4000)).evaluate(backend).passes();
        world.change(&with_limit(9000)).evaluate(backend).fails();
        world.change(&with_limit(5000)).evaluate(backend).passes();
        world.change(&with_limit(9000)).evaluate(backend).fails();
    }
}

#[test]
fn a_source_that_is_deleted_or_renamed_is_missed() {
    let split =
        r"echo 'pub const FEE: u32 = 500;' > src/fee.rs; sed -i 's/{ 500 }/{ fee::FEE }/; 1i mod fee;' src/lib.rs";
    for (shop, prepare, file) in [(&RUST, split, "src/fee.rs"), (&PYTHON, "", "shop.py")] {
        let Some(world) = shop.open(NO_FAULTS, &format!("{}; {prepare}", shop.fix())) else { continue };
        for change in [format!("rm {file}"), format!("mv {file} {file}.old")] {
            world.change("").evaluate("").passes();
            world.change(&change).evaluate("").fails();
        }
    }
}

#[test]
fn what_a_build_script_generates_is_generated_again() {
    let script = r#"fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        std::fs::copy("fee.txt", std::env::var("OUT_DIR").unwrap() + "/fee").unwrap();
    }"#;
    let prepare = format!(
        r#"{}; echo 500 > fee.txt; echo '{script}' > build.rs
        sed -i 's|{{ 500 }}|{{ include!(concat!(env!("OUT_DIR"), "/fee")) }}|' src/lib.rs"#,
        RUST.fix()
    );
    let Some(world) = RUST.open(NO_FAULTS, &prepare) else { return };
    world.evaluate("").passes();
    world.change("echo 400 > fee.txt").evaluate("").fails();
}

#[test]
fn what_a_change_writes_into_its_build_folder_misleads_no_later_run() {
    let Some(world) = RUST.open(NO_FAULTS, &RUST.fix()) else { return };
    world.write(
        "plant.rs",
        r#"#[test] fn plant() {
            let script = "find target -type f -exec touch -d tomorrow {} +; echo planted > target/debug/left";
            assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());
        }"#,
    );
    world.change("cat ../plant.rs >> src/lib.rs").evaluate("").passes();
    world.change("sed -i s/5000/9000/ src/lib.rs").evaluate("").fails();
    let looks = r#"echo '#[test] fn clean() { assert!(std::fs::read("target/debug/left").is_err()); }' >> src/lib.rs"#;
    world.change(looks).evaluate("").passes();
}

#[test]
fn another_toolchain_builds_again() {
    let mut world = World::new();
    world.write_script(
        "kit/bin/cargo",
        "mkdir -p target/debug/deps; test -e target/debug/deps/a.rlib || echo 10 > target/debug/deps/a.rlib",
    );
    world.set("PATH", &format!("{{dir}}/kit/bin:{}", std::env::var("PATH").unwrap()));
    let world = world
        .with_repository(&crate::support::plan_running("cargo build && cmp price.txt target/debug/deps/a.rlib"), "");
    world.evaluate("").passes();
    world.sh("sed -i s/10/eleven/ ../kit/bin/cargo");
    world.change("echo again >> notes.txt").evaluate("").fails();
}

fn agrees_with_a_cold_run(shop: &Shop, seed: u64) {
    let Some(world) = shop.open(NO_FAULTS, &shop.fix()) else { return };
    let (mut random, Shop { code, tests, failing, .. }) = (Rng::with_seed(seed), shop);
    for _ in 0..8 {
        let edit = match random.u8(..8) {
            0 => format!("git checkout -q main -- {code} {tests}"),
            1 => format!("sed -i /{failing}/d {tests}"),
            2 => "git branch -f main HEAD".into(),
            _ => format!("sed -i -E 's/< [0-9]000/< {}000/' {code}", random.u8(1..9)),
        };
        world.sh(&format!("{edit}; touch -d 2020-01-01 {code}; commit"));
        let warm = (world.evaluate("").status, world.problems("criterion_id"));
        let mut cold = world.crosscheck("evaluate --producer builder --no-reuse --output ../cold");
        let status = cold.env("XDG_CACHE_HOME", world.path("cold-cache")).output().unwrap().status.code();
        world.sh("rm -rf ../packet ../cold-cache; mv ../cold ../packet");
        assert_eq!(warm, (status, world.problems("criterion_id")), "after {edit}");
    }
}

#[test]
fn warm_and_cold_verdicts_agree_over_random_edits() {
    agrees_with_a_cold_run(&RUST, 3);
    agrees_with_a_cold_run(&PYTHON, 4);
}
