//! `node --test` with its `spec` reporter.

use super::{Outcome, Runner, Suite, without_time};

#[derive(Default)]
pub(super) struct Node {
    /// The indents of the groups that are open. Each ends with a line that looks like a test's.
    groups: Vec<usize>,
}

impl Runner for Node {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        match text.split_once(' ') {
            // An empty group is shown like a test that passed.
            Some(("ℹ", "pass 0")) => suite.pending.retain(|test| test.outcome != Outcome::Passed),
            Some(("ℹ", rest)) if indent == 0 && rest.starts_with("duration_ms ") => {
                self.groups.clear();
                suite.end(None);
            }
            Some(("▶", rest)) if without_time(rest).is_none() => self.groups.push(indent),
            Some((mark @ ("▶" | "✔" | "✖" | "﹣" | "⚠"), rest)) => {
                let (timed, directive) = rest.rfind("ms) # ").map_or((rest, false), |at| (&rest[..at + 3], true));
                let Some(title) = without_time(timed) else { return };
                let is_group = self.groups.pop_if(|open| *open == indent).is_some() || mark == "▶";
                match mark {
                    _ if directive && !is_group => suite.add(title, title, Outcome::Skipped),
                    "✖" if !directive => suite.add(title, title, Outcome::Failed),
                    "✔" if !is_group && !is_a_file(title) => suite.add(title, title, Outcome::Passed),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

/// Node reports a file that has no tests, or that exits early, as one test that passed.
pub(super) fn is_a_file(title: &str) -> bool {
    let is_script =
        title.rsplit_once('.').is_some_and(|(_, end)| ["js", "cjs", "mjs", "ts", "cts", "mts"].contains(&end));
    is_script && (title.starts_with('/') || !title.contains(' ') || title.contains(".test."))
}
