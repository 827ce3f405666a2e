//! A briefing in Markdown, for the comment, the job summary and the top of `qa-report.md`.
//!
//! Other people's text stands in code spans, where mentions, references and markup do nothing. It holds no
//! command output, and with the limits here no result can make it longer than GitHub takes.

use std::borrow::Cow;
use std::fmt::Write;

use super::concern::Concern;
use super::model::{ReportModel, WaiverOffer};
use super::prose::{Prose, Span};
use super::wording::{self, Help};
use crate::contract::{Finding, Verdict};
use crate::support::secrets::Screen;
use crate::support::text::{collapse_whitespace, one_line, shorten, table_header};

const MOST_CONCERNS: usize = 4;
const MOST_ROWS_OF_THE_FIRST: usize = 10;
const MOST_ROWS: usize = 3;
const MOST_NOTES: usize = 3;
const LONGEST_QUOTE: usize = 120;
const LONGEST_SENTENCE: usize = 300;
const LONGEST_COMMAND: usize = 2000;

/// Writes prose as Markdown.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    /// Removes secrets and local paths. It is set only for text that leaves the machine.
    pub(super) screen: Option<&'a Screen>,
}

impl Writer<'_> {
    /// The cause, what to look at, the figures, the next step and the notes.
    pub(super) fn model(self, model: &ReportModel<'_>) -> String {
        let concerns = model.concerns();
        let mut blocks = vec![format!("**{}** {}", self.prose(&model.cause()), model.standing())];
        for (index, concern) in concerns.iter().take(MOST_CONCERNS).enumerate() {
            blocks.extend((index > 0).then(|| format!("**{}**", self.prose(&concern.cause()))));
            blocks.push(self.details(concern, if index == 0 { MOST_ROWS_OF_THE_FIRST } else { MOST_ROWS }));
            let next_step = self.prose(&concern.next_step(&model.manifest.session.producer_id));
            blocks.push(format!("Next, {next_step}{}", help_link(concern.help())));
        }
        blocks.extend(more(concerns.len(), MOST_CONCERNS).map(|more| format!("The full report has {more} more.")));
        let can_show = |glob: &str| glob.len() <= LONGEST_QUOTE && self.screened(glob) == one_line(glob);
        blocks.extend(model.offer(can_show).map(|offer| self.offer(&offer)));

        let mut grounds = model.figures();
        grounds.push(model.subject());
        blocks.push(grounds.iter().map(|line| self.prose(line)).collect::<Vec<_>>().join(" "));
        blocks.push(self.criteria(model));
        let caveats = model.caveats().into_iter().map(|caveat| format!("- {}\n", self.prose(&caveat)));
        let notes: String = caveats.chain(model.notes().iter().map(|same| self.note(same))).collect();
        blocks.extend((!notes.is_empty()).then(|| format!("**Notes**\n{notes}")));
        let blocks = blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty());
        blocks.collect::<Vec<_>>().join("\n\n") + "\n"
    }

    fn details(self, concern: &Concern<'_>, most: usize) -> String {
        let findings = concern.public_findings();
        if findings.is_empty() {
            let Some(criterion) = concern.criterion else { return String::new() };
            let output = if concern.evidence().is_some() { " The full report shows what was seen." } else { "" };
            return format!("What should hold: {}.{output}", self.quote(&criterion.description));
        }
        let shown = &findings[..findings.len().min(most)];
        let mut out = if shown.iter().any(|finding| finding.rewrite.is_some()) {
            self.table(shown)
        } else {
            let items = shown.iter().map(|finding| format!("- {}\n", self.prose(&wording::line(finding))));
            items.collect::<Vec<_>>().concat()
        };
        out.extend(more(findings.len(), most).map(|more| format!("\nThe full report has {more} more.")));
        out
    }

    fn table(self, findings: &[&Finding]) -> String {
        let has_details = findings.iter().any(|finding| finding.detail.is_some());
        let columns = &["Test", "Before", "After", "Seen"][..if has_details { 4 } else { 3 }];
        let mut out = table_header(columns);
        for finding in findings {
            let source = |text: &str| if text.is_empty() { Prose::of("nothing") } else { Prose::quoting(text) };
            let edit = finding.rewrite.as_ref().map(|edit| (source(&edit.before), source(&edit.after)));
            let (before, after) = edit.unwrap_or_default();
            let cells = [wording::location(finding), before, after, wording::detail(finding).unwrap_or_default()];
            // Renderers disagree on whether a bar after two backslashes ends a cell.
            let escaped = |cell: &Prose| self.prose(cell).replace(r"\|", r"\\u{7c}").replace('|', r"\|");
            let _ = writeln!(out, "| {} |", cells[..columns.len()].iter().map(escaped).collect::<Vec<_>>().join(" | "));
        }
        out
    }

    fn offer(self, WaiverOffer { how, command }: &WaiverOffer) -> String {
        if command.len() > LONGEST_COMMAND {
            return "If all of it is intended, the full report has the waivers that accept it.".into();
        }
        let fence = fence_for(command, 3);
        format!("{}:\n\n{fence}\n{}\n{fence}", self.prose(how), one_line(command))
    }

    fn criteria(self, model: &ReportModel<'_>) -> String {
        let decided = || model.manifest.criteria.iter().zip(model.decisions);
        let groups = [
            ("Passed: ", Verdict::Pass, true),
            ("Failed: ", Verdict::Fail, true),
            ("Blocked: ", Verdict::Blocked, true),
            ("Advisory, passed: ", Verdict::Pass, false),
            ("Advisory, failed: ", Verdict::Fail, false),
            ("Advisory, no answer: ", Verdict::Blocked, false),
        ];
        let sentences = groups.into_iter().filter_map(|(label, verdict, required)| {
            let members = decided().filter(|(criterion, own)| own.verdict == verdict && criterion.required == required);
            let mut ids = members.map(|(criterion, _)| &criterion.id).peekable();
            ids.peek().is_some().then(|| Prose::of(label).list(ids).say("."))
        });
        self.prose(&Prose::joined(sentences, " "))
    }

    fn note(self, same: &[&Finding]) -> String {
        let mut out = format!("- {}{}\n", self.prose(&wording::cause_of_notes(same)), help_link(Help::on_notes(same)));
        let named: Vec<_> = same.iter().filter(|finding| !finding.subject.is_empty()).collect();
        for finding in named.iter().take(MOST_NOTES) {
            let _ = writeln!(out, "  - {}", self.prose(&wording::line(finding)));
        }
        out.extend(more(named.len(), MOST_NOTES).map(|more| format!("  - and {more} more\n")));
        out
    }

    pub(super) fn prose(self, prose: &Prose) -> String {
        let mut out = String::new();
        for Span { text, is_quoted } in &prose.spans {
            if out.len() > 4 * LONGEST_SENTENCE {
                return out + "…";
            }
            let next = if *is_quoted { self.quote(text) } else { self.words(text) };
            // Two fences side by side would read as one.
            out += if out.ends_with('`') && next.starts_with('`') { " " } else { "" };
            out += &next;
        }
        out
    }

    /// Our own sentences can hold a name or a command, so any word that is not plain goes in a code span.
    fn words(self, text: &str) -> String {
        let screened = self.screened(text);
        let line = one_line(&screened);
        let line = shorten(&line, LONGEST_SENTENCE);
        let words: Vec<&str> = line.split(' ').collect();
        let runs = words.chunk_by(|one, other| is_plain(one) == is_plain(other));
        let runs = runs.map(|run| if is_plain(run[0]) { run.join(" ") } else { code_span(&run.join(" ")) });
        runs.collect::<Vec<_>>().join(" ")
    }

    pub(super) fn quote(self, text: &str) -> String {
        let words = collapse_whitespace(&self.screened(text));
        code_span(&shorten(&one_line(&words), LONGEST_QUOTE))
    }

    fn screened(self, text: &str) -> Cow<'_, str> {
        self.screen.map_or(text.into(), |screen| screen.redact(text))
    }
}

/// Whether a word can be no markup, link, mention or reference.
fn is_plain(word: &str) -> bool {
    let is_harmless = |c: char| c.is_ascii_alphanumeric() || "'(),.;?-·…".contains(c);
    let lower = word.to_ascii_lowercase();
    word.trim_end_matches(':').chars().all(is_harmless) && !lower.contains("www.") && !lower.contains("gh-")
}

fn code_span(text: &str) -> String {
    let fence = fence_for(text, 1);
    let padding = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Returns more backticks than any run of them in the text, so that the text cannot close the fence.
pub(super) fn fence_for(text: &str, least: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

fn help_link(help: Option<Help>) -> String {
    match help {
        Some(Help { code, address: Some(address) }) => format!(" <sub>[{code}]({address})</sub>"),
        Some(help) => format!(" <sub>`{}`</sub>", help.where_to_read()),
        None => String::new(),
    }
}

fn more(all: usize, shown: usize) -> Option<usize> {
    all.checked_sub(shown).filter(|more| *more > 0)
}
