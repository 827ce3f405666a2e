//! JavaScript and TypeScript.

mod jest;
mod manager;
mod mocha;
mod recipe;
mod scripts;
mod spec;
mod vitest;

use serde_json::Value;

use super::folder::Folder;
use super::interface::{Ecosystem, Files, MOST_NAMES, Product, distinct};
use super::recipe::Recipe;
use super::results::{Reader, is_a_script};
use super::settings::{Part, Purpose, Settings, Versions, restore_json};
use crate::contract::Shard;
use crate::syntax::shell::SimpleCommand;
use crate::syntax::{TestName, restore_property};

pub(super) struct Node;

const SETTINGS: [Settings; 6] = [
    Settings {
        files: &[
            "jest.config.*",
            "jest.setup.*",
            "vitest.config.*",
            "vitest.setup.*",
            "vitest.workspace.*",
            ".mocharc*",
            "ava.config.*",
            ".taprc",
            "setupTests.*",
        ],
        purpose: Purpose::Tests,
        part: Part::Whole,
    },
    Settings { files: &["package.json"], purpose: Purpose::Tests, part: Part::Json(&["jest", "mocha", "ava", "tap"]) },
    Settings { files: &["package.json"], purpose: Purpose::Tests, part: Part::Custom(restore_scripts) },
    Settings {
        files: &["vite.config.*"],
        purpose: Purpose::Tests,
        part: Part::Custom(|file| restore_property(file.path, "test", file.own, file.base)),
    },
    Settings {
        files: &[
            "eslint.config.*",
            ".eslintrc*",
            ".eslintignore",
            "tsconfig*",
            "biome.json*",
            ".prettierrc*",
            ".prettierignore",
            ".oxlintrc*",
            ".nycrc*",
            ".c8rc*",
        ],
        purpose: Purpose::Lint,
        part: Part::Whole,
    },
    Settings {
        files: &["package.json"],
        purpose: Purpose::Lint,
        part: Part::Json(&["eslintConfig", "xo", "prettier", "nyc", "c8"]),
    },
];
const MANAGERS: [&str; 5] = ["npm", "pnpm", "yarn", "bun", "corepack"];

impl Ecosystem for Node {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        recipe::recipes(top)
    }

    fn readers(&self) -> Vec<Box<dyn Reader>> {
        vec![
            Box::new(jest::Jest::default()),
            Box::new(spec::Spec::default()),
            Box::new(vitest::Vitest),
            Box::new(mocha::Mocha::default()),
        ]
    }

    fn is_test_file(&self, name: &str) -> bool {
        is_a_script(name) && ["test.", "tests.", "test-"].iter().any(|start| name.starts_with(start))
    }

    fn settings(&self) -> &'static [Settings] {
        &SETTINGS
    }

    fn narrow(&self, command: &SimpleCommand, tests: &[&TestName], _: &dyn Files) -> Option<Vec<String>> {
        let titles = Some(distinct(tests, |test| &test.name)).filter(|titles| titles.len() <= MOST_NAMES);
        let pattern = titles.map(|titles| titles.iter().map(|title| escape(title)).collect::<Vec<_>>().join("|"));
        if command.arguments_of("mocha").is_some() {
            let pattern = pattern.filter(|_| !command.has_flag(&["-g", "--grep", "-f", "--fgrep"]))?;
            return Some(vec![format!("--grep={pattern}")]);
        }
        command.arguments_of("jest").or_else(|| command.arguments_of("vitest"))?;
        let files =
            Some(distinct(tests, |test| &test.group)).filter(|files| files.iter().all(|file| is_a_script(file)));
        let pattern = pattern.filter(|_| !command.has_flag(&["-t", "--testNamePattern"]));
        // The pattern comes first, so that no flag before it takes a file for its value.
        let pattern = format!("--testNamePattern={}", pattern?);
        Some([pattern].into_iter().chain(files.into_iter().flatten().map(str::to_owned)).collect())
    }

    fn can_shard(&self, command: &SimpleCommand) -> bool {
        ["jest", "vitest"].iter().any(|runner| command.arguments_of(runner).is_some())
            && !command.has_flag(&["--shard"])
    }

    fn shard(&self, shard: Shard, _: &dyn Files) -> Vec<String> {
        vec![format!("--shard={shard}"), "--passWithNoTests".into()]
    }

    fn fails_fast(&self, command: &SimpleCommand) -> Option<bool> {
        ["jest", "vitest", "mocha", "ava", "tap", "tape"].iter().find_map(|runner| command.arguments_of(runner))?;
        Some(command.has_flag(&["--bail", "-b", "--fail-fast"]))
    }

    fn installs(&self, command: &SimpleCommand) -> bool {
        let is_an_install = command.words.get(1).is_none_or(|verb| ["ci", "install", "i", "enable"].contains(&&**verb));
        (MANAGERS.contains(&command.program()) && is_an_install)
            || command.words == ["node", "-p", manager::PINNED_VERSION]
    }

    fn products(&self) -> &'static [Product] {
        // These two file each entry under a hash of its source and its settings.
        &[
            Product { folder: "node_modules/.vite", holds: |path| path.contains("deps") },
            Product { folder: "tmp/jest_0", holds: |path| path.starts_with("jest-transform-cache") },
        ]
    }
}

fn escape(title: &str) -> String {
    title.chars().flat_map(|c| r"\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The scripts that the command reaches, directly or through one another.
fn restore_scripts(Versions { own, base, command, .. }: &Versions<'_>) -> Option<String> {
    let package: Value = serde_json::from_str(base).ok()?;
    let own_package: Value = serde_json::from_str(own).ok()?;
    let (mut reached, mut lines) = (Vec::<String>::new(), vec![*command]);
    while let Some(line) = lines.pop() {
        if !MANAGERS.iter().chain(&["run-s", "run-p", "turbo", "lerna", "nx"]).any(|caller| line.contains(caller)) {
            continue;
        }
        let words = line.split(|c: char| c.is_whitespace() || "&|;\"'".contains(c));
        for name in words.flat_map(|word| ["pre", "", "post"].map(|stage| format!("{stage}{word}"))) {
            if !reached.contains(&name)
                && [&package, &own_package].iter().any(|package| package["scripts"].get(&name).is_some())
            {
                lines.extend(package["scripts"][&name].as_str());
                reached.push(name);
            }
        }
    }
    restore_json(reached.iter().map(|name| vec!["scripts", name]), own, base)
}
