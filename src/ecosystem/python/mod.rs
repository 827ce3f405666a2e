//! Python.

mod pytest;
mod recipe;
mod unittest;

use super::interface::{Ecosystem, Files, MOST_NAMES, Product, Project, Recipe, distinct};
use super::results::Reader;
use super::settings::{Part, Purpose, Settings};
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

pub(super) struct Python;

const SETTINGS: [Settings; 6] = [
    Settings {
        files: &["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"],
        purpose: Purpose::Tests,
        part: Part::Whole,
    },
    Settings { files: &["pyproject.toml"], purpose: Purpose::Tests, part: Part::Toml(&["tool.pytest", "tool.tox"]) },
    Settings { files: &["setup.cfg", "tox.ini"], purpose: Purpose::Tests, part: Part::Ini(&["pytest", "tool:pytest"]) },
    Settings {
        files: &[
            "ruff.toml",
            ".ruff.toml",
            "mypy.ini",
            ".mypy.ini",
            ".flake8",
            "pyrightconfig.json",
            ".pylintrc",
            "pylintrc",
            ".coveragerc",
        ],
        purpose: Purpose::Lint,
        part: Part::Whole,
    },
    Settings {
        files: &["pyproject.toml"],
        purpose: Purpose::Lint,
        part: Part::Toml(&[
            "tool.ruff",
            "tool.mypy",
            "tool.pyright",
            "tool.pylint",
            "tool.black",
            "tool.isort",
            "tool.coverage",
            "tool.ty",
        ]),
    },
    Settings {
        files: &["setup.cfg", "tox.ini"],
        purpose: Purpose::Lint,
        part: Part::Ini(&["flake8", "mypy", "pycodestyle", "coverage:", "isort"]),
    },
];
const INSTALLERS: [&str; 7] = ["pip", "pip3", "uv", "poetry", "pdm", "pipenv", "venv"];

impl Ecosystem for Python {
    fn recipe(&self, project: &Project<'_>) -> Option<Recipe> {
        recipe::recipe(project)
    }

    fn readers(&self) -> Vec<Box<dyn Reader>> {
        vec![Box::new(pytest::Pytest::default()), Box::new(unittest::Unittest::default())]
    }

    fn is_test_file(&self, name: &str) -> bool {
        name.strip_suffix(".py")
            .is_some_and(|stem| stem.starts_with("test_") || ["conftest", "test", "tests"].contains(&stem))
    }

    fn settings(&self) -> &'static [Settings] {
        &SETTINGS
    }

    fn selection_hooks(&self) -> &'static [&'static str] {
        &["collect_ignore", "pytest_collection_modifyitems", "pytest_ignore_collect"]
    }

    fn narrow(&self, command: &SimpleCommand, tests: &[&TestName], files: &dyn Files) -> Option<Vec<String>> {
        self.fails_fast(command)?;
        let names = Some(distinct(tests, |test| &test.name))
            .filter(|names| names.len() <= MOST_NAMES && !command.has_flag(&["-k"]));
        if command.arguments_of("pytest").is_none() {
            return Some(names?.iter().flat_map(|name| ["-k".to_owned(), format!("*.{name}")]).collect());
        }
        let file = |module: &str| {
            let wanted = format!("{}.py", module.trim_end_matches(".py").replace('.', "/"));
            files.paths().any(|path| path == wanted).then_some(wanted)
        };
        let mut arguments: Vec<String> =
            distinct(tests, |test| &test.group).into_iter().map(file).collect::<Option<_>>().unwrap_or_default();
        let is_a_word = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        arguments.extend(
            names
                .filter(|names| names.iter().all(is_a_word))
                .into_iter()
                .flat_map(|names| ["-k".to_owned(), names.join(" or ")]),
        );
        Some(arguments)
    }

    fn fails_fast(&self, command: &SimpleCommand) -> Option<bool> {
        command.arguments_of("pytest").or_else(|| command.arguments_of("unittest"))?;
        Some(command.has_flag(&["-x", "--exitfirst", "--maxfail", "-f", "--failfast"]))
    }

    fn installs(&self, command: &SimpleCommand) -> bool {
        INSTALLERS.iter().any(|installer| command.arguments_of(installer).is_some()) && !command.has_flag(&["run"])
    }

    fn may_declare_the_version(&self, path: &str) -> bool {
        path.strip_suffix(".py").is_some_and(|stem| !["setup", "build"].iter().any(|script| stem.ends_with(script)))
    }

    /// An editable install points at the sources, and copies none of them.
    fn version_part(&self, setup: &str, path: &str, text: &str) -> Option<String> {
        let is_editable =
            [" -e ", "uv sync", "poetry install", "pdm install", "pdm sync"].iter().any(|words| setup.contains(words));
        let copies = ["--no-editable", " .[", " '.'", "install ."]
            .iter()
            .any(|words| setup.replace("-e '.", "").replace("-e .", "").contains(words));
        let lines = text.lines().filter(|line| line.to_lowercase().contains("version"));
        (is_editable && !copies && self.may_declare_the_version(path) && text.contains("__version__"))
            .then(|| lines.collect())
    }

    fn products(&self) -> &'static [Product] {
        &[Product { folder: "__pycache__", holds: |path| path.rsplit('.').next() == Some("pyc") }]
    }
}
