//! Python's unittest. It names a test before running it, so the outcome can come lines later.

use super::{Outcome, Runner, Suite, Tally, having};

#[derive(Default)]
pub(super) struct Unittest {
    /// From `Ran 3 tests`, until the line that says how they went.
    ran: Option<usize>,
}

impl Runner for Unittest {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        if let Some(ran) =
            self.ran.take_if(|_| ["OK", "FAILED", "NO TESTS RAN"].iter().any(|word| line.starts_with(word)))
        {
            suite.found_none |= ran == 0;
            return suite.end(Some(totals(ran, line, Tally::of(&suite.pending))));
        }
        if let Some((count, rest)) = line.strip_prefix("Ran ").and_then(|rest| rest.split_once(" test")) {
            self.ran = count.parse().ok().filter(|_| rest.contains(" in "));
        } else if let Some((name, printed)) =
            line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: ")).and_then(heading)
        {
            match suite.pending.iter_mut().rfind(|test| test.printed == printed) {
                Some(test) => test.outcome = Outcome::Failed,
                None => suite.add(&name, printed, Outcome::Failed),
            }
        } else {
            if let Some((name, printed)) = heading(line) {
                suite.is_running = true;
                suite.add(&name, printed, Outcome::Passed);
            }
            let word = having(line, "... ").and_then(|line| line.rsplit("... ").next()).unwrap_or(line);
            let is_skip = word.starts_with("skipped '") || word.starts_with("skipped \"") || word == "expected failure";
            // A skipped class has a line of its own, which is not about the test before it.
            if let Some(test) = suite.pending.last_mut().filter(|_| is_skip && !line.starts_with("setUp")) {
                test.outcome = Outcome::Skipped;
            }
        }
    }
}

/// `test_fee (tests.shop.Shop.test_fee)` gives `Shop.test_fee`. Before 3.11 the brackets end at the class.
fn heading(line: &str) -> Option<(String, &str)> {
    let (method, rest) = having(line, " (")?.split_once(" (")?;
    let (path, _) = rest.split_once(')')?;
    let is_dotted = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
    let owner = path.strip_suffix(method).and_then(|owner| owner.strip_suffix('.'));
    let is_test = method.starts_with("test") || (owner.is_some() && !method.starts_with("setUp"));
    let class = owner.unwrap_or(path).rsplit_once('.')?.1;
    (is_test && is_dotted(method) && is_dotted(path))
        .then(|| (format!("{class}.{method}"), &line[..method.len() + path.len() + 3]))
}

/// The summary counts sub-tests and whole classes, so it gives way where every test was named.
fn totals(ran: usize, summary: &str, named: Tally) -> Tally {
    let count = |keys: &[&str]| -> usize {
        let pairs = summary.split(['(', ',', ')']).filter_map(|pair| pair.trim().split_once('='));
        pairs
            .filter(|(key, _)| keys.contains(key))
            .filter_map(|(_, number)| number.parse::<u32>().ok()?.try_into().ok())
            .fold(0, usize::saturating_add)
    };
    let (failed, skipped) =
        (count(&["failures", "errors", "unexpected successes"]), count(&["skipped", "expected failures"]));
    if named.passed + named.failed + named.skipped == ran {
        return Tally { failed: if named.failed > 0 { named.failed } else { failed }, ..named };
    }
    Tally { passed: ran.saturating_sub(failed + skipped), failed, skipped }
}
