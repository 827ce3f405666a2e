//! `go test`, with `-v` or `-json`.

use serde::Deserialize;

use super::{Outcome, Runner, Suite, having, without_time};

#[derive(Default)]
pub(super) struct Go {
    /// Tests that have started and not ended. A package can say `ok` with some left.
    running: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    output: String,
}

impl Runner for Go {
    fn read(&mut self, line: &str, suite: &mut Suite) {
        if line.starts_with("{\"Time\":") || line.starts_with("{\"Action\":") {
            if let Ok(Event { output }) = serde_json::from_str(line) {
                self.read(output.trim_end(), suite);
            }
        } else if line.starts_with("=== RUN ") {
            self.running += 1;
        } else if let Some((word, rest)) =
            having(line, "--- ").and_then(|line| line.split_once("--- ")?.1.split_once(": "))
        {
            let outcome = match word {
                "PASS" => Outcome::Passed,
                "FAIL" => Outcome::Failed,
                "SKIP" => Outcome::Skipped,
                _ => return,
            };
            let Some(printed) = without_time(rest) else { return };
            self.running = self.running.saturating_sub(1);
            // A sub-test is a parameter.
            suite.add(printed.split('/').next().unwrap_or(printed), printed, outcome);
            suite.is_running = true;
        } else if line.starts_with("ok  \t") || line.starts_with("?   \t") {
            suite.end(None);
        } else if let Some(package) = line.strip_prefix("FAIL\t").filter(|rest| !rest.ends_with("failed]")) {
            if suite.pending.iter().all(|test| test.outcome != Outcome::Failed) {
                let package = package.split('\t').next().unwrap_or(package);
                suite.add(package, package, Outcome::Failed);
            }
            suite.end(None);
        } else if line.starts_with("FAIL\t") {
            // It did not compile, so none of its tests has a result.
            suite.unfinished = true;
        }
    }

    fn finish(&mut self, suite: &mut Suite) {
        suite.is_running |= self.running > 0;
    }
}
