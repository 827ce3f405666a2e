//! Ruby, with `rspec` and its JSON report.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;

use super::folder::Folder;
use super::interface::{Ecosystem, Files, MOST_NAMES, distinct};
use super::recipe::{Install, Recipe};
use super::results::{Outcome, Results, Test};
use super::settings::{Part, Purpose, Settings};
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

/// The machine's own folder of gems cannot be written.
const BUNDLE: &str = "GEM_HOME=~/.gem bundle";
const RSPEC: &str = r#"rspec --no-fail-fast --format progress --format json --out "$TEST_REPORTS/rspec.json""#;

pub(super) struct Ruby;

impl Ecosystem for Ruby {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        let has_specs = |folder: &Folder<'_>| folder.child("spec").files().any(|file| file.ends_with("_spec.rb"));
        let mut projects = top.projects(&["Gemfile", ".rspec"]);
        if projects.is_empty() {
            projects.push(top.clone());
        }
        projects.into_iter().filter(has_specs).flat_map(|folder| project_recipes(&folder)).collect()
    }

    fn read_json_report(&self, file: &Path) -> Option<Results> {
        let reports =
            serde_json::Deserializer::from_reader(BufReader::new(File::open(file).ok()?)).into_iter::<Report>();
        let mut results = Results::default();
        for report in reports {
            match report {
                Ok(report) => results.merge(report.results()),
                Err(_) => return results.has_a_runner.then_some(Results { unfinished: true, ..results }),
            }
        }
        results.has_a_runner.then_some(results)
    }

    fn is_test_file(&self, name: &str) -> bool {
        name.ends_with("_spec.rb")
    }

    fn settings(&self) -> &'static [Settings] {
        &[
            Settings { files: &[".rspec*"], purpose: Purpose::Tests, part: Part::Whole },
            Settings { files: &[".rubocop*"], purpose: Purpose::Lint, part: Part::Whole },
        ]
    }

    fn selection_hooks(&self) -> &'static [&'static str] {
        &["filter_run_excluding", "filter_run_including", "exclude_pattern"]
    }

    fn narrow(&self, command: &SimpleCommand, tests: &[&TestName], files: &dyn Files) -> Option<Vec<String>> {
        self.fails_fast(command)?;
        let specs = distinct(tests, |test| &test.group);
        let are_files = specs.iter().all(|spec| files.paths().any(|path| path == *spec));
        (are_files && specs.len() <= MOST_NAMES).then(|| specs.iter().map(|spec| format!("./{spec}")).collect())
    }

    fn fails_fast(&self, command: &SimpleCommand) -> Option<bool> {
        command.arguments_of("rspec").map(|_| command.has_flag(&["--fail-fast"]))
    }

    fn installs(&self, command: &SimpleCommand) -> bool {
        command.program() == "bundle" && command.has_flag(&["install"])
    }
}

fn project_recipes(folder: &Folder<'_>) -> Vec<Recipe> {
    if !folder.has("Gemfile") {
        return vec![Recipe::suite("Ruby", folder, RSPEC)];
    }
    let suite = Recipe {
        setup: Some(Install::new(folder, format!("{BUNDLE} install --local || {BUNDLE} install"))),
        ..Recipe::suite("Ruby", folder, format!("{BUNDLE} exec {RSPEC}"))
    };
    let linter = folder.has(".rubocop.yml").then(|| suite.linter("rubocop", format!("{BUNDLE} exec rubocop")));
    [suite].into_iter().chain(linter).collect()
}

#[derive(Deserialize)]
struct Report {
    examples: Vec<Example>,
    summary: Summary,
    #[serde(default)]
    messages: Vec<String>,
}

#[derive(Deserialize)]
struct Summary {
    errors_outside_of_examples_count: usize,
}

#[derive(Deserialize)]
struct Example {
    /// Its file, and its place there in square brackets.
    id: String,
    description: String,
    full_description: String,
    status: Option<String>,
}

impl Report {
    fn results(&self) -> Results {
        let unloaded = |message: &String| {
            let (_, rest) = message.split_once("An error occurred while loading ")?;
            Some(rest.lines().next()?.trim_start_matches("./").trim_end_matches('.').to_owned())
        };
        let mut results = Results {
            tests: self.examples.iter().map(Example::test).collect(),
            load_errors: self.messages.iter().filter_map(unloaded).collect(),
            has_a_runner: true,
            // An example that calls `exit` is left with no status, and those after it are left out.
            unfinished: self.examples.iter().any(|example| example.status.is_none()),
            ..Results::default()
        };
        results.unnamed.failed =
            self.summary.errors_outside_of_examples_count.saturating_sub(results.load_errors.len());
        results
    }
}

impl Example {
    fn test(&self) -> Test {
        let outcome = match self.status.as_deref() {
            Some("passed") => Outcome::Passed,
            Some("failed") => Outcome::Failed,
            _ => Outcome::Skipped,
        };
        let file = self.id.rsplit_once('[').map_or(&*self.id, |(file, _)| file).trim_start_matches("./");
        // An example with no description is named by its line, which moves with any edit above it.
        let name = if self.description.starts_with("example at ") { "example" } else { &self.description };
        let groups = self.full_description.strip_suffix(&self.description).unwrap_or(&self.full_description);
        Test::new(file, [groups, name], &self.full_description, outcome)
    }
}
