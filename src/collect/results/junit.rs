//! JUnit XML. Several reports may follow one another in the file.

use std::io;
use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::node::is_a_file;
use super::{Outcome, Suite, Tally};

pub(super) fn read(report: &Path) -> io::Result<Suite> {
    let mut reader = Reader::from_reader(io::BufReader::new(std::fs::File::open(report)?));
    reader.config_mut().expand_empty_elements = true;
    let (mut suite, mut buffer) = (Suite::default(), Vec::new());
    let (mut depth, mut in_a_case, mut admits_failure) = (0, false, false);
    loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => {
                depth += 1;
                let outcome = match element.local_name().as_ref() {
                    "testsuites" | "testsuite" => {
                        suite.is_running = true;
                        admits_failure |= ["failures", "errors"]
                            .iter()
                            .any(|key| attribute(&element, key).parse().is_ok_and(|count: u64| count > 0));
                        None
                    }
                    "testcase" => {
                        add_case(&element, &mut suite);
                        in_a_case = true;
                        None
                    }
                    "failure" | "error" => Some(Outcome::Failed),
                    "skipped" => Some(Outcome::Skipped),
                    _ => None,
                };
                admits_failure |= outcome == Some(Outcome::Failed);
                let case = suite.pending.last_mut().filter(|test| in_a_case && test.outcome != Outcome::Failed);
                if let Some((test, outcome)) = case.zip(outcome) {
                    test.outcome = outcome;
                }
            }
            Ok(Event::End(element)) => {
                depth -= 1;
                in_a_case &= element.local_name().as_ref() != "testcase";
            }
            Ok(Event::Eof) if depth == 0 && suite.is_running => break,
            Ok(Event::Eof) | Err(_) => return Ok(suite),
            Ok(_) => {}
        }
        buffer.clear();
    }
    suite.pending.retain(|test| test.outcome != Outcome::Passed || !is_a_file(&test.name));
    let named = Tally::of(&suite.pending);
    suite.end(Some(Tally { failed: named.failed.max(admits_failure.into()), ..named }));
    Ok(suite)
}

fn add_case(element: &BytesStart<'_>, suite: &mut Suite) {
    let (name, owner) = (attribute(element, "name"), attribute(element, "classname"));
    // The rest of `classname` is a module or a file. Jest repeats the test's name there.
    let is_class = |part: &&str| part.starts_with(char::is_uppercase) && !part.contains(' ') && owner != name;
    let class = owner.rsplit('.').next().filter(is_class).map(|class| format!("{class}.")).unwrap_or_default();
    let bare = name.rsplit(" > ").next().unwrap_or(&name);
    let was_run = !["notrun", "skipped", "disabled"].contains(&&*attribute(element, "status"));
    suite.add(
        &format!("{class}{bare}"),
        &format!("{owner}.{name}"),
        if was_run { Outcome::Passed } else { Outcome::Skipped },
    );
}

fn attribute(element: &BytesStart<'_>, key: &str) -> String {
    let value = element.try_get_attribute(key).ok().flatten();
    value
        .and_then(|value| Some(value.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned()))
        .unwrap_or_default()
}
