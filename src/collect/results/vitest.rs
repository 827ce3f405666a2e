//! Vitest. It names its tests with `--reporter=verbose`.

use super::{Outcome, Runner, Suite, Tally, without_time};

#[derive(Default)]
pub(super) struct Vitest {
    /// A file that fails to load has no failed test.
    failed_files: usize,
}

impl Runner for Vitest {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        let line = line.trim_start();
        if line.starts_with("RUN  v") {
            suite.begin();
        } else if !suite.is_running {
        } else if let Some(summary) = line.strip_prefix("Test Files  ") {
            self.failed_files = Tally::in_words(summary).failed;
        } else if let Some(summary) = line.strip_prefix("Tests  ") {
            let totals = Tally::in_words(summary);
            suite.end(Some(Tally { failed: totals.failed.max(self.failed_files), ..totals }));
        } else if line.starts_with("No test files found") {
            suite.end_with_none();
        } else if let Some((mark, rest)) = line.split_once(' ').filter(|(_, rest)| rest.contains(" > ")) {
            let outcome = match mark {
                "✓" => Outcome::Passed,
                "×" => Outcome::Failed,
                "↓" | "□" => Outcome::Skipped,
                _ => return,
            };
            let printed = without_time(rest).unwrap_or(rest);
            suite.add(printed.rsplit(" > ").next().unwrap_or(printed), printed, outcome);
        }
    }
}
