//! Jest. It names its tests with `--verbose`, or when there is one file.

use crate::ecosystem::results::{Collector, Outcome, Reader, Tally, Test, is_a_script, without_time};

#[derive(Default)]
pub(super) struct Jest {
    file: String,
    /// The groups that are open, each with its indent.
    groups: Vec<(usize, String)>,
}

impl Reader for Jest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if let Some(file) = heading(text) {
            file.clone_into(&mut self.file);
            self.groups.clear();
        } else if text == "● Test suite failed to run" {
            found.add_load_error(&self.file);
        } else if let Some(summary) = line.strip_prefix("Tests: ").filter(|summary| summary.ends_with(" total")) {
            found.end(Some(Tally::in_words(summary)));
            found.results.names_vary |= found.results.unnamed.passed > 0;
            *self = Self::default();
        } else if line.starts_with("No tests found, exiting with code") {
            found.end_with_none();
        } else if let Some((title, outcome)) = result(text) {
            let scope = self.groups.iter().filter(|(outer, _)| *outer < indent).map(|(_, group)| &**group);
            found.add(Test::new(&self.file, scope.chain([title]), title, outcome));
        } else if indent > 0 && !self.file.is_empty() {
            self.groups.retain(|(outer, _)| *outer < indent);
            self.groups.push((indent, text.to_owned()));
        }
    }
}

/// `PASS [PROJECT] FILE [(TIME)]`
fn heading(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("PASS ").or_else(|| line.strip_prefix("FAIL "))?;
    rest.split(' ').find(|word| is_a_script(word)).map(|file| file.trim_start_matches("./"))
}

fn result(line: &str) -> Option<(&str, Outcome)> {
    let (title, outcome) = match line.split_once(' ')? {
        ("✓", title) => (title, Outcome::Passed),
        ("✕", title) => (title, Outcome::Failed),
        ("○", rest) => (rest.strip_prefix("skipped ").unwrap_or(rest), Outcome::Skipped),
        ("✎", rest) => (rest.strip_prefix("todo ").unwrap_or(rest), Outcome::Skipped),
        _ => return None,
    };
    Some((without_time(title).filter(|_| title.ends_with(')')).unwrap_or(title), outcome))
}
