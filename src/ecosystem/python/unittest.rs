//! Python's unittest. It names a test before running it, so the outcome can come lines later.

use crate::ecosystem::results::{Collector, Outcome, Reader, Tally, Test, having};

#[derive(Default)]
pub(super) struct Unittest {
    /// From `Ran 3 tests`, until the line that says how they went.
    ran: Option<usize>,
}

impl Reader for Unittest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        if let Some(ran) =
            self.ran.take_if(|_| ["OK", "FAILED", "NO TESTS RAN"].iter().any(|word| line.starts_with(word)))
        {
            found.results.found_none |= ran == 0;
            let mut totals = totals(ran, line, Tally::of(&found.pending));
            let unloaded =
                found.pending.extract_if(.., |test| test.name.group == "unittest.loader").collect::<Vec<_>>();
            totals.failed = totals.failed.saturating_sub(unloaded.len());
            unloaded.iter().for_each(|module| found.add_load_error(&module.name.name));
            return found.end(Some(totals));
        }
        if let Some((count, rest)) = line.strip_prefix("Ran ").and_then(|rest| rest.split_once(" test")) {
            self.ran = count.parse().ok().filter(|_| rest.contains(" in "));
        } else if let Some(failed) =
            line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: ")).and_then(heading)
        {
            match found.pending.iter_mut().rfind(|test| test.printed == failed.printed) {
                Some(test) => test.outcome = Outcome::Failed,
                None => found.add(Test { outcome: Outcome::Failed, ..failed }),
            }
        } else if !line.starts_with("  test") {
            // An indented line is about a subtest, and a test with one skipped subtest ran.
            if let Some(test) = heading(line) {
                found.is_running = true;
                found.add(test);
            }
            let word = having(line, "... ").and_then(|line| line.rsplit("... ").next()).unwrap_or(line);
            let is_skip = word.starts_with("skipped '") || word.starts_with("skipped \"") || word == "expected failure";
            // A skipped class has a line of its own, which is not about the test before it.
            if let Some(test) = found.pending.last_mut().filter(|_| is_skip && !line.starts_with("setUp")) {
                test.outcome = Outcome::Skipped;
            }
        }
    }
}

/// `test_fee (tests.shop.Shop.test_fee)` is a test, which passes until more is said. Before 3.11 the brackets end at the class.
fn heading(line: &str) -> Option<Test> {
    let (method, rest) = having(line, " (")?.split_once(" (")?;
    let (path, _) = rest.split_once(')')?;
    let is_dotted = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
    let owner = path.strip_suffix(method).and_then(|owner| owner.strip_suffix('.'));
    let is_test = method.starts_with("test") || (owner.is_some() && !method.starts_with("setUp"));
    let (module, class) = owner.unwrap_or(path).rsplit_once('.')?;
    let printed = &line[..method.len() + path.len() + 3];
    (is_test && is_dotted(method) && is_dotted(path))
        .then(|| Test::new(module, [class, method], printed, Outcome::Passed))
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
