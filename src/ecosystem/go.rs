//! Go, with `go test -v` or `-json`.

use serde::Deserialize;

use super::folder::{Folder, mentions};
use super::interface::{Ecosystem, Files, MOST_NAMES, Product, distinct, strings};
use super::members::{Member, Members};
use super::recipe::{Install, Recipe};
use super::results::{Collector, Outcome, Reader, Test, having, without_time};
use super::settings::{Part, Purpose, Settings};
use crate::syntax::TestName;
use crate::syntax::shell::SimpleCommand;

pub(super) struct Go;

impl Ecosystem for Go {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        let modules = top.projects(&["go.mod"]);
        let members = Members(modules.iter().map(|folder| member(folder, &modules)).collect());
        members.0.iter().flat_map(|module| module_recipes(module, &members)).collect()
    }

    fn readers(&self) -> Vec<Box<dyn Reader>> {
        vec![Box::new(GoTest::default())]
    }

    fn settings(&self) -> &'static [Settings] {
        &[Settings { files: &[".golangci.*", "staticcheck.conf"], purpose: Purpose::Lint, part: Part::Whole }]
    }

    /// Without `-v` it prints neither names nor counts, and without `-count` it would repeat the base's results.
    fn suite_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("GOFLAGS", "-v -count=1")]
    }

    fn narrow(&self, command: &SimpleCommand, tests: &[&TestName], _: &dyn Files) -> Option<Vec<String>> {
        self.fails_fast(command)?;
        let names = distinct(tests, |test| &test.name);
        (names.len() <= MOST_NAMES && !command.has_flag(&["-args"]))
            .then(|| vec![format!("-run=^({})$", names.join("|"))])
    }

    fn fails_fast(&self, command: &SimpleCommand) -> Option<bool> {
        (command.arguments_of("go")?.first()? == "test").then(|| command.has_flag(&["-failfast"]))
    }

    fn installs(&self, command: &SimpleCommand) -> bool {
        command.program() == "go" && command.has_flag(&["download"])
    }

    fn compilers(&self) -> &'static [&'static str] {
        &["go", "gotestsum", "golangci-lint", "staticcheck"]
    }

    fn products(&self) -> &'static [Product] {
        &[Product { folder: ".cache/go-build", holds: |_| true }]
    }
}

fn member<'a>(folder: &Folder<'a>, modules: &[Folder<'a>]) -> Member<'a> {
    let manifest = folder.text("go.mod");
    let name = manifest.lines().find_map(|line| line.strip_prefix("module ")).unwrap_or_default();
    let mut dependencies: Vec<String> = manifest.split_whitespace().map(str::to_owned).collect();
    // Under `go.work`, a module can import another that its `go.mod` does not name.
    if folder.ancestors().any(|outer| outer.has("go.work")) {
        for file in folder.own_files(modules).filter(|file| file.rsplit('.').next() == Some("go")) {
            dependencies.extend(imported_paths(&folder.text(file)));
        }
    }
    let has_tests = folder.own_files(modules).any(|file| file.ends_with("_test.go"));
    Member { folder: folder.clone(), name: name.trim().to_owned(), dependencies, has_tests }
}

/// The path of each import, and each of its prefixes, one of which is a module's name.
fn imported_paths(source: &str) -> Vec<String> {
    let head = source.split("\nfunc ").next().unwrap_or(source);
    let paths = head.lines().filter_map(|line| line.split('"').nth(1));
    let with_prefixes = |path: &str| {
        let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        ends.map(|end| path[..end].to_owned()).collect::<Vec<_>>()
    };
    paths.flat_map(with_prefixes).collect()
}

fn module_recipes(module: &Member<'_>, members: &Members<'_>) -> Vec<Recipe> {
    let folder = &module.folder;
    // The wildcards take in the modules that `replace` and `go.work` point to.
    let manifests = ["*go.mod", "*go.sum", "*go.work*"];
    let download = Install { inputs: strings(&manifests), ..Install::new(folder, "go mod download") };
    let is_in_a_workspace = folder.ancestors().any(|outer| outer.has("go.work"));
    let suite = Recipe {
        setup: Some(download).filter(|_| !folder.has("vendor/modules.txt")),
        inputs: if is_in_a_workspace { members.inputs(module, &[], &manifests) } else { Vec::new() },
        has_tests: module.has_tests,
        ..Recipe::suite("Go", folder, "go test -v ./...")
    };
    let automation = folder.automation();
    let linters = [
        automation.contains("go vet").then(|| suite.linter("vet", "go vet ./...")),
        mentions(&automation, "staticcheck").then(|| suite.linter("staticcheck", "staticcheck ./...")),
        automation.contains("golangci").then(|| suite.linter("golangci-lint", "golangci-lint run")),
    ];
    [suite].into_iter().chain(linters.into_iter().flatten()).collect()
}

#[derive(Default)]
struct GoTest {
    /// Tests that have started and not ended. A package can say `ok` with some left.
    running: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    output: String,
}

impl Reader for GoTest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        if line.starts_with("{\"Time\":") || line.starts_with("{\"Action\":") {
            if let Ok(Event { output }) = serde_json::from_str(line) {
                self.read(output.trim_end(), found);
            }
        } else if line.starts_with("=== RUN ") {
            self.running += 1;
        } else if let Some((word, rest)) =
            having(line, "--- ").and_then(|line| line.split_once("--- ")?.1.split_once(": "))
        {
            let outcome = match word {
                "PASS" => Outcome::Passed,
                "FAIL" => Outcome::Failed,
                "SKIP" => Outcome::Skipped,
                _ => return,
            };
            let Some(printed) = without_time(rest) else { return };
            self.running = self.running.saturating_sub(1);
            // A subtest is a parameter.
            let (name, subtest) = printed.split_once('/').unwrap_or((printed, ""));
            found.add(Test { parameters: subtest.to_owned(), ..Test::new("", [name], printed, outcome) });
            found.is_running = true;
        } else if line.starts_with("panic: ") && found.is_running {
            found.results.stopped_at_a_failure = true;
        } else if let Some((verdict, rest)) =
            line.split_once('\t').filter(|(verdict, _)| ["ok  ", "?   ", "FAIL"].contains(verdict))
        {
            let package = rest.split(['\t', ' ']).next().unwrap_or(rest);
            if verdict == "FAIL" && found.pending.iter().all(|test| test.outcome != Outcome::Failed) {
                found.add_load_error(package);
            }
            found.pending.iter_mut().for_each(|test| package.clone_into(&mut test.name.group));
            found.end(None);
        }
    }

    fn finish(&mut self, found: &mut Collector) {
        found.is_running |= self.running > 0;
    }
}
