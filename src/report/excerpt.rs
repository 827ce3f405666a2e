//! The lines of a command's output that explain its failure.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::contract::Artifact;
use crate::support::beneath::Root;
use crate::support::text::{lines_without_colour, printable, shorten};

/// Runners put their summaries last, so only the end of a long output is read.
const TAIL_BYTES: u64 = 1 << 20;
const LINES_FROM_FAILURE: usize = 14;
const LAST_LINES: usize = 6;
const LINES_OF_FRAMES: usize = 5;
/// The titles under which runners gather their failures, after the list of all tests.
const SECTIONS: [&str; 6] = [" FAILURES ", " ERRORS ", "failures:", "Failed Tests", "failing tests:", "  ● "];
const FAILURE_MARKS: [&str; 10] =
    ["error:", "error[", "Error:", "FAIL:", "FAIL ", "FAILED", "Traceback", "panicked at", "not ok ", "Diff in "];
/// How the line of a test that passed starts, or ends.
const PASS_STARTS: [&str; 8] = ["ok ", "ok\t", "✓", "✔", "PASS ", "--- PASS", "=== RUN", "PASSED "];
const PASS_ENDINGS: [&str; 2] = ["... ok", " PASSED"];

/// Returns the lines that explain a failure, safe to print. Returns `None` for an artifact that is not text.
pub(super) fn of(artifact: &Artifact, evidence_root: &Path) -> Option<Vec<String>> {
    tail(artifact, evidence_root).map(|text| select(&text))
}

/// Returns every line of the last MiB, safe to print.
pub(crate) fn whole(artifact: &Artifact, evidence_root: &Path) -> Option<Vec<String>> {
    tail(artifact, evidence_root).map(|text| text.lines().map(printable).collect())
}

fn tail(artifact: &Artifact, evidence_root: &Path) -> Option<String> {
    let mut open = Root::open_file(evidence_root, &artifact.path)?;
    let mut tail = Vec::new();
    open.file.seek(SeekFrom::Start(open.size.saturating_sub(TAIL_BYTES))).ok()?;
    open.file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    (!tail.contains(&0)).then(|| lines_without_colour(&String::from_utf8_lossy(&tail)).into_owned())
}

fn select(output: &str) -> Vec<String> {
    // What a progress bar drew before its last carriage return is no longer on the screen.
    let lines = output.lines().filter_map(|line| line.trim_end().rsplit('\r').next());
    let mut lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
    drop_outer_frames(&mut lines);
    if first_failure(&lines).is_some() {
        lines.retain(|line| !reports_a_pass(line));
    }
    if lines.len() > LINES_FROM_FAILURE + LAST_LINES {
        let latest = lines.len() - LINES_FROM_FAILURE - LAST_LINES;
        let first = first_failure(&lines).unwrap_or(latest);
        if first < latest {
            lines.splice(first + LINES_FROM_FAILURE..lines.len() - LAST_LINES, ["…"]);
        }
        lines.splice(..first, ["…"]);
    }
    lines.iter().map(|line| printable(&shorten(line, 200))).collect()
}

/// Python prints a traceback's cause last, where a long list of frames would push it out of the excerpt.
fn drop_outer_frames(lines: &mut Vec<&str>) {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let Some(start) = lines.iter().position(|line| line.trim_start().starts_with("Traceback (")) else { return };
    let frames = lines[start + 1..].iter().take_while(|line| indent(line) > indent(lines[start])).count();
    if frames > LINES_OF_FRAMES + 1 {
        lines.splice(start + 1..=start + frames - LINES_OF_FRAMES, ["…"]);
    }
}

/// Finds the first line that reports a failure. Line one is skipped, because it only repeats the command.
fn first_failure(lines: &[&str]) -> Option<usize> {
    let first_with = |marks: &[&str]| {
        let reports_a_failure = |line: &str| !reports_a_pass(line) && marks.iter().any(|mark| line.contains(mark));
        (1..lines.len()).find(|&index| reports_a_failure(lines[index]))
    };
    first_with(&SECTIONS).or_else(|| first_with(&FAILURE_MARKS))
}

fn reports_a_pass(line: &str) -> bool {
    // Pytest ends a line with its progress.
    let line = line.rsplit_once(" [").filter(|(_, progress)| progress.ends_with("%]")).map_or(line, |(test, _)| test);
    let line = line.trim();
    PASS_STARTS.iter().any(|start| line.starts_with(start)) || PASS_ENDINGS.iter().any(|end| line.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_shows_its_first_error_and_its_end() {
        let line = |number| if number == 40 { "error: no".to_owned() } else { format!("line {number}") };
        let shown = select(&(0..100).map(line).collect::<Vec<_>>().join("\n"));
        assert_eq!(shown[..3], ["…", "error: no", "line 41"]);
        assert_eq!(shown[14..17], ["line 53", "…", "line 94"]);
        assert_eq!(shown.last().unwrap(), "line 99");
    }

    #[test]
    fn a_long_traceback_keeps_its_cause() {
        let frames = "  File \"build.py\"\n    call()\n".repeat(30);
        let output = format!(
            "$ run\nTraceback (most recent call last):\n{frames}LookupError: no version\n{}",
            "hint\n".repeat(30)
        );
        assert!(select(&output).contains(&"LookupError: no version".to_owned()));
    }

    #[test]
    fn tests_that_passed_are_left_out_wherever_the_failure_is() {
        let passes = "test adds ... ok\nt.py::test_error: PASSED   [ 50%]\nok 1 - adds\n".repeat(30);
        let shown = select(&format!("$ run\n{passes}not ok 2 - fee\n{passes}1 failed"));
        assert_eq!(shown, ["$ run", "not ok 2 - fee", "1 failed"]);
        let late = select(&format!("{}= FAILURES =\nassert 4 == 5", "collecting\n".repeat(40)));
        assert_eq!(late, ["…", "= FAILURES =", "assert 4 == 5"]);
    }
}
