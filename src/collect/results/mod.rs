//! What a test run did, read from its output or its JUnit report. One file a runner.
//!
//! Every reader sees every line, since one command can start several runners. A reader's tests
//! count only once it has seen its own runner's start or summary, and the summary outranks them.

mod cargo;
mod go;
mod jest;
mod junit;
mod nextest;
mod node;
mod pytest;
mod tap;
mod unittest;
mod vitest;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Outcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Debug)]
pub(super) struct Test {
    /// Without its file, line number or parameters, so that it survives a move.
    pub(super) name: String,
    /// As the runner printed it.
    pub(super) printed: String,
    pub(super) outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) passed: usize,
    pub(super) failed: usize,
    pub(super) skipped: usize,
}

/// The tests of one runner.
#[derive(Debug, Default)]
pub(super) struct Report {
    pub(super) named: Vec<Test>,
    /// Those that only a summary counts.
    pub(super) unnamed: Tally,
}

#[derive(Debug, Default)]
pub(crate) struct Results {
    /// Empty when no runner was recognised.
    pub(super) by_runner: BTreeMap<&'static str, Report>,
    /// A runner began and never summed up.
    pub(super) unfinished: bool,
    /// A runner said that it found no test, which some report with a failing status.
    pub(super) found_none: bool,
}

trait Runner {
    fn read(&mut self, line: &str, suite: &mut Suite);

    /// Called after the last line.
    fn finish(&mut self, _suite: &mut Suite) {}
}

/// Where a reader puts what it finds.
#[derive(Default)]
struct Suite {
    pending: Vec<Test>,
    is_running: bool,
    summaries: usize,
    report: Option<Report>,
    unfinished: bool,
    found_none: bool,
}

impl Results {
    pub(crate) fn of_output(log: &Path) -> io::Result<Self> {
        let runners: [(&str, Box<dyn Runner>); 9] = [
            ("cargo", Box::new(cargo::Cargo::default())),
            ("go", Box::new(go::Go::default())),
            ("jest", Box::new(jest::Jest::default())),
            ("nextest", Box::new(nextest::Nextest)),
            ("node", Box::new(node::Node::default())),
            ("pytest", Box::new(pytest::Pytest::default())),
            ("tap", Box::new(tap::Tap::default())),
            ("unittest", Box::new(unittest::Unittest::default())),
            ("vitest", Box::new(vitest::Vitest::default())),
        ];
        let mut readers = runners.map(|(name, runner)| (name, runner, Suite::default()));
        output::each_line(log, |line| {
            let mut summed_up = false;
            for (_, runner, suite) in &mut readers {
                let before = suite.summaries;
                runner.read(line, suite);
                summed_up |= suite.summaries > before;
            }
            // What an idle reader took for tests was the other runner's output.
            for (_, _, suite) in readers.iter_mut().filter(|(_, _, suite)| summed_up && !suite.is_running) {
                suite.pending.clear();
            }
        })?;
        let mut results = Self::default();
        for (name, mut runner, mut suite) in readers {
            runner.finish(&mut suite);
            results.take(name, suite);
        }
        Ok(results)
    }

    pub(crate) fn of_junit(report: &Path) -> io::Result<Self> {
        let mut results = Self::default();
        results.take("junit", junit::read(report)?);
        Ok(results)
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.by_runner.values().flat_map(|report| &report.named)
    }

    pub(super) fn tally(&self) -> Tally {
        self.by_runner.values().map(Report::tally).fold(Tally::default(), Tally::plus)
    }

    fn take(&mut self, runner: &'static str, mut suite: Suite) {
        suite.abandon();
        self.by_runner.extend(suite.report.map(|report| (runner, report)));
        self.unfinished |= suite.unfinished;
        self.found_none |= suite.found_none;
    }
}

impl Report {
    pub(super) fn tally(&self) -> Tally {
        Tally::of(&self.named).plus(self.unnamed)
    }
}

impl Tally {
    pub(super) fn of(tests: &[Test]) -> Self {
        let count = |outcome| tests.iter().filter(|test| test.outcome == outcome).count();
        Self { passed: count(Outcome::Passed), failed: count(Outcome::Failed), skipped: count(Outcome::Skipped) }
    }

    /// Reads the `2 passed, 1 failed` of a summary. A test that is expected to fail counts as skipped.
    fn in_words(summary: &str) -> Self {
        let words: Vec<&str> =
            summary.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut tally = Self::default();
        for [number, word] in words.array_windows() {
            let count = match *word {
                "passed" | "xpassed" => &mut tally.passed,
                "failed" | "error" | "errors" | "timed" | "exec" => &mut tally.failed,
                "skipped" | "ignored" | "xfailed" | "todo" | "expected" => &mut tally.skipped,
                _ => continue,
            };
            *count = count.saturating_add(number.parse().unwrap_or(0));
        }
        tally
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.each_with(other, usize::saturating_add)
    }

    fn each_with(self, other: Self, join: fn(usize, usize) -> usize) -> Self {
        Self {
            passed: join(self.passed, other.passed),
            failed: join(self.failed, other.failed),
            skipped: join(self.skipped, other.skipped),
        }
    }
}

impl Suite {
    /// A runner has started. If the last one never summed up, it stopped part-way.
    fn begin(&mut self) {
        self.abandon();
        self.pending.clear();
        self.is_running = true;
    }

    fn add(&mut self, name: &str, printed: &str, outcome: Outcome) {
        // Parameters in square brackets are pytest's, and JUnit's for many runners.
        let name = name
            .split_once('[')
            .filter(|(bare, _)| name.ends_with(']') && !bare.is_empty())
            .map_or(name, |(bare, _)| bare);
        self.pending.push(Test { name: name.trim().to_owned(), printed: printed.trim().to_owned(), outcome });
    }

    /// The runner has summed up, with these totals if it gives any.
    fn end(&mut self, totals: Option<Tally>) {
        let mut named = Tally::of(&self.pending);
        let totals = totals.unwrap_or(named);
        // More names than tests means that some were a test's own output, and none can be trusted.
        if named.passed > totals.passed || (named.failed > 0 && totals.failed == 0) {
            (self.pending, named) = Default::default();
        }
        let report = self.report.get_or_insert_default();
        report.named.append(&mut self.pending);
        report.unnamed = report.unnamed.plus(totals.each_with(named, usize::saturating_sub));
        self.summaries += 1;
        self.is_running = false;
    }

    /// The runner says that there was nothing to run.
    fn end_with_none(&mut self) {
        self.found_none = true;
        self.end(None);
    }

    fn abandon(&mut self) {
        if self.is_running {
            self.unfinished = true;
            self.end(None);
        }
    }
}

/// The line, if it has this mark. Every line is asked, and `contains` says no far sooner than a split does.
fn having<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    line.contains(mark).then_some(line)
}

/// The text before a closing note of time, such as ` (2 ms)`, ` (0.00s)` or ` 4ms`.
fn without_time(text: &str) -> Option<&str> {
    let unit = text.strip_suffix(')').unwrap_or(text).strip_suffix('s')?;
    let number = unit.strip_suffix('m').unwrap_or(unit).trim_end();
    let before = number.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    before.strip_suffix(if text.ends_with(')') { " (" } else { " " }).filter(|_| before.len() < number.len())
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::fs;

    use super::*;

    fn describe(results: &Results) -> String {
        let mut text = String::new();
        for (runner, Report { named, unnamed }) in &results.by_runner {
            let mut tests: Vec<String> = named.iter().map(|test| format!("{} {:?}", test.name, test.outcome)).collect();
            tests.sort();
            tests.extend((*unnamed != Tally::default()).then(|| format!("{unnamed:?}")));
            write!(text, " {runner}: [{}]", tests.join(", ")).unwrap();
        }
        text + if results.unfinished { " unfinished" } else { "" } + if results.found_none { " found none" } else { "" }
    }

    fn read(text: &[u8], is_junit: bool) -> Results {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        if is_junit { Results::of_junit(file.path()) } else { Results::of_output(file.path()) }.unwrap()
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
        snapbox::assert_data_eq!(all, snapbox::file!["../../../tests/snapshots/runners.txt"].raw());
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
        let output = "TAP version 13\n# adds\nok 1 should be strictly equal\n# rounds\nnot ok 2 should be strictly equal\n1..2\n";
        let found = describe(&read(output.as_bytes(), false));
        assert!(
            found.contains("[adds: should be strictly equal Passed, rounds: should be strictly equal Failed]"),
            "{found}"
        );
    }

    #[test]
    fn what_a_test_prints_does_not_outvote_the_summary() {
        let output = "running 1 test\ntest quoted ... FAILED\ntest real ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored\n";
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
}
