//! Rust, with Cargo.

mod libtest;
mod nextest;
mod recipe;

use super::folder::Folder;
use super::interface::{Difference, Ecosystem, Files, MOST_NAMES, Product, distinct, strings};
use super::recipe::Recipe;
use super::results::Reader;
use super::settings::{Part, Purpose, Settings};
use crate::contract::Shard;
use crate::support::globs::Globs;
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

pub(super) struct Cargo;

const SETTINGS: [Settings; 4] = [
    Settings { files: &["nextest.toml"], purpose: Purpose::Tests, part: Part::Whole },
    Settings {
        files: &["Cargo.toml"],
        purpose: Purpose::Tests,
        part: Part::Toml(&[
            "test",
            "package.autotests",
            "lib.test",
            "lib.doctest",
            "lib.harness",
            "bin.*.test",
            "bin.*.harness",
            "profile.test",
        ]),
    },
    Settings { files: &["Cargo.toml"], purpose: Purpose::Lint, part: Part::Toml(&["lints", "workspace.lints"]) },
    Settings {
        files: &["clippy.toml", ".clippy.toml", "rustfmt.toml", ".rustfmt.toml", "deny.toml"],
        purpose: Purpose::Lint,
        part: Part::Whole,
    },
];
const TARGET_FLAGS: [&str; 9] =
    ["--lib", "--bin", "--bins", "--test", "--tests", "--doc", "--examples", "--benches", "--all-targets"];

impl Ecosystem for Cargo {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        recipe::recipes(top)
    }

    fn readers(&self) -> Vec<Box<dyn Reader>> {
        vec![Box::new(libtest::Libtest::default()), Box::new(nextest::Nextest)]
    }

    fn is_test_file(&self, name: &str) -> bool {
        ["test.rs", "tests.rs"].contains(&name)
    }

    fn settings(&self) -> &'static [Settings] {
        &SETTINGS
    }

    fn narrow(&self, command: &SimpleCommand, tests: &[&TestName], _: &dyn Files) -> Option<Vec<String>> {
        self.fails_fast(command)?;
        let has_separator = command.has_flag(&["--"]);
        let mut arguments = Vec::new();
        if !has_separator && !command.has_flag(&TARGET_FLAGS) && !command.has_flag(&["nextest"]) {
            arguments.extend(targets(tests).unwrap_or_default());
        }
        let names = distinct(tests, |test| &test.name);
        if names.len() <= MOST_NAMES && !names.contains(&"") {
            arguments.extend((!has_separator).then(|| "--".to_owned()));
            arguments.extend(strings(&names));
        }
        Some(arguments)
    }

    fn can_shard(&self, command: &SimpleCommand) -> bool {
        command.program() == "cargo" && command.has_flag(&["nextest"]) && !command.has_flag(&["--", "--partition"])
    }

    fn shard(&self, shard: Shard, _: &dyn Files) -> Vec<String> {
        vec![format!("--partition=hash:{shard}")]
    }

    fn fails_fast(&self, command: &SimpleCommand) -> Option<bool> {
        let subcommand = command.arguments_of("cargo")?.iter().find(|word| !word.starts_with(['+', '-']))?;
        ["test", "nextest"].contains(&&**subcommand).then(|| !command.has_flag(&["--no-fail-fast"]))
    }

    fn installs(&self, command: &SimpleCommand) -> bool {
        command.program() == "cargo" && command.has_flag(&["fetch"])
    }

    fn compilers(&self) -> &'static [&'static str] {
        &["cargo"]
    }

    fn products(&self) -> &'static [Product] {
        // Cargo links the finished programs again each time. An old one could stand in for a deleted one.
        fn holds(path: &str) -> bool {
            path == ".rustc_info.json"
                || ["/deps/", "/build/", "/.fingerprint/", "/incremental/"].iter().any(|part| path.contains(part))
        }
        &[Product { folder: "target", holds }]
    }

    /// Cargo goes by what a build script or a macro says that it reads, and never empties a script's output folder.
    fn stale(&self, differences: &[Difference<'_>], files: &dyn Files) -> Vec<String> {
        let is_unseen = |difference: &Difference<'_>| {
            let (_, ending) = difference.path.rsplit_once('.').unwrap_or_default();
            ending != "md" && (ending != "rs" || difference.is_added_or_removed)
        };
        let has_unseen = differences.iter().any(is_unseen);
        // Each source is named, since a pattern would also remove the sources that dependencies have generated.
        let sources = files.paths().filter(|path| has_unseen && path.rsplit('.').next() == Some("rs"));
        let mut globs: Vec<String> = sources.map(Globs::literal).collect();
        let folders = files.paths().filter_map(|path| path.strip_suffix("Cargo.toml"));
        for folder in folders
            .filter(|folder| has_unseen || differences.iter().any(|difference| difference.path.starts_with(folder)))
        {
            let script = format!("{folder}build.rs");
            let manifest = || files.text(&format!("{folder}Cargo.toml"))?.parse::<toml::Table>().ok();
            let is_named_otherwise = || {
                has_unseen
                    && manifest()
                        .is_some_and(|table| table.get("package").is_some_and(|package| package.get("build").is_some()))
            };
            if files.paths().any(|path| path == script) || is_named_otherwise() {
                let name = manifest().and_then(|table| Some(table.get("package")?.get("name")?.as_str()?.to_owned()));
                let name = name.map_or("*".to_owned(), Globs::literal);
                globs.extend([
                    Globs::literal(&script),
                    format!("*target/*/{{build,.fingerprint}}/{name}-????????????????"),
                ]);
            }
        }
        globs
    }
}

/// The flags that build only the binaries of these tests. Doctests cannot be chosen together with others.
fn targets(tests: &[&TestName]) -> Option<Vec<String>> {
    if tests.iter().all(|test| test.is_doctest) {
        return Some(strings(&["--doc"]));
    }
    let flags = |binary: &str| match binary.split_once(' ')? {
        (_, "src/lib.rs") => Some("--lib".to_owned()),
        (_, "src/main.rs") => Some("--bins".to_owned()),
        // The binary's name has `_` where the target's may have `-`.
        (name, root) if root.starts_with("tests/") => Some(format!("--test={}", name.replace('_', "[-_]"))),
        _ => None,
    };
    let flags: std::collections::BTreeSet<String> =
        distinct(tests, |test| &test.group).into_iter().map(flags).collect::<Option<_>>()?;
    Some(flags.into_iter().collect())
}
