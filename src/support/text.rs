//! Keeping other people's text inert, and small pieces of prose.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

/// The text on one line, with whatever could steer a terminal or reorder a line spelt out.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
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

/// At most `limit` characters, with `…` where more followed.
pub(crate) fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// One word of a POSIX shell command.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,:/@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// The flag that grants this waiver, ready to paste.
pub fn waive_flag(glob: &str) -> String {
    let separator = if glob.starts_with('-') { '=' } else { ' ' };
    format!("--waive{separator}{}", shell_word(glob))
}

/// The first few items, and how many more there are.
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
        assert_eq!(waive_flag("it's $(x)"), r"--waive 'it'\''s $(x)'");
        assert_eq!(waive_flag("-rf"), "--waive=-rf");
    }
}
