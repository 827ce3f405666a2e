//! JUnit XML. Several reports may follow one another in the file.

use std::io;
use std::path::Path;

use quick_xml::events::{BytesStart, Event};

use crate::ecosystem::results::{Outcome, Results, Test, is_a_script};

#[derive(Default)]
struct Report {
    results: Results,
    /// The names of the suites that are open.
    suites: Vec<String>,
    case: Option<Case>,
    /// A suite counts a failure, whether or not any of its cases shows one.
    counts_a_failure: bool,
    /// A case shows a failure that does not count: a failed attempt, or a test that is marked to do.
    excuses_a_failure: bool,
}

#[derive(Default)]
struct Case {
    owner: String,
    name: String,
    has_failed: bool,
    is_skipped: bool,
    is_to_do: bool,
    failed_attempts: usize,
}

pub(crate) fn read_junit(file: &Path) -> io::Result<Results> {
    let mut reader = quick_xml::Reader::from_reader(io::BufReader::new(std::fs::File::open(file)?));
    reader.config_mut().expand_empty_elements = true;
    let (mut report, mut buffer) = (Report::default(), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => report.open(&element),
            Ok(Event::End(element)) => match element.local_name().as_ref() {
                "testsuites" | "testsuite" => drop(report.suites.pop()),
                "testcase" => report.close_case(),
                _ => {}
            },
            Ok(Event::Eof) if report.suites.is_empty() => return Ok(report.finish()),
            Ok(Event::Eof) | Err(_) => return Ok(Results { unfinished: true, ..report.finish() }),
            Ok(_) => {}
        }
        buffer.clear();
    }
}

impl Report {
    fn open(&mut self, element: &BytesStart<'_>) {
        match (element.local_name().as_ref(), &mut self.case) {
            (kind @ ("testsuites" | "testsuite"), _) => {
                let is_counted = |key| attribute(element, key).parse().is_ok_and(|count: u64| count > 0);
                self.counts_a_failure |= is_counted("failures") || is_counted("errors");
                self.results.has_a_runner = true;
                self.suites.push(if kind == "testsuite" { attribute(element, "name") } else { String::new() });
            }
            ("testcase", _) => {
                self.case = Some(Case {
                    owner: attribute(element, "classname"),
                    name: attribute(element, "name"),
                    is_skipped: ["notrun", "skipped", "disabled"].contains(&&*attribute(element, "status")),
                    ..Case::default()
                });
            }
            ("failure" | "error", Some(case)) => case.has_failed = true,
            ("failure" | "error", None) => self.results.unnamed.failed += 1,
            ("skipped", Some(case)) => (case.is_skipped, case.is_to_do) = (true, attribute(element, "type") == "todo"),
            ("flakyFailure" | "flakyError", Some(case)) => case.failed_attempts += 1,
            _ => {}
        }
    }

    fn close_case(&mut self) {
        let Some(case) = self.case.take() else { return };
        self.excuses_a_failure |= case.failed_attempts > 0 || (case.is_to_do && case.has_failed);
        let outcome = match (case.has_failed && !case.is_to_do, case.is_skipped) {
            (true, _) => Outcome::Failed,
            (false, true) => Outcome::Skipped,
            (false, false) => Outcome::Passed,
        };
        let is_a_file = is_a_script(&case.name)
            || (case.owner.is_empty() && self.suites.last().is_some_and(|suite| suite == "pytest"));
        match outcome {
            // pytest leaves this for the test in which it was told to exit.
            _ if case.name.is_empty() => self.results.unfinished = true,
            Outcome::Failed if is_a_file => self.results.load_errors.push(case.name),
            Outcome::Passed if is_a_file => {}
            _ => self.add(Test { attempts: case.failed_attempts + 1, ..self.test(&case, outcome) }),
        }
    }

    fn test(&self, Case { owner, name, .. }: &Case, outcome: Outcome) -> Test {
        let printed = format!("{owner}.{name}");
        // Node gives every case the same owner, and Jest repeats the name there.
        if owner == "test" || owner == name {
            let groups = self.suites.iter().filter(|suite| owner == "test" && !suite.is_empty());
            return Test::new("", groups.map(String::as_str).chain([&**name]), &printed, outcome);
        }
        let is_a_class = |part: &str| part.starts_with(char::is_uppercase) && !part.contains([' ', '/']);
        let mut parts: Vec<&str> = owner.split('.').collect();
        let classes = parts.split_off(parts.iter().rposition(|part| !is_a_class(part)).map_or(0, |last| last + 1));
        let separator = if name.contains(['[', ' ']) { " > " } else { "::" };
        let path: Vec<&str> =
            if is_a_script(owner) || !name.contains('[') { name.split(separator).collect() } else { vec![name] };
        let test = Test::new(&parts.join("."), classes.into_iter().chain(path), &printed, outcome);
        if self.suites.last().is_some_and(|suite| suite == "pytest") { test.or_python_doctest() } else { test }
    }

    /// A runner that tries a test again may write a case for each attempt.
    fn add(&mut self, test: Test) {
        match self.results.tests.last_mut().filter(|last| last.printed == test.printed && last.name == test.name) {
            Some(last) => {
                last.attempts += 1;
                last.outcome = if last.outcome == Outcome::Failed { Outcome::Failed } else { test.outcome };
            }
            None => self.results.tests.push(test),
        }
    }

    fn finish(mut self) -> Results {
        let shows_a_failure = self.results.tally().failed > 0 || !self.results.load_errors.is_empty();
        self.results.unnamed.failed +=
            usize::from(self.counts_a_failure && !shows_a_failure && !self.excuses_a_failure);
        self.results
    }
}

fn attribute(element: &BytesStart<'_>, key: &str) -> String {
    let value = element.try_get_attribute(key).ok().flatten();
    value
        .and_then(|value| Some(value.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned()))
        .unwrap_or_default()
}
