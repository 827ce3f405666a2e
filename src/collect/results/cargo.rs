//! `cargo test`: Rust's own test harness.

use super::{Outcome, Runner, Suite, Tally};

#[derive(Default)]
pub(super) struct Cargo {
    /// With `--nocapture`, a test's output stands between its name and its outcome.
    waiting: Option<String>,
}

impl Runner for Cargo {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        let count = line.strip_prefix("running ").and_then(|rest| rest.trim_end_matches('s').strip_suffix(" test"));
        if count.is_some_and(|count| count.parse::<usize>().is_ok()) {
            suite.begin();
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            suite.end(Some(Tally::in_words(summary)));
        } else if let Some((printed, word)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ...")) {
            self.waiting = Some(printed.to_owned());
            self.conclude(word.trim_start(), suite);
        } else {
            self.conclude(line, suite);
        }
    }
}

impl Cargo {
    fn conclude(&mut self, word: &str, suite: &mut Suite) {
        let outcome = match word.split([',', ' ']).next() {
            Some("ok") => Outcome::Passed,
            Some("FAILED") => Outcome::Failed,
            Some("ignored") => Outcome::Skipped,
            _ => return,
        };
        if let Some(printed) = self.waiting.take() {
            suite.add(&name_of(&printed), &printed, outcome);
        }
    }
}

/// A module is a file, so only the function's name counts. `case_N` is a parameter of rstest.
pub(super) fn name_of(printed: &str) -> String {
    let is_case =
        |part: &&str| part.strip_prefix("case_").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let function = |path: &str| path.rsplit("::").find(|part| !is_case(part)).unwrap_or(path).to_owned();
    match printed.split_once("(line ").and_then(|(before, _)| before.split_once(" - ")) {
        Some((_file, item)) => format!("doctest {}", function(item)),
        None => function(printed.trim_end_matches(" - should panic")),
    }
}
