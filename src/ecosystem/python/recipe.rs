//! The recipes for Python projects, and for the members of uv workspaces.

use toml::{Table, Value};

use super::dependencies::{Dependencies, installed_with_pytest, names_at, package_name};
use super::install::{ACTIVATE, CREATE, Installer};
use crate::ecosystem::folder::{Folder, mentions, relative_path, toml_at, toml_strings};
use crate::ecosystem::members::{self, Member, Members};
use crate::ecosystem::recipe::{Install, Recipe, globs_in};
use crate::support::text::shell_word;

const PYPROJECT: &str = "pyproject.toml";
const PACKAGE_FILES: [&str; 3] = [PYPROJECT, "setup.py", "Pipfile"];
/// These mark a project only where no other lies around them.
const OTHER_FILES: [&str; 6] =
    ["requirements.txt", "requirements-dev.txt", "manage.py", "pytest.ini", "conftest.py", "tox.ini"];
const PYTEST_SETTINGS: [&str; 4] = [PYPROJECT, "pytest.ini", "setup.cfg", "tox.ini"];
/// With more extras than this, some are likely to be huge or to exclude one another.
const MOST_EXTRAS: usize = 8;

/// A tool, its arguments, and whether it has to import the project's dependencies.
const LINTERS: [(&str, &str, bool); 5] = [
    ("ruff", "check --no-fix .", false),
    ("flake8", ".", false),
    ("black", "--check .", false),
    ("mypy", "", true),
    ("pyright", "", true),
];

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
        let (runner, tool) = self.runner();
        let has_few_extras = dependencies.all_extras.len() <= MOST_EXTRAS;
        let wants_all = has_few_extras && self.automation.contains("--all-extras");
        let (extras, other_extras) = if wants_all {
            (&dependencies.all_extras, &dependencies.extras)
        } else {
            (&dependencies.extras, &dependencies.all_extras)
        };
        let install = |extras: &[String], tool: Option<&str>| {
            let lenient = Some(installer.lenient_command(tool));
            Some(Install { lenient, ..Install::new(folder, installer.command(extras, tool)) })
        };
        let mut suite = Recipe {
            setup: install(extras, tool),
            inputs,
            // Python would run these in the runner's place.
            protect: globs_in(folder, &["pytest.py", "pytest"]),
            has_tests: has_tests(folder, self.all),
            ..Recipe::suite("Python", folder, format!("{ACTIVATE} && {runner}"))
        };
        if tool.is_none() {
            suite.protect = globs_in(folder, &["manage.py", "unittest.py", "unittest"]);
        }
        let mut other_setups = Vec::new();
        if has_few_extras && !dependencies.all_extras.is_empty() && extras != other_extras {
            other_setups.push(install(other_extras, tool));
        }
        // Some projects say what their tests need only in a workflow.
        let with_pytest = installed_with_pytest(&self.automation);
        if tool.is_some() && with_pytest.len() > 1 {
            other_setups.push(install(extras, Some(&format!("pytest {}", with_pytest.join(" ")))));
        }
        let others = other_setups.into_iter().map(|setup| Recipe { setup, ..suite.clone() });
        let suite = others.fold(suite.clone(), Recipe::or_else);

        let declared = self.declared();
        let linter = |(name, arguments, imports): (&'static str, &str, bool)| {
            let arguments = if name == "mypy" { self.mypy_targets() } else { arguments.to_owned() };
            let shared = suite.linter(name, format!("{ACTIVATE} && {name} {arguments}").trim_end());
            let own = if imports { install(extras, Some(name)) } else { Some(standalone(folder, name)) };
            let alone = Recipe { setup: own, ..shared.clone() };
            if mentions(&declared, name) { Recipe { fallback: Some(alone.into()), ..shared } } else { alone }
        };
        let linters: Vec<Recipe> = LINTERS.into_iter().filter(|(name, ..)| self.runs(name)).map(linter).collect();
        [suite].into_iter().chain(linters).collect()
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
        let has_a_plain_module =
            self.folder.files().any(|file| matches!(file.rsplit('/').next(), Some("tests.py" | "test.py")));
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

fn standalone(folder: &Folder<'_>, tool: &str) -> Install {
    Install::new(folder, format!("{CREATE} && pip install -q {tool}"))
}
