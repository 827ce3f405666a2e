//! The one glob rule of plans and waivers.

use std::ffi::OsStr;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A longer list in a plan is refused, since compiling it would take seconds.
const MOST_PATTERNS: usize = 20_000;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Patterns over paths and names. `*` crosses `/`, a path starts at the top of the target, and
/// naming a folder covers all that is in it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "OneOrMore", into = "Vec<String>")]
pub(crate) struct Globs {
    patterns: Vec<String>,
    /// Two globs a pattern: itself, and what lies beneath it.
    #[schemars(skip)]
    compiled: GlobSet,
}

impl Globs {
    pub(crate) fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub(crate) fn matches(&self, name: impl AsRef<OsStr>) -> bool {
        self.compiled.is_match(name.as_ref())
    }

    /// The folders that the first pattern starts with, before any wildcard.
    pub(crate) fn fixed_part(&self) -> &Path {
        let pattern = self.patterns.first().map_or("", |pattern| pattern.trim_start_matches("./").trim_matches('/'));
        let Some((fixed, _)) = pattern.split_once(WILDCARDS) else { return Path::new(pattern) };
        Path::new(fixed.rsplit_once('/').map_or("", |(folders, _)| folders))
    }

    /// Whether some path in this folder could match.
    pub(crate) fn could_match_in(&self, folder: &OsStr) -> bool {
        let folder = format!("{}/", folder.to_string_lossy());
        self.patterns.iter().map(|pattern| pattern.trim_start_matches("./").trim_start_matches('/')).any(|pattern| {
            match pattern.split_once(WILDCARDS) {
                Some((fixed, _)) => fixed.starts_with(&folder) || folder.starts_with(fixed),
                None => pattern.starts_with(&folder),
            }
        })
    }

    /// The patterns that match, in order.
    pub(crate) fn matching(&self, name: impl AsRef<OsStr>) -> impl Iterator<Item = &str> {
        self.compiled.matches(name.as_ref()).into_iter().map(|index| &*self.patterns[index / 2])
    }

    /// Escapes a name as a pattern that a person can type. A character that cannot be printed becomes `*`.
    pub(crate) fn literal(name: impl AsRef<OsStr>) -> String {
        let escaped = globset::escape(&name.as_ref().to_string_lossy()).replace('\\', r"\\");
        let mut pattern = escaped.replace(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER, "*");
        // A leading `/` or `./` and a trailing `/` are trimmed from a pattern, so here they must be escaped.
        if pattern == "." || pattern.starts_with('/') || pattern.starts_with("./") {
            pattern = format!("[{}]{}", &pattern[..1], &pattern[1..]);
        }
        pattern.strip_suffix('/').map_or_else(|| pattern.clone(), |rest| format!("{rest}[/]"))
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            let pattern = match pattern.trim_start_matches("./").trim_matches('/') {
                "" | "." if !pattern.is_empty() => "**",
                trimmed => trimmed,
            };
            for glob in [pattern, &format!("{pattern}/**")] {
                set.add(GlobBuilder::new(glob).backslash_escape(true).build()?);
            }
        }
        let compiled = set.build()?;
        Ok(Self { patterns, compiled })
    }
}

/// A glob, or a list of them.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a glob, or a list of globs")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl TryFrom<OneOrMore> for Globs {
    type Error = String;

    fn try_from(given: OneOrMore) -> Result<Self, Self::Error> {
        let patterns = match given {
            OneOrMore::One(pattern) => vec![pattern],
            OneOrMore::More(patterns) => patterns,
        };
        if patterns.len() > MOST_PATTERNS {
            return Err(format!("a list can have at most {MOST_PATTERNS} globs"));
        }
        Self::try_from(patterns).map_err(|error| error.to_string())
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(pattern: &str) -> Globs {
        Globs::try_from(vec![pattern.to_owned()]).unwrap()
    }

    #[test]
    fn a_folder_is_covered_however_it_is_spelt() {
        for pattern in ["ci", "ci/", "./ci", "/ci", "ci/*", "ci/**", "*.yml", "."] {
            assert!(one(pattern).matches("ci/jobs/test.yml"), "{pattern}");
        }
        assert!(!one("ci").matches("city/map.txt"));
        assert!(!one("Makefile").matches("docs/Makefile"));
    }

    #[test]
    fn a_literal_matches_its_own_name_and_no_other() {
        for name in
            ["app/[id]/page.tsx", "a*b", "{x,y}", "back\\slash", "line\nbreak", "/", "/health", "GET /", ".", "./x"]
        {
            let globs = one(&Globs::literal(name));
            assert!(globs.matches(name), "{name}");
            assert!(!globs.matches("a-b") && !globs.matches("x"), "{name}");
        }
    }
}
