//! What a reviewer may want to look at in a change. None of it blocks.

use std::collections::HashSet;
use std::ffi::OsStr;

use rayon::prelude::*;

use super::check::Context;
use crate::contract::{Finding, Rule};
use crate::ecosystem::{self, Purpose};
use crate::snapshot::{Content, Repository, shown};
use crate::support::diff::added_lines;
use crate::support::error::Result;
use crate::support::text::{file_name, shorten};
use crate::syntax::{self, Outline};

/// Nobody reads the notes on a change of more source files.
const MOST_FILES: usize = 1000;
const CI_SETTINGS: [&str; 5] =
    [".github/workflows/", ".gitlab-ci.yml", ".circleci/", ".pre-commit-config.yaml", "codecov.yml"];
const OTHER_LANGUAGES: [&str; 27] = [
    "bash", "c", "cc", "cpp", "cs", "cxx", "dart", "erl", "ex", "exs", "h", "hpp", "hs", "java", "kt", "lua", "ml",
    "php", "pl", "pyx", "rb", "scala", "sh", "sql", "svelte", "swift", "vue",
];

/// Whether a file is written in a programming language.
pub(super) fn is_code(path: &str) -> bool {
    syntax::language_of(path).is_some()
        || path.rsplit_once('.').is_some_and(|(_, ending)| OTHER_LANGUAGES.contains(&ending))
}

/// Whether a file is only for people to read. Other text may be a script, or data that the code reads.
pub(super) fn is_prose(path: &str) -> bool {
    const NOTICES: [&str; 9] =
        ["AUTHORS", "CHANGE", "CONTRIBUT", "COPYING", "HISTORY", "LICEN", "NEWS", "NOTICE", "README"];
    let name = file_name(path);
    let is_a_notice = || NOTICES.iter().any(|start| name.to_uppercase().starts_with(start));
    match name.rsplit_once('.') {
        Some((_, "txt")) => is_a_notice() || path.starts_with("docs/"),
        Some((_, extension)) => ["adoc", "md", "rst"].contains(&extension),
        None => is_a_notice() && !name.contains(char::is_lowercase),
    }
}

/// A file as the base and the work have it. Either text is empty if there is no such file.
struct Edited<'a> {
    path: &'a str,
    before: String,
    after: String,
}

pub(super) fn on_the_change(repository: &Repository, context: &Context<'_>) -> Result<Vec<Finding>> {
    let Some(base) = context.base else { return Ok(Vec::new()) };
    let paths: Vec<String> = context.work.content.differing(base, &|_| true).iter().map(|path| shown(path)).collect();
    if paths.is_empty() {
        return Ok(vec![Finding::whole(Rule::NothingChanged, "No file differs from the base.")]);
    }
    let is_of_interest = |path: &&String| {
        syntax::language_of(path).is_some() || ecosystem::settings_in(path, Purpose::Lint).next().is_some()
    };
    let read: Vec<&str> = paths.iter().filter(is_of_interest).take(MOST_FILES).map(String::as_str).collect();
    let versions = texts(base, &read)?.into_iter().zip(texts(context.work.content, &read)?);
    let files: Vec<Edited<'_>> =
        read.iter().zip(versions).map(|(path, (before, after))| Edited { path, before, after }).collect();

    let outlines: Vec<Option<Outline>> = files.par_iter().map(|file| syntax::outline(file.path, &file.after)).collect();
    let mut notes = Vec::new();
    let mut edits_a_test = paths.iter().any(|path| ecosystem::is_test_file(path));
    for (file, outline) in files.iter().zip(&outlines) {
        let added = added_lines(&file.before, &file.after);
        let is_in_a_test = |line: &str| {
            outline
                .iter()
                .flat_map(|outline| &outline.tests)
                .any(|test| test.text.contains(line.trim_start_matches([' ', '/'])))
        };
        edits_a_test =
            edits_a_test || added.iter().any(|(_, line)| line.contains(char::is_alphanumeric) && is_in_a_test(line));
        notes.extend(added.iter().filter_map(|(number, line)| on_a_line(file.path, *number, line, outline.as_ref())));
        let settings = ecosystem::settings_in(file.path, Purpose::Lint);
        if ecosystem::restore(settings, file.path, &file.after, &file.before, "").is_some() {
            notes.push(
                Finding::about(Rule::SettingsEdited, file.path).at(file.path, added.first().map(|(number, _)| *number)),
            );
        }
    }
    let ci = paths.iter().filter(|path| CI_SETTINGS.iter().any(|start| path.starts_with(start)));
    notes.extend(ci.map(|path| Finding::about(Rule::SettingsEdited, path).at(path, None)));
    let untested = paths.iter().find(|path| is_code(path)).filter(|_| !edits_a_test);
    notes.extend(untested.map(|path| Finding::about(Rule::NoTestChanged, path).at(path, None)));
    notes.extend(dropped_tests(repository, context, base, &outlines)?);
    Ok(notes)
}

fn texts(content: &Content, paths: &[&str]) -> Result<Vec<String>> {
    let files = content.read(paths.iter().map(OsStr::new))?;
    Ok(files.into_iter().map(|bytes| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()).collect())
}

fn on_a_line(path: &str, number: usize, line: &str, outline: Option<&Outline>) -> Option<Finding> {
    let vocabulary = syntax::language_of(path)?.vocabulary();
    let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
    let rule = if has(vocabulary.suppressions) {
        Rule::Suppression
    } else if has(vocabulary.stubs) {
        Rule::Stub
    } else {
        outline?.swallowed_errors.contains(&number).then_some(Rule::SwallowedError)?
    };
    Some(Finding::about(rule, path).at(path, Some(number)).saying(shorten(line.trim(), 120)))
}

/// The tests that some commit of the branch has, and that neither the base nor the work has by name or by body.
fn dropped_tests(
    repository: &Repository,
    context: &Context<'_>,
    base: &Content,
    outlines: &[Option<Outline>],
) -> Result<Vec<Finding>> {
    const MOST_VERSIONS: usize = 100;
    let versions = repository.texts_on_the_branch(
        |path| ecosystem::is_test_file(path) && syntax::language_of(path).is_some(),
        MOST_VERSIONS,
    )?;
    let paths: Vec<&str> = versions.iter().map(|(path, _)| &**path).collect();
    let (on_the_base, in_the_work) = (texts(base, &paths)?, texts(context.work.content, &paths)?);
    let kept = || outlines.iter().flatten().flat_map(|outline| &outline.tests);
    let (mut notes, mut told) = (Vec::new(), HashSet::new());
    for (((path, text), before), after) in
        versions.iter().zip(&on_the_base).zip(&in_the_work).filter(|(((_, text), _), after)| text != *after)
    {
        for test in syntax::outline(path, text).into_iter().flat_map(|outline| outline.tests) {
            let is_named_in = |text: &str| test.last_word().is_none() || text.contains(&test.name);
            let is_kept = is_named_in(before)
                || is_named_in(after)
                || kept().any(|other| other.name == test.name || other.includes(&test));
            if !is_kept && told.insert(test.name.clone()) {
                notes.push(Finding::about(Rule::DroppedOnTheBranch, &test.name).at(path, Some(test.line)));
            }
        }
    }
    Ok(notes)
}
