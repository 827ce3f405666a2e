//! What tox would install and set for a project's checks.

use toml::{Table, Value};

use crate::ecosystem::folder::{Folder, toml_at};

/// Variables with these prefixes tune a tool that the recipe runs in its own way, or does not install.
const TOOL_VARIABLES: [&str; 4] = ["COV", "PIP_", "PYTEST_", "PYTHON"];

/// The text of `tox.ini`, which may be empty.
pub(super) struct Tox(String);

impl Tox {
    pub(super) fn of(folder: &Folder<'_>) -> Self {
        Self(folder.text("tox.ini"))
    }

    /// The lines of a key in `[testenv]`.
    pub(super) fn for_tests<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.values("[testenv]", key)
    }

    /// The requirements of any environment that extend this tool, such as `flake8-bugbear`.
    pub(super) fn plugins_of(&self, tool: &str) -> Vec<&str> {
        let prefix = format!("{tool}-");
        let sections = self.0.lines().map(str::trim).filter(|line| line.starts_with("[testenv"));
        let requirements = sections.flat_map(|section| self.values(section, "deps"));
        requirements.filter(|requirement| requirement.starts_with(&prefix)).collect()
    }

    /// The variables that the tests get, here or in `pyproject.toml`. Some tests are skipped without them.
    pub(super) fn variables<'a>(&'a self, pyproject: &'a Table) -> Vec<(&'a str, &'a str)> {
        let lines = self.for_tests("setenv").chain(self.for_tests("set_env"));
        let in_ini = lines.filter_map(|line| line.split_once('=')).map(|(name, value)| (name.trim(), value.trim()));
        let table = toml_at(pyproject, "tool.tox.env_run_base.set_env").and_then(Value::as_table);
        let in_toml = table.into_iter().flatten().filter_map(|(name, value)| Some((&**name, value.as_str()?)));
        in_ini.chain(in_toml).filter(|(name, value)| is_the_projects_own(name) && !value.contains('{')).collect()
    }

    /// The lines of a key in a section, less those that have a substitution or hold only for some environments.
    fn values<'a>(&'a self, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
        let body = self.0.lines().skip_while(move |line| line.trim() != section).skip(1);
        let mut lines = body
            .take_while(|line| !line.starts_with('['))
            .skip_while(move |line| line.split_once('=').is_none_or(|(name, _)| name.trim_end() != key));
        let first = lines.next().and_then(|line| line.split_once('=')).map(|(_, value)| value);
        let continued = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
        let values = first.into_iter().chain(continued).map(|line| line.split('#').next().unwrap_or_default().trim());
        values.filter(|value| !value.is_empty() && !value.contains([':', '{']))
    }
}

fn is_the_projects_own(variable: &str) -> bool {
    let is_a_name = variable.starts_with(|c: char| c.is_ascii_alphabetic())
        && variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_a_name && !["HOME", "PATH"].contains(&variable) && !TOOL_VARIABLES.iter().any(|tool| variable.starts_with(tool))
}
