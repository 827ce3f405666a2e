//! What a Python project says that its tests need.

use toml::{Table, Value};

use super::tox::Tox;
use crate::ecosystem::folder::{Folder, mentions, toml_at, toml_strings};

/// In order of preference: `dev` often brings far more than the tests need.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
const HATCH_ENVIRONMENTS: [&str; 3] = ["hatch-test", "test", "default"];
/// Where other tools list the packages for tests.
const TOOL_LISTS: [&str; 5] = [
    "tool.pdm.dev-dependencies.test",
    "tool.rye.dev-dependencies",
    "tool.tox.env_run_base.deps",
    "tool.uv.dev-dependencies",
    "tool.pdm.dev-dependencies.dev",
];

#[derive(Default)]
pub(super) struct Dependencies {
    pub(super) group: Option<String>,
    pub(super) extras: Vec<String>,
    pub(super) all_extras: Vec<String>,
    pub(super) files: Vec<String>,
    /// What tox or Hatch would install, where nothing else names what the tests need.
    pub(super) packages: Vec<String>,
}

impl Dependencies {
    pub(super) fn of(folder: &Folder<'_>, pyproject: &Table) -> Self {
        let group = test_group(pyproject, "dependency-groups");
        let declared = ["project.optional-dependencies", "tool.poetry.extras"].map(|key| names_at(pyproject, key));
        let all_extras = declared.concat();

        let tox = Tox::of(folder);
        let mut extras: Vec<String> = tox.for_tests("extras").map(str::to_owned).collect();
        let own_extra = test_group(pyproject, "project.optional-dependencies").or_else(|| older_extra(folder));
        extras.extend(own_extra.filter(|extra| !extras.contains(extra) && (group.is_none() || extra != "dev")));

        let test_file = test_requirements(folder);
        let mut packages = Vec::new();
        if group.is_none() && test_file.is_none() {
            packages.extend(tox.for_tests("deps").filter(|line| !line.starts_with('-')).map(str::to_owned));
            packages.extend(hatch_packages(pyproject));
            packages.extend(
                TOOL_LISTS.iter().flat_map(|key| toml_strings(pyproject, key)).filter(is_plain).map(str::to_owned),
            );
        }
        let main_file = ["requirements.txt", "requirements/base.txt"].into_iter().find(|file| folder.has(file));
        let files = main_file.into_iter().chain(test_file).map(str::to_owned).collect();
        Self { group, extras, all_extras, files, packages }
    }
}

/// The packages that the project's workflows install by name along with pytest.
pub(super) fn installed_with_pytest(automation: &str) -> Vec<String> {
    let mut lists = automation.lines().filter_map(|line| Some(line.split_once("pip install ")?.1));
    let Some(list) = lists.find(|list| list.contains("pytest")) else { return Vec::new() };
    let words = list.split_whitespace().take_while(|word| !["&&", "||", ";", "#"].contains(word));
    let is_a_name = |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    words.filter(is_plain).filter(is_a_name).map(str::to_owned).collect()
}

fn is_plain(requirement: &&str) -> bool {
    !requirement.starts_with('-') && !requirement.contains('{')
}

pub(super) fn names_at(pyproject: &Table, key: &str) -> Vec<String> {
    toml_at(pyproject, key).and_then(Value::as_table).into_iter().flat_map(Table::keys).cloned().collect()
}

/// The group of a table that is named for tests, or else the one that holds pytest.
pub(super) fn test_group(pyproject: &Table, key: &str) -> Option<String> {
    let groups = toml_at(pyproject, key)?.as_table()?;
    let holds_pytest = |name: &&str| groups.get(*name).is_some_and(|group| group.to_string().contains("pytest"));
    let by_name = || TEST_GROUPS.into_iter().filter(|name| groups.contains_key(*name));
    let group = by_name().find(holds_pytest).or_else(|| groups.keys().map(String::as_str).find(holds_pytest));
    group.or_else(|| by_name().next()).map(str::to_owned)
}

/// The name of the package that a requirement asks for, spelt the standard way.
pub(super) fn package_name(requirement: &str) -> String {
    let name = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default();
    name.to_lowercase().replace(['_', '.'], "-")
}

fn older_extra(folder: &Folder<'_>) -> Option<String> {
    let text = folder.text("setup.py") + &folder.text("setup.cfg");
    let declares = |name: &&str| {
        [format!("'{name}':"), format!("\"{name}\":"), format!("\n{name} =")].iter().any(|key| text.contains(key))
    };
    TEST_GROUPS.into_iter().find(declares).filter(|_| text.contains("extras_require")).map(str::to_owned)
}

/// A file such as `requirements-dev.txt`, `requirements/test.txt` or `tests/requirements.txt`.
fn test_requirements<'a>(folder: &Folder<'a>) -> Option<&'a str> {
    let files: Vec<&str> = folder.files().filter(|file| file.contains("requirements")).collect();
    let is_for = |file: &str, purpose: &str| {
        let words: Vec<&str> = file.split(['/', '-', '_', '.']).collect();
        words == ["requirements", purpose, "txt"] || words == [purpose, "requirements", "txt"]
    };
    let purposes = TEST_GROUPS.into_iter().chain(["development", "local"]);
    let candidates: Vec<&str> =
        purposes.filter_map(|purpose| files.iter().copied().find(|file| is_for(file, purpose))).collect();
    candidates.iter().find(|file| mentions(&folder.text(file), "pytest")).or(candidates.first()).copied()
}

fn hatch_packages(pyproject: &Table) -> Vec<String> {
    let of = |environment: &str| {
        let keys = ["dependencies", "extra-dependencies"].map(|key| format!("tool.hatch.envs.{environment}.{key}"));
        keys.iter().flat_map(|key| toml_strings(pyproject, key)).map(str::to_owned).collect::<Vec<_>>()
    };
    HATCH_ENVIRONMENTS.into_iter().map(of).find(|packages| !packages.is_empty()).unwrap_or_default()
}
