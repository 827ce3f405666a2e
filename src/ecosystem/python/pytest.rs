//! pytest, with or without xdist.

use std::collections::HashMap;

use crate::ecosystem::results::{Collector, Outcome, Reader, Tally, Test, having};

#[derive(Default)]
pub(super) struct Pytest {
    /// The closing list repeats what `-v` has shown.
    seen: HashMap<String, usize>,
    load_errors: usize,
}

impl Reader for Pytest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let bare = line.trim_matches(['=', ' ']);
        if bare == "test session starts" {
            found.begin();
        } else if let Some(counts) = summary(bare) {
            let mut totals = Tally::in_words(counts);
            found.results.found_none |= totals == Tally::default();
            totals.failed = totals.failed.saturating_sub(std::mem::take(&mut self.load_errors));
            // The summary counts each subtest that is skipped or fails as one more test.
            let named = Tally::of(&found.pending);
            found.end(Some(if counts.contains(" subtests ") && named.passed > 0 { named } else { totals }));
            self.seen.clear();
        } else if line.starts_with("!!!") {
            found.results.stopped_at_a_failure |= line.contains("stopping after") || line.contains("during collection");
            found.results.unfinished |= line.contains("Exit: ") || line.contains("KeyboardInterrupt");
        } else if let Some(file) = having(line, " ERROR collecting ")
            .and_then(|line| line.trim_matches(['_', ' ']).strip_prefix("ERROR collecting "))
        {
            self.load_errors += 1;
            found.add_load_error(file);
        } else if let Some((id, outcome)) = result(line) {
            self.add(id, outcome, found);
        }
    }
}

impl Pytest {
    fn add(&mut self, id: &str, outcome: Outcome, found: &mut Collector) {
        // A test whose subtest or teardown fails is listed as passed first.
        if let Some(test) = self.seen.get(id).and_then(|index| found.pending.get_mut(*index)) {
            test.outcome = if outcome == Outcome::Failed { outcome } else { test.outcome };
            return;
        }
        self.seen.insert(id.to_owned(), found.pending.len());
        let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
        let (file, path) = path.split_once("::").unwrap_or(("", path));
        let parameters = parameters.trim_matches(['[', ']']).to_owned();
        found.add(Test { parameters, ..Test::new(file, path.split("::"), id, outcome) }.or_python_doctest());
    }
}

/// The counts of `2 passed, 1 skipped in 0.01s`.
fn summary(line: &str) -> Option<&str> {
    const WORDS: [&str; 9] =
        ["passed", "failed", "skipped", "deselected", "xfailed", "xpassed", "error", "errors", "warning"];
    let (counts, time) = having(line, " in ")?.rsplit_once(" in ")?;
    let is_count = |part: &str| {
        part.split_once(' ').is_some_and(|(number, word)| {
            number.parse::<usize>().is_ok() && WORDS.iter().any(|known| word.starts_with(known))
        })
    };
    let is_summary = counts == "no tests ran" || counts.split(", ").next().is_some_and(is_count);
    (is_summary && time.starts_with(|c: char| c.is_ascii_digit())).then_some(counts)
}

/// `ID OUTCOME [ 25%]`, or `OUTCOME ID` from xdist and in the closing list.
fn result(line: &str) -> Option<(&str, Outcome)> {
    let line =
        if line.starts_with("[gw") { line.rsplit_once("%] ").or_else(|| line.split_once("] "))?.1 } else { line };
    if let Some((_, rest)) =
        line.strip_prefix("SUBFAILED").and_then(|rest| rest.split_once(") ").or_else(|| rest.split_once("] ")))
    {
        return Some((rest.split(" - ").next()?.trim_end(), Outcome::Failed));
    }
    let (first, rest) = line.split_once(' ')?;
    if let Some(outcome) = outcome_of(first) {
        let id = rest.split(" - ").next()?.trim_end();
        return id.contains("::").then_some((id, outcome));
    }
    if !first.contains("::") {
        return None;
    }
    // A parameter can hold any words, so the outcome is the first that follows a whole id.
    line.match_indices(' ').find_map(|(at, _)| {
        let (id, word) = (&line[..at], line[at + 1..].split(' ').next()?);
        outcome_of(word).filter(|_| !id.contains('[') || id.ends_with(']')).map(|outcome| (id, outcome))
    })
}

fn outcome_of(word: &str) -> Option<Outcome> {
    match word {
        "PASSED" | "XPASS" => Some(Outcome::Passed),
        "FAILED" | "ERROR" => Some(Outcome::Failed),
        "SKIPPED" | "XFAIL" => Some(Outcome::Skipped),
        _ => None,
    }
}
