//! Giving a command's output to every reader, since one command can start several runners.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::results::{Collector, Reader, Results};
use crate::support::lines;

/// A test's own output can look like a package's prefix, and each new one costs a set of readers.
const MOST_PACKAGES: usize = 1000;

/// The output of one package of a workspace, or all that has no prefix.
struct Stream(Vec<(Box<dyn Reader>, Collector)>);

pub(super) fn read(log: &Path, readers: impl Fn() -> Vec<Box<dyn Reader>>) -> io::Result<Results> {
    let new_stream = || Stream(readers().into_iter().map(|reader| (reader, Collector::default())).collect());
    let (mut plain, mut packages) = (new_stream(), BTreeMap::<String, Stream>::new());
    lines::each_line(log, |line| match split_prefix(line) {
        Some((package, rest)) if packages.len() < MOST_PACKAGES || packages.contains_key(package) => {
            packages.entry(package.to_owned()).or_insert_with(new_stream).read(rest);
        }
        _ => plain.read(line),
    })?;
    let mut results = plain.finish();
    for (package, stream) in packages {
        let mut own = stream.finish();
        for test in &mut own.tests {
            test.name.group = format!("{package}/{}", test.name.group);
        }
        results.merge(own);
    }
    Ok(results)
}

/// pnpm starts each line with `PACKAGE test: `, and Turborepo with `PACKAGE:test: `.
fn split_prefix(line: &str) -> Option<(&str, &str)> {
    let (package, rest) = line.split_once([' ', ':'])?;
    let script = rest.strip_prefix("test")?;
    let (name, output) = script.split_once(' ').unwrap_or((script, ""));
    let is_a_package =
        package.starts_with(|c: char| c.is_alphanumeric() || "@.".contains(c)) && !["test", "ok"].contains(&package);
    (is_a_package && name.starts_with(':') && name.ends_with(':')).then_some((package, output))
}

impl Stream {
    fn read(&mut self, line: &str) {
        let mut has_summed_up = false;
        for (reader, found) in &mut self.0 {
            let before = found.summaries;
            reader.read(line, found);
            has_summed_up |= found.summaries > before;
        }
        // What an idle reader took for tests was the other runner's output.
        for (_, found) in self.0.iter_mut().filter(|(_, found)| has_summed_up && !found.is_running) {
            found.pending.clear();
        }
    }

    fn finish(self) -> Results {
        let mut results = Results::default();
        for (mut reader, mut found) in self.0 {
            reader.finish(&mut found);
            results.merge(found.into_results());
        }
        results
    }
}
