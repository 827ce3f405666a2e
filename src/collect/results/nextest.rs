//! `cargo nextest run`

use super::cargo::name_of;
use super::{Outcome, Runner, Suite, Tally};

pub(super) struct Nextest;

impl Runner for Nextest {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        let line = line.trim_start();
        if line.starts_with("Starting ") && line.contains(" across ") && line.contains(" binar") {
            return suite.begin();
        }
        // `PASS [ 0.005s] (1/3) BINARY TEST`. Failures are listed again after the summary.
        let Some((status, rest)) = suite.is_running.then(|| line.split_once(" [")).flatten() else { return };
        let outcome = match status.rsplit(' ').next().unwrap_or(status) {
            "Summary" => {
                suite.found_none |= rest.contains("] 0 tests run");
                return suite.end(Some(Tally::in_words(rest)));
            }
            "PASS" | "LEAK" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            // An attempt that is followed by another. The summary counts the last.
            _ if status.starts_with("TRY ") => return,
            word if ["FAIL", "TIMEOUT", "ABORT"].contains(&word) || word.starts_with("SIG") => Outcome::Failed,
            _ => return,
        };
        let printed = rest.rsplit(' ').next().unwrap_or(rest);
        suite.add(&name_of(printed), printed, outcome);
    }
}
