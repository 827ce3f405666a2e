//! The starter plan for Python, with pip or uv.

use std::fmt::Write;

use toml::{Table, Value};

use crate::ecosystem::interface::{Project, Recipe, strings};

/// In order of preference: `dev` often brings far more than the tests need.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
const TEST_REQUIREMENTS: [&str; 10] = [
    "requirements-test.txt",
    "requirements-tests.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements/dev.txt",
];

pub(super) fn recipe(project: &Project<'_>) -> Option<Recipe> {
    let pyproject: Table = project.source("pyproject.toml").and_then(|source| source.toml().ok()).unwrap_or_default();
    let is_package =
        project.has("setup.py") || ["project", "build-system"].iter().any(|table| pyproject.contains_key(*table));
    let mut requirements: Vec<&str> = ["requirements.txt"].into_iter().filter(|file| project.has(file)).collect();
    requirements.extend(TEST_REQUIREMENTS.iter().find(|file| project.has(file)));
    let uses_pytest =
        project.has("pytest.ini") || project.has("conftest.py") || project.text("pyproject.toml").contains("pytest");
    if !is_package && requirements.is_empty() && !uses_pytest {
        return None;
    }

    let groups =
        |table: Option<&Value>| TEST_GROUPS.into_iter().find(|name| table.and_then(|table| table.get(name)).is_some());
    let group = groups(pyproject.get("dependency-groups"));
    let extra = groups(pyproject.get("project").and_then(|table| table.get("optional-dependencies"))).or_else(|| {
        let older = project.text("setup.py") + &project.text("setup.cfg");
        let declares = |name: &&str| {
            [format!("'{name}':"), format!("\"{name}\":"), format!("\n{name} =")].iter().any(|key| older.contains(key))
        };
        TEST_GROUPS.into_iter().find(declares).filter(|_| older.contains("extras_require"))
    });
    // The environment lies in the home folder, where no file of a change can stand in for it.
    let (setup, setup_inputs) = if project.has("uv.lock") {
        let wanted = [("group", group), ("extra", extra)]
            .map(|(flag, name)| name.map(|name| format!(" --{flag} {name}")).unwrap_or_default());
        (
            format!(
                "UV_PROJECT_ENVIRONMENT=~/venv uv sync --frozen{} && uv pip install -q -p ~/venv pytest",
                wanted.concat()
            ),
            Vec::new(),
        )
    } else {
        with_pip(project, is_package, &requirements, extra, group)
    };
    Some(Recipe {
        ecosystem: "Python",
        // A project's own `-q` would undo `-v`, but not the report.
        test: r#"~/venv/bin/python -m pytest -v --continue-on-collection-errors --junitxml="$TEST_REPORTS/pytest.xml""#
            .into(),
        setup,
        setup_inputs,
        protect: strings(&["pytest.py", "pytest"]),
    })
}

fn with_pip(
    project: &Project<'_>,
    is_package: bool,
    requirements: &[&str],
    extra: Option<&str>,
    group: Option<&str>,
) -> (String, Vec<String>) {
    let mut setup = String::from("python3 -m venv ~/venv && ");
    if group.is_some() {
        setup += "~/venv/bin/pip install -q 'pip>=25.1' && ";
    }
    setup += "~/venv/bin/pip install -q pytest";
    setup.extend(group.map(|group| format!(" --group {group}")));
    setup.extend(requirements.iter().map(|file| format!(" -r {file}")));
    if is_package {
        let _ = write!(setup, " -e '.{}'", extra.map(|extra| format!("[{extra}]")).unwrap_or_default());
    }
    // Installing the project itself reads its sources.
    let names_local_code =
        |file: &&str| project.text(file).lines().any(|line| line.starts_with("-e") || line.starts_with('.'));
    let needs_sources = is_package || requirements.iter().any(names_local_code);
    (setup, if needs_sources { Vec::new() } else { strings(&["*requirements*", "*constraints*", "pyproject.toml"]) })
}
