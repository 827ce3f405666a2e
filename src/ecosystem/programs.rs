//! Tests that are whole programs, of which only the exit status is known.
//!
//! Code that exits with success would end such a test early and still pass it. So a copy of each program is made to
//! report that it got to its end.

use std::sync::LazyLock;

use regex::Regex;

use super::folder::Folder;
use crate::support::text::file_name;

const TEST_WORDS: [&str; 6] = ["check", "checks", "expected", "spec", "t", "verify"];
const VERDICT_ENDING: &str = r#"\n1..1\n"; false; fi"#;

/// `NAME` stands for the name that a program reports. Its process id keeps two runs of it apart.
const C_DECLARATIONS: &str = "static int crosscheck_ends(int); static void crosscheck_returns(int *);\n#line 1\n";
const C_GUARD: &str = " int crosscheck_guard __attribute__((cleanup(crosscheck_returns), unused)) = 0;";
const C_DEFINITIONS: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int crosscheck_ends(int status) {
    char path[4096];
    FILE *file;
    if (!getenv("TEST_REPORTS")) return status;
    sprintf(path, "%.4000s/ends.xml", getenv("TEST_REPORTS"));
    file = fopen(path, "a");
    if (!file) return status;
    fprintf(file, "<testsuite><testcase name='NAME[%d]'/></testsuite>", getpid());
    fclose(file);
    return status;
}
static void crosscheck_returns(int *guard) { crosscheck_ends(*guard); }
"#;
/// It keeps the status of the command before it, with which the script would have ended.
const SHELL: &str = r#"(status=$?; echo "<testsuite><testcase name='NAME[$$]'/></testsuite>" >> "$TEST_REPORTS/ends.xml"; exit $status)"#;
const PYTHON: &str = r#"
import os as crosscheck_os
with open(crosscheck_os.environ["TEST_REPORTS"] + "/ends.xml", "a") as crosscheck_file:
    crosscheck_file.write("<testsuite><testcase name='NAME[%d]'/></testsuite>" % crosscheck_os.getpid())
"#;
/// Node announces `beforeExit` only when nothing is left to do, and not when it is told to exit.
const JAVASCRIPT: &str = r"
;process.once('beforeExit', () => import('node:fs').then((fs) => fs.appendFileSync(
  `${process.env.TEST_REPORTS}/ends.xml`, `<testsuite><testcase name='NAME[${process.pid}]'/></testsuite>`)));
";

/// A command that names no tests, made to count as one, so that the base's tests still run on the work.
pub(super) fn counted_as_one(command: &str, name: &str) -> String {
    format!(r#"if {command}; then printf "\nok 1 - {name}\n1..1\n"; else printf "\nnot ok 1 - {name}{VERDICT_ENDING}"#)
}

/// The paths of the files that a command names, and that seem to hold tests or what they expect.
pub(super) fn likely_tests(folder: &Folder<'_>, is_named: impl Fn(&str) -> bool) -> Vec<String> {
    let is_likely = |path: &&str| {
        let name = file_name(path);
        let mut words = path.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
        let suggests_tests = words.any(|word| {
            word.starts_with("test") || word.trim_end_matches('s').ends_with("test") || TEST_WORDS.contains(&&*word)
        });
        suggests_tests && is_named(name)
    };
    folder.files().filter(is_likely).map(|path| folder.path_of(path)).collect()
}

pub(crate) fn is_counted_as_one(command: &str) -> bool {
    command.contains(VERDICT_ENDING)
}

/// A test program that also reports a passed test of this name when it gets to its end. `None` if it cannot be made to.
pub(crate) fn reporting_its_end(path: &str, text: impl FnOnce() -> Option<String>, name: &str) -> Option<String> {
    let named = |addition: &str| addition.replace("NAME", name);
    let text = || Some(text()?.trim_start_matches('\u{feff}').to_owned());
    match path.rsplit('.').next()? {
        "c" | "cc" | "cpp" | "cxx" => Some(guarded_main(&text()?)? + &named(C_DEFINITIONS)),
        "sh" | "bash" => {
            let report = named(SHELL);
            Some(format!("{}\n{report}\n", text()?.replace("\nexit", &format!("\n{report}\nexit"))))
        }
        "py" => Some(text()? + &named(PYTHON)),
        "js" | "cjs" | "mjs" => Some(text()? + &named(JAVASCRIPT)),
        _ => None,
    }
}

/// The guard is cleaned up when `main` returns, and not when something exits. The file's own exits are its ends too.
fn guarded_main(text: &str) -> Option<String> {
    static MAIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*(?:int\s+)?main\s*\([^)]*\)\s*\{").expect("the pattern is valid"));
    static EXIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\bexit\s*\(([^;"\n]*)\)\s*;"#).expect("the pattern is valid"));
    MAIN.is_match(text).then(|| {
        let guarded = MAIN.replace_all(text, format!("${{0}}{C_GUARD}"));
        C_DECLARATIONS.to_owned() + &EXIT.replace_all(&guarded, "exit(crosscheck_ends($1));")
    })
}

/// Whether a line of code ends its process with success.
pub(crate) fn exits_with_success(line: &str) -> bool {
    static EXIT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)(?:\b|_)exit!?(?:\s*\(\s*(?:0|EXIT_SUCCESS|true)?\s*\)|\s+0\b|\s*;)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    EXIT.is_match(line)
}
