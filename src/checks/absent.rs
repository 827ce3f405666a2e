//! Telling whoever reads a failure that it names something which no check is given.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use ignore::gitignore::Gitignore;

use super::check::{CheckResult, Work};
use crate::plan::PlannedCriterion;
use crate::snapshot::shown;
use crate::support::lines;
use crate::support::text::some_of;

/// How programs say that a file is not there.
const MARKS: [&str; 9] = [
    "o such file",
    "ENOENT",
    "not found",
    "not exist",
    "annot find",
    "annot open",
    "ould not find",
    "couldn't read",
    "does not contain",
];
const MOST_PATHS: usize = 1000;
/// Setup makes these, so that a missing file in one is a missing package.
const INSTALLED: [&str; 3] = ["node_modules", ".venv", "__pycache__"];

/// Puts the cause before the next step of each finding whose output names an ignored file or an unfetched submodule.
pub(crate) fn explain_absent_files(result: &mut CheckResult, criterion: &PlannedCriterion, work: Work<'_>) {
    let shown_by: BTreeSet<String> = result.findings.open().filter_map(|finding| finding.evidence.clone()).collect();
    for log in result.captures.iter().filter(|capture| shown_by.contains(&capture.key())) {
        let paths = missing_paths(&log.path, criterion.dir()).unwrap_or_default();
        let Some(advice) = advice(&paths, work) else { continue };
        for finding in result.findings.findings.iter_mut().filter(|finding| finding.evidence == Some(log.key())) {
            let usual = finding.action.as_deref().unwrap_or(finding.rule.remedy());
            finding.action = Some(format!("{advice} If that is not the cause: {usual}"));
        }
    }
}

fn advice(paths: &BTreeSet<String>, work: Work<'_>) -> Option<String> {
    let is_named = |submodule: &String| paths.iter().any(|path| Path::new(path).starts_with(submodule));
    let submodules: Vec<String> = work.content.unfetched.iter().map(|path| shown(path)).filter(is_named).collect();
    if !submodules.is_empty() {
        let names = some_of(submodules);
        return Some(format!(
            "The output names {names}, a submodule that was not fetched. Run `git submodule update --init --recursive`."
        ));
    }
    let top = &work.location.path;
    let is_ignored = |path: &&String| {
        let is_left_out = top.join(path).is_file() || matches_an_ignore_rule(path, work);
        is_left_out && !work.content.has(path.as_ref()) && !path.split('/').any(|part| INSTALLED.contains(&part))
    };
    let ignored = some_of(paths.iter().filter(is_ignored));
    (!ignored.is_empty()).then(|| {
        format!(
            "The output names {ignored}, which git ignores, so no check sees it. \
             Commit it, make it in the plan's `setup`, or give its values in `sandbox.env`."
        )
    })
}

/// Whether git would ignore a file or a folder at this path, which need not exist.
fn matches_an_ignore_rule(path: &str, work: Work<'_>) -> bool {
    let top = &work.location.path;
    let is_a_plain_file = |file: &Path| top.join(file).symlink_metadata().is_ok_and(|status| status.is_file());
    let files = Path::new(path).ancestors().skip(1).map(|folder| folder.join(".gitignore"));
    files.filter(|file| work.content.has(file.as_os_str()) && is_a_plain_file(file)).any(|file| {
        let (rules, _) = Gitignore::new(top.join(file));
        rules.matched(top.join(path), path.contains('/')).is_ignore()
    })
}

/// The words of each complaint about a missing file, as paths from the top of the target.
fn missing_paths(log: &Path, dir: &str) -> io::Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    lines::each_line_with(log, &MARKS, |line| {
        let words = line.split(|c: char| c.is_whitespace() || "\"'`‘’:,()[]".contains(c));
        let room = MOST_PATHS.saturating_sub(paths.len());
        paths.extend(words.filter_map(|word| in_the_target(word, dir)).take(room));
    })?;
    Ok(paths)
}

fn in_the_target(word: &str, dir: &str) -> Option<String> {
    let (start, rest) = if word.starts_with('/') { ("", word.split_once("/work/")?.1) } else { (dir, word) };
    let mut parts = Vec::new();
    for part in start.split('/').chain(rest.trim_end_matches('.').split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/")).filter(|path| !path.is_empty() && !path.starts_with(".git/"))
}
