//! The readers, on output that was captured from the real runners.

use std::fmt::Write;
use std::fs;

use super::results::Tally;
use super::*;

fn describe(results: &Results) -> String {
    let describe_test = |test: &Test| {
        let TestName { group, scope, name, .. } = &test.name;
        let attempts = if test.attempts > 1 { format!(" x{}", test.attempts) } else { String::new() };
        format!("{group}|{}|{name}|{} {:?}{attempts}", scope.join("."), test.parameters, test.outcome)
    };
    let mut parts: Vec<String> = results.tests.iter().map(describe_test).collect();
    parts.sort();
    parts.extend((results.unnamed != Tally::default()).then(|| format!("{:?}", results.unnamed)));
    parts.extend(results.load_errors.iter().map(|file| format!("{file} did not load")));
    let flags = [
        (results.unfinished, "unfinished"),
        (results.stopped_at_a_failure, "stopped"),
        (results.found_none, "found none"),
    ];
    parts.extend(flags.iter().filter(|(holds, _)| *holds).map(|(_, word)| (*word).to_owned()));
    parts.iter().fold(String::new(), |text, part| text + "\n  " + part)
}

fn read(text: &[u8], is_junit: bool) -> Results {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    match text {
        _ if is_junit => read_junit(file.path()),
        [b'{', b'"', b'n', ..] => read_jest_json(file.path()),
        _ => read_output(file.path()),
    }
    .unwrap()
}

fn captures() -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir("tests/fixtures/runners").unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some());
    let mut captures: Vec<_> =
        files.map(|path| (path.file_name().unwrap().display().to_string(), fs::read(path).unwrap())).collect();
    captures.sort();
    captures
}

#[test]
fn every_captured_run_is_read_alike_with_any_line_ends() {
    let mut all = String::new();
    for (name, text) in captures() {
        let is_junit = text.starts_with(b"<?xml");
        let found = describe(&read(&text, is_junit));
        let on_windows = String::from_utf8(text).unwrap().replace('\n', "\r\n");
        let on_windows = if is_junit { format!("\u{feff}{on_windows}") } else { on_windows };
        assert_eq!(describe(&read(on_windows.as_bytes(), is_junit)), found, "{name}");
        writeln!(all, "{name}{found}").unwrap();
    }
    snapbox::assert_data_eq!(all, snapbox::file!["../../tests/snapshots/runners.txt"].raw());
}

#[test]
fn any_two_runners_in_one_run_add_up() {
    let passing: Vec<_> =
        captures().into_iter().filter(|(name, _)| name.contains("-pass") || name.contains("-quiet")).collect();
    for (first, first_text) in &passing {
        for (second, second_text) in &passing {
            let both = read(&[&first_text[..], second_text].concat(), false);
            let apart = read(first_text, false).tally().plus(read(second_text, false).tally());
            assert_eq!((both.tally(), both.unfinished), (apart, false), "{first} then {second}");
        }
    }
}

#[test]
fn an_assertion_of_tape_with_no_message_is_named_after_its_test() {
    let output =
        "TAP version 13\n# adds\nok 1 should be strictly equal\n# rounds\nnot ok 2 should be strictly equal\n1..2\n";
    let found = describe(&read(output.as_bytes(), false));
    assert!(
        found.contains("|adds|should be strictly equal Passed")
            && found.contains("|rounds|should be strictly equal Failed"),
        "{found}"
    );
}

#[test]
fn a_title_that_is_no_text_leaves_jests_report_readable() {
    let case = r#"{"ancestorTitles": [], "title": [2018, 1], "status": "passed"}"#;
    let file = format!(r#"{{"name": "a.js", "status": "passed", "assertionResults": [{case}]}}"#);
    let report = format!(r#"{{"numTotalTests": 1, "testResults": [{file}]}}"#);
    assert_eq!(describe(&read(report.as_bytes(), false)), "\n  a.js||[2018,1]| Passed");
}

#[test]
fn what_a_test_prints_does_not_outvote_the_summary() {
    let output =
        "running 1 test\ntest quoted ... FAILED\ntest real ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored\n";
    assert_eq!(read(output.as_bytes(), false).tally(), Tally { passed: 1, failed: 0, skipped: 0 });
}

#[test]
fn ordinary_output_is_no_result() {
    let output = "ok 200 from the server\n✔ Built (3ms)\n✓ 12 modules\nWarning (deprecated)\nOK\nPASS\nok\n";
    assert_eq!(describe(&read(output.as_bytes(), false)), "");
}

#[test]
fn a_report_that_is_cut_off_or_a_plan_that_is_not_met_is_unfinished() {
    assert!(read(b"<testsuite><testcase name=\"a\"/>", true).unfinished);
    assert!(read(b"1..2\nok 1 - a\n", false).unfinished);
    assert_eq!(read(b"<testsuite errors=\"1\"><testcase name=\"a\"/></testsuite>", true).tally().failed, 1);
}

#[test]
fn attempts_and_setup_scripts_are_no_results_of_their_own() {
    let surefire =
        r#"<testsuite failures="1"><testcase classname="a.Shop" name="fee"><flakyFailure/></testcase></testsuite>"#;
    assert_eq!(describe(&read(surefire.as_bytes(), true)), "\n  a|Shop|fee| Passed x2");
    let nextest = "Starting 1 test across 1 binary\nSETUP PASS [ 0.1s] db: ./db\nPASS [ 0.1s] shop fee\nSummary [ 0.2s] 1 test run: 1 passed\n";
    assert_eq!(describe(&read(nextest.as_bytes(), false)), "\n  shop||fee| Passed");
}

#[test]
fn a_changed_data_file_leaves_what_a_dependency_generated() {
    let files = std::collections::BTreeMap::from([("Cargo.toml", String::new()), ("src/lib.rs", String::new())]);
    let stale = stale(&[Difference { path: "ci.yml", is_added_or_removed: false }], &files);
    let stale = crate::support::globs::Globs::try_from(stale).unwrap();
    assert!(stale.matches("src/lib.rs") && !stale.matches("target/debug/build/serde-0123/out/private.rs"));
}

#[test]
fn only_the_runners_settings_are_put_back() {
    let restore = |path, own: &str, base: &str| {
        restore(settings_in(path, Purpose::Tests), path, own, base, "npm test").unwrap_or_else(|| own.into())
    };
    let package = |version, script| {
        format!(
            r#"{{"dependencies": {{"a": "{version}"}}, "scripts": {{"test": "npm run unit", "unit": "{script}"}}}}"#
        )
    };
    assert_eq!(restore("package.json", &package(2, "jest"), &package(1, "jest")), package(2, "jest"));
    let restored = restore("web/package.json", &package(2, "true"), &package(1, "jest"));
    assert!(restored.contains(r#""a": "2""#) && restored.contains(r#""unit": "jest""#), "{restored}");
    for (path, own, base, expected) in [
        (
            "pyproject.toml",
            "[project]\nname = 'b'\n[tool.pytest]\naddopts = '-k a'",
            "[project]\nname = 'a'",
            "[project]\nname = \"b\"\n",
        ),
        (
            "setup.cfg",
            "[metadata]\nname = b\n[tool:pytest]\naddopts = -x",
            "[tool:pytest]\naddopts = -v",
            "[metadata]\nname = b\n[tool:pytest]\naddopts = -v\n",
        ),
        ("Cargo.toml", "[lib]\nname = 'b'\ntest = false", "", "[lib]\nname = \"b\"\n"),
        (
            "vite.config.ts",
            "export default { base: '/b', test: { bail: 1 } }",
            "export default {}",
            "export default { base: '/b', test: {} }",
        ),
        (
            "CMakeLists.txt",
            "add_library(b)\nadd_test(NAME fee COMMAND true)",
            "add_test(NAME fee COMMAND fee)",
            "add_library(b)\nadd_test(NAME fee COMMAND fee)",
        ),
    ] {
        assert_eq!(restore(path, own, base), expected, "{path}");
    }
}
