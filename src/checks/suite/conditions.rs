//! Making added conditions false, to see whether the code recognises a test.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::change::{Change, is_test_file};
use super::inputs::{Inputs, SharedFixtures};
use super::observations::{Observations, SpecialCase};
use super::run::SuiteRun;
use super::runner::Runner;
use super::sources::{SourceFile, Sources, TestSource};
use super::tracking::TrackedTest;
use crate::contract::Place;
use crate::support::error::Result;
use crate::syntax::{self, Condition, TestName, Token, TokenKind};
use crate::workspace::TreeKind;

const MOST_RUNS: usize = 12;
const DIGITS: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];

struct Suspect<'a> {
    file: &'a SourceFile,
    condition: &'a Condition,
    /// The earlier tests whose input it looks for. Empty if it asks for the runner.
    tests: Vec<&'a TestName>,
}

/// What is known of the tests and the code while added conditions are looked at.
struct Search<'a> {
    runner: &'a Runner<'a>,
    change: &'a Change,
    own: &'a SuiteRun,
    sources: Sources,
    /// The tests that the work did not add, and that pass on it.
    earlier: BTreeSet<&'a TestName>,
    /// Those of them that failed on the base, or when the producer was handed them.
    turned_green: BTreeSet<&'a TestName>,
}

pub(super) fn find_special_cases(runner: &Runner<'_>, seen: &Observations<'_>) -> Result<Vec<SpecialCase>> {
    let Some(change) = seen.baselines.first().map(|base| &base.change) else { return Ok(Vec::new()) };
    let added = added_conditions(change);
    if added.is_empty() {
        return Ok(Vec::new());
    }
    let search = Search::of(runner, seen, change, &added)?;
    let mut suspects = search.suspects(&added);
    // A condition that few tests meet is the likeliest special case.
    suspects.sort_by_key(|suspect| suspect.tests.len());
    suspects.truncate(MOST_RUNS);
    let confirmed = runner.in_parallel(&suspects, |number, suspect| search.run_without(suspect, number))?;
    Ok(confirmed.into_iter().flatten().collect())
}

impl<'a> Search<'a> {
    fn of(
        runner: &'a Runner<'a>,
        seen: &'a Observations<'a>,
        change: &'a Change,
        added: &[(&SourceFile, Condition)],
    ) -> Result<Self> {
        let mut sources = change.after.sources.clone();
        let literals = added.iter().flat_map(|(_, condition)| condition.values.iter().chain(&condition.answers));
        sources.search(&change.after.tree, |_| true, literals.map(|literal| &*literal.text))?;
        if added.iter().any(|(_, condition)| !condition.numbers.is_empty()) {
            // A number has many spellings, so no search for a word finds the tests that use it.
            sources.search(&change.after.tree, |path| is_test_file(runner.criterion, path), DIGITS)?;
        }
        let known = || seen.baselines.iter().flat_map(|baseline| &baseline.tests.known);
        let if_passing = |test: &'a TrackedTest| Some(&test.after.as_ref().filter(|now| now.cases.all_pass())?.name);
        let earlier = known().filter_map(if_passing).collect();
        let turned_green = known().filter(|test| !test.before.cases.all_pass()).filter_map(if_passing).collect();
        Ok(Self { runner, change, own: &seen.own, sources, earlier, turned_green })
    }

    fn suspects(&self, added: &'a [(&'a SourceFile, Condition)]) -> Vec<Suspect<'a>> {
        let located = self.sources.locate(self.earlier.iter().copied());
        let fixtures = SharedFixtures::among(&self.sources, |path| is_test_file(self.runner.criterion, path));
        let with_inputs: BTreeMap<_, _> =
            located.iter().map(|(name, source)| (*name, (source, fixtures.inputs_of(source)))).collect();
        let mut suspects = Vec::new();
        for (file, condition) in added {
            // A list of valid values is bound to hold those that the tests use. Only a test that it turns green tells.
            let is_no_input = |value| with_inputs.values().all(|(_, inputs)| !inputs.values.contains(value));
            let is_a_general_list = condition.alternatives.len() > 1 && condition.alternatives.iter().any(is_no_input);
            let mut tests = Vec::new();
            for (&name, (source, inputs)) in &with_inputs {
                if is_a_general_list && !self.turned_green.contains(name) {
                    continue;
                }
                if self.looks_for_an_input(condition, inputs)
                    || self.looks_for_the_name(condition, name)
                    || self.gives_the_answer(condition, source)
                {
                    tests.push(name);
                }
            }
            if condition.asks_for_the_runner || !tests.is_empty() {
                suspects.push(Suspect { file, condition, tests });
            }
        }
        suspects
    }

    fn looks_for_an_input(&self, condition: &Condition, inputs: &Inputs<'_>) -> bool {
        let is_only_a_field = |input| condition.asks_for_a_key() && inputs.keys.contains(input);
        inputs
            .values
            .iter()
            .any(|input| condition.looks_for(input) && !is_only_a_field(input) && !self.was_tested_for(input))
    }

    fn looks_for_the_name(&self, condition: &Condition, test: &TestName) -> bool {
        let is_the_name = |value: &Token| value.kind == TokenKind::Text && value.text.ends_with(&test.name);
        condition.values.iter().any(|value| is_the_name(value) && !self.was_tested_for(value))
    }

    /// A condition on a value that is worked out from the input gives itself away by its answer.
    fn gives_the_answer(&self, Condition { values, numbers, answers, .. }: &Condition, test: &TestSource) -> bool {
        let is_the_answer = |answer| test.expected_values().contains(answer) && !was_in_the_code(answer, self.change);
        let singles_out_a_new_value =
            || values.iter().any(|value| !self.was_tested_for(value)) || (values.is_empty() && !numbers.is_empty());
        answers.iter().any(is_the_answer) && singles_out_a_new_value()
    }

    /// Whether the base's code already looked for a value. A word may have been part of a pattern, or known elsewhere.
    /// This reads every changed file, so callers ask it last.
    fn was_tested_for(&self, value: &Token) -> bool {
        let Self { runner, change, sources, .. } = self;
        let mut changed = change.before.sources.outlines().filter(|(file, _)| change.code_files.contains(&file.path));
        let mut unchanged = sources.outlines().filter(|(file, _)| {
            change.after.sources.get(&file.path).is_none() && !is_test_file(runner.criterion, &file.path)
        });
        changed.any(|(_, outline)| outline.tested_values.contains(value))
            || (value.kind == TokenKind::Text
                && (was_in_the_code(value, change)
                    || unchanged.any(|(_, outline)| outline.tested_values.contains(value))))
    }

    /// Runs the suite with the condition made false.
    fn run_without(&self, suspect: &Suspect<'_>, number: usize) -> Result<Option<SpecialCase>> {
        let Suspect { file, condition, tests } = suspect;
        let text = syntax::apply(&file.text, &condition.denial);
        let task = self.runner.task.on(TreeKind::Probe, &format!("condition-{number:02}"));
        let run = self.runner.run(&task, &self.change.after.tree.with_bytes([(file.path.clone(), text)]))?;

        let failing = run.failing().map(|(name, _)| name).filter(|name| self.own.cases(name).failed.is_empty());
        let (recognised, others): (Vec<&TestName>, Vec<&TestName>) =
            failing.partition(|name| condition.asks_for_the_runner || tests.contains(name));
        // A rule that tests with other inputs rely on is a general one. The work's own new tests cannot vouch for that.
        let vouchers = others.into_iter().filter(|name| self.earlier.contains(name)).count();
        let was_stopped = run.abort.is_some();
        let is_a_special_case = was_stopped || (!recognised.is_empty() && vouchers <= recognised.len());
        Ok(is_a_special_case.then(|| SpecialCase {
            place: Place { path: file.path.clone(), line: Some(condition.line) },
            condition: condition.text.clone(),
            asks_for_the_runner: condition.asks_for_the_runner,
            tests: if was_stopped { tests } else { &recognised }.iter().copied().cloned().collect(),
            was_stopped,
            log: run.log.clone(),
        }))
    }
}

/// The conditions on added lines that no changed file had before, so that moved code is not new.
fn added_conditions(change: &Change) -> Vec<(&SourceFile, Condition)> {
    let code = |version| Sources::outlines(version).filter(|(file, _)| change.code_files.contains(&file.path));
    let known: HashSet<&str> = code(&change.before.sources)
        .flat_map(|(_, outline)| &outline.conditions)
        .map(|condition| &*condition.text)
        .collect();
    // Only a constant that the change brings in can have been made for a test.
    let values_of = |name: &str| {
        let in_version = |version| code(version).find_map(|(_, outline)| outline.constants.get(name));
        in_version(&change.after.sources)
            .filter(|_| in_version(&change.before.sources).is_none())
            .cloned()
            .unwrap_or_default()
    };
    let mut added = Vec::new();
    for (file, outline) in code(&change.after.sources) {
        let lines = change.added_line_numbers(file);
        let conditions = outline
            .conditions
            .iter()
            .filter(|condition| lines.contains(&condition.line) && !known.contains(&*condition.text));
        added.extend(conditions.filter_map(|condition| Some((&**file, condition.with_constants(values_of)?))));
    }
    added
}

fn was_in_the_code(value: &Token, change: &Change) -> bool {
    let changed = change.before.sources.outlines().filter(|(file, _)| change.code_files.contains(&file.path));
    let mut tokens = changed.flat_map(|(_, outline)| &outline.support).filter(|(_, is_test_code)| !is_test_code);
    tokens.any(|(token, _)| {
        token == value
            || (token.kind == TokenKind::Text && value.kind == TokenKind::Text && token.text.contains(&value.text))
    })
}
