//! The recipes for Cargo's packages and workspaces.

use crate::ecosystem::folder::{Folder, mentions, toml_at, toml_strings};
use crate::ecosystem::recipe::{Install, Recipe, RecipeKind, globs_in};

const MANIFEST: &str = "Cargo.toml";
/// A project with no test in this many sources is taken to have one further on.
const MOST_SOURCES_READ: usize = 100;

pub(super) fn recipes(top: &Folder<'_>) -> Vec<Recipe> {
    let roots: Vec<Folder<'_>> = top.projects(&[MANIFEST]).into_iter().filter(|folder| !is_a_member(folder)).collect();
    roots.iter().flat_map(|root| of_a_workspace(root, &roots)).collect()
}

/// Cargo cannot load a workspace without every member's sources, so a workspace is one suite.
fn is_a_member(folder: &Folder<'_>) -> bool {
    let includes_it = |outer: Folder<'_>| {
        let manifest = outer.toml(MANIFEST);
        let excluded = toml_strings(&manifest, "workspace.exclude");
        manifest.contains_key("workspace") && !excluded.iter().any(|path| outer.child(path).contains(&folder.path))
    };
    folder.ancestors().any(includes_it) && !folder.toml(MANIFEST).contains_key("workspace")
}

fn of_a_workspace(root: &Folder<'_>, roots: &[Folder<'_>]) -> Vec<Recipe> {
    let automation = root.automation();
    let uses_nextest = root.has(".config/nextest.toml");
    // Stopping at the first failure would hide which of the base's tests pass.
    let command = format!("cargo {} --workspace --no-fail-fast", if uses_nextest { "nextest run" } else { "test" });
    let plain = Recipe {
        setup: Some(Install::new(root, "cargo fetch")),
        // Its settings can put any program in the place of a test.
        protect: [root.clone()].into_iter().chain(root.ancestors()).flat_map(|at| globs_in(&at, &[".cargo"])).collect(),
        has_tests: has_tests(root, roots),
        ..Recipe::suite("Cargo", root, &command)
    };

    let running = |command: String| Recipe { command, ..plain.clone() };
    let mut suite = plain.clone();
    if tests_all_features(root, &automation) {
        suite = running(format!("{command} --all-features")).or_else(suite);
    }
    // The machine may lack nextest.
    if uses_nextest {
        suite = suite.or_else(running("cargo test --workspace --no-fail-fast".into()));
    }
    // The other members may be for another platform or toolchain.
    if toml_at(&root.toml(MANIFEST), "workspace.default-members").is_some() {
        suite = suite.or_else(running(command.replace(" --workspace", "")));
    }
    let mut recipes = vec![suite];
    // Nextest runs no doctests.
    if uses_nextest && root.files().any(|file| file.ends_with("src/lib.rs")) {
        recipes.push(Recipe { kind: RecipeKind::Command, ..plain.linter("doctests", "cargo test --workspace --doc") });
    }
    if mentions(&automation, "clippy") {
        recipes.push(plain.linter("clippy", "cargo clippy --workspace --all-targets -- -D warnings"));
    }
    if automation.contains("cargo fmt") || mentions(&automation, "rustfmt") {
        recipes.push(plain.linter("rustfmt", "cargo fmt --all --check"));
    }
    recipes
}

fn tests_all_features(root: &Folder<'_>, automation: &str) -> bool {
    let is_a_test_run = |line: &str| line.contains("cargo test") || line.contains("cargo nextest");
    let needs_nightly = ["nightly", "unstable"].iter().any(|feature| mentions(&root.text(MANIFEST), feature));
    !needs_nightly && automation.lines().any(|line| is_a_test_run(line) && line.contains("--all-features"))
}

fn has_tests(root: &Folder<'_>, roots: &[Folder<'_>]) -> bool {
    let sources: Vec<&str> = root.own_files(roots).filter(|file| file.rsplit('.').next() == Some("rs")).collect();
    let holds_a_test = |file: &&str| {
        let text = root.text(file);
        ["test]", "#[cfg(test)", "/// ```", "//! ```"].iter().any(|mark| text.contains(mark))
    };
    sources.len() > MOST_SOURCES_READ
        || sources.iter().any(|file| file.contains("tests/"))
        || sources.iter().any(holds_a_test)
}
