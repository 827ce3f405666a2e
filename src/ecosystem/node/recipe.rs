//! The starter plan for Node, with npm, pnpm or yarn.

use serde_json::Value;

use crate::ecosystem::interface::{Project, Recipe, strings};

/// Each runner, and the flags that make it name its tests.
const RUNNERS: [(&str, &str); 7] = [
    ("jest", r#"--ci --json --outputFile="$TEST_REPORTS/jest.json""#),
    ("vitest", r#"--run --reporter=default --reporter=json --outputFile.json="$TEST_REPORTS/vitest.json""#),
    ("mocha", "--reporter tap"),
    ("ava", "--tap"),
    ("tap", "--reporter=tap"),
    ("tape", ""),
    ("node --test", "--test-reporter=tap"),
];
/// The script's own choices of output and of when to stop, which give way.
const DROPPED: [(&str, Values); 16] = [
    ("--bail", Values::Number),
    ("-b", Values::Number),
    ("--ci", Values::None),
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
const LINTERS: [&str; 9] =
    ["biome", "eslint", "evalmd", "npmignore", "prettier", "semistandard", "standard", "tsd", "xo"];
const WRAPPERS: [&str; 3] = ["c8", "cross-env", "nyc"];
/// Scripts that an install runs, and that may read any file.
const INSTALL_SCRIPTS: [&str; 5] = ["preinstall", "install", "postinstall", "prepublish", "prepare"];

pub(super) fn recipe(project: &Project<'_>) -> Option<Recipe> {
    let package: Value = project.source("package.json")?.json().ok()?;
    let scripts = &package["scripts"];
    let dependency = RUNNERS.iter().map(|(name, _)| *name).find(|name| package["devDependencies"].get(name).is_some());
    let runner = match scripts["test"].as_str().filter(|text| !text.contains("no test specified")) {
        Some(_) => runner_command(&steps("test", scripts, 0)),
        None => Some(runner_command(&[dependency?.to_owned()])?),
    };

    let (manager, install) = manager(project);
    let uses_plug_n_play = project.has(".yarnrc.yml") && !project.text(".yarnrc.yml").contains("node-modules");
    let mut guarded = strings(&["node_modules"]);
    let test = match runner {
        Some(command) if uses_plug_n_play => format!("yarn exec {}", crate::support::text::shell_word(&command)),
        Some(command) => format!("PATH=\"$PWD/node_modules/.bin:$PATH\" {command}"),
        None => {
            guarded.extend(strings(&["package.json", ".npmrc"]));
            format!("{manager} test")
        }
    };
    let has_local_parts = package.get("workspaces").is_some()
        || project.has("pnpm-workspace.yaml")
        || project.text("package.json").contains("\"file:");
    let needs_sources =
        has_local_parts || project.has("binding.gyp") || INSTALL_SCRIPTS.iter().any(|name| scripts.get(name).is_some());
    let inputs = [
        "package.json",
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        ".npmrc",
        ".yarn*",
        "patches",
    ];
    Some(Recipe {
        ecosystem: "Node",
        test,
        setup: install.into(),
        setup_inputs: if needs_sources { Vec::new() } else { strings(&inputs) },
        protect: guarded,
    })
}

fn manager(project: &Project<'_>) -> (&'static str, &'static str) {
    if project.has("pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if project.has("yarn.lock") {
        ("yarn", if project.has(".yarnrc.yml") { "yarn install --immutable" } else { "yarn install --frozen-lockfile" })
    } else if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") {
        ("npm", "npm ci")
    } else {
        ("npm", "npm install")
    }
}

/// The commands that a script comes to, with the scripts that it calls written out, less linters.
fn steps(name: &str, scripts: &Value, depth: usize) -> Vec<String> {
    let texts = [format!("pre{name}"), name.to_owned()].map(|name| scripts[name].as_str().unwrap_or_default());
    let commands = texts.iter().flat_map(|text| text.split("&&")).map(str::trim).filter(|command| !command.is_empty());
    let expand = |command: &str| {
        let words: Vec<&str> = command.split_whitespace().filter(|word| !["-s", "--silent"].contains(word)).collect();
        match words[..] {
            ["npm" | "pnpm" | "yarn", .., called] if words.len() <= 3 && called.contains("lint") => Vec::new(),
            ["npm" | "pnpm" | "yarn", .., called] if words.len() <= 3 && depth < 4 && scripts.get(called).is_some() => {
                steps(called, scripts, depth + 1)
            }
            [program, ..] if LINTERS.contains(&program) => Vec::new(),
            _ => vec![command.to_owned()],
        }
    };
    commands.flat_map(expand).collect()
}

/// The one step as a direct call of a known runner. `None` if the script does more than that.
fn runner_command(steps: &[String]) -> Option<String> {
    let [step] = steps else { return None };
    if step.contains(['|', ';', '>', '&']) {
        return None;
    }
    let words: Vec<&str> = step.split_whitespace().collect();
    let is_runner = |word: &&str| {
        RUNNERS.iter().any(|(runner, _)| runner == word) || (*word == "node" && words.contains(&"--test"))
    };
    let (before, from_runner) = words.split_at(words.iter().position(is_runner)?);
    let is_setting = |word: &&&str| word.contains('=') && !word.starts_with('-');
    if !before.iter().all(|word| is_setting(&word) || word.starts_with('-') || WRAPPERS.contains(word)) {
        return None;
    }
    let flags = RUNNERS.iter().find(|(runner, _)| runner.split(' ').next() == Some(from_runner[0]))?.1;
    let mut command: Vec<&str> = before.iter().filter(is_setting).copied().chain([from_runner[0]]).collect();
    let mut arguments = from_runner[1..].iter().copied().peekable();
    // Node takes its flags before its files, and Vitest its subcommand before its flags.
    command.extend(arguments.next_if_eq(&"run").into_iter().chain(flags.split_whitespace()));
    while let Some(argument) = arguments.next() {
        let (flag, has_its_value) = argument.split_once('=').map_or((argument, false), |(flag, _)| (flag, true));
        let flag = flag.split('.').next().unwrap_or(flag);
        match DROPPED.iter().find(|(name, _)| *name == flag).map(|(_, values)| *values) {
            None => command.push(argument),
            Some(Values::Many) => while arguments.next_if(|word| !word.starts_with('-')).is_some() {},
            Some(_) if has_its_value => {}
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
    fn a_script_becomes_its_runner_with_names_turned_on() {
        for (script, command) in [
            (
                "jest --bail 2 --reporters default jest-junit --verbose src",
                Some(r#"jest --ci --json --outputFile="$TEST_REPORTS/jest.json" src"#),
            ),
            (
                "node --test --test-reporter spec --test-reporter-destination stdout",
                Some("node --test-reporter=tap --test"),
            ),
            ("npm run lint && npm run unit", Some("NODE_ENV=test mocha --reporter tap --check-leaks test/")),
            ("xo && c8 --reporter=text ava && tsd", Some("ava --tap")),
            (
                "vitest run --bail 1 --reporter=dot src",
                Some(
                    r#"vitest run --run --reporter=default --reporter=json --outputFile.json="$TEST_REPORTS/vitest.json" src"#,
                ),
            ),
            ("node --test test/*.js", Some("node --test-reporter=tap --test test/*.js")),
            ("tsc && jest", None),
            ("tape test.js | faucet", None),
            ("node test.js", None),
        ] {
            let scripts = json!({"test": script, "lint": "anything", "unit": "cross-env NODE_ENV=test mocha -R spec --bail --check-leaks test/"});
            assert_eq!(runner_command(&steps("test", &scripts, 0)).as_deref(), command, "{script}");
        }
    }
}
