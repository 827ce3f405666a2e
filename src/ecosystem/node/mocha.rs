//! The totals that Mocha prints under any of its reporters for people, as when a task runner starts it.

use crate::ecosystem::results::{Collector, Reader, Tally};

#[derive(Default)]
pub(super) struct Mocha(Option<Tally>);

impl Reader for Mocha {
    fn read(&mut self, line: &str, _: &mut Collector) {
        let Some((number, word)) = line.strip_prefix("  ").and_then(|rest| rest.split_once(' ')) else { return };
        let Ok(number) = number.parse::<usize>() else { return };
        let tally = match word {
            _ if word.starts_with("passing (") => Tally { passed: number, ..Tally::default() },
            "pending" if self.0.is_some() => Tally { skipped: number, ..Tally::default() },
            "failing" if self.0.is_some() => Tally { failed: number, ..Tally::default() },
            _ => return,
        };
        self.0 = Some(self.0.unwrap_or_default().plus(tally));
    }

    /// Another runner's test may print such lines, so they count only where no other runner spoke.
    fn finish(&mut self, found: &mut Collector) {
        if self.0.is_some() && !found.is_running && !found.results.has_a_runner {
            // Its ticks look like those of other runners, but do not give a test's whole name.
            found.pending.clear();
            found.end(self.0);
        }
    }
}
