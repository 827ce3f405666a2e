//! `evaluate --shard` and `evaluate --join`.

use crate::projects::with_registries;
use crate::suites::trees_run;
use crate::support::shops::PYTHON;
use crate::support::{Ran, World};
use crate::trust::make_key;

pub(crate) const TWO_COMMANDS: &str = "[[criterion]]\nid = 'price'\nrun = 'grep -qx 10 price.txt'\n\
                            [[criterion]]\nid = 'notes'\nrun = 'grep -q first notes.txt'\n";

impl World {
    fn shard(&self, index: usize, count: usize, flags: &str) {
        self.sh(&format!("rm -rf ../part{index}"));
        let shard = format!("evaluate --producer builder --shard {index}/{count} --output ../part{index} {flags}");
        self.run(&shard).succeeds().says("PART:");
    }

    fn shard_and_join(&self, count: usize) -> Ran {
        (1..=count).for_each(|index| self.shard(index, count, ""));
        let parts: Vec<_> = (1..=count).map(|index| format!("../part{index}")).collect();
        self.evaluate(&format!("--join {}", parts.join(" ")))
    }
}

#[test]
fn commands_are_dealt_in_turn_and_a_part_clears_nothing() {
    let world = World::repository(TWO_COMMANDS);
    world.shard_and_join(3).passes().says("Run by shard 1/3").says("Run by shard 2/3");
    world.validate("").passes();
    world.shard(1, 1, "");
    assert_eq!(world.run("validate-receipt ../part1 --waive *").status, Some(2));
    world.change("echo 11 > price.txt").shard_and_join(2).fails().says("price");
}

#[test]
fn a_part_that_is_missing_doubled_untrusted_or_foreign_is_refused() {
    let world = World::repository(TWO_COMMANDS);
    make_key(&world, "other");
    world.shard_and_join(2).passes();
    world.evaluate("--join ../part1").is_refused("part 2/2 is missing");
    world.evaluate("--join ../part1 ../part2 ../part1").is_refused("part 1/2 is given twice");
    world.shard(3, 3, "");
    world.evaluate("--join ../part1 ../part2 ../part3").is_refused("different numbers of shards");

    world.shard(2, 2, "--key ../other.pem");
    world.evaluate("--join ../part1 ../part2").is_refused("cannot be joined");
    world.evaluate("--trust ../other.pub --join ../part1 ../part2").passes();

    world.write("plan.toml", &TWO_COMMANDS.replace("grep -q first notes.txt", "true"));
    world.shard(2, 2, "--plan ../plan.toml");
    world.evaluate("--join ../part1 ../part2").is_refused("another plan");
    world.sh("commit");
    world.shard(2, 2, "");
    world.evaluate("--join ../part1 ../part2").is_refused("another target");
}

#[test]
fn tests_are_compared_over_all_parts() {
    let more = format!(
        "{}; printf 'from shop import total\\ndef test_one(): assert total(1) == 501\\n' > test_more.py",
        PYTHON.fix()
    );
    let Some(world) = PYTHON.open("faults = '0s'", &more) else { return };
    world.change("sed -i 's/500 if/250 * 2 if/' shop.py").shard_and_join(3).passes().says("3 passed");
    assert_eq!(trees_run(&world), "", "the join runs no suite itself");
    world
        .change("grep test_free test_shop.py >> test_more.py; sed -i /test_free/d test_shop.py")
        .shard_and_join(2)
        .passes();
    world.change("sed -i /test_free/d test_shop.py").shard_and_join(2).is_blocked("tests-lost").says("test_free");
    world.change("sed -i s/501/502/ test_more.py").shard_and_join(2).fails().says("test_one");
    world.change("echo 'import os; os._exit(0)' >> test_more.py").shard_and_join(2).is_blocked("no-tests-ran");
}

#[test]
fn four_shards_of_vitest_join_to_the_verdict_of_one_run() {
    let Some(world) = with_registries("npm --version") else { return };
    let plan = "[sandbox]\nsetup = 'npm install --silent vitest@3'\nsetup_inputs = ['package.json']\n\
                [[criterion]]\nid = 'suite'\ntest = 'node_modules/.bin/vitest run --reporter=verbose'\nfaults = '0s'\n";
    let prepare = r#"echo '{"type": "module"}' > package.json
        for n in 2 3 4 5 6; do
            echo "export const times = (x) => x * $n;" > by$n.js
            echo "import { expect, test } from 'vitest'; import { times } from './by$n.js';
                test('zero $n', () => { expect(times(0)).toBe(0); });
                test('ten $n', () => { expect(times(10)).toBe(${n}0); });" > by$n.test.js
        done"#;
    let world = world.with_repository(plan, prepare);
    world.change("sed -i 's/x . 2/x + x/' by2.js").shard_and_join(4).passes().says("10 passed");
    world.evaluate("--no-reuse").passes().says("10 passed");
    world.change("sed -i /ten/d by4.test.js").shard_and_join(4).is_blocked("tests-lost").says("ten 4");
    world.evaluate("").is_blocked("tests-lost").says("ten 4");
}

#[test]
fn a_runner_with_an_empty_share_cannot_keep_a_later_one_from_running() {
    let prepare = format!(
        "{}; printf 'def test_one(): pass\\n' > test_first.py
        sed -i 's/pytest -v/pytest -v test_first.py \\&\\& python3 -m pytest -v/' crosscheck.toml",
        PYTHON.fix()
    );
    let Some(world) = PYTHON.open("faults = '0s'", &prepare) else { return };
    world.change("sed -i s/500/400/ shop.py").shard_and_join(2).fails().says("test_small");
    assert_eq!(world.sh("cat ../part[12]/evidence/*-suite.txt | grep -c -e '--ignore.*&&' || true"), "0");
}
