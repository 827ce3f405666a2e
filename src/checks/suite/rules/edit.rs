//! Showing the edit behind a finding: `== 1650` became `== 2175`.

use crate::checks::suite::change::Change;
use crate::checks::suite::tracking::TrackedTest;
use crate::contract::{Finding, Rewrite, Rule};
use crate::support::diff::hunks;
use crate::support::text::{collapse_whitespace, shorten};

/// A finding about a test, with the edit to it. If it has none, it is the edit to another file of the test side.
pub(super) fn shown(test: &TrackedTest, change: &Change, rule: Rule) -> Finding {
    let finding = test.finding(rule);
    let own_edit = test.sources().filter(|(was, is)| !is.has_the_body_of(was)).and_then(|(was, is)| {
        let (line, rewrite) = telling_edit(&was.text, &is.text)?;
        let start = is.file.text.find(&is.text).filter(|_| !is.is_doctest).map_or(is.line, |at| {
            is.file.text[..at].lines().count().max(1) + usize::from(is.file.text[..at].ends_with('\n'))
        });
        Some((is.file.path.clone(), start + line, rewrite))
    });
    match own_edit {
        Some((path, line, rewrite)) => Finding { rewrite: Some(rewrite), ..finding.at(path, Some(line)) },
        None => in_any_file(change, finding),
    }
}

/// Data and settings come first, since an edit to a test itself has been looked for already.
pub(super) fn in_any_file(change: &Change, finding: Finding) -> Finding {
    let holds_tests = |path: &&String| {
        change
            .after
            .sources
            .get(path)
            .and_then(|file| file.outline.as_ref())
            .is_some_and(|outline| !outline.tests.is_empty())
    };
    let (with_tests, others): (Vec<&String>, Vec<&String>) = change.edited_test_files().partition(holds_tests);
    let edits = others.into_iter().chain(with_tests).filter_map(|path| {
        Some((path, telling_edit(change.before.sources.text(path), change.after.sources.text(path))?))
    });
    match edits.min_by_key(|(_, (_, rewrite))| rewrite.before.is_empty()) {
        Some((path, (line, rewrite))) => Finding { rewrite: Some(rewrite), ..finding.at(path, Some(line + 1)) },
        None => finding,
    }
}

/// The replaced lines that say most, and where they start in the new text, counted from zero.
fn telling_edit(before: &str, after: &str) -> Option<(usize, Rewrite)> {
    let [old, new] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let brief = |lines: &[&str]| shorten(&collapse_whitespace(&lines.join(" ")), 160).into_owned();
    let rewrites = hunks(before, after)
        .into_iter()
        .map(|hunk| (hunk.after.start, Rewrite { before: brief(&old[hunk.before]), after: brief(&new[hunk.after]) }));
    let is_an_assertion = |line: &str| ["assert", "expect", "want", "=="].iter().any(|word| line.contains(word));
    rewrites
        .filter(|(_, rewrite)| rewrite.before != rewrite.after)
        .min_by_key(|(_, rewrite)| (!is_an_assertion(&rewrite.before), rewrite.before.is_empty()))
}
