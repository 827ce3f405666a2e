//! The recipes for JavaScript packages and workspaces.

use serde_json::Value;

use super::manager::Manager;
use super::scripts::{self, Script};
use crate::ecosystem::folder::{Folder, relative_path};
use crate::ecosystem::interface::strings;
use crate::ecosystem::members::{self, Member, Members};
use crate::ecosystem::programs::{counted_as_one, likely_tests};
use crate::ecosystem::recipe::{Install, Recipe, globs_in};
use crate::ecosystem::results::is_a_script;
use crate::support::text::shell_word;

const MANIFEST: &str = "package.json";
const TEST_SCRIPTS: [&str; 4] = ["test", "test:unit", "test:ci", "unit"];
const LINT_SCRIPTS: [&str; 6] = ["lint", "typecheck", "type-check", "check-types", "types", "test:types"];
/// Scripts that an install runs, and that may read any file.
const INSTALL_SCRIPTS: [&str; 5] = ["preinstall", "install", "postinstall", "prepublish", "prepare"];
/// Install scripts that read no source, and that succeed without `.git`.
const HOOK_INSTALLERS: [&str; 4] = ["husky", "husky install", "simple-git-hooks", "npx only-allow pnpm"];
const INSTALL_INPUTS: [&str; 11] = [
    "*package.json",
    "*package-lock.json",
    "*npm-shrinkwrap.json",
    "*pnpm-*.yaml",
    "*.pnpmfile.*",
    "*yarn.lock",
    "*.yarn*",
    "*bun.lock*",
    "*bunfig.toml",
    "*.npmrc",
    "*.patch",
];
/// The words by which a workspace's script hands on to those of its members.
const DELEGATORS: [&str; 9] =
    ["--filter", "--recursive", "--workspaces", "-r", "-ws", "lerna", "nx", "turbo", "workspaces"];
/// A linter that repairs what it finds would pass whatever the work holds.
const REPAIR_FLAGS: [&str; 4] = ["--fix", "--write", "--unsafe", "--apply"];

/// A package and the workspace, if any, of which it is the root.
struct Root<'a> {
    folder: Folder<'a>,
    package: Value,
    manager: Manager,
    members: Members<'a>,
}

pub(super) fn recipes(top: &Folder<'_>) -> Vec<Recipe> {
    let mut roots: Vec<Root<'_>> = Vec::new();
    for folder in top.projects(&[MANIFEST]) {
        let is_a_member =
            roots.iter().flat_map(|root| &root.members.0).any(|member| member.folder.contains(&folder.path));
        if !is_a_member {
            roots.push(Root::at(folder));
        }
    }
    roots.iter().flat_map(Root::recipes).collect()
}

impl<'a> Root<'a> {
    fn at(folder: Folder<'a>) -> Self {
        let package = folder.json(MANIFEST);
        let member = |folder: Folder<'a>| {
            let own = folder.json(MANIFEST);
            Member {
                name: own["name"].as_str().unwrap_or_default().to_owned(),
                dependencies: dependencies(&own),
                has_tests: is_tested(&folder) && !test_commands(&own).is_empty(),
                folder,
            }
        };
        let folders = members::matching(&folder, MANIFEST, &member_patterns(&folder, &package));
        let members = Members(folders.into_iter().map(member).collect());
        Self { manager: Manager::of(&folder, &package), folder, package, members }
    }

    fn recipes(&self) -> Vec<Recipe> {
        let script = test_script(&self.package);
        let tested: Vec<&Member<'_>> = self.members.0.iter().filter(|member| member.has_tests).collect();
        let mut recipes = Vec::new();
        let delegates =
            |step: &String| DELEGATORS.iter().any(|word| step.split([' ', '=']).any(|other| other == *word));
        if !script.suites.is_empty()
            || (tested.is_empty() && (self.members.0.is_empty() || !script.other_steps.iter().any(delegates)))
        {
            recipes.extend(self.suites(&self.folder, &[], &[]));
        }
        // A runner at the root covers the members, unless it is pointed at tests of the root's own.
        let names_its_files = |suite: &String| {
            let words = scripts::raw_words(suite);
            words
                .iter()
                .any(|word| ["test", "tests"].contains(&word.trim_matches(['"', '\'']).split('/').next().unwrap_or("")))
        };
        if script.suites.iter().all(names_its_files) {
            let builds_first = script.other_steps.iter().any(|step| step.contains("build"));
            recipes.extend(tested.iter().flat_map(|member| self.member_suites(member, builds_first)));
        }
        let Some(first) = recipes.first() else { return recipes };
        let at_the_root = Recipe { dir: self.folder.path.clone(), inputs: Vec::new(), ..first.clone() };
        let linters = self.linters(script.linters).into_iter();
        recipes.extend(linters.map(|(name, command)| at_the_root.linter(&name, self.in_reach(&self.folder, &command))));
        recipes
    }

    fn member_suites(&self, member: &Member<'a>, builds_itself: bool) -> Vec<Recipe> {
        let needed = self.members.needed_by(member);
        let is_built = |other: &&&Member<'_>| builds_itself || other.folder.path != member.folder.path;
        let builds: Vec<&Folder<'_>> = needed.iter().filter(is_built).map(|other| &other.folder).collect();
        let inputs = if self.install().inputs.is_empty() {
            Vec::new()
        } else {
            self.members.inputs(member, &dependencies(&self.package), &["*/package.json"])
        };
        self.suites(&member.folder, &builds, &inputs)
    }

    fn suites(&self, folder: &Folder<'_>, builds: &[&Folder<'_>], inputs: &[String]) -> Vec<Recipe> {
        let package = folder.json(MANIFEST);
        let after_building = |packages: &[&Folder<'_>], command: &str| {
            let builds =
                packages.iter().filter(|package| needs_a_build(package)).map(|package| self.build(folder, package));
            self.in_reach(folder, &builds.chain([command.to_owned()]).collect::<Vec<_>>().join(" && "))
        };
        let mut protect = [globs_in(&self.folder, &["node_modules"]), globs_in(folder, &["node_modules"])].concat();
        let script = test_script(&package);
        let mut named_tests = Vec::new();
        if script.suites.is_empty() {
            named_tests = likely_tests(folder, |name| script.other_steps.iter().any(|step| step.contains(name)));
            let called = script.other_steps.iter().flat_map(|step| step.split_whitespace());
            let scripts: Vec<&str> = called.filter(|word| is_a_task_script(word) && folder.has(word)).collect();
            protect.extend(globs_in(folder, &scripts));
        }
        let commands = test_commands(&package);
        let suite = |command: &String| {
            let recipe = Recipe {
                name: suite_name(command, &commands),
                setup: Some(self.install()),
                inputs: inputs.to_vec(),
                protect: protect.clone(),
                named_tests: named_tests.clone(),
                has_tests: is_tested(folder),
                ..Recipe::suite("Node", folder, after_building(builds, command))
            };
            // Tests may import what the package's own build makes.
            let is_unbuilt =
                package["scripts"]["build"].is_string() && builds.iter().all(|built| built.path != folder.path);
            let built_first = after_building(builds, &format!("{} && {command}", self.build(folder, folder)));
            let mut others = Vec::from_iter(is_unbuilt.then_some(built_first));
            // A script with no known runner may print nothing that names a test.
            if script.suites.is_empty() && !script.other_steps.is_empty() {
                let whole_scripts = [&recipe.command].into_iter().chain(&others);
                let counted: Vec<String> =
                    whole_scripts.map(|whole| counted_as_one(whole, "the test script")).collect();
                others.extend(counted);
            }
            let others = others.into_iter().map(|command| Recipe { command, ..recipe.clone() });
            others.fold(recipe.clone(), Recipe::or_else)
        };
        commands.iter().map(suite).collect()
    }

    fn build(&self, from: &Folder<'_>, package: &Folder<'_>) -> String {
        let command = self.manager.run("build");
        if from.path == package.path {
            return command;
        }
        format!("(cd {} && {command})", shell_word(&relative_path(&from.path, &package.path)))
    }

    /// The command, with the project's own programs first on `PATH`.
    fn in_reach(&self, folder: &Folder<'_>, command: &str) -> String {
        let mut path = "$PWD/node_modules/.bin".to_owned();
        if folder.path != self.folder.path {
            path = format!("{path}:$PWD/{}/node_modules/.bin", relative_path(&folder.path, &self.folder.path));
        }
        format!("export PATH=\"{path}:$PATH\" && {command}")
    }

    /// Members share one install if it needs only their manifests. Any other install is traced.
    fn install(&self) -> Install {
        let reads_sources = |folder: &Folder<'_>| {
            let package = folder.json(MANIFEST);
            let mut scripts = INSTALL_SCRIPTS.iter().filter_map(|name| package["scripts"][name].as_str());
            scripts.any(|script| !HOOK_INSTALLERS.contains(&script))
                || folder.has("binding.gyp")
                || folder.text(MANIFEST).contains("\"file:")
        };
        let mut folders = self.members.0.iter().map(|member| &member.folder).chain([&self.folder]);
        let is_shared = !self.members.0.is_empty() && !folders.any(reads_sources);
        let inputs = if is_shared { strings(&INSTALL_INPUTS) } else { Vec::new() };
        let lenient = Some(self.manager.lenient_install());
        Install { lenient, inputs, ..Install::new(&self.folder, self.manager.install()) }
    }

    /// Each linter's name and command, from the test script and the scripts that are named for them.
    fn linters(&self, mut steps: Vec<String>) -> Vec<(String, String)> {
        for name in LINT_SCRIPTS {
            steps.extend(Script::read(name, &self.package["scripts"]).linters);
        }
        let mut linters: Vec<(String, String)> = Vec::new();
        for step in &steps {
            let name = scripts::program(step);
            let mut words = scripts::raw_words(step);
            words.retain(|word| !REPAIR_FLAGS.contains(&&**word));
            let only_prints =
                name == "prettier" && !words.iter().any(|word| ["-c", "--check", "-l"].contains(&&**word));
            if !only_prints && linters.iter().all(|(other, _)| other != name) {
                linters.push((name.to_owned(), words.join(" ")));
            }
        }
        linters
    }
}

fn test_script(package: &Value) -> Script {
    let mut scripts: Vec<Script> = TEST_SCRIPTS.iter().map(|name| Script::read(name, &package["scripts"])).collect();
    scripts.swap_remove(scripts.iter().position(|script| !script.suites.is_empty()).unwrap_or(0))
}

fn test_commands(package: &Value) -> Vec<String> {
    let Script { suites, other_steps, .. } = test_script(package);
    let does_nothing = other_steps.last().is_none_or(|step| ["exit", "true", "tsc"].contains(&scripts::program(step)));
    match (suites.is_empty(), does_nothing) {
        (false, _) => suites.iter().map(|suite| scripts::without_taps_coverage(suite, package)).collect(),
        (true, false) => vec![other_steps.join(" && ")],
        (true, true) if package["scripts"]["test"].as_str().is_some_and(|script| !script.starts_with("echo")) => {
            Vec::new()
        }
        (true, true) => scripts::runner_among(&package["devDependencies"]).into_iter().collect(),
    }
}

/// One of several suites is named after the first word that only its command has, such as its runner or its folder.
fn suite_name(command: &str, all: &[String]) -> String {
    let words = |command| str::split(command, |c: char| !c.is_ascii_alphanumeric()).filter(|word| word.len() > 1);
    let is_its_own = |word: &&str| all.iter().filter(|other| words(other).any(|found| found == *word)).count() == 1;
    match words(command).find(is_its_own).filter(|_| all.len() > 1) {
        Some(word) => format!("tests-{:.12}", word.to_lowercase()),
        None => "tests".into(),
    }
}

fn is_tested(folder: &Folder<'_>) -> bool {
    let is_a_test = |file: &str| {
        is_a_script(file) && !file.contains(".config.") && (file.contains("test") || file.contains("spec"))
    };
    let is_a_sample = folder.is_on_the_side() && !folder.path.split('/').any(|part| ["test", "tests"].contains(&part));
    !is_a_sample && folder.files().any(is_a_test)
}

/// A script that starts tests, unlike a test itself, is not restored from the base.
fn is_a_task_script(word: &str) -> bool {
    let path = word.trim_start_matches("./");
    path.starts_with("scripts/") || path.starts_with("bin/") || path.rsplit('.').next() == Some("sh")
}

/// Whether the files that a package offers to others come from its `build` script.
fn needs_a_build(folder: &Folder<'_>) -> bool {
    fn paths(value: &Value) -> Vec<&str> {
        match value {
            Value::String(path) => vec![path],
            Value::Object(entries) => entries.values().flat_map(paths).collect(),
            _ => Vec::new(),
        }
    }
    let package = folder.json(MANIFEST);
    let mut entries = ["main", "module", "exports", "bin"].iter().flat_map(|key| paths(&package[key]));
    package["scripts"]["build"].is_string() && entries.any(|path| !folder.has(path.split('*').next().unwrap_or(path)))
}

fn dependencies(package: &Value) -> Vec<String> {
    let tables = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    tables.iter().filter_map(|key| package[key].as_object()).flat_map(|table| table.keys().cloned()).collect()
}

fn member_patterns(folder: &Folder<'_>, package: &Value) -> Vec<String> {
    let listed = package["workspaces"].as_array().or(package["workspaces"]["packages"].as_array());
    let mut patterns: Vec<String> = listed.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect();

    // The list is either on the line of its key, in brackets, or on the lines beneath it.
    let text = folder.text("pnpm-workspace.yaml");
    let mut lines = text.lines().skip_while(|line| !line.starts_with("packages:"));
    let inline = lines.next().into_iter().flat_map(|line| line["packages:".len()..].split(','));
    let beneath = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    for item in inline.chain(beneath) {
        let pattern = item.split('#').next().unwrap_or(item).trim_matches([' ', '-', '[', ']', ',', '"', '\'']);
        patterns.extend((!pattern.is_empty()).then(|| pattern.to_owned()));
    }
    patterns
}
