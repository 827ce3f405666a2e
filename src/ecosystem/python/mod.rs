//! Python.

mod dependencies;
mod install;
mod pytest;
mod recipe;
mod tox;
mod unittest;

use super::folder::Folder;
use super::interface::{Ecosystem, Files, MOST_NAMES, Product, distinct};
use super::recipe::Recipe;
use super::results::Reader;
use super::settings::{Part, Purpose, Settings};
use crate::contract::Shard;
use crate::support::text::file_name;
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
/// Linux takes a command of up to 128 KiB. The smallest files past this are run by every shard.
const MOST_ARGUMENT_BYTES: usize = 100_000;
const INSTALLERS: [&str; 7] = ["pip", "pip3", "uv", "poetry", "pdm", "pipenv", "venv"];

impl Ecosystem for Python {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        recipe::recipes(top)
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

    fn can_shard(&self, command: &SimpleCommand) -> bool {
        command.arguments_of("pytest").is_some() && !command.has_flag(&["--"])
    }

    /// Ignoring files, and not naming them, leaves it to the project's settings which ones hold tests.
    fn shard(&self, shard: Shard, files: &dyn Files) -> Vec<String> {
        let holds_tests = |path: &&str| {
            let name = file_name(path);
            name.ends_with("_test.py") || (self.is_test_file(name) && name != "conftest.py")
        };
        let weighed = |path: &str| {
            (files.text(path).map_or(0, |text| text.matches("def test").count()), format!("--ignore={path}"))
        };
        let mut room = MOST_ARGUMENT_BYTES;
        let fits = |argument: &String| room.checked_sub(argument.len() + 3).map(|left| room = left).is_some();
        shard
            .left_to_others(files.paths().filter(holds_tests).map(weighed).collect())
            .into_iter()
            .take_while(fits)
            .collect()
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
