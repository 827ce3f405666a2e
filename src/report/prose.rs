//! Sentences that keep our own words apart from other people's, so that each format can make theirs inert.

use std::fmt;

use crate::support::text::one_line;

#[derive(Clone, Debug, Default)]
pub(super) struct Prose {
    pub(super) spans: Vec<Span>,
}

#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) text: String,
    /// It is a name, a line of source or anything else that Crosscheck did not write.
    pub(super) is_quoted: bool,
}

impl Prose {
    /// A sentence of Crosscheck's own, in which backticks mark what is quoted.
    pub(super) fn of(sentence: impl AsRef<str>) -> Self {
        Self::default().say(sentence)
    }

    pub(super) fn quoting(text: impl fmt::Display) -> Self {
        Self::default().quote(text)
    }

    pub(super) fn say(mut self, sentence: impl AsRef<str>) -> Self {
        let parts = sentence.as_ref().split('`').enumerate().filter(|(_, text)| !text.is_empty());
        self.spans.extend(parts.map(|(index, text)| Span { text: text.to_owned(), is_quoted: index % 2 == 1 }));
        self
    }

    pub(super) fn quote(mut self, text: impl fmt::Display) -> Self {
        self.spans.push(Span { text: text.to_string(), is_quoted: true });
        self
    }

    pub(super) fn then(mut self, more: Self) -> Self {
        self.spans.extend(more.spans);
        self
    }

    /// The first few items, quoted, and how many more there are.
    pub(super) fn list(mut self, items: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        const MOST: usize = 4;
        let mut items = items.into_iter();
        for (index, item) in items.by_ref().take(MOST).enumerate() {
            self = self.say(if index == 0 { "" } else { ", " }).quote(item);
        }
        match items.count() {
            0 => self,
            more => self.say(format!(" and {more} more")),
        }
    }

    pub(super) fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let parts = parts.into_iter().filter(|part| !part.spans.is_empty());
        parts.reduce(|all, next| all.say(separator).then(next)).unwrap_or_default()
    }
}

/// On one line, and safe for a terminal.
impl fmt::Display for Prose {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans.iter().try_for_each(|Span { text, is_quoted }| {
            let mark = if *is_quoted { "`" } else { "" };
            write!(out, "{mark}{}{mark}", one_line(text))
        })
    }
}

/// A number with the words that agree with it.
pub(super) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
