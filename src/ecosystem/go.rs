//! Go, with `go test -v` or `-json`.

use serde::Deserialize;

use super::interface::{Ecosystem, Files, MOST_NAMES, Product, Project, Recipe, distinct, strings};
use super::results::{Collector, Outcome, Reader, Test, having, without_time};
use super::settings::{Part, Purpose, Settings};
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

pub(super) struct Go;

impl Ecosystem for Go {
    fn recipe(&self, project: &Project<'_>) -> Option<Recipe> {
        project.has("go.mod").then(|| Recipe {
            ecosystem: "Go",
            test: "go test -v ./...".into(),
            setup: "go mod download".into(),
            // The wildcards take in the modules that `replace` and `go.work` point to.
            setup_inputs: strings(&["*go.mod", "*go.sum", "go.work*"]),
            ..Recipe::default()
        })
    }

    fn readers(&self) -> Vec<Box<dyn Reader>> {
        vec![Box::new(GoTest::default())]
    }

    fn settings(&self) -> &'static [Settings] {
        &[Settings { files: &[".golangci.*", "staticcheck.conf"], purpose: Purpose::Lint, part: Part::Whole }]
    }

    /// Without `-v` it prints neither names nor counts, and without `-count` it would repeat the base's results.
    fn suite_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("GOFLAGS", "-v -count=1")]
    }

    fn narrow(&self, command: &SimpleCommand, tests: &[&TestName], _: &dyn Files) -> Option<Vec<String>> {
        self.fails_fast(command)?;
        let names = distinct(tests, |test| &test.name);
        (names.len() <= MOST_NAMES && !command.has_flag(&["-args"]))
            .then(|| vec![format!("-run=^({})$", names.join("|"))])
    }

    fn fails_fast(&self, command: &SimpleCommand) -> Option<bool> {
        (command.arguments_of("go")?.first()? == "test").then(|| command.has_flag(&["-failfast"]))
    }

    fn installs(&self, command: &SimpleCommand) -> bool {
        command.program() == "go" && command.has_flag(&["download"])
    }

    fn compilers(&self) -> &'static [&'static str] {
        &["go", "gotestsum", "golangci-lint", "staticcheck"]
    }

    fn products(&self) -> &'static [Product] {
        &[Product { folder: ".cache/go-build", holds: |_| true }]
    }
}

#[derive(Default)]
struct GoTest {
    /// Tests that have started and not ended. A package can say `ok` with some left.
    running: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    output: String,
}

impl Reader for GoTest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        if line.starts_with("{\"Time\":") || line.starts_with("{\"Action\":") {
            if let Ok(Event { output }) = serde_json::from_str(line) {
                self.read(output.trim_end(), found);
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
            // A subtest is a parameter.
            let (name, subtest) = printed.split_once('/').unwrap_or((printed, ""));
            found.add(Test { parameters: subtest.to_owned(), ..Test::new("", [name], printed, outcome) });
            found.is_running = true;
        } else if line.starts_with("panic: ") && found.is_running {
            found.results.stopped_at_a_failure = true;
        } else if let Some((verdict, rest)) =
            line.split_once('\t').filter(|(verdict, _)| ["ok  ", "?   ", "FAIL"].contains(verdict))
        {
            let package = rest.split(['\t', ' ']).next().unwrap_or(rest);
            if verdict == "FAIL" && found.pending.iter().all(|test| test.outcome != Outcome::Failed) {
                found.add_load_error(package);
            }
            found.pending.iter_mut().for_each(|test| package.clone_into(&mut test.name.group));
            found.end(None);
        }
    }

    fn finish(&mut self, found: &mut Collector) {
        found.is_running |= self.running > 0;
    }
}
