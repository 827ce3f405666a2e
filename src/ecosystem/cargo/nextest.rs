//! `cargo nextest run`

use super::libtest::test_named;
use crate::ecosystem::results::{Collector, Outcome, Reader, Tally};

pub(super) struct Nextest;

impl Reader for Nextest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let line = line.trim_start();
        if line.starts_with("Starting ") && line.contains(" across ") && line.contains(" binar") {
            return found.begin();
        }
        // `PASS [ 0.005s] (1/3) BINARY TEST`. Failures are listed again after the summary.
        let Some((status, rest)) = found.is_running.then(|| line.split_once(" [")).flatten() else { return };
        let outcome = match status.rsplit(' ').next().unwrap_or(status) {
            "Summary" => {
                found.results.found_none |= rest.contains("] 0 tests run");
                found.results.stopped_at_a_failure |=
                    rest.split(" tests run").next().is_some_and(|counts| counts.contains('/'));
                return found.end(Some(Tally::in_words(rest)));
            }
            // A setup script is no test.
            _ if status.starts_with("SETUP") => return,
            "PASS" | "LEAK" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            // An attempt that is followed by another. The summary counts the last.
            _ if status.starts_with("TRY ") => return,
            word if ["FAIL", "TIMEOUT", "ABORT"].contains(&word) || word.starts_with("SIG") => Outcome::Failed,
            _ => return,
        };
        let mut words = rest.rsplit(' ');
        let (printed, binary) = (words.next().unwrap_or(rest), words.next().unwrap_or_default());
        found.add(test_named(binary, printed, outcome));
    }
}
