//! pytest, with or without xdist.

use std::collections::HashSet;

use super::{Outcome, Runner, Suite, Tally, having};

#[derive(Default)]
pub(super) struct Pytest {
    /// The closing list repeats what `-v` has shown.
    seen: HashSet<(String, Outcome)>,
}

impl Runner for Pytest {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        let bare = line.trim_matches(['=', ' ']);
        if bare == "test session starts" {
            suite.begin();
        } else if let Some(counts) = summary(bare) {
            let totals = Tally::in_words(counts);
            suite.found_none |= totals == Tally::default();
            suite.end(Some(totals));
            self.seen.clear();
        } else if let Some((id, outcome)) = result(line)
            && self.seen.insert((id.to_owned(), outcome))
        {
            let name = id.split_once("::").map_or(id, |(_file, name)| name);
            suite.add(&name.replace("::", "."), id, outcome);
        }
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
    let (first, rest) = line.split_once(' ')?;
    if let Some(outcome) = outcome_of(first) {
        let id = rest.split(" - ").next()?.trim_end();
        return (id.contains("::") || (outcome == Outcome::Failed && id.contains(".py"))).then_some((id, outcome));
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
