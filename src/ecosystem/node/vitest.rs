//! Vitest. It names its tests with `--reporter=verbose`.

use crate::ecosystem::results::{Collector, Outcome, Reader, Tally, Test, without_time};

pub(super) struct Vitest;

impl Reader for Vitest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let line = line.trim_start();
        if line.starts_with("RUN  v") {
            found.begin();
        } else if !found.is_running {
        } else if let Some(summary) = line.strip_prefix("Tests  ") {
            let totals = Tally::in_words(summary);
            // A test that is expected to fail gets a tick, and the summary counts it apart.
            let ticked = Tally::of(&found.pending).passed.saturating_sub(totals.passed);
            found.end(Some(Tally { skipped: totals.skipped.saturating_sub(ticked), ..totals }));
            found.results.names_vary |= found.results.unnamed.passed > 0;
        } else if line.starts_with("No test files found") {
            found.end_with_none();
        } else if let Some((file, _)) =
            line.strip_prefix("FAIL ").filter(|rest| rest.ends_with(" ]")).and_then(|rest| rest.split_once(" [ "))
        {
            found.add_load_error(file.rsplit(' ').next().unwrap_or(file));
        } else if let Some(test) = result(line) {
            found.add(test);
        }
    }
}

/// `✓ FILE > GROUP > TITLE 4ms (retry x1)`
fn result(line: &str) -> Option<Test> {
    let (outcome, rest) = match line.split_once(' ')? {
        ("✓", rest) => (Outcome::Passed, rest),
        ("×", rest) => (Outcome::Failed, rest),
        ("↓" | "□", rest) => (Outcome::Skipped, rest),
        _ => return None,
    };
    let (rest, _) = rest.rsplit_once(" (repeat x").unwrap_or((rest, ""));
    let (rest, retries) = rest.rsplit_once(" (retry x").unwrap_or((rest, ""));
    let printed = without_time(rest).unwrap_or(rest);
    let (file, path) = printed.split_once(" > ")?;
    let attempts = retries.trim_end_matches(')').parse::<usize>().unwrap_or(0).saturating_add(1);
    Some(Test { attempts, ..Test::new(file.rsplit(' ').next()?, path.split(" > "), printed, outcome) })
}
