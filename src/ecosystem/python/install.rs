//! The command that installs a Python project with its own package manager.

use toml::Table;

use super::dependencies::{Dependencies, package_name, test_group};
use crate::ecosystem::folder::{Folder, relative_path, toml_at, toml_strings};
use crate::ecosystem::recipe::Install;
use crate::support::text::shell_word;

/// The environment lies in the home folder, where no file of a change can stand in for it.
pub(super) const ACTIVATE: &str = ". ~/venv/bin/activate";
pub(super) const CREATE: &str = "python3 -m venv ~/venv && . ~/venv/bin/activate";
/// Most machines' `python3` is at least this new.
const USUAL_MINOR_VERSION: u32 = 11;
/// For a change that moves the requirements into `pyproject.toml`.
const FROM_PYPROJECT: &str = "pip install -q uv && uv sync -q --active --inexact --all-groups --all-extras";
const UV_SYNC: &str = "UV_PROJECT_ENVIRONMENT=~/venv uv sync";

pub(super) struct Installer<'a> {
    pub(super) folder: &'a Folder<'a>,
    pub(super) pyproject: &'a Table,
    pub(super) dependencies: &'a Dependencies,
    /// The root of the uv workspace that the project is a member of.
    pub(super) workspace: Option<&'a Folder<'a>>,
}

impl Installer<'_> {
    /// Installs the project with these extras. A tool is added only if the project did not bring its own version.
    pub(super) fn install(&self, extras: &[String], tool: Option<&str>) -> Install {
        Install { lenient: Some(self.lenient_command(tool)), ..Install::new(self.folder, self.command(extras, tool)) }
    }

    fn command(&self, extras: &[String], mut tool: Option<&str>) -> String {
        let uses_uv = self.workspace.is_some() || self.folder.has("uv.lock") || self.declares("tool.uv.workspace");
        let mut steps = if uses_uv {
            [vec![unless_installed("uv")], self.uv(extras)].concat()
        } else if self.folder.has("poetry.lock") || self.declares("tool.poetry") {
            vec![unless_installed("poetry"), self.create(), self.poetry(extras)]
        } else if self.folder.has("pdm.lock") {
            vec![unless_installed("pdm[locked]"), self.create(), format!("pdm sync{}", flags("--group", extras))]
        } else if self.folder.has("Pipfile") {
            let verb = if self.folder.has("Pipfile.lock") { "sync" } else { "install" };
            let project = self.is_a_package().then(|| editable(extras));
            let steps = [unless_installed("pipenv"), self.create(), format!("pipenv {verb} --dev")];
            steps.into_iter().chain(project).collect()
        } else {
            let is_listed = |tool: &str| self.dependencies.packages.iter().any(|listed| package_name(listed) == tool);
            tool = tool.filter(|tool| !self.dependencies.files.is_empty() || !is_listed(tool));
            self.pip(extras)
        };
        let add = if uses_uv { "uv pip install -q -p ~/venv" } else { "pip install -q" };
        steps.extend(tool.map(|tool| format!("{add} {tool}")));
        steps.join(" && ")
    }

    /// For a project whose test requirements cannot all be installed, as when an old pin no longer builds.
    fn lenient_command(&self, tool: Option<&str>) -> String {
        let main_file = self.dependencies.files.iter().find(|file| *file == "requirements.txt");
        let files = Vec::from_iter(main_file.filter(|_| !self.is_a_package()).cloned());
        let bare = Dependencies { files, ..Dependencies::default() };
        let mut steps = Installer { dependencies: &bare, ..*self }.pip(&[]);
        steps.extend(tool.map(|tool| format!("pip install -q {tool}")));
        steps.join(" && ")
    }

    /// Makes the environment, with the version of Python that the project asks for if the machine has it.
    fn create(&self) -> String {
        let minor_in = |text: &str| {
            let (_, rest) = text.split_once("3.")?;
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
        };
        let pins = self.folder.text(".python-version");
        let pinned = pins.lines().filter(|line| !line.starts_with('#')).find_map(minor_in);
        let range = toml_at(self.pyproject, "project.requires-python").and_then(toml::Value::as_str);
        let lowest =
            range.and_then(|range| range.split(',').filter(|bound| !bound.contains(['<', '!'])).find_map(minor_in));
        match pinned.or(lowest.filter(|minor| *minor > USUAL_MINOR_VERSION)) {
            Some(minor) => format!("(python3.{minor} -m venv ~/venv || python3 -m venv ~/venv) && {ACTIVATE}"),
            None => CREATE.to_owned(),
        }
    }

    fn declares(&self, key: &str) -> bool {
        toml_at(self.pyproject, key).is_some()
    }

    /// An application may list its dependencies under `[project]` and yet have nothing that can be built.
    fn is_a_package(&self) -> bool {
        let name = toml_at(self.pyproject, "project.name").and_then(toml::Value::as_str).unwrap_or_default();
        let module = package_name(name).replace('-', "_");
        let has_a_module = ["src", &module, &format!("{module}.py")].iter().any(|path| self.folder.has(path));
        let is_declared = ["build-system", "project.scripts", "tool.setuptools"].iter().any(|key| self.declares(key));
        self.folder.has("setup.py") || is_declared || (!name.is_empty() && has_a_module)
    }

    fn uv(&self, extras: &[String]) -> Vec<String> {
        let root = self.workspace.unwrap_or(self.folder);
        let sync = if root.has("uv.lock") { format!("{UV_SYNC} --frozen") } else { UV_SYNC.to_owned() };
        let own = format!("{sync}{}{}", flags("--group", &self.dependencies.group), flags("--extra", extras));
        // The members of a workspace often leave their test tools to its root.
        let shared = test_group(&root.toml("pyproject.toml"), "dependency-groups");
        match shared.filter(|_| self.dependencies.group.is_none()) {
            Some(group) => {
                let way = relative_path(&self.folder.path, &root.path);
                let tools = format!("{sync} --project {} --only-group {}", shell_word(&way), shell_word(&group));
                vec![tools, format!("{own} --inexact")]
            }
            None => vec![own],
        }
    }

    fn poetry(&self, extras: &[String]) -> String {
        let group = test_group(self.pyproject, "tool.poetry.group");
        format!("poetry install --no-interaction{}{}", flags("--with", &group), flags("--extras", extras))
    }

    fn pip(&self, extras: &[String]) -> Vec<String> {
        let Dependencies { group, files, packages, .. } = self.dependencies;
        let mut packages: Vec<&str> = packages.iter().map(String::as_str).collect();
        if !self.is_a_package() {
            packages.extend(toml_strings(self.pyproject, "project.dependencies"));
            for extra in extras {
                packages.extend(toml_strings(self.pyproject, &format!("project.optional-dependencies.{extra}")));
            }
        }
        let words = packages.iter().fold(String::new(), |words, package| words + " " + &shell_word(package));
        let wanted = flags("--group", group) + &flags("-r", files) + &words;

        let mut steps = vec![self.create()];
        steps.extend(group.as_ref().map(|_| "pip install -q 'pip>=25.1'".to_owned()));
        let install = format!("pip install -q{wanted}");
        let are_there: Vec<String> = files.iter().map(|file| format!("test -e {}", shell_word(file))).collect();
        if !are_there.is_empty() {
            steps.push(format!("if {}; then {install}; else {FROM_PYPROJECT}; fi", are_there.join(" && ")));
        } else if !wanted.is_empty() {
            steps.push(install);
        }
        // The project comes last, so that it replaces any published copy that a requirement has brought in.
        steps.extend(self.is_a_package().then(|| editable(extras)));
        steps
    }
}

/// Fetches a package manager that the machine lacks, apart from the project so that their dependencies cannot clash.
fn unless_installed(requirement: &str) -> String {
    let fetch = format!("python3 -m venv ~/tools && ~/tools/bin/pip install -q {}", shell_word(requirement));
    format!("PATH=$PATH:~/tools/bin && (command -v {} || ({fetch}))", package_name(requirement))
}

fn editable(extras: &[String]) -> String {
    let project = if extras.is_empty() { ".".to_owned() } else { format!(".[{}]", extras.join(",")) };
    format!("pip install -q -e {}", shell_word(&project))
}

fn flags<'a>(flag: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    values.into_iter().fold(String::new(), |text, value| format!("{text} {flag} {}", shell_word(value)))
}
