//! The recipes for Python projects, and for the members of uv workspaces.

use toml::{Table, Value};

use super::dependencies::{Dependencies, installed_with_pytest, names_at, package_name};
use super::install::{ACTIVATE, CREATE, Installer};
use super::tox::Tox;
use crate::ecosystem::folder::{Folder, mentions, relative_path, toml_at, toml_strings};
use crate::ecosystem::members::{self, Member, Members};
use crate::ecosystem::recipe::{Install, Recipe, globs_in};
use crate::support::text::{file_name, shell_word};

const PYPROJECT: &str = "pyproject.toml";
const PACKAGE_FILES: [&str; 3] = [PYPROJECT, "setup.py", "Pipfile"];
/// These mark a project only where no other lies around them.
const OTHER_FILES: [&str; 6] =
    ["requirements.txt", "requirements-dev.txt", "manage.py", "pytest.ini", "conftest.py", "tox.ini"];
const PYTEST_SETTINGS: [&str; 7] =
    [PYPROJECT, "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "setup.cfg", "tox.ini"];
/// With more extras than this, some are likely to be huge or to exclude one another.
const MOST_EXTRAS: usize = 8;

const LINTERS: [Linter; 5] = [
    Linter { name: "ruff", arguments: "check --no-fix .", imports_the_project: false },
    Linter { name: "flake8", arguments: ".", imports_the_project: false },
    Linter { name: "black", arguments: "--check .", imports_the_project: false },
    Linter { name: "mypy", arguments: "", imports_the_project: true },
    Linter { name: "pyright", arguments: "", imports_the_project: true },
];

struct Linter {
    name: &'static str,
    arguments: &'static str,
    /// It needs the project's dependencies to be installed.
    imports_the_project: bool,
}

struct Project<'a> {
    folder: &'a Folder<'a>,
    /// Every Python project of the repository.
    all: &'a [Folder<'a>],
    pyproject: Table,
    dependencies: Dependencies,
    automation: String,
}

pub(super) fn recipes(top: &Folder<'_>) -> Vec<Recipe> {
    let all = find_projects(top);
    let workspaces: Vec<(&Folder<'_>, Members<'_>)> =
        all.iter().filter_map(|root| Some((root, workspace_at(root, &all)?))).collect();
    let mut recipes = Vec::new();
    for folder in &all {
        let membership = workspaces.iter().find_map(|(root, members)| {
            let member = members.0.iter().find(|member| member.folder.path == folder.path)?;
            Some((*root, inputs(members, member)))
        });
        let (workspace, inputs) = membership.unzip();
        let pyproject = folder.toml(PYPROJECT);
        let dependencies = Dependencies::of(folder, &pyproject);
        let project = Project { folder, all: &all, pyproject, dependencies, automation: folder.automation() };
        recipes.extend(project.recipes(workspace, inputs.unwrap_or_default()));
    }
    recipes
}

fn find_projects<'a>(top: &Folder<'a>) -> Vec<Folder<'a>> {
    let mut projects: Vec<Folder<'a>> = Vec::new();
    for folder in top.projects(&[&PACKAGE_FILES[..], &OTHER_FILES].concat()) {
        let pyproject = folder.toml(PYPROJECT);
        let declares = |keys: &[&str]| keys.iter().any(|key| toml_at(&pyproject, key).is_some());
        let is_a_package = declares(&["project", "build-system", "tool.poetry", "tool.uv.workspace"])
            || folder.has("Pipfile")
            || folder.text("setup.py").contains("setup(");
        let is_marked =
            declares(&["tool.pytest", "dependency-groups"]) || OTHER_FILES.iter().any(|name| folder.has(name));
        // Requirements of its own set a folder apart from a top that only holds settings.
        let is_enclosed = projects.iter().any(|outer| {
            let installs = outer.has("requirements.txt") || PACKAGE_FILES.iter().any(|name| outer.has(name));
            outer.contains(&folder.path) && (installs || !folder.has("requirements.txt"))
        });
        if is_a_package || (is_marked && !is_enclosed) {
            projects.push(folder);
        }
    }
    projects
}

fn workspace_at<'a>(root: &Folder<'a>, all: &[Folder<'a>]) -> Option<Members<'a>> {
    let pyproject = root.toml(PYPROJECT);
    toml_at(&pyproject, "tool.uv.workspace")?;
    let included = toml_strings(&pyproject, "tool.uv.workspace.members").into_iter().map(str::to_owned);
    let excluded = toml_strings(&pyproject, "tool.uv.workspace.exclude").into_iter().map(|path| format!("!{path}"));
    let folders = members::matching(root, PYPROJECT, &included.chain(excluded).collect::<Vec<_>>());
    let member = |folder: Folder<'a>| {
        let pyproject = folder.toml(PYPROJECT);
        let mut requirements = toml_strings(&pyproject, "project.dependencies");
        for table in ["project.optional-dependencies", "dependency-groups"] {
            let groups = names_at(&pyproject, table);
            requirements.extend(groups.iter().flat_map(|group| toml_strings(&pyproject, &format!("{table}.{group}"))));
        }
        Member {
            name: package_name(toml_at(&pyproject, "project.name").and_then(Value::as_str).unwrap_or_default()),
            dependencies: requirements.into_iter().map(package_name).collect(),
            has_tests: !folder.is_on_the_side() && has_tests(&folder, all),
            folder,
        }
    };
    Some(Members(folders.into_iter().chain([root.clone()]).map(member).collect()))
}

/// A check with `inputs` has no `.git`, so a package that takes its version from there gets none.
fn inputs(members: &Members<'_>, member: &Member<'_>) -> Vec<String> {
    let reads_git = |needed: &&Member<'_>| {
        let text = needed.folder.text(PYPROJECT);
        ["hatch-vcs", "setuptools-scm", "setuptools_scm", "dynamic-versioning"].iter().any(|name| text.contains(name))
    };
    if members.needed_by(member).iter().any(reads_git) {
        Vec::new()
    } else {
        members.inputs(member, &[], &["*/pyproject.toml"])
    }
}

fn has_tests(folder: &Folder<'_>, all: &[Folder<'_>]) -> bool {
    folder.own_files(all).filter_map(|file| file.strip_suffix(".py")).any(|module| {
        let (folders, name) = module.rsplit_once('/').unwrap_or(("", module));
        let is_a_sample = folders.split('/').any(|part| ["examples", "fixtures", "vendor"].contains(&part));
        let is_in_tests = folders.split('/').any(|part| part == "tests") && folder.has(PYPROJECT);
        !is_a_sample && (name.starts_with("test") || name.ends_with("_test") || is_in_tests)
    })
}

impl Project<'_> {
    fn recipes(&self, workspace: Option<&Folder<'_>>, inputs: Vec<String>) -> Vec<Recipe> {
        let Self { folder, pyproject, dependencies, .. } = self;
        let installer = Installer { folder, pyproject, dependencies, workspace };
        let suite = self.suite(&installer, inputs);
        let linters = LINTERS.iter().filter(|linter| self.runs(linter.name));
        let linters: Vec<Recipe> = linters.map(|linter| self.linter(linter, &suite, &installer)).collect();
        [suite].into_iter().chain(linters).collect()
    }

    /// The suite, with the other ways to run it as its fallbacks.
    fn suite(&self, installer: &Installer<'_>, inputs: Vec<String>) -> Recipe {
        let (runner, tool) = self.runner();
        // Python would run these in the runner's place.
        let stand_ins: &[&str] =
            if tool.is_some() { &["pytest.py", "pytest"] } else { &["manage.py", "unittest.py", "unittest"] };
        let exports = self.exports();
        let suite = Recipe {
            setup: Some(installer.install(self.extras(), tool)),
            inputs,
            protect: globs_in(self.folder, stand_ins),
            has_tests: has_tests(self.folder, self.all),
            ..Recipe::suite("Python", self.folder, format!("{ACTIVATE} && {exports}{runner}"))
        };

        let mut other_setups = Vec::from_iter(self.other_extras().map(|extras| installer.install(extras, tool)));
        // Some projects say what their tests need only in a workflow.
        let with_pytest = installed_with_pytest(&self.automation);
        if tool.is_some() && with_pytest.len() > 1 {
            other_setups.push(installer.install(self.extras(), Some(&format!("pytest {}", with_pytest.join(" ")))));
        }
        let mut others: Vec<Recipe> =
            other_setups.into_iter().map(|setup| Recipe { setup: Some(setup), ..suite.clone() }).collect();
        // A variable may turn on tests that need more than a sandbox has.
        if !exports.is_empty() {
            others.push(Recipe { command: format!("{ACTIVATE} && {runner}"), ..suite.clone() });
        }
        others.into_iter().fold(suite, Recipe::or_else)
    }

    /// A linter shares the suite's setup if the project declares it, and otherwise installs itself.
    fn linter(&self, linter: &Linter, suite: &Recipe, installer: &Installer<'_>) -> Recipe {
        let name = linter.name;
        let arguments = if name == "mypy" { self.mypy_targets() } else { linter.arguments.to_owned() };
        let shared = suite.linter(name, format!("{ACTIVATE} && {name} {arguments}").trim_end());
        let own_setup = if linter.imports_the_project {
            installer.install(self.extras(), Some(name))
        } else {
            let tox = Tox::of(self.folder);
            let packages: Vec<_> = [name].into_iter().chain(tox.plugins_of(name)).map(shell_word).collect();
            Install::new(self.folder, format!("{CREATE} && pip install -q {}", packages.join(" ")))
        };
        let alone = Recipe { setup: Some(own_setup), ..shared.clone() };
        if mentions(&self.declared(), name) { shared.or_else(alone) } else { alone }
    }

    /// The extras for the tests, or all of them where the project's own scripts ask for all.
    fn extras(&self) -> &[String] {
        let Dependencies { extras, all_extras, .. } = &self.dependencies;
        if all_extras.len() <= MOST_EXTRAS && self.automation.contains("--all-extras") { all_extras } else { extras }
    }

    /// Whichever of those two choices was not made, if it is worth a try.
    fn other_extras(&self) -> Option<&[String]> {
        let Dependencies { extras, all_extras, .. } = &self.dependencies;
        let is_worth_it = (1..=MOST_EXTRAS).contains(&all_extras.len()) && extras != all_extras;
        is_worth_it.then(|| if self.extras() == extras { &all_extras[..] } else { extras })
    }

    /// The start of a command that sets tox's variables. Empty if there are none.
    fn exports(&self) -> String {
        let tox = Tox::of(self.folder);
        let variables = tox.variables(&self.pyproject).into_iter();
        let assignments: Vec<String> = variables.map(|(name, value)| format!("{name}={}", shell_word(value))).collect();
        if assignments.is_empty() { String::new() } else { format!("export {} && ", assignments.join(" ")) }
    }

    /// The command, and the package that it needs beyond the project's own.
    fn runner(&self) -> (String, Option<&'static str>) {
        let settings: String = PYTEST_SETTINGS.iter().map(|name| self.folder.text(name)).collect();
        let uses_pytest = [&settings, &self.declared(), &self.automation].iter().any(|text| text.contains("pytest"))
            || self.folder.files().any(|file| file.ends_with("conftest.py"));
        let is_set_up_for_django = [&settings, &self.declared()].iter().any(|text| text.contains("pytest-django"))
            || settings.contains("DJANGO_SETTINGS_MODULE");
        if self.folder.text("manage.py").contains("django") && !(uses_pytest && is_set_up_for_django) {
            return (self.django_command(), None);
        }
        if let Some(arguments) = self.unittest_arguments().filter(|_| !uses_pytest) {
            return (format!("python -m unittest {arguments}"), None);
        }
        // A project's own `-q` would undo `-v`, but not the report.
        let mut command =
            r#"python -m pytest -v --continue-on-collection-errors --junitxml="$TEST_REPORTS/pytest.xml""#.to_owned();
        // A floor for coverage would fail every run of only some tests.
        if settings.lines().any(|line| line.contains("--cov") && !line.contains("pytest ")) {
            command += " --no-cov";
        }
        // By default pytest passes over `tests.py`, which unittest and Django find.
        let has_a_plain_module = self.folder.files().any(|file| matches!(file_name(file), "tests.py" | "test.py"));
        let has_a_usual_module = self.folder.files().any(|file| file.contains("test_") || file.ends_with("_test.py"));
        if has_a_plain_module && !has_a_usual_module && !settings.contains("python_files") {
            command += " -o 'python_files=test*.py *_test.py'";
        }
        for nested in self.folder.nested(self.all) {
            command = format!("{command} --ignore={}", shell_word(&relative_path(&self.folder.path, &nested.path)));
        }
        (command, Some("pytest"))
    }

    /// With a storage that keeps a manifest, no page renders until the static files have been collected.
    fn django_command(&self) -> String {
        let mut settings = self.folder.files().filter(|file| file.contains("settings"));
        let keeps_a_manifest = settings.any(|file| self.folder.text(file).contains("ManifestStaticFilesStorage"));
        let collect = if keeps_a_manifest { "python manage.py collectstatic --noinput && " } else { "" };
        format!("{collect}python manage.py test --noinput -v 2")
    }

    fn unittest_arguments(&self) -> Option<String> {
        let (_, rest) = self.automation.lines().find_map(|line| line.split_once("-m unittest"))?;
        let is_plain = |word: &&str| shell_word(word) == **word || word.contains("*.py");
        let words = rest.split_whitespace().take_while(is_plain);
        let words: Vec<&str> = words.filter(|word| !["-f", "--failfast", "-q", "-v"].contains(word)).collect();
        Some([&words[..], &["-v"]].concat().join(" "))
    }

    /// The text of the lock files and requirements that setup installs from.
    fn declared(&self) -> String {
        let files = self.dependencies.files.iter().map(String::as_str).chain(["Pipfile", "poetry.lock", "pdm.lock"]);
        let group = self.dependencies.group.as_ref().and_then(|group| self.pyproject["dependency-groups"].get(group));
        let is_locked = self.folder.has("uv.lock");
        let development = toml_at(&self.pyproject, "dependency-groups.dev").filter(|_| is_locked);
        let groups = group.into_iter().chain(development).map(Value::to_string);
        files.map(|name| self.folder.text(name)).chain(groups).collect::<Vec<_>>().join("\n")
    }

    fn runs(&self, linter: &str) -> bool {
        let is_configured = toml_at(&self.pyproject, &format!("tool.{linter}")).is_some();
        mentions(&self.automation, linter) || (is_configured && mentions(&self.declared(), linter))
    }

    /// What the project's own call of mypy names, unless its settings say.
    fn mypy_targets(&self) -> String {
        if ["tool.mypy.files", "tool.mypy.packages"].iter().any(|key| toml_at(&self.pyproject, key).is_some()) {
            return String::new();
        }
        let calls = self.automation.lines().filter_map(|line| line.split_once("mypy "));
        let is_a_path = |word: &&str| shell_word(word) == **word && self.folder.has(word);
        let mut named = calls.map(|(_, rest)| rest.split_whitespace().filter(is_a_path).collect::<Vec<_>>().join(" "));
        let usual = if self.folder.has("src") { "src" } else { "." };
        named.find(|paths| !paths.is_empty()).unwrap_or_else(|| usual.to_owned())
    }
}
