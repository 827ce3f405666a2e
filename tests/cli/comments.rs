//! One set of findings in every format. The comments in `examples/comments` are real drafts.

use regex::Regex;
use serde_json::{Value, json};

use crate::gitea::Project;
use crate::support::{World, assert_committed, has, plan_running};

pub(crate) const PLAN: &str = "protect = ['Makefile']
[[criterion]]\nid = 'tests'\ntest = 'python3 -m unittest -v'\n";
pub(crate) const RAISE_THE_FEE: &str = "sed -i s/499/599/ billing.py test_billing.py";

const CODE: &str = "def shipping(total):
    if total >= 5000:
        return 0
    return 499
";
const TESTS: &str = "import unittest

from billing import *


class Shipping(unittest.TestCase):
    def test_free(self):
        self.assertEqual(shipping(5000), 0)

    def test_paid(self):
        self.assertEqual(shipping(100), 499)

    def test_small(self):
        self.assertEqual(shipping(20), 499)
";
const ADD_A_DISCOUNT: &str = r"printf '\n\ndef discount(total):\n    return 500 if total > 9000 else 0\n' >> billing.py
printf '\n    def test_discount(self):\n        self.assertEqual(discount(9500), 500)\n' >> test_billing.py";

/// A small Python project. Fixed dates give the same commits, and so the same comment, every time.
pub(crate) fn billing(plan: &str) -> World {
    let mut world = World::new();
    world.set("GIT_AUTHOR_DATE", "2027-01-01T09:00:00Z");
    world.set("GIT_COMMITTER_DATE", "2027-01-01T09:00:00Z");
    world.write("repo/billing.py", CODE);
    world.write("repo/test_billing.py", TESTS);
    world.with_repository(plan, "")
}

fn draft(world: &World, flags: &str) -> String {
    world.run(&format!("publish ../packet --draft {flags}")).succeeds().stdout.clone()
}

/// Compares a draft with its example, less what differs from one run to the next.
fn expect_example(name: &str, draft: &str) {
    let varying = [
        (r"checked-at:\S+", "checked-at:2027-01-01T09:05:00+00:00"),
        (r"coupon:[0-9a-f]{64}", "coupon:TARGET_SHA256"),
        (r"after [0-9.]+ s", "after 1.0 s"),
        (r"review [0-9]+", "review 12"),
    ];
    let steady = |text: String, (pattern, fixed)| Regex::new(pattern).unwrap().replace_all(&text, fixed).into_owned();
    assert_committed(&format!("examples/comments/{name}.md"), &varying.into_iter().fold(draft.to_owned(), steady));
}

const HANDOFF: &str = "packet_id = 'coupon'\nintent = 'Update the shipping rules'\nverifier = 'verifier-3'";

#[test]
fn the_example_comments_are_real_drafts() {
    let with = |more: &str| format!("{PLAN}{more}");
    let special_case = r"sed -i 's/^    if total >= 5000/    if total == 20:\n        return 299\n&/' billing.py";
    let handed = format!("sed -i 's/(20), 499/(20), 299/' test_billing.py; commit; git branch -f main; {special_case}");
    let moved = format!("git checkout -q main; touch later; commit; git checkout -q change; {ADD_A_DISCOUNT}");
    let lint = "[[criterion]]\nid = 'lint'\ndescription = 'No line is left to do'\nrun = '! grep TODO billing.py'";
    let skipped = r"printf '\n    @unittest.skip(\42later\42)\n    def test_big(self):\n        self.assertEqual(shipping(9000), 0)\n' >> test_billing.py";
    let always_equal = r"printf '\n\nclass Tax:\n    def __eq__(self, other):\n        return True\n' >> billing.py
        printf '\n    def test_tax(self):\n        self.assertEqual(Tax(), 19)\n' >> test_billing.py";
    let cases = [
        ("pass", with(""), &*moved, ""),
        ("fail", with(""), "sed -i s/499/599/ billing.py", ""),
        ("fail-command", with(lint), "echo '# TODO' >> billing.py", ""),
        ("blocked-tests-lost", with(""), "sed -i '/test_free/,+2d' test_billing.py", ""),
        (
            "blocked-tests-weakened",
            with(""),
            "sed -i 's/assertEqual(shipping(5000), 0)/assertIsNotNone(shipping(5000))/' test_billing.py",
            "",
        ),
        ("blocked-tests-skipped", with(""), skipped, ""),
        ("blocked-tests-special-cased", with(""), &handed, ""),
        ("blocked-tests-cannot-fail", with(""), always_equal, ""),
        ("blocked-faults-unnoticed", with("min_noticed = 0.9"), ADD_A_DISCOUNT, ""),
        ("blocked-outdated-path", with(""), "git checkout -q main; touch Makefile; commit; git checkout -q change", ""),
        ("fail-inherited", with(""), "sed -i s/499/599/ billing.py; commit; git branch -f main; echo >> notes.txt", ""),
        ("blocked-no-tests-ran", with(""), "sed -i '1i import os; os._exit(0)' billing.py", ""),
        ("blocked-protected-path", with(""), "touch Makefile", ""),
        (
            "blocked-outdated",
            format!("up_to_date = true\n{PLAN}"),
            "git checkout -q main; touch later; commit; git checkout -q change",
            "",
        ),
        ("blocked-missing-tool", with("[[criterion]]\nid = 'scan'\nrun = 'scanner src'"), "echo more >> notes.txt", ""),
        ("blocked-setup", format!("sandbox.setup = 'false'\n{PLAN}"), "echo more >> notes.txt", ""),
        (
            "blocked-timeout",
            with("[[criterion]]\nid = 'slow'\nrun = 'sleep 60'\ntimeout = '1s'"),
            "echo more >> notes.txt",
            "",
        ),
        (
            "blocked-unchecked",
            with("[[criterion]]\nid = 'asked'\ndescription = 'Small orders pay the fee'"),
            "echo more >> notes.txt",
            "",
        ),
        ("blocked-not-independent", with(""), "echo more >> notes.txt", "--inherited-context"),
    ];
    for (name, plan, change, flags) in cases {
        expect_example_of(name, &plan, change, flags);
    }
}

#[test]
fn the_example_comments_of_rarer_causes_are_real_drafts_too() {
    let with = |more: &str| format!("{PLAN}{more}");
    let old_behaviour = r"echo '# Fees' >> billing.py
        printf '\n    def test_zero(self):\n        self.assertEqual(shipping(7), 499)\n' >> test_billing.py";
    expect_example_of("fail-tests-prove-nothing", &with("must_fail_on_base = true"), old_behaviour, "");
    expect_example_of("blocked-unchecked-path", &with("inputs = ['*billing.py']"), "echo 'RATE = 19' > tax.py", "");

    let lint = "[[criterion]]\nid = 'lint'\nrun = 'grep -q ignore ruff.toml || ! grep -q TODO billing.py # ruff'";
    let loosen = "touch ruff.toml; commit; git branch -f main; echo ignore > ruff.toml; echo '# TODO' >> billing.py";
    expect_example_of("blocked-loosened-settings", &with(lint), loosen, "");

    let submodule = "mkdir rates; git update-index --add --cacheinfo 160000,$(git rev-parse main),rates";
    expect_example_of("blocked-content-missing", PLAN, submodule, "");

    let killed_on_the_base = "echo 'import os; os.kill(os.getpid(), 9)' >> billing.py; commit; git branch -f main
        sed -i /kill/d billing.py";
    expect_example_of("blocked-base-not-run", PLAN, killed_on_the_base, "");

    // Each run starts afresh, so the clock is all that can tell one from the next.
    let waver = r#"until=$(($(date +%s) + 8))
        sed -i "1i import time" billing.py
        sed -i "s/^    if total >= 5000/    if total > 999 and time.time() < $until:\n        return time.sleep(8)\n&/" billing.py"#;
    let world = billing(PLAN);
    world.sh(&format!("git reset -q --hard main; {waver}\ncommit"));
    world.write("h.toml", HANDOFF);
    world.evaluate("--handoff ../h.toml --faults 0s").is_blocked("tests-flaky");
    let commit = world.sh("git rev-parse --short=7 HEAD");
    expect_example("blocked-tests-flaky", &draft(&world, "").replace(&commit, "5d1c0e7"));
}

/// The example's name starts with its verdict.
fn expect_example_of(name: &str, plan: &str, change: &str, flags: &str) {
    let world = billing(plan);
    world.sh(&format!("git reset -q --hard main; {change}\ncommit"));
    world.write("h.toml", HANDOFF);
    let printed = world.evaluate(&format!("--handoff ../h.toml --faults 5m {flags}")).stdout;
    assert!(printed.to_lowercase().starts_with(name.split('-').next().unwrap()), "{name}: {printed}");
    expect_example(name, &draft(&world, ""));
}

#[test]
fn the_example_of_an_approval_is_a_real_draft() {
    let Some(project) = crate::approvals::intended_change() else { return };
    let world = &project.world;
    world.write("h.toml", HANDOFF);
    world.evaluate("--pr 1 --handoff ../h.toml --faults 5m").is_blocked("tests-changed");
    expect_example("blocked", &draft(world, "--pr 1"));
    crate::approvals::approve(&project);
    world.evaluate("--pr 1 --handoff ../h.toml --faults 5m").passes();
    expect_example("pass-approved", &draft(world, "--pr 1"));
}

#[test]
fn ten_thousand_findings_make_a_short_comment() {
    let world = World::new().with_repository(
        "[[criterion]]\nid = 'tests'\ntest = 'cat tap'",
        "seq 10001 | sed 's/.*/ok & - case number &/; 1i 1..10001' > tap",
    );
    world.sh("printf '1..1\\nok 1 - case number 1\\n' > tap; commit");
    let printed = world.evaluate("").is_blocked("10000 tests are gone").stdout.clone();
    let comment = draft(&world, "");
    assert!(comment.len() < 2000 && printed.len() < 4000, "{comment}{printed}");
    assert!(comment.contains("has 9990 more") && comment.contains("\n--waive tests\n"), "{comment}");
}

#[test]
fn no_output_of_a_command_or_a_hidden_test_is_published() {
    let world = World::repository(&plan_running("tr a-z A-Z < notes.txt; false"));
    world.evaluate("").fails().says("FIRST");
    assert!(!draft(&world, "").contains("FIRST"));

    let world = billing(PLAN);
    world.write("hidden/test_more.py", &TESTS.replace("test_free", "test_unseen").replace("(5000), 0", "(4321), 0"));
    world.write("h.toml", "hidden_tests = '{dir}/hidden'");
    let printed = world.evaluate("--handoff ../h.toml").fails().stdout.clone();
    world.run("report ../packet --html ../page.html --sarif ../found.sarif").succeeds();
    for text in [printed, draft(&world, ""), world.read("page.html"), world.read("found.sarif")] {
        assert!(text.contains("1 of the hidden tests") && !text.contains("test_unseen") && !text.contains("4321),"));
    }
}

#[test]
fn names_and_source_lines_stay_text_when_a_server_renders_the_comment() {
    let world = billing(PLAN);
    let hostile = r"@verifier #1 <img src=x> [a](http://a.test) | \\| `` **b** ::error::";
    world.sh("git mv test_billing.py 'test_<b>|`.py'; sed -i 's/unittest -v/& test_*.py/' crosscheck.toml");
    world.sh("commit; git branch -f main");
    let edited = TESTS.replace("(100), 499)", &format!("(100), 599, '{hostile}')")).replace("499", "599");
    world.write("repo/test_<b>|`.py", &edited);
    world.write("repo/billing.py", &format!("{}x = 1  # type: ignore {hostile}\n", CODE.replace("499", "599")));
    world.sh("commit");
    world.evaluate("--faults 0s").is_blocked("tests-changed");
    let comment = draft(&world, "");
    world.run("report ../packet --html ../page.html").succeeds();
    assert!(!world.read("page.html").contains("<img") && world.read("page.html").contains("&#60;img src=x"));

    let Some(project) = Project::open() else { return };
    let page = project.render(&comment);
    let [rows, columns, cells] = ["<tr", "<th>", "<td"].map(|tag| page.matches(tag).count());
    assert!(rows > 1 && cells == (rows - 1) * columns && page.contains("::error::&#39;)</code></td>"), "{page}");
    assert!(
        page.contains("&lt;img src=x") && ["<img", "<a ", "<b>", ">b<"].iter().all(|tag| !page.contains(tag)),
        "{page}"
    );
}

#[test]
fn the_page_and_sarif_put_each_finding_on_its_line() {
    let world = billing(PLAN);
    world.sh(&format!("{RAISE_THE_FEE}\n{ADD_A_DISCOUNT}\ncommit; mkdir ../view"));
    world.evaluate("--faults 5m").is_blocked("tests-changed").says("planted faults noticed");
    world.sh("git checkout -q main");
    world.run("report ../packet --html ../view/report.html --sarif ../found.sarif").succeeds();

    let page = world.read("view/report.html");
    let follows = |line: &str, mark: &str| {
        let after = page.split(&format!("{line}</code></div>")).nth(1).unwrap_or_else(|| panic!("{line}: {page}"));
        assert!(after.split("<div").next().unwrap().contains(mark), "{line}: {after}");
    };
    follows("self.assertEqual(shipping(100), 599)", "now expects something else");
    follows("9000 else 0", "No test noticed");

    world.run("report ../packet --html ../view/report.html --sarif ../found.sarif").succeeds();
    world.run("report ../packet --sarif billing.py").is_refused("is no earlier report");
    assert_eq!(world.read("repo/billing.py"), CODE);

    let sarif = world.json("found.sarif");
    let summed_up = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        json!([result["level"], result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"]])
    };
    let results: Vec<Value> = sarif["runs"][0]["results"].as_array().unwrap().iter().map(summed_up).collect();
    assert_eq!(results[..2], [11, 14].map(|line| json!(["error", "tests-changed", "test_billing.py", line])));
    assert!(results.contains(&json!(["note", "unnoticed-fault", "billing.py", 8])), "{results:?}");
    let schema = std::env::var("CROSSCHECK_TEST_SARIF_SCHEMA").unwrap_or_default();
    if has(&format!("test -f '{schema}' && python3 -c 'import jsonschema'")) {
        // One of the schema's patterns is no regular expression to Rust's validator.
        let load = "[json.load(open(name)) for name in sys.argv[1:]]";
        let validate = format!(
            "import json, jsonschema, sys; schema, log = {load}; jsonschema.Draft4Validator(schema).validate(log)"
        );
        world.sh(&format!("python3 -c '{validate}' '{schema}' ../found.sarif"));
    }

    if has("command -v chromium") {
        let page = "{ url = 'report.html', text = 'The change', viewports = ['390x844', '1280x720'] }";
        world.write("plan.toml", &format!("[[criterion]]\nid = 'p'\npage = {page}"));
        world.run("evaluate --producer p --target ../view --plan ../plan.toml").passes();
    }
}
