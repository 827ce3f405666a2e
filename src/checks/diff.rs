//! Keeping the change's diff in the packet, so that its page can be written without the target.

use std::ops::Range;

use super::check::Context;
use crate::contract::{ArtifactKind, Diff, DiffLine, FileDiff};
use crate::snapshot::shown;
use crate::support::diff::hunks;
use crate::support::error::Result;
use crate::support::secrets::redact;
use crate::support::text::shorten;
use crate::workspace::EvidenceFile;

const MOST_FILES: usize = 100;
const MOST_LINES_OF_A_FILE: usize = 400;
const LONGEST_LINE: usize = 300;
const CONTEXT_LINES: usize = 3;

pub(super) fn of_the_change(context: &Context<'_>) -> Result<Option<EvidenceFile>> {
    let Some(base) = context.base else { return Ok(None) };
    let paths = context.work.content.differing(base, &|_| true);
    let mut diff = Diff { files: Vec::new(), files_left_out: paths.len().saturating_sub(MOST_FILES) };
    let kept = || paths.iter().take(MOST_FILES).map(|path| &**path);
    let versions = base.read(kept())?.into_iter().zip(context.work.content.read(kept())?);
    for (path, (before, after)) in kept().zip(versions) {
        let (before, after) = text_of(before).zip(text_of(after)).unwrap_or_default();
        diff.files.push(of_a_file(shown(path), &before, &after));
    }
    let json = serde_json::to_string(&diff).expect("a diff is plain data");
    (!paths.is_empty()).then(|| context.staging.write(Diff::FILE_NAME, ArtifactKind::Log, json)).transpose()
}

/// A missing file is empty. A whole text is redacted at once, since a private key spans lines.
fn text_of(bytes: Option<Vec<u8>>) -> Option<String> {
    let text = String::from_utf8(bytes.unwrap_or_default()).ok().filter(|text| !text.contains('\0'))?;
    Some(redact(&text).into_owned())
}

fn of_a_file(path: String, before: &str, after: &str) -> FileDiff {
    let [old, new] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let line = |before: Option<usize>, after: Option<usize>| {
        let text = after.map(|index| new[index]).or(before.map(|index| old[index])).unwrap_or_default();
        let number = |index| index + 1;
        DiffLine { before: before.map(number), after: after.map(number), text: shorten(text, LONGEST_LINE).into() }
    };
    let shared =
        |old_start: usize, lines: Range<usize>| (old_start..).zip(lines).map(|(was, is)| (Some(was), Some(is)));

    let edits = hunks(before, after);
    let mut file = FileDiff { path, hunks: Vec::new(), is_cut: false };
    let (mut room, mut shown_up_to) = (MOST_LINES_OF_A_FILE, 0);
    for (index, edit) in edits.iter().enumerate() {
        let start = edit.after.start.saturating_sub(CONTEXT_LINES).max(shown_up_to);
        let next_edit = edits.get(index + 1).map_or(new.len(), |next| next.after.start);
        let end = (edit.after.end + CONTEXT_LINES).min(next_edit);
        let mut numbers = shared(edit.before.start - (edit.after.start - start), start..edit.after.start)
            .chain(edit.before.clone().map(|was| (Some(was), None)))
            .chain(edit.after.clone().map(|is| (None, Some(is))))
            .chain(shared(edit.before.end, edit.after.end..end));
        let lines: Vec<DiffLine> = numbers.by_ref().take(room).map(|(was, is)| line(was, is)).collect();
        room -= lines.len();
        match file.hunks.last_mut() {
            Some(last) if start == shown_up_to => last.extend(lines),
            _ => file.hunks.push(lines),
        }
        shown_up_to = end;
        if numbers.next().is_some() {
            file.is_cut = true;
            break;
        }
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_edits_share_a_hunk_and_each_line_has_its_numbers() {
        let before = (1..=20).map(|number| format!("{number}\n")).collect::<Vec<_>>().concat();
        let after = before.replace("\n2\n3\n", "\n3\nnew\n").replace("19\n", "nineteen\n");
        let hunks = of_a_file(String::new(), &before, &after).hunks;
        let number = |number: Option<usize>| number.map_or("-".into(), |number| number.to_string());
        let numbers = |line: &DiffLine| format!("{}/{}", number(line.before), number(line.after));
        let shown: Vec<String> =
            hunks.iter().map(|hunk| hunk.iter().map(numbers).collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(shown, ["1/1 2/- 3/2 -/3 4/4 5/5 6/6", "16/16 17/17 18/18 19/- -/19 20/20"]);
    }
}
