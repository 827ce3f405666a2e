//! Jest. It names its tests with `--verbose`, or when there is one file.

use super::{Outcome, Runner, Suite, Tally, without_time};

#[derive(Default)]
pub(super) struct Jest {
    /// A file that fails to load has no failed test.
    failed_files: usize,
}

impl Runner for Jest {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        if let Some(summary) = line.strip_prefix("Test Suites: ") {
            self.failed_files = Tally::in_words(summary).failed;
        } else if let Some(summary) = line.strip_prefix("Tests: ").filter(|summary| summary.ends_with(" total")) {
            let totals = Tally::in_words(summary);
            suite.end(Some(Tally { failed: totals.failed.max(self.failed_files), ..totals }));
        } else if line.starts_with("No tests found, exiting with code") {
            suite.end_with_none();
        } else if let Some((mark, rest)) = line.trim_start().split_once(' ') {
            let (title, outcome) = match mark {
                "✓" => (rest, Outcome::Passed),
                "✕" => (rest, Outcome::Failed),
                "○" => (rest.strip_prefix("skipped ").unwrap_or(rest), Outcome::Skipped),
                "✎" => (rest.strip_prefix("todo ").unwrap_or(rest), Outcome::Skipped),
                _ => return,
            };
            let title = without_time(title).filter(|_| title.ends_with(')')).unwrap_or(title);
            suite.add(title, title, outcome);
        }
    }
}
