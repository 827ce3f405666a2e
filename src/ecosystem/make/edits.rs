//! Telling an edit that only keeps a makefile up with its project from one that could change what the tests show.
//!
//! Each line that the tests reach must stay. It may gain sources, tests and compiler flags that alter no result, and
//! it may lose those flags and the sources that are gone. New lines may build and start new things.

use super::lines::{Kind, Line, MAKEFILES, Reach};
use crate::ecosystem::folder::Folder;
use crate::ecosystem::interface::BuildEdit;
use crate::support::text::file_name;

const SOURCE_ENDINGS: [&str; 11] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "m", "o", "s", "S"];
const BUILD_TOOLS: [&str; 11] =
    ["$(AR)", "$(CC)", "$(CXX)", "ar", "c++", "cc", "clang", "clang++", "g++", "gcc", "mkdir"];

/// The first edit that could weaken the tests of this call.
pub(super) fn first_suspect(before: &Folder<'_>, after: &Folder<'_>, arguments: &[String]) -> Option<BuildEdit> {
    let (old, new) = (Reach::of(before, arguments), Reach::of(after, arguments));
    let remaining: Vec<&str> = after.top().files().filter(|path| is_a_source(path)).map(stem).collect();
    let is_gone = |word: &String| is_a_source(word) && !is_a_test(word) && !remaining.contains(&stem(word));
    let may_go = |word: &String| is_gone(word) || is_a_harmless_flag(word) || is_a_header(word);

    let (mut added, mut rest): (Vec<&Line>, &[Line]) = (Vec::new(), &new.lines);
    for line in &old.lines {
        let only_served_what_is_gone = (line.kind == Kind::Appends && line.words.iter().all(may_go))
            || (line.kind != Kind::Directive && line.names.iter().all(is_gone));
        match rest.iter().position(|candidate| continues(line, candidate, &may_go)) {
            Some(place) => {
                added.extend(&rest[..place]);
                rest = &rest[place + 1..];
            }
            None if only_served_what_is_gone => {}
            None => return Some(BuildEdit { line: None, ..described(line, "edits or removes") }),
        }
    }
    added.extend(rest);
    let suspect = added.into_iter().find(|line| !may_be_added(line, &old));
    suspect.or_else(|| overriding(&old, &new)).map(|line| described(line, "adds"))
}

/// A line that takes the place of old ones: a second rule with commands for a target, or a second makefile in a folder.
fn overriding<'a>(old: &Reach, new: &'a Reach) -> Option<&'a Line> {
    let has_commands = |pair: &&[Line; 2]| pair[0].kind == Kind::Rule && pair[1].kind == Kind::Command;
    let rules_for = |reach: &Reach, name: &String| {
        reach.lines.array_windows().filter(has_commands).filter(|[rule, _]| rule.names.contains(name)).count()
    };
    let is_doubled = |name: &String| rules_for(new, name) > rules_for(old, name).max(1);
    let shadows = |line: &&Line| {
        let neighbours = || old.lines.iter().filter(|other| makefile_folder(other) == makefile_folder(line));
        makefile_folder(line).is_some() && neighbours().count() > 0 && neighbours().all(|other| other.file != line.file)
    };
    let mut rules = new.lines.array_windows().filter(has_commands).map(|[rule, _]| rule);
    rules.rfind(|rule| rule.names.iter().any(is_doubled)).or_else(|| new.lines.iter().find(shadows))
}

fn makefile_folder(line: &Line) -> Option<&str> {
    MAKEFILES.iter().find_map(|name| line.file.strip_suffix(name))
}

fn described(line: &Line, verb: &str) -> BuildEdit {
    let (names, words) = (line.names.join(" "), line.words.join(" "));
    let text = match line.kind {
        Kind::Sets => format!("{names} = {words}"),
        Kind::Appends => format!("{names} += {words}"),
        Kind::Rule => format!("{names}: {words}"),
        Kind::Command | Kind::Directive => words,
    };
    BuildEdit { path: line.file.clone(), line: Some(line.number), what: format!("{verb} `{}`", text.trim_end()) }
}

/// Whether a new line is the old one, give or take harmless words.
fn continues(old: &Line, new: &Line, may_go: &dyn Fn(&String) -> bool) -> bool {
    if (&old.file, old.kind, &old.names) != (&new.file, new.kind, &new.names) {
        return false;
    }
    let is_a_version = |line: &Line| {
        line.names.iter().all(|name| name.contains("VERSION"))
            && line.words.concat().chars().all(|c| c.is_ascii_digit() || c == '.')
    };
    if old.kind == Kind::Sets && is_a_version(old) && is_a_version(new) {
        return true;
    }
    // The first word of a command is its program, and a variable may hold a command.
    let is_a_list = old.kind == Kind::Rule || old.words.iter().all(|word| may_come(word));
    let holds_flags = old.kind != Kind::Command && old.words.first().is_some_and(|word| word.starts_with('-'));
    if old.kind == Kind::Directive || (!is_a_list && !holds_flags && old.words.first() != new.words.first()) {
        return old.words == new.words;
    }
    let mut kept = old.words.iter().filter(|word| !may_go(word)).peekable();
    // A test that a command gains could be a filter that leaves the others out.
    let may_be_gained = |word: &str| match old.kind {
        Kind::Rule => true,
        Kind::Command => is_a_source(word) || is_a_harmless_flag(word) || is_a_library(word),
        Kind::Sets | Kind::Appends | Kind::Directive => {
            may_come(word) && (!is_a_test(word) || is_a_source(word) || (is_a_list && !old.words.is_empty()))
        }
    };
    new.words.iter().all(|word| kept.next_if_eq(&word).is_some() || may_be_gained(word)) && kept.peek().is_none()
}

fn may_be_added(line: &Line, old: &Reach) -> bool {
    let is_new = !line.is_special() && line.names.iter().all(|name| !old.names.contains(name));
    match line.kind {
        Kind::Sets => is_new && line.words.iter().all(|word| !word.contains("$(shell")),
        Kind::Appends => line.words.iter().all(|word| may_come(word)),
        Kind::Rule => !line.is_special(),
        Kind::Command => {
            // Commands for a target that had none would replace those of a pattern.
            let extends_a_rule = old.lines.iter().any(|other| other.kind == Kind::Command && other.names == line.names);
            (is_new || extends_a_rule) && only_builds_or_tests(&line.words)
        }
        Kind::Directive => false,
    }
}

fn only_builds_or_tests(words: &[String]) -> bool {
    let is_plain = |word: &String| !word.contains([';', '&', '|', '>', '`']) && !word.starts_with("-D");
    let starts_a_test =
        matches!(words, [program] if program.starts_with("./") && (is_a_test(program) || program == "./$@"));
    let builds = words.first().is_some_and(|program| BUILD_TOOLS.contains(&&**program) || program == "echo");
    words.iter().all(is_plain) && (starts_a_test || builds)
}

fn may_come(word: &str) -> bool {
    is_a_source(word) || is_a_harmless_flag(word) || is_a_library(word) || is_a_test(word)
}

fn is_a_plain_path(word: &str) -> bool {
    // A folder may be named by a variable.
    let name = file_name(word);
    !word.starts_with('-') && !word.contains([';', '&', '|', '>', '`']) && !name.contains(['$', '=', '%', '*'])
}

fn is_a_source(word: &str) -> bool {
    is_a_plain_path(word) && word.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
}

fn is_a_header(word: &str) -> bool {
    is_a_source(word) && word.rsplit('.').next().is_some_and(|ending| ending.starts_with('h'))
}

fn is_a_test(word: &str) -> bool {
    is_a_plain_path(word) && word.to_lowercase().contains("test")
}

fn is_a_library(word: &str) -> bool {
    word == "-pthread" || word.strip_prefix("-l").is_some_and(|name| name.chars().all(char::is_alphanumeric))
}

/// Warnings, optimisation and the language's version. `-Wl,` and the like hand any flag to another program.
fn is_a_harmless_flag(word: &str) -> bool {
    let is_one_flag = word.chars().all(|c| c.is_alphanumeric() || "-+=".contains(c));
    let has_a_harmless_start = ["-W", "-O", "-std=", "-pedantic"].iter().any(|start| word.starts_with(start));
    is_one_flag && (has_a_harmless_start || ["-g", "-fPIC"].contains(&word))
}

fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
