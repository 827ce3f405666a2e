//! The JSON report of Jest, which Vitest writes too. Several reports may follow one another in the file.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::ecosystem::results::{Outcome, Results, Test};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<TestFile>,
    #[serde(default)]
    was_interrupted: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestFile {
    name: String,
    status: String,
    assertion_results: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    /// Older versions of Jest take any value for a title.
    ancestor_titles: Vec<Value>,
    title: Value,
    status: String,
    /// It is expected to fail.
    #[serde(default)]
    failing: bool,
    invocations: Option<usize>,
    /// Vitest keeps those of the attempts before a pass.
    failure_messages: Option<Vec<IgnoredAny>>,
}

pub(crate) fn read_jest_json(file: &Path) -> io::Result<Results> {
    let mut results = Results::default();
    for report in serde_json::Deserializer::from_reader(BufReader::new(File::open(file)?)).into_iter::<Report>() {
        results.has_a_runner = true;
        let Ok(report) = report else { return Ok(Results { unfinished: true, ..results }) };
        results.unfinished |= report.was_interrupted;
        for file in report.test_results {
            // The copy lies in a folder of this name, at a path that differs from run to run.
            let path = file.name.split_once("/work/").map_or(&*file.name, |(_, path)| path);
            if file.status == "failed" && file.assertion_results.iter().all(|case| case.status != "failed") {
                results.load_errors.push(path.to_owned());
            }
            results.tests.extend(file.assertion_results.iter().map(|case| case.test(path)));
        }
    }
    Ok(results)
}

impl Case {
    fn test(&self, file: &str) -> Test {
        let outcome = match &*self.status {
            "passed" if !self.failing => Outcome::Passed,
            "failed" => Outcome::Failed,
            _ => Outcome::Skipped,
        };
        let text = |title: &Value| title.as_str().map_or_else(|| title.to_string(), str::to_owned);
        let titles: Vec<String> = self.ancestor_titles.iter().chain([&self.title]).map(text).collect();
        let path: Vec<&str> = titles.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
        let printed = format!("{file} > {}", path.join(" > "));
        let failures = self.failure_messages.as_ref().map_or(0, Vec::len);
        let attempts = self.invocations.unwrap_or(if outcome == Outcome::Passed { failures + 1 } else { 1 });
        Test { attempts, ..Test::new(file, path, &printed, outcome) }
    }
}
