//! Finds and replaces secrets. Comments, certificates and captured output all use this one redactor.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use regex::{Regex, bytes};

use super::paths;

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
const LONGEST_SHAPE: usize = 16 << 10;
/// How many bytes before a start decide whether a word begins there.
const LOOK_BEHIND: usize = 2;
/// Shorter values are more likely to be words than secrets.
const SHORTEST_SECRET: usize = 8;
/// The passwords of throw-away services are no secret, and are words that test names use.
const PLACEHOLDERS: [&str; 3] = ["password", "postgres", "changeme"];

/// Whether a variable, column or argument of this name holds a secret, in any case style.
pub(crate) fn is_secret_name(variable: &str) -> bool {
    const ENDINGS: [&str; 12] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "passwordhash",
        "passworddigest",
        "apikey",
        "accesskey",
        "privatekey",
        "secretkey",
        "signingkey",
    ];
    let backwards = || variable.bytes().rev().map(|byte| byte.to_ascii_lowercase());
    let letters = || backwards().filter(|byte| !b"_-".contains(byte));
    ENDINGS.iter().any(|ending| letters().take(ending.len()).eq(ending.bytes().rev()))
        || ["_pwd", "_pass"].iter().any(|ending| backwards().take(ending.len()).eq(ending.bytes().rev()))
}

/// The text without well-known tokens and passwords. The result does not depend on the environment.
pub(crate) fn redact(text: &str) -> Cow<'_, str> {
    static SHAPES_ONLY: LazyLock<Redactor> = LazyLock::new(|| Redactor::new(&[]));
    SHAPES_ONLY.redact(text)
}

struct Redactor {
    /// Finds the shapes' starts and the known values in one pass.
    starts: AhoCorasick,
    /// The index in [`SHAPES`] of each start. The known values come after these.
    shape_of_start: Vec<usize>,
    spares_test_names: bool,
}

impl Redactor {
    fn new(known_values: &[String]) -> Self {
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
    fn find(&self, text: &[u8], span: Range<usize>, secrets: &mut Vec<Range<usize>>) {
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

    fn find_all(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        self.find(text.as_bytes(), 0..text.len(), &mut secrets);
        secrets
    }

    fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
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
fn write_without(secrets: &[Range<usize>], text: &[u8], span: Range<usize>, out: &mut impl Write) -> io::Result<usize> {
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

/// Redacts a stream. The output is the same however the input is cut into writes.
///
/// The last bytes could be the first half of a secret, so only [`RedactingWriter::finish`] writes them.
#[allow(dead_code)]
pub(crate) struct RedactingWriter<W: Write> {
    inner: W,
    redactor: Redactor,
    buffer: Vec<u8>,
    /// How much of the buffer has been searched, and how much has been written.
    searched: usize,
    written: usize,
    /// Secrets that have been found and lie past what has been written.
    secrets: Vec<Range<usize>>,
}

#[allow(dead_code)]
impl<W: Write> RedactingWriter<W> {
    const BLOCK: usize = 256 << 10;

    /// Replaces the well-known shapes, and those of `known_values` that are too long to be ordinary words.
    pub(crate) fn new(inner: W, known_values: &[String]) -> Self {
        let redactor = Redactor { spares_test_names: true, ..Redactor::new(known_values) };
        Self { inner, redactor, buffer: Vec::new(), searched: 0, written: 0, secrets: Vec::new() }
    }

    /// Writes what was held back, flushes, and returns the inner writer.
    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.release(self.buffer.len())?;
        self.inner.flush()?;
        Ok(self.inner)
    }

    fn held_back(&self) -> usize {
        LONGEST_SHAPE.max(self.redactor.starts.max_pattern_len())
    }

    fn release(&mut self, end: usize) -> io::Result<()> {
        self.redactor.find(&self.buffer, self.searched..end, &mut self.secrets);
        let written = write_without(&self.secrets, &self.buffer, self.written..end, &mut self.inner)?;
        let dropped = end.saturating_sub(LOOK_BEHIND);
        self.buffer.drain(..dropped);
        self.secrets.retain(|secret| secret.start >= end);
        for secret in &mut self.secrets {
            *secret = secret.start - dropped..secret.end - dropped;
        }
        self.searched = end - dropped;
        self.written = written - dropped;
        Ok(())
    }
}

impl<W: Write> Write for RedactingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let capacity = Self::BLOCK + self.held_back();
        if self.buffer.len() == capacity {
            self.release(Self::BLOCK)?;
        }
        let taken = bytes.len().min(capacity - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Only these roots, so that a route such as `/api/users` is no path.
const LOCAL_ROOTS: &str = r"~/|/(?:home|Users|root|tmp|var|private|mnt|media|srv|opt|workspaces?)/|[A-Za-z]:\\|file://";

/// Finds what a published text must not hold: secrets, and local paths.
pub(crate) struct Screen {
    secrets: Redactor,
    paths: Regex,
}

impl Screen {
    /// Knows the usual shapes, the secrets in this process's environment, and these local paths.
    pub(crate) fn new(local: &[PathBuf]) -> Self {
        let secret_variables = env::vars_os().filter(|(name, _)| is_secret_name(&name.to_string_lossy()));
        let known_values: Vec<String> = secret_variables.filter_map(|(_, value)| value.into_string().ok()).collect();

        let local = local.iter().cloned().chain(env::home_dir()).filter_map(|path| paths::resolve(&path).ok());
        // A folder as short as `/app` could as well be a route.
        let local = local.filter(|path| path.components().count() > 2);
        let roots: Vec<String> =
            local.map(|path| regex::escape(&path.to_string_lossy())).chain([LOCAL_ROOTS.into()]).collect();
        let paths = format!(r#"(^|[^A-Za-z0-9_./~-])(?:{})[^ \t\r\n`'")]*"#, roots.join("|"));
        Self { secrets: Redactor::new(&known_values), paths: Regex::new(&paths).expect("literals are escaped") }
    }

    /// What the text gives away, and on which line.
    pub(crate) fn leak(&self, text: &str) -> Option<(&'static str, usize)> {
        let secret = self.secrets.find_all(text).first().map(|found| ("a secret", found.start));
        let (what, at) = secret.or_else(|| self.paths.find(text).map(|found| ("a local path", found.end())))?;
        Some((what, text[..at].matches('\n').count() + 1))
    }

    pub(crate) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.leak(text) {
            Some(_) => self.paths.replace_all(&self.secrets.redact(text), "$1[local path]").into_owned().into(),
            None => text.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> String {
        format!("ghp_{}", "a1B2".repeat(9))
    }

    fn streamed(text: &str, chunk: usize, known_values: &[String]) -> String {
        let mut writer = RedactingWriter::new(Vec::new(), known_values);
        for piece in text.as_bytes().chunks(chunk) {
            writer.write_all(piece).unwrap();
        }
        String::from_utf8(writer.finish().unwrap()).unwrap()
    }

    #[test]
    fn secrets_and_local_paths_are_found_and_replaced() {
        let screen = Screen::new(&["/builds/shop".into()]);
        for (text, redacted) in [
            (&*format!("use {} here", token()), "use [redacted] here"),
            ("postgres://shop:hunter2@db/shop", "postgres://shop:[redacted]@db/shop"),
            ("host=db password=hunter2 user=shop", "host=db password=[redacted] user=shop"),
            ("sent Bearer abcdefghij0123456789x.", "sent [redacted]"),
            ("a\n-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
            (&*format!("\x1b[31msk-{}\x1b[0m", "a1".repeat(16)), "\x1b[31m[redacted]\x1b[0m"),
            (
                "see `/home/ci/notes.txt`, (/builds/shop/a) or C:\\work",
                "see `[local path]`, ([local path]) or [local path]",
            ),
        ] {
            assert_eq!(screen.redact(text), redacted);
            assert_eq!(screen.leak(redacted), None);
        }
        assert_eq!(screen.leak("one\n~/two"), Some(("a local path", 2)));
    }

    #[test]
    fn ordinary_prose_is_left_alone() {
        let text =
            "Fix /api/users and src/tmp/a.rs, see https://example.test:8080/home/a@b; the task-runner-with-a-long-name";
        assert_eq!(Screen::new(&[]).leak(text), None);
    }

    #[test]
    fn every_shape_compiles() {
        let starts: Vec<&str> = SHAPES.iter().map(|shape| shape.starts[0]).collect();
        let text = starts.join(" \n");
        assert_eq!(redact(&text), text);
    }

    #[test]
    fn a_stream_is_redacted_wherever_it_is_cut() {
        let known = ["made up 93817aa".to_owned()];
        let line = format!("{} db://made up 93817aa db://me:hunter2@host password=made up 93817aa.", token());
        let redacted = "[redacted] db://[redacted] db://me:[redacted]@host password=[redacted].";
        let block = RedactingWriter::<Vec<u8>>::BLOCK;
        let after = "\n".repeat(2 * LONGEST_SHAPE);
        for shift in 0..=line.len() {
            let before = "\n".repeat(block - shift);
            let output = streamed(&format!("{before}{line}{after}"), 1000 + shift, &known);
            assert_eq!(output.trim(), redacted);
            assert_eq!(output.len(), before.len() + redacted.len() + after.len());
        }
        assert_eq!(streamed(&line, 1, &known), redacted);
    }

    #[test]
    fn a_stream_keeps_test_names() {
        let text = "test_login[password=x] test_login[password=long-enough] TestLogin/password=y test_postgres task_test_something";
        assert_eq!(streamed(text, 7, &["postgres".into(), "1".into(), String::new()]), text);
    }

    #[test]
    fn names_of_secrets_are_known_in_any_case_style() {
        for name in ["DEPLOY_TOKEN", "PGPASSWORD", "MYSQL_PWD", "apiKey", "password_hash", "CROSSCHECK_SIGNING_KEY"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["PWD", "OLDPWD", "TOKENIZERS_PARALLELISM", "max_tokens", "key", "bypass"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
