//! C and C++, with CMake and ctest.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::folder::Folder;
use super::interface::{Difference, Ecosystem, Files, Product};
use super::recipe::{Install, Recipe};
use super::results::{Collector, Outcome, Reader, Test, having};
use super::settings::{Part, Purpose, Settings, Versions};
use crate::syntax::shell::SimpleCommand;

const LISTS: &str = "CMakeLists.txt";

pub(super) struct CMake;

impl Ecosystem for CMake {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        let folders = top.projects(&[LISTS]);
        let is_a_root = |folder: &&Folder<'_>| !folder.ancestors().any(|outer| outer.has(LISTS));
        folders.iter().filter(is_a_root).map(recipe).collect()
    }

    fn readers(&self) -> Vec<Box<dyn Reader>> {
        vec![Box::new(Ctest)]
    }

    fn settings(&self) -> &'static [Settings] {
        &[
            Settings { files: &["CMakeLists.txt"], purpose: Purpose::Tests, part: Part::Custom(restore_tests) },
            Settings { files: &["CTestCustom.cmake*"], purpose: Purpose::Tests, part: Part::Whole },
            Settings { files: &[".clang-tidy", ".clang-format"], purpose: Purpose::Lint, part: Part::Whole },
        ]
    }

    fn runs_programs(&self, command: &SimpleCommand) -> bool {
        command.arguments_of("ctest").is_some()
    }

    fn compilers(&self) -> &'static [&'static str] {
        &["cmake"]
    }

    fn products(&self) -> &'static [Product] {
        // Programs are linked again, so that an old one cannot stand in for one that is no longer built.
        &[Product { folder: "build", holds: |path| path.contains("CMakeFiles/") || path == "CMakeCache.txt" }]
    }

    /// CMake remembers options and the results of globs, so only an edit to a source leaves its folder sound.
    fn stale(&self, differences: &[Difference<'_>], _: &dyn Files) -> Vec<String> {
        let is_a_source = |path: &str| {
            path.rsplit_once('.')
                .is_some_and(|(_, ending)| ["c", "cc", "cpp", "cxx", "h", "hpp", "md"].contains(&ending))
        };
        let is_sound =
            differences.iter().all(|difference| !difference.is_added_or_removed && is_a_source(difference.path));
        if is_sound { Vec::new() } else { vec!["*build/CMakeCache.txt".into(), "*build/*CMakeFiles".into()] }
    }
}

fn recipe(folder: &Folder<'_>) -> Recipe {
    static TEST_OPTION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\b(?:\w*option|if)\s*\(\s*((?:[a-z0-9]+_)?(?:(?:[a-z0-9]+_)*(?:BUILD|ENABLE|WITH)_)?(?:UNIT_?)?TEST(?:S|ING)?)[\s)]";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let scripts = folder.files().filter(|file| file.ends_with(LISTS) || file.rsplit('.').next() == Some("cmake"));
    let all_text = scripts.map(|file| folder.text(file)).collect::<String>().to_lowercase();
    let own_text = folder.text(LISTS);
    let turns_off = |name: &str| name.to_uppercase().split('_').any(|word| ["DISABLE", "NO", "SKIP"].contains(&word));
    // `if(TEST name)` asks whether a test exists, and names no option.
    let names = TEST_OPTION.captures_iter(&own_text).map(|option| option[1].to_owned());
    let options: BTreeSet<String> = names.filter(|name| name != "TEST" && !turns_off(name)).collect();
    let configure =
        options.iter().fold("cmake -S . -B build".to_owned(), |text, option| format!("{text} -D{option}=ON"));
    let build = r#"cmake --build build -j "$(getconf _NPROCESSORS_ONLN)""#;
    let command = format!("{configure} && {build} && ctest --test-dir build --output-on-failure");
    Recipe {
        // What the project downloads while it is configured needs the network.
        setup: all_text.contains("fetchcontent_declare").then(|| Install::new(folder, configure)),
        has_tests: ["add_test", "_discover_tests"].iter().any(|call| all_text.contains(call)),
        ..Recipe::suite("CMake", folder, command)
    }
}

/// Gives each test the base's definition, where it stands. A test that is new or gone is left as the change has it.
#[expect(clippy::unnecessary_wraps, reason = "Other settings can fail to parse, and all share one signature.")]
fn restore_tests(Versions { own, base, .. }: &Versions<'_>) -> Option<String> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?im)^[ \t]*(add_test|set_tests_properties|set_property\s*\(\s*TEST)\s*\(?\s*(?:NAME\s+)?([^\s)]+)(?:"[^"]*"|[^)"])*\)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let calls = |text| {
        CALL.captures_iter(text)
            .map(|call| call.extract())
            .map(|(whole, [function, test])| (whole, function.to_lowercase(), test))
            .collect::<Vec<_>>()
    };
    let (own_calls, base_calls) = (calls(own), calls(base));
    let restored = own_calls.iter().fold((*own).to_owned(), |text, (whole, function, test)| {
        let mut of_the_test = base_calls.iter().filter(|(_, _, other)| other == test).peekable();
        if of_the_test.peek().is_none() || base_calls.iter().any(|(other, ..)| other == whole) {
            return text;
        }
        text.replacen(whole, of_the_test.find(|(_, other, _)| other == function).map_or("", |(wanted, ..)| wanted), 1)
    });
    Some(restored)
}

struct Ctest;

impl Reader for Ctest {
    fn read(&mut self, line: &str, found: &mut Collector) {
        if line.starts_with("Test project /") {
            found.begin();
        } else if !found.is_running {
        } else if line.starts_with("No tests were found") {
            found.end_with_none();
        } else if line.contains("% tests passed") {
            found.end(None);
        } else if let Some((name, result)) = result(line) {
            let outcome = match result {
                _ if result.starts_with("Passed") => Outcome::Passed,
                _ if result.starts_with("Skipped") || result.contains("(Disabled)") => Outcome::Skipped,
                _ => Outcome::Failed,
            };
            found.add(Test::new("", [name], name, outcome));
        }
    }
}

/// `2/3 Test #2: rounds ......***Failed    0.00 sec`
fn result(line: &str) -> Option<(&str, &str)> {
    let (_, rest) = having(line, " Test ")?.strip_suffix(" sec")?.split_once('#')?.1.split_once(": ")?;
    let (name, result) = rest.split_once(" .").or_else(|| rest.split_once(' '))?;
    Some((name, result.trim_start_matches(['.', '*', ' '])))
}
