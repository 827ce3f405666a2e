//! From the scripts of a `package.json` to direct calls of their runners.

use serde_json::Value;

use crate::support::text::file_name;
use crate::syntax::shell;

const JEST_FLAGS: &str = r#"--ci --coverage=false --json --outputFile="$TEST_REPORTS/jest.json""#;
/// Each runner's program, a word that must follow it, and the flags that make it name its tests.
const RUNNERS: [(&str, Option<&str>, &str); 14] = [
    ("jest", None, JEST_FLAGS),
    (
        "vitest",
        None,
        r#"--run --coverage.enabled=false --reporter=default --reporter=json --outputFile.json="$TEST_REPORTS/vitest.json""#,
    ),
    ("mocha", None, "--reporter tap"),
    ("_mocha", None, "--reporter tap"),
    ("ava", None, "--tap"),
    ("tap", None, "--reporter=tap"),
    ("tape", None, ""),
    ("qunit", None, "--reporter=tap"),
    ("borp", None, "--reporter=tap"),
    ("react-scripts", Some("test"), JEST_FLAGS),
    ("craco", Some("test"), JEST_FLAGS),
    ("bun", Some("test"), r#"--reporter=junit --reporter-outfile="$TEST_REPORTS/bun.xml""#),
    ("node", Some("--test"), "--test-reporter=tap"),
    ("tsx", Some("--test"), "--test-reporter=tap"),
];
/// The script's own choices of output, of coverage and of when to stop, which give way.
const DROPPED: [(&str, Values); 18] = [
    ("--bail", Values::Number),
    ("-b", Values::Number),
    ("--ci", Values::None),
    ("--coverage", Values::None),
    ("--coverageThreshold", Values::One),
    ("--fail-fast", Values::None),
    ("--json", Values::None),
    ("--outputFile", Values::One),
    ("--reporter", Values::One),
    ("--reporters", Values::Many),
    ("-R", Values::One),
    ("--run", Values::None),
    ("--tap", Values::None),
    ("--test-reporter", Values::One),
    ("--test-reporter-destination", Values::One),
    ("--verbose", Values::None),
    ("--watch", Values::None),
    ("--watchAll", Values::None),
];

/// What may follow a flag. A value that was left behind would become a filter for files.
#[derive(Clone, Copy)]
enum Values {
    None,
    Number,
    One,
    Many,
}

/// Steps of a test script that the tests do not depend on.
const LINTERS: [&str; 16] = [
    "attw",
    "biome",
    "eslint",
    "evalmd",
    "knip",
    "npmignore",
    "oxfmt",
    "oxlint",
    "prettier",
    "publint",
    "semistandard",
    "size-limit",
    "standard",
    "tsd",
    "tstyche",
    "xo",
];
/// These need a browser and a running application, which a recipe cannot provide.
const BROWSER_RUNNERS: [&str; 5] = ["cypress", "karma", "ng", "playwright", "wdio"];
const ONLY_PRINT: [&str; 2] = ["date", "echo"];
/// What may stand before a runner and can be left out.
const WRAPPERS: [&str; 10] = ["bunx", "c8", "cross-env", "env", "exec", "istanbul", "npx", "nyc", "pnpm", "yarn"];
const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const DEEPEST_CALL: usize = 5;

/// A script, with the scripts that it calls written out.
#[derive(Default)]
pub(super) struct Script {
    /// Each call of a known runner, after the steps that prepare for it.
    pub(super) suites: Vec<String>,
    /// The steps that are neither linters nor known runners.
    pub(super) other_steps: Vec<String>,
    pub(super) linters: Vec<String>,
}

impl Script {
    pub(super) fn read(name: &str, scripts: &Value) -> Self {
        let mut script = Self::default();
        for step in steps(name, scripts, 0) {
            let program = program(&step);
            if let Some(runner) = runner_command(&step) {
                script.suites.push([&script.other_steps[..], &[runner]].concat().join(" && "));
            } else if LINTERS.contains(&program) || (program == "tsc" && step.contains("--noEmit")) {
                script.linters.push(step);
            } else if !BROWSER_RUNNERS.contains(&program) && !ONLY_PRINT.contains(&program) {
                script.other_steps.push(step);
            }
        }
        script
    }
}

/// The first of these packages that is a runner, as a command.
pub(super) fn runner_among(packages: &Value) -> Option<String> {
    let mut runners = RUNNERS.iter().filter(|(name, word, _)| word.is_none() && packages.get(name).is_some());
    runner_command(runners.next()?.0)
}

/// tap fails a run that leaves a line uncovered, as any run of only some tests does. Its flags changed in version 18.
pub(super) fn without_taps_coverage(command: &str, package: &Value) -> String {
    let range = package["devDependencies"]["tap"].as_str().unwrap_or_default();
    let major = range.split(|c: char| !c.is_ascii_digit()).find_map(|number| number.parse::<u32>().ok());
    let flags = match major {
        Some(..15) => return command.to_owned(),
        Some(15..18) => "--no-coverage --no-check-coverage",
        Some(18..) | None => "--disable-coverage --allow-empty-coverage",
    };
    command.replace("tap --reporter=tap", &format!("tap --reporter=tap {flags}"))
}

/// The name of the program that a step starts.
pub(super) fn program(step: &str) -> &str {
    let mut words = step.split_whitespace().filter(|word| !word.contains('=') && !word.starts_with('-'));
    words.find(|word| !WRAPPERS.contains(word)).unwrap_or_default()
}

/// The words of a step, each still quoted as it was.
pub(super) fn raw_words(step: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for piece in step.split(' ') {
        match words.last_mut().filter(|open| shlex::split(open).is_none()) {
            Some(open) => *open = format!("{open} {piece}"),
            None if piece.is_empty() => {}
            None => words.push(piece.to_owned()),
        }
    }
    words
}

fn is_a_setting(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn steps(name: &str, scripts: &Value, depth: usize) -> Vec<String> {
    let texts = [format!("pre{name}"), name.to_owned()].map(|name| scripts[name].as_str().unwrap_or_default());
    let mut commands = Vec::new();
    for text in texts {
        commands.extend(raw_words(text).split(|word| word == "&&").map(<[String]>::to_vec));
    }
    commands.iter().filter(|words| !words.is_empty()).flat_map(|words| expand(words, scripts, depth)).collect()
}

/// One step, or the steps of the scripts that it calls, with its variables and arguments handed on.
fn expand(words: &[String], scripts: &Value, depth: usize) -> Vec<String> {
    let start = words.iter().position(|word| !is_a_setting(word) && !["cross-env", "c8", "nyc"].contains(&&**word));
    let (before, call) = words.split_at(start.unwrap_or(0));
    let Some((names, arguments)) = called_scripts(call, scripts).filter(|_| depth < DEEPEST_CALL) else {
        return vec![words.join(" ")];
    };
    let mut called: Vec<String> = names.iter().flat_map(|name| steps(name, scripts, depth + 1)).collect();
    if let Some(last) = called.last_mut() {
        *last = [std::slice::from_ref(last), arguments].concat().join(" ");
    }
    let settings: Vec<String> = before.iter().filter(|word| is_a_setting(word)).cloned().collect();
    called.into_iter().map(|step| [&settings[..], &[step]].concat().join(" ")).collect()
}

fn called_scripts<'a>(call: &'a [String], scripts: &Value) -> Option<(Vec<String>, &'a [String])> {
    let (caller, rest) = call.split_first()?;
    if ["run-s", "run-p", "npm-run-all"].contains(&&**caller) {
        let names = |pattern: &String| {
            let pattern = pattern.trim_matches(['"', '\'']).to_owned();
            let all = scripts.as_object().into_iter().flat_map(|scripts| scripts.keys().cloned());
            all.filter(move |name| {
                *name == pattern || (pattern.ends_with('*') && name.starts_with(pattern.trim_end_matches('*')))
            })
        };
        return Some((rest.iter().flat_map(names).collect(), &[]));
    }
    let calls_a_script = MANAGERS.contains(&&**caller) || (caller == "node" && rest.first()? == "--run");
    let is_filler = |word: &String| ["run", "run-script", "--run", "-s", "--silent"].contains(&&**word);
    let (name, arguments) = rest[rest.iter().position(|word| !is_filler(word))?..].split_first()?;
    let is_buns_runner = caller == "bun" && rest[0] == "test";
    let has_own_flags = caller == "npm" && arguments.first().is_some_and(|word| word != "--" && word.starts_with("-w"))
        || arguments.iter().any(|word| word.starts_with("--workspace"));
    let arguments = if arguments.first().is_some_and(|word| word == "--") { &arguments[1..] } else { arguments };
    let is_a_call = calls_a_script && !is_buns_runner && !has_own_flags && scripts.get(name).is_some();
    is_a_call.then(|| (vec![name.clone()], arguments))
}

/// The step as a direct call of a known runner. `None` if it is anything else.
fn runner_command(step: &str) -> Option<String> {
    // What follows a pipe only makes the output pretty.
    let all_words = raw_words(step);
    let words = all_words.split(|word| word == "|").next()?;
    if shell::commands(&words.join(" ")).len() != 1 || words.iter().any(|word| word.starts_with('>')) {
        return None;
    }
    let runner_at = |position: usize| {
        let name = file_name(&words[position]).trim_end_matches(".js");
        let is_installed = !words[position].contains('/') || words[position].contains("node_modules/");
        // A flag may stand anywhere, and a subcommand only in second place.
        let follows = |needed: &str| {
            let reach = if needed.starts_with('-') { words.len() } else { 2 };
            words[position..].iter().take(reach).any(|word| word == needed)
        };
        let runner = RUNNERS.iter().find(|(program, needed, _)| *program == name && needed.is_none_or(follows))?;
        let is_a_value = position > 0 && ["--import", "--loader", "--require", "-r"].contains(&&*words[position - 1]);
        (is_installed && !is_a_value).then_some((position, runner.2))
    };
    let (position, flags) = (0..words.len()).find_map(runner_at)?;
    let (before, from_runner) = words.split_at(position);

    let launcher = before.iter().find(|word| !is_a_setting(word) && *word != "cross-env");
    let mut command: Vec<&str> = match launcher.map(String::as_str) {
        Some("node" | "dotenv") => before.iter().map(String::as_str).collect(),
        Some(other) if !WRAPPERS.contains(&other) => return None,
        // `pnpm -r vitest` and the like run in other folders.
        Some("pnpm" | "yarn") if before.iter().any(|word| word.starts_with('-') || word == "workspace") => return None,
        _ => before.iter().map(String::as_str).filter(|word| is_a_setting(word)).collect(),
    };
    command.push(&from_runner[0]);
    let mut arguments = from_runner[1..].iter().map(String::as_str).peekable();
    // Istanbul's own flags stand before a `--`, and the runner's after it.
    if launcher.is_some_and(|name| name == "istanbul") {
        arguments.find(|word| *word == "--");
    }
    // Node takes its flags before its files, and the others their subcommand before their flags.
    let is_a_subcommand = |word: &&str| match &*from_runner[0] {
        "vitest" => ["run", "watch", "dev"].contains(word),
        runner => *word == "test" && ["bun", "craco", "react-scripts"].contains(&runner),
    };
    command.extend(arguments.next_if(is_a_subcommand).filter(|word| *word == "test"));
    command.extend(flags.split_whitespace());
    while let Some(argument) = arguments.next() {
        let (flag, has_its_value) = argument.split_once('=').map_or((argument, false), |(flag, _)| (flag, true));
        let (flag, is_dotted) = flag.split_once('.').map_or((flag, false), |(flag, _)| (flag, true));
        match DROPPED.iter().find(|(name, _)| *name == flag).map(|(_, values)| *values) {
            None => command.push(argument),
            Some(Values::Many) => while arguments.next_if(|word| !word.starts_with('-')).is_some() {},
            Some(_) if has_its_value => {}
            Some(Values::None) if is_dotted => drop(arguments.next_if(|word| !word.starts_with('-'))),
            Some(Values::One) => drop(arguments.next()),
            Some(Values::Number) => drop(arguments.next_if(|word| word.parse::<u32>().is_ok())),
            Some(Values::None) => drop(arguments.next_if(|word| ["true", "false"].contains(word))),
        }
    }
    Some(command.join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_script_becomes_its_runners_with_names_turned_on() {
        let jest = format!("jest {JEST_FLAGS}");
        let mocha = "NODE_ENV=test mocha --reporter tap --check-leaks test/";
        for (script, suites) in [
            ("jest --bail 2 --reporters default jest-junit --verbose src", vec![&*format!("{jest} src")]),
            ("jest --coverageThreshold '{ \"global\": 1 }' -t 'a  b'", vec![&*format!("{jest} -t 'a  b'")]),
            (
                "node --test --test-reporter spec --test-reporter-destination stdout",
                vec!["node --test-reporter=tap --test"],
            ),
            ("node --import tsx --test a.ts", vec!["node --test-reporter=tap --import tsx --test a.ts"]),
            ("npm run lint && npm run unit", vec![mocha]),
            ("run-s lint 'un*'", vec![mocha]),
            ("TZ=UTC npm run unit -- more && jest", vec![&*format!("TZ=UTC {mocha} more"), &*jest]),
            ("xo && c8 --reporter=text ava && tsd", vec!["ava --tap"]),
            ("tsc && tsc --noEmit && jest", vec![&*format!("tsc && {jest}")]),
            ("istanbul cover _mocha --report lcov -- -R spec --bail test/", vec!["_mocha --reporter tap test/"]),
            ("tape test.js | faucet", vec!["tape test.js"]),
            ("node test.js", vec![]),
            ("bunx playwright test", vec![]),
            ("pnpm -r exec vitest", vec![]),
        ] {
            let unit = "cross-env NODE_ENV=test mocha -R spec --bail --check-leaks test/";
            let scripts = json!({"test": script, "lint": "eslint .", "unit": unit});
            assert_eq!(Script::read("test", &scripts).suites, suites, "{script}");
        }
    }
}
