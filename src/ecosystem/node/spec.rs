//! `node --test` with its `spec` reporter.

use crate::ecosystem::results::{Collector, Outcome, Reader, Test, is_a_script, without_time};

#[derive(Default)]
pub(super) struct Spec {
    /// The indents of the groups that are open. Each ends with a line that looks like a test's.
    groups: Vec<usize>,
}

impl Reader for Spec {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        match text.split_once(' ') {
            // An empty group is shown like a test that passed.
            Some(("ℹ", "pass 0")) => found.pending.retain(|test| test.outcome != Outcome::Passed),
            Some(("ℹ", rest)) if indent == 0 && rest.starts_with("duration_ms ") => {
                self.groups.clear();
                found.end(None);
            }
            Some(("▶", rest)) if without_time(rest).is_none() => self.groups.push(indent),
            Some((mark @ ("▶" | "✔" | "✖" | "﹣" | "⚠"), rest)) => {
                let (timed, directive) = rest.rfind("ms) # ").map_or((rest, false), |at| (&rest[..at + 3], true));
                let Some(title) = without_time(timed) else { return };
                let is_group = self.groups.pop_if(|open| *open == indent).is_some() || mark == "▶";
                let test = |outcome| Test::new("", [title], title, outcome);
                match mark {
                    _ if directive && !is_group => found.add(test(Outcome::Skipped)),
                    "✖" if is_a_script(title) => found.add_load_error(title),
                    "✖" if !directive
                        && !(is_group && found.pending.iter().any(|test| test.outcome == Outcome::Failed)) =>
                    {
                        found.add(test(Outcome::Failed))
                    }
                    "✔" if !is_group && !is_a_script(title) => found.add(test(Outcome::Passed)),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
