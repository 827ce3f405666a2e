//! The Test Anything Protocol, as node:test, tape, AVA, Mocha and Bats write it.

use super::node::is_a_file;
use super::{Outcome, Runner, Suite, Tally};

const STOCK_TITLES: [&str; 4] = [" should be ", " should not ", " should throw", " (unnamed assert)"];

#[derive(Default)]
pub(super) struct Tap {
    /// The plan, where it came before the tests.
    planned: Option<usize>,
    /// The points at the top level so far.
    points: usize,
    last_indent: usize,
    last_was_a_pass: bool,
    in_details: bool,
    unnamed: Tally,
    /// The last comment, which is where tape names a test.
    heading: String,
}

impl Runner for Tap {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if self.in_details {
            self.in_details = text != "..." && (indent > 0 || text.is_empty());
            // An empty group of node:test passes, although nothing ran.
            if text == "type: 'suite'" && std::mem::take(&mut self.last_was_a_pass) {
                suite.pending.pop();
            }
        } else if text == "---" && indent > 0 {
            self.in_details = true;
        } else if line.starts_with("TAP version ") {
            self.finish(suite);
            *self = Self::default();
            suite.begin();
        } else if let Some(planned) = line.strip_prefix("1..").and_then(|rest| rest.split(' ').next()?.parse().ok()) {
            self.plan(planned, suite);
        } else if let Some(heading) = line.strip_prefix("# ") {
            heading.clone_into(&mut self.heading);
        } else if line.starts_with("Bail out!") && suite.is_running {
            suite.add(line, line, Outcome::Failed);
        } else if let Some(rest) = text.strip_prefix("not ok").or_else(|| text.strip_prefix("ok")) {
            let is_numbered =
                rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
            let is_expected = suite.is_running && self.planned.is_none_or(|planned| self.points < planned);
            if is_numbered || (is_expected && (rest.is_empty() || rest.starts_with(' '))) {
                self.point(rest, text.starts_with("ok"), indent, suite);
            }
        }
    }

    fn finish(&mut self, suite: &mut Suite) {
        if let Some(planned) = self.planned {
            self.end(planned, suite);
        }
    }
}

impl Tap {
    fn plan(&mut self, planned: usize, suite: &mut Suite) {
        self.finish(suite);
        // Another runner's summary has cleared what only looked like points.
        if suite.pending.is_empty() && !suite.is_running && self.points != planned {
            *self = Self::default();
        }
        if self.points > 0 || planned == 0 {
            self.end(planned, suite);
        } else {
            (self.planned, suite.is_running) = (Some(planned), true);
        }
    }

    fn point(&mut self, rest: &str, is_ok: bool, indent: usize, suite: &mut Suite) {
        let rest = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
        let (title, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let (title, directive) = (title.trim_start().trim_start_matches('-').trim(), directive.to_ascii_uppercase());
        // A group's own point comes after those of its tests, and less far in.
        let is_group = std::mem::replace(&mut self.last_indent, indent) > indent;
        self.points += usize::from(indent == 0);
        self.last_was_a_pass = false;
        let (outcome, count) = match is_ok {
            _ if directive.starts_with("TODO") || (is_ok && directive.starts_with("SKIP")) => {
                (Outcome::Skipped, &mut self.unnamed.skipped)
            }
            true if is_group || is_a_file(title) => return,
            true => (Outcome::Passed, &mut self.unnamed.passed),
            false => (Outcome::Failed, &mut self.unnamed.failed),
        };
        if title.is_empty() {
            *count += 1;
        } else {
            // tape gives all assertions without a message the same few titles.
            let is_stock = !self.heading.is_empty() && STOCK_TITLES.iter().any(|start| rest.starts_with(start));
            let title = if is_stock { format!("{}: {title}", self.heading) } else { title.to_owned() };
            suite.add(&title, &title, outcome);
            self.last_was_a_pass = outcome == Outcome::Passed;
        }
    }

    fn end(&mut self, planned: usize, suite: &mut Suite) {
        suite.unfinished |= self.points < planned;
        suite.end(Some(Tally::of(&suite.pending).plus(self.unnamed)));
        *self = Self::default();
    }
}
