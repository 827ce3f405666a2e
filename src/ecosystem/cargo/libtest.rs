//! `cargo test`: Rust's own test harness.

use crate::ecosystem::results::{Collector, Outcome, Reader, Tally, Test};
use crate::support::text::file_name;

#[derive(Default)]
pub(super) struct Libtest {
    /// The name of the binary that is running, and the file at its root.
    binary: String,
    /// With `--nocapture`, a test's output stands between its name and its outcome.
    waiting: Option<String>,
}

impl Reader for Libtest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let count = line.strip_prefix("running ").and_then(|rest| rest.trim_end_matches('s').strip_suffix(" test"));
        if count.is_some_and(|count| count.parse::<usize>().is_ok()) {
            found.begin();
        } else if let Some(binary) = line.strip_prefix("     Running ").and_then(binary).filter(|_| !found.is_running) {
            self.binary = binary;
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            let totals = without_lookalikes(Tally::in_words(summary), found);
            found.end(Some(totals));
        } else if let Some(rest) = line.strip_prefix("error: could not compile `").filter(|_| !found.is_running) {
            found.add_load_error(rest.split('`').next().unwrap_or(rest));
        } else if let Some((printed, word)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ...")) {
            self.waiting = Some(printed.to_owned());
            self.conclude(word.trim_start(), found);
        } else {
            self.conclude(line, found);
        }
    }
}

impl Libtest {
    fn conclude(&mut self, word: &str, found: &mut Collector) {
        let outcome = match word.split([',', ' ']).next() {
            Some("ok") => Outcome::Passed,
            Some("FAILED") => Outcome::Failed,
            Some("ignored") => Outcome::Skipped,
            _ => return,
        };
        if let Some(printed) = self.waiting.take() {
            found.add(test_named(&self.binary, &printed, outcome));
        }
    }
}

/// `unittests src/lib.rs (target/debug/deps/shop-0123)` gives `shop src/lib.rs`.
fn binary(running: &str) -> Option<String> {
    let (root, program) = running.trim_start_matches("unittests ").split_once(" (")?;
    Some(format!("{} {root}", file_name(program).rsplit_once('-')?.0))
}

/// Drops the lines that tests such as trybuild's print themselves, and counts compiled doctests as skipped.
fn without_lookalikes(totals: Tally, found: &mut Collector) -> Tally {
    let is_only_compiled = |test: &Test| test.outcome == Outcome::Passed && test.printed.ends_with(") - compile");
    if Tally::of(&found.pending).passed > totals.passed {
        found.pending.retain(|test| test.name.is_doctest || !test.printed.contains(['/', '.']));
    }
    let mut totals = totals;
    for test in found.pending.iter_mut().filter(|test| is_only_compiled(test)) {
        test.outcome = Outcome::Skipped;
        (totals.passed, totals.skipped) = (totals.passed.saturating_sub(1), totals.skipped.saturating_add(1));
    }
    totals
}

/// `case_N` is a parameter of rstest.
pub(super) fn test_named(binary: &str, printed: &str, outcome: Outcome) -> Test {
    if let Some((file, item)) = printed.split_once("(line ").and_then(|(before, _)| before.split_once(" - ")) {
        let path = item.split("::").map(|part| part.split('<').next().unwrap_or(part));
        let mut test = Test::new(file, path, printed, outcome);
        test.name.is_doctest = true;
        return test;
    }
    let is_a_case =
        |part: &&str| part.strip_prefix("case_").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let (cases, path): (Vec<&str>, Vec<&str>) =
        printed.trim_end_matches(" - should panic").split("::").partition(is_a_case);
    Test { parameters: cases.join("::"), ..Test::new(binary, path, printed, outcome) }
}
