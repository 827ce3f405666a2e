//! Checks a text before it is published.

use std::borrow::Cow;
use std::env;
use std::path::PathBuf;

use regex::Regex;

use super::names::is_secret_name;
use super::redactor::Redactor;
use crate::support::paths;

/// A local path starts with one of these, so that a route such as `/api/users` is not taken for one.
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
