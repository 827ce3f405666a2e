//! Finds the secrets in a text: those that have a well-known shape, and those whose values are known.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use regex::bytes;

/// What stands in a secret's place.
pub(crate) const REDACTED: &str = "[redacted]";

/// A well-known kind of secret. Its pattern is compiled only once one of its starts has been seen.
struct Shape {
    starts: &'static [&'static str],
    /// What follows the start. A group marks the secret; without one, the start is part of the secret too.
    rest: &'static str,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Anywhere,
    /// The start also occurs inside ordinary words and encoded data, so it counts only where a word begins.
    WordStart,
    /// `name=value`, which is also how test runners print a test's parameters.
    Assignment,
}

const fn shape(starts: &'static [&'static str], rest: &'static str, kind: Kind) -> Shape {
    Shape { starts, rest, kind }
}

const PRIVATE_KEY: &str = concat!(
    r"[A-Z ]*PRIVATE KEY-----",
    r#"(?:[\w\s+/=\\:,#|>"'-]*?-----END [A-Z ]*PRIVATE KEY-----|(?:(?:\s|\\[rn])+[\w+/=]{16,})*)"#
);

const SHAPES: [Shape; 19] = [
    shape(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "[A-Za-z0-9]{30,}", Kind::Anywhere),
    shape(&["github_pat_"], r"\w{30,}", Kind::Anywhere),
    shape(&["glpat-"], r"[\w-]{20,}", Kind::Anywhere),
    shape(&["AKIA"], "[0-9A-Z]{16}", Kind::Anywhere),
    shape(&["ASIA"], r"[0-9A-Z]{16}\b", Kind::WordStart),
    shape(&["AIza"], r"[\w-]{35}", Kind::WordStart),
    shape(&["sk-"], r"(?:ant|proj)-[\w-]{20,}|[A-Za-z0-9]{32,}", Kind::WordStart),
    shape(&["sk_live_", "sk_test_", "rk_live_"], "[A-Za-z0-9]{8,}", Kind::WordStart),
    shape(&["xox"], r"[abeprs]-[\w-]{10,}", Kind::WordStart),
    shape(&["npm_"], "[A-Za-z0-9]{36}", Kind::WordStart),
    shape(&["pypi-"], r"[\w-]{50,}", Kind::WordStart),
    shape(&["hf_"], "[A-Za-z0-9]{30,}", Kind::WordStart),
    shape(&["eyJ"], r"[\w-]{8,400}\.eyJ[\w-]{8,}\.[\w-]{8,}", Kind::WordStart),
    shape(&["MC4CAQAwBQYDK2VwBCIEI"], r"[\w+/]+", Kind::Anywhere),
    shape(&["-----BEGIN "], PRIVATE_KEY, Kind::Anywhere),
    shape(&["://"], r#"[^\s:/@"]*:([^\s"/]+)@"#, Kind::Anywhere),
    shape(&["Bearer "], r" *[\w.~+/=-]{20,}", Kind::Anywhere),
    shape(&["uthorization:", "UTHORIZATION:"], r" *(?i:bearer|basic|token) +([\w.~+/=-]{16,})", Kind::Anywhere),
    shape(&["assword=", "ASSWORD="], r#"([^\s;&"'`*\\<]+)"#, Kind::Assignment),
];

/// No shape is followed further than this, which bounds what a stream holds back.
pub(super) const LONGEST_SHAPE: usize = 16 << 10;
/// Shorter values are more likely to be words than secrets.
const SHORTEST_SECRET: usize = 8;
/// The passwords of throw-away services are no secret, and are words that test names use.
const PLACEHOLDERS: [&str; 3] = ["password", "postgres", "changeme"];

pub(super) struct Redactor {
    /// Finds the shapes' starts and the known values in one pass.
    pub(super) starts: AhoCorasick,
    /// The index in [`SHAPES`] of each start. The known values come after these.
    shape_of_start: Vec<usize>,
    pub(super) spares_test_names: bool,
}

impl Redactor {
    pub(super) fn new(known_values: &[String]) -> Self {
        let starts = SHAPES.iter().flat_map(|shape| shape.starts.iter().copied());
        let shape_of_start = SHAPES.iter().enumerate().flat_map(|(index, shape)| vec![index; shape.starts.len()]);
        // A value of several lines is often printed with other line ends or indented, so its long lines count too.
        let lines = known_values.iter().flat_map(|value| value.lines()).map(str::trim);
        let long_lines = lines.filter(|line| line.len() >= 2 * SHORTEST_SECRET);
        let whole = known_values.iter().map(|value| value.trim());
        let whole = whole.filter(|value| value.len() >= SHORTEST_SECRET && !PLACEHOLDERS.contains(value));
        let mut patterns: Vec<&str> = starts.collect();
        patterns.extend(whole.chain(long_lines).collect::<BTreeSet<_>>());
        let starts = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(patterns)
            .expect("an environment is far smaller than the automaton's limit");
        Self { starts, shape_of_start: shape_of_start.collect(), spares_test_names: false }
    }

    /// Adds to `secrets` those that are announced within `span`, and leaves the list in order.
    pub(super) fn find(&self, text: &[u8], span: Range<usize>, secrets: &mut Vec<Range<usize>>) {
        let mut from = span.start;
        while let Some(hit) = self.starts.find(Input::new(text).range(from..)).filter(|hit| hit.start() < span.end) {
            from = hit.start() + 1;
            let is_inside_secret = secrets.last().is_some_and(|last| last.contains(&hit.start()));
            match self.shape_of_start.get(hit.pattern().as_usize()) {
                None => secrets.push(hit.range()),
                Some(_) if is_inside_secret => {}
                Some(&index) => secrets.extend(self.follow_shape(index, text, hit.range())),
            }
        }
        secrets.sort_by_key(|secret| secret.start);
    }

    fn follow_shape(&self, index: usize, text: &[u8], start: Range<usize>) -> Option<Range<usize>> {
        static PATTERNS: [OnceLock<bytes::Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
        let shape = &SHAPES[index];
        if shape.kind == Kind::WordStart && !ends_between_words(&text[..start.start]) {
            return None;
        }
        let compile = || bytes::Regex::new(&format!("(?-u)^(?:{})", shape.rest)).expect("the shapes are valid");
        let pattern = PATTERNS[index].get_or_init(compile);
        let rest = &text[start.end..text.len().min(start.start + LONGEST_SHAPE)];
        let rest = &rest[..pattern.find(rest)?.end()];
        let secret = match pattern.captures(rest)?.get(1) {
            Some(group) => start.end + group.start()..start.end + group.end(),
            None => start.start..start.end + rest.len(),
        };
        let value = &text[secret.clone()];
        let is_test_parameter = shape.kind == Kind::Assignment
            && self.spares_test_names
            && (value.len() < SHORTEST_SECRET || value.ends_with(b"]"));
        (!is_test_parameter && !value.starts_with(REDACTED.as_bytes())).then_some(secret)
    }

    pub(super) fn find_all(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        self.find(text.as_bytes(), 0..text.len(), &mut secrets);
        secrets
    }

    pub(super) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let secrets = self.find_all(text);
        if secrets.is_empty() {
            return text.into();
        }
        let mut redacted = Vec::new();
        write_without(&secrets, text.as_bytes(), 0..text.len(), &mut redacted).expect("memory takes every write");
        String::from_utf8_lossy(&redacted).into_owned().into()
    }
}

/// An escape such as `\n` and a terminal's colour code end in a letter, and yet separate words.
fn ends_between_words(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', _] | [.., b'0'..=b'9' | b'[', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Writes `span` of the text with its secrets replaced. Returns how far it got, which a secret can take past the span.
pub(super) fn write_without(
    secrets: &[Range<usize>],
    text: &[u8],
    span: Range<usize>,
    out: &mut impl Write,
) -> io::Result<usize> {
    let mut written = span.start;
    for secret in secrets.iter().take_while(|secret| secret.start < span.end) {
        if secret.start >= written {
            out.write_all(&text[written..secret.start])?;
            out.write_all(REDACTED.as_bytes())?;
        }
        written = written.max(secret.end);
    }
    if written < span.end {
        out.write_all(&text[written..span.end])?;
    }
    Ok(written.max(span.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_compiles() {
        let starts: Vec<&str> = SHAPES.iter().map(|shape| shape.starts[0]).collect();
        let text = starts.join(" \n");
        assert_eq!(Redactor::new(&[]).redact(&text), text);
    }
}
