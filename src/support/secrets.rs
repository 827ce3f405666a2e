//! Finding what must not leave this machine in a text: secrets, and local paths.

use std::borrow::Cow;
use std::env;
use std::path::PathBuf;

use regex::Regex;

use super::paths;

/// How each well-known token starts, and how it goes on.
const TOKENS: [(&str, &str); 14] = [
    ("gh[pousr]_", "[A-Za-z0-9]{30,}"),
    ("github_pat_", r"\w{30,}"),
    ("glpat-", r"[\w-]{20,}"),
    ("A[KS]IA", r"[0-9A-Z]{16}\b"),
    ("AIza", r"[\w-]{35}"),
    ("sk-", r"(?:(?:ant|proj)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    ("[sr]k_live_", r"\w{16,}"),
    ("xox[abeprs]-", r"[\w-]{10,}"),
    ("npm_", "[A-Za-z0-9]{36}"),
    ("pypi-", r"[\w-]{50,}"),
    ("hf_", "[A-Za-z0-9]{30,}"),
    ("eyJ", r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    ("MC4CAQAwBQYDK2VwBCIEI", r"[\w+/]+"),
    ("BEGIN ", r"(?s:[A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))"),
];
const CREDENTIALS: [&str; 2] =
    [r"://[^ \t\r\n/:@]*:[^ \t\r\n/@]+@", r"(?i:authorization: *(?:bearer|basic|token)) +[\w.+/=-]{16,}"];

/// Only these roots, so that a route such as `/api/users` is no path.
const LOCAL_ROOTS: &str = r"~/|/(?:home|Users|root|tmp|var|private|mnt|media|srv|opt|workspaces?)/|[A-Za-z]:\\|file://";
/// A variable whose name ends like this holds a secret.
const SECRET_NAMES: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY"];
/// Shorter values are more likely to be words than secrets.
const SHORTEST_SECRET: usize = 8;

pub(crate) struct Screen {
    secrets: Regex,
    paths: Regex,
}

impl Screen {
    /// Knows the usual shapes, the secrets in this process's environment, and these local paths.
    pub(crate) fn new(local: &[PathBuf]) -> Self {
        let held = env::vars_os().filter_map(|(name, value)| {
            let is_secret = SECRET_NAMES.iter().any(|ending| name.as_encoded_bytes().ends_with(ending.as_bytes()));
            Some(regex::escape(value.to_str()?.trim())).filter(|value| is_secret && value.len() >= SHORTEST_SECRET)
        });
        let secrets: Vec<String> = CREDENTIALS.map(ascii).into_iter().chain([tokens()]).chain(held).collect();

        let local = local.iter().cloned().chain(env::home_dir()).filter_map(|path| paths::resolve(&path).ok());
        // A folder as short as `/app` could as well be a route.
        let local = local.filter(|path| path.components().count() > 2);
        let roots: Vec<String> =
            local.map(|path| regex::escape(&path.to_string_lossy())).chain([LOCAL_ROOTS.into()]).collect();
        let paths = format!(r#"(^|[^A-Za-z0-9_./~-])(?:{})[^ \t\r\n`'")]*"#, roots.join("|"));
        let compile = |pattern: &str| Regex::new(pattern).expect("literals are escaped");
        Self { secrets: compile(&secrets.join("|")), paths: compile(&paths) }
    }

    /// What the text gives away, and on which line.
    pub(crate) fn leak(&self, text: &str) -> Option<(&'static str, usize)> {
        let secret = self.secrets.find(text).map(|found| ("a secret", found.start()));
        let (what, at) = secret.or_else(|| self.paths.find(text).map(|found| ("a local path", found.end())))?;
        Some((what, text[..at].matches('\n').count() + 1))
    }

    pub(crate) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.leak(text) {
            Some(_) => self
                .paths
                .replace_all(&self.secrets.replace_all(text, "[secret]"), "$1[local path]")
                .into_owned()
                .into(),
            None => text.into(),
        }
    }
}

/// A pattern for any well-known token.
pub(crate) fn tokens() -> String {
    ascii(&TOKENS.map(|(start, rest)| format!(r"\b{start}{rest}")).join("|"))
}

/// A pattern for how they start, which is far quicker to compile.
pub(crate) fn token_starts() -> String {
    TOKENS.map(|(start, _)| start).join("|")
}

/// Tokens are ASCII, and the Unicode classes are far slower to compile.
fn ascii(shape: &str) -> String {
    shape.replace(r"\b", r"(?-u:\b)").replace(r"[\w", "[A-Za-z0-9_").replace(r"\w", "[A-Za-z0-9_]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_local_paths_are_found_and_replaced() {
        let screen = Screen::new(&["/builds/shop".into()]);
        let token = format!("ghp_{}", "a1B2".repeat(9));
        for (text, redacted) in [
            (&*format!("use {token} here"), "use [secret] here"),
            ("postgres://shop:hunter2@db/shop", "postgres[secret]db/shop"),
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
}
