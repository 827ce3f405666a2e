//! Escapes other people's text for a terminal, Markdown or a shell, and shortens texts and lists.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

/// Returns the text on one line. Characters that could control a terminal or reorder the line are escaped.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// Text in Markdown that can start no line, end no cell and open no markup.
#[derive(Debug)]
pub struct Inert<'a>(pub &'a str);

impl Display for Inert<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = one_line(self.0);
        let mut plain_from = 0;
        for (index, byte) in line.bytes().enumerate() {
            let in_a_word = || index > 0 && line.as_bytes()[index - 1].is_ascii_alphanumeric();
            if matches!(byte, b'\\' | b'`' | b'*' | b'[' | b'<' | b'|' | b'&' | b'~') || (byte == b'_' && !in_a_word())
            {
                out.write_str(&line[plain_from..index])?;
                out.write_char('\\')?;
                plain_from = index;
            }
        }
        out.write_str(&line[plain_from..])
    }
}

/// Returns a line of source or output that is safe to print, with spaces for its tabs.
pub(crate) fn printable(line: &str) -> String {
    one_line(&line.replace('\t', "    ")).into_owned()
}

/// Returns the words of a text, with one space between each two.
pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns what follows the last `/` of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Cuts a text to `limit` characters, and adds `…` if more followed.
pub(crate) fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Returns the text without a terminal's escape sequences, such as those for colour.
pub(crate) fn without_colour(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// The same for many lines. Each is stripped by itself, so that a sequence with no end cannot swallow those after it.
pub(crate) fn lines_without_colour(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    text.lines().map(|line| without_colour(line) + "\n").collect()
}

/// Quotes a text, if it needs that, as one word of a POSIX shell command.
#[expect(clippy::missing_panics_doc, reason = "only a NUL can fail, and it is allowed")]
pub fn shell_word(word: &str) -> Cow<'_, str> {
    // `shlex` would also quote `=` and `,`, which makes a flag such as `--features=a,b` harder to read.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,:/@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    shlex::Quoter::new().allow_nul(true).quote(word).expect("any text can be quoted")
}

/// Returns the flag that grants this waiver, ready to paste.
pub fn waive_flag(glob: &str) -> String {
    let separator = if glob.starts_with('-') { '=' } else { ' ' };
    format!("--waive{separator}{}", shell_word(glob))
}

/// Returns the header of a Markdown table, with the line under it.
pub(crate) fn table_header(columns: &[&str]) -> String {
    format!("| {} |\n|{}\n", columns.join(" | "), " --- |".repeat(columns.len()))
}

/// Lists the first few items, and says how many more there are.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(8).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(one_line("é\n\u{1b}[2J\u{202e}"), r"é\n\u{1b}[2J\u{202e}");
    }

    #[test]
    fn a_waiver_flag_survives_the_shell_and_the_parser() {
        assert_eq!(waive_flag("ci/test.yml"), "--waive ci/test.yml");
        assert_eq!(waive_flag("tests/*"), "--waive 'tests/*'");
        assert_eq!(shlex::split(&waive_flag("it's $(x)")).unwrap(), ["--waive", "it's $(x)"]);
        assert_eq!(waive_flag("-rf"), "--waive=-rf");
    }
}
