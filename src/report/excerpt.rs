//! The lines of a command's output that explain its failure.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::contract::Artifact;
use crate::support::beneath::{Found, Root};
use crate::support::host::Unattended;
use crate::support::text::{one_line, shorten};

/// Runners put their summaries last, so only the end of a long output is read.
const TAIL_BYTES: u64 = 1 << 20;
const FROM_FIRST_SIGN: usize = 14;
const LAST: usize = 6;
const SIGNS: [&str; 10] =
    ["error:", "error[", "Error:", " FAILURES ", "FAIL:", "FAIL ", "Traceback", "panicked at", "not ok ", "Diff in "];

/// The telling lines, safe to print. None for an artifact that is not text.
pub(super) fn of(artifact: &Artifact, evidence_root: &Path) -> Option<Vec<String>> {
    tail(artifact, evidence_root).map(|text| select(&text))
}

/// All of the last MiB, safe to print.
pub(crate) fn whole(artifact: &Artifact, evidence_root: &Path) -> Option<Vec<String>> {
    tail(artifact, evidence_root).map(|text| text.lines().map(printable).collect())
}

fn printable(line: &str) -> String {
    one_line(&line.replace('\t', "    ")).into_owned()
}

fn tail(artifact: &Artifact, evidence_root: &Path) -> Option<String> {
    let root = Root::open(evidence_root).ok()?;
    let Ok(Found::File(mut open)) = root.reader(&Unattended).find((*artifact.path).as_ref()) else { return None };
    let mut tail = Vec::new();
    open.file.seek(SeekFrom::Start(open.size.saturating_sub(TAIL_BYTES))).ok()?;
    open.file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    (!tail.contains(&0)).then(|| anstream::adapter::strip_str(&String::from_utf8_lossy(&tail)).to_string())
}

fn select(output: &str) -> Vec<String> {
    // What a progress bar drew before its last carriage return is no longer on the screen.
    let lines = output.lines().filter_map(|line| line.trim_end().rsplit('\r').next());
    let mut lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
    if lines.len() > FROM_FIRST_SIGN + LAST {
        let latest = lines.len() - FROM_FIRST_SIGN - LAST;
        let sign = lines[1..].iter().position(|line| SIGNS.iter().any(|sign| line.contains(sign)));
        let first = sign.map_or(latest, |sign| latest.min(sign + 1));
        lines.splice(first + FROM_FIRST_SIGN..lines.len() - LAST, (first < latest).then_some("…"));
        lines.splice(..first, ["…"]);
    }
    lines.iter().map(|line| printable(&shorten(line, 200))).collect()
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
}
