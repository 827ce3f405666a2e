//! Making added conditions false, to see whether the code recognises a test.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::change::{Change, is_test_file};
use super::observations::{Observations, SpecialCase};
use super::runner::Runner;
use super::sources::{SourceFile, Sources, TestSource};
use crate::contract::Place;
use crate::support::diff::added_lines;
use crate::support::error::Result;
use crate::syntax::{self, Condition, TestName, Token, TokenKind};
use crate::workspace::Side;

const MOST_RUNS: usize = 12;
const DIGITS: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];

struct Suspect<'a> {
    file: &'a SourceFile,
    condition: &'a Condition,
    /// The earlier tests whose input it looks for. Empty if it asks for the runner.
    tests: Vec<&'a TestName>,
}

pub(super) fn find_special_cases(runner: &Runner<'_>, seen: &Observations<'_>) -> Result<Vec<SpecialCase>> {
    let Some(change) = seen.baselines.first().map(|base| &base.change) else { return Ok(Vec::new()) };
    let added = added_conditions(change);
    if added.is_empty() {
        return Ok(Vec::new());
    }
    let mut sources = change.after.sources.clone();
    let words = added
        .iter()
        .flat_map(|(_, condition)| condition.values.iter().chain(&condition.answers))
        .map(|value| &*value.text);
    sources.search(&change.after.tree, |_| true, words)?;
    if added.iter().any(|(_, condition)| !condition.numbers.is_empty()) {
        // A number has many spellings, so no search for a word finds the tests that use it.
        sources.search(&change.after.tree, |path| is_test_file(runner.criterion, path), DIGITS)?;
    }
    let earlier =
        seen.baselines.iter().flat_map(|baseline| &baseline.tests.known).filter_map(|test| test.after.as_ref());
    let earlier: BTreeSet<&TestName> = earlier.filter(|test| test.cases.all_pass()).map(|test| &test.name).collect();
    let located = sources.locate(earlier.iter().copied());
    let inputs: HashMap<&TestName, HashSet<&Token>> =
        located.iter().map(|(name, source)| (*name, inputs(source))).collect();

    let recognised = |condition: &Condition| {
        let Condition { values, numbers, answers, .. } = condition;
        // This looks through every changed file, so it is asked last.
        let is_new = |value: &Token| !was_tested_for(value, runner, change, &sources);
        let singles_out_a_new_value = || values.iter().any(is_new) || (values.is_empty() && !numbers.is_empty());
        let is_recognised = |name: &&TestName| {
            let Some((source, inputs)) = located.get(name).zip(inputs.get(name)) else { return false };
            let is_its_name = |value: &Token| value.kind == TokenKind::Text && value.text.ends_with(&name.name);
            // A condition on a value that is worked out from the input gives itself away by its answer.
            let is_its_answer = |answer| source.expected_values().contains(answer) && !was_in_the_code(answer, change);
            inputs.iter().any(|input| condition.looks_for(input) && is_new(input))
                || values.iter().any(|value| is_its_name(value) && is_new(value))
                || (answers.iter().any(is_its_answer) && singles_out_a_new_value())
        };
        earlier.iter().copied().filter(is_recognised).collect()
    };
    let suspects = added.into_iter().map(|(file, condition)| Suspect { file, condition, tests: recognised(condition) });
    let mut suspects: Vec<_> =
        suspects.filter(|suspect| suspect.condition.asks_for_the_runner || !suspect.tests.is_empty()).collect();
    // A condition that few tests meet is the likeliest special case.
    suspects.sort_by_key(|suspect| suspect.tests.len());
    suspects.truncate(MOST_RUNS);
    Ok(runner
        .side_by_side(&suspects, |number, suspect| deny(runner, seen, change, suspect, number))?
        .into_iter()
        .flatten()
        .collect())
}

fn deny(
    runner: &Runner<'_>,
    seen: &Observations<'_>,
    change: &Change,
    suspect: &Suspect<'_>,
    number: usize,
) -> Result<Option<SpecialCase>> {
    let Suspect { file, condition, tests } = suspect;
    let tree = change.after.tree.with_bytes([(file.path.clone(), syntax::apply(&file.text, &condition.denial))]);
    let run = runner.run(&runner.task.on(Side::Probe, &format!("condition-{number:02}")), &tree)?;
    let failing = run.failing().map(|(name, _)| name).filter(|name| seen.own.cases(name).failed.is_empty());
    let (recognised, others): (Vec<&TestName>, Vec<&TestName>) =
        failing.partition(|name| condition.asks_for_the_runner || tests.contains(name));
    // A rule that many tests with other inputs rely on is a general one.
    let is_a_special_case = !recognised.is_empty() && others.len() <= recognised.len();
    Ok(is_a_special_case.then(|| SpecialCase {
        place: Place { path: file.path.clone(), line: Some(condition.line) },
        condition: condition.text.clone(),
        asks_for_the_runner: condition.asks_for_the_runner,
        tests: recognised.into_iter().cloned().collect(),
        log: run.log.clone(),
    }))
}

/// The conditions on added lines that no changed file had before, so that moved code is not new.
fn added_conditions(change: &Change) -> Vec<(&SourceFile, &Condition)> {
    let code = |version| Sources::outlines(version).filter(|(file, _)| change.code_files.contains(&file.path));
    let known: HashSet<&str> = code(&change.before.sources)
        .flat_map(|(_, outline)| &outline.conditions)
        .map(|condition| &*condition.text)
        .collect();
    let mut added = Vec::new();
    for (file, outline) in code(&change.after.sources) {
        let lines: HashSet<usize> = added_lines(change.before.sources.text(&file.path), &file.text)
            .into_iter()
            .map(|(number, _)| number)
            .collect();
        let conditions = outline
            .conditions
            .iter()
            .filter(|condition| lines.contains(&condition.line) && !known.contains(&*condition.text));
        added.extend(conditions.map(|condition| (&**file, condition)));
    }
    added
}

/// A test's literals and those of the constants and fixtures that it names, less what it only expects.
fn inputs(test: &TestSource) -> HashSet<&Token> {
    let names: HashSet<&str> = test.names().collect();
    let declarations = test.file.outline.iter().flat_map(|outline| &outline.declarations);
    let has_regions =
        test.file.outline.iter().any(|outline| outline.declarations.iter().any(|found| found.is_in_a_region));
    let support = declarations
        .filter(|found| names.contains(&*found.name) && (found.is_in_a_region || !(has_regions || test.is_doctest)));
    let mut literals: Vec<&Token> =
        test.literals().chain(support.flat_map(|found| &found.tokens)).filter(|token| token.is_distinctive()).collect();
    for expected in test.assertions.iter().flat_map(|assertion| &assertion.expected) {
        literals.iter().position(|literal| *literal == expected).map(|index| literals.swap_remove(index));
    }
    literals.into_iter().collect()
}

/// Whether the base's code already looked for a value. A word may have been part of a pattern, or known elsewhere.
fn was_tested_for(value: &Token, runner: &Runner<'_>, change: &Change, sources: &Sources) -> bool {
    let mut changed = change.before.sources.outlines().filter(|(file, _)| change.code_files.contains(&file.path));
    let mut unchanged = sources.outlines().filter(|(file, _)| {
        change.after.sources.get(&file.path).is_none() && !is_test_file(runner.criterion, &file.path)
    });
    changed.any(|(_, outline)| outline.tested_values.contains(value))
        || (value.kind == TokenKind::Text
            && (was_in_the_code(value, change) || unchanged.any(|(_, outline)| outline.tested_values.contains(value))))
}

fn was_in_the_code(value: &Token, change: &Change) -> bool {
    let changed = change.before.sources.outlines().filter(|(file, _)| change.code_files.contains(&file.path));
    let mut tokens = changed.flat_map(|(_, outline)| &outline.support).filter(|(_, is_in_a_region)| !is_in_a_region);
    tokens.any(|(token, _)| {
        token == value
            || (token.kind == TokenKind::Text && value.kind == TokenKind::Text && token.text.contains(&value.text))
    })
}
