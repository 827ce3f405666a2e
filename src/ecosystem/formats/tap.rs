//! The Test Anything Protocol, as node:test, tape, AVA, Mocha and Bats write it.

use crate::ecosystem::results::{Collector, Outcome, Reader, Tally, Test, is_a_script};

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
    /// tape names a test in a comment, and then prints a point for each of its assertions.
    tape_test: Option<String>,
    has_just_begun: bool,
    /// The groups and the test that node:test has announced, each with its indent.
    announced: Vec<(usize, String)>,
}

impl Reader for Tap {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        let has_just_begun = std::mem::take(&mut self.has_just_begun);
        if self.in_details {
            self.in_details = text != "..." && (indent > 0 || text.is_empty());
            // An empty group of node:test passes, although nothing ran.
            if text == "type: 'suite'" && std::mem::take(&mut self.last_was_a_pass) {
                found.pending.pop();
            }
        } else if text == "---" && indent > 0 {
            self.in_details = true;
        } else if line.starts_with("TAP version ") {
            self.finish(found);
            *self = Self { has_just_begun: true, ..Self::default() };
            found.begin();
        } else if let Some(planned) = line.strip_prefix("1..").and_then(|rest| rest.split(' ').next()?.parse().ok()) {
            self.plan(planned, found);
        } else if let Some(title) = text.strip_prefix("# Subtest: ") {
            self.announced.retain(|(outer, _)| *outer < indent);
            self.announced.push((indent, title.to_owned()));
            self.tape_test = None;
        } else if let Some(heading) = line.strip_prefix("# ").filter(|_| has_just_begun || self.tape_test.is_some()) {
            self.tape_test = Some(heading.to_owned());
        } else if line.starts_with("Bail out!") && found.is_running {
            found.results.stopped_at_a_failure = true;
            found.add(Test::new("", [line], line, Outcome::Failed));
        } else if let Some(rest) = text.strip_prefix("not ok").or_else(|| text.strip_prefix("ok")) {
            let is_numbered =
                rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
            let is_expected = found.is_running && self.planned.is_none_or(|planned| self.points < planned);
            if is_numbered || (is_expected && (rest.is_empty() || rest.starts_with(' '))) {
                self.point(rest, text.starts_with("ok"), indent, found);
            }
        }
    }

    fn finish(&mut self, found: &mut Collector) {
        if let Some(planned) = self.planned {
            self.end(planned, found);
        }
    }
}

impl Tap {
    fn plan(&mut self, planned: usize, found: &mut Collector) {
        self.finish(found);
        // Another runner's summary has cleared what only looked like points.
        if found.pending.is_empty() && !found.is_running && self.points != planned {
            *self = Self::default();
        }
        if self.points > 0 || planned == 0 {
            self.end(planned, found);
        } else {
            (self.planned, found.is_running) = (Some(planned), true);
        }
    }

    fn point(&mut self, rest: &str, is_ok: bool, indent: usize, found: &mut Collector) {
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
            true if is_group || is_a_script(title) => return,
            false if is_a_script(title) => return found.add_load_error(title),
            // A group fails with its test, which has been counted.
            false if is_group && found.pending.iter().any(|test| test.outcome == Outcome::Failed) => return,
            true => (Outcome::Passed, &mut self.unnamed.passed),
            false => (Outcome::Failed, &mut self.unnamed.failed),
        };
        if title.is_empty() {
            *count += 1;
        } else {
            found.add(self.test(title, indent, outcome));
            self.last_was_a_pass = outcome == Outcome::Passed;
        }
    }

    fn test(&self, title: &str, indent: usize, outcome: Outcome) -> Test {
        if let Some(name) = &self.tape_test {
            return Test {
                parameters: title.to_owned(),
                ..Test::new("", [&**name], &format!("{name}: {title}"), outcome)
            };
        }
        // AVA puts the file first, once there are two.
        let (file, name) = title.rsplit_once(" › ").unwrap_or(("", title));
        let name = name.replace("\\#", "#");
        let scope = self.announced.iter().filter(|(outer, _)| *outer < indent).map(|(_, group)| &**group);
        Test::new(file, scope.chain([&*name]), title, outcome)
    }

    fn end(&mut self, planned: usize, found: &mut Collector) {
        found.results.unfinished |= self.points < planned;
        found.end(Some(Tally::of(&found.pending).plus(self.unnamed)));
        *self = Self::default();
    }
}
