//! Trying a first plan on the base, and amending it by what that shows.

use std::time::Duration;

use serde::Serialize;

use super::evaluation::Evaluation;
use super::run::Verification;
use crate::checks::{self, CheckResult, Context};
use crate::contract::{ArtifactKind, Finding, Findings, Id, Rule};
use crate::ecosystem::{DraftPlan, Recipe};
use crate::plan::{PLAN_FILE, PlannedCriterion};
use crate::support::error::{IoContext, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::{lines, parallel};
use crate::workspace::Task;

const LAST_LINES: usize = 12;
/// The criteria wait for their turn in the workspace, so this only bounds the threads.
const MOST_AT_ONCE: usize = 8;

/// How one criterion of a first plan fared on the base.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The criterion's id.
    pub id: String,
    /// What became of it.
    pub outcome: TrialOutcome,
    /// What was seen.
    pub observation: String,
    /// What to do about a criterion that does not work.
    pub next_step: Option<String>,
    /// The end of the output of a criterion that does not work.
    pub output: Vec<String>,
    /// The tests that failed, and that the plan now lists.
    pub known_failures: Vec<String>,
    #[serde(skip)]
    setup_failed: bool,
}

/// What became of a criterion that was tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TrialOutcome {
    /// It passes, with any known failures excused.
    Works,
    /// It is required and does not pass, so it stays in the plan for a person to put right.
    NeedsWork,
    /// It is advisory and does not pass, so the plan leaves it out.
    Dropped,
}

/// Runs each criterion on the evaluation's subject, and amends the plan.
pub(super) fn try_plan(draft: &mut DraftPlan, evaluation: &Evaluation, host: &dyn Host) -> Result<Vec<Trial>> {
    let key = SigningKey::find_or_create(None)?;
    let mut trials = run(draft, evaluation, &key, host)?;

    let outcomes = draft.criteria.iter().zip(&trials);
    let mut again = DraftPlan { criteria: outcomes.filter_map(|(tried, trial)| next_try(tried, trial)).collect() };
    while !again.criteria.is_empty() {
        let outcomes = run(&again, evaluation, &key, host)?;
        for (tried, trial) in std::mem::take(&mut again.criteria).into_iter().zip(outcomes) {
            let Some(place) = trials.iter().position(|best| best.id == trial.id) else { continue };
            again.criteria.extend(next_try(&tried, &trial));
            if trial.distance_from_green() < trials[place].distance_from_green() {
                (draft.criteria[place], trials[place]) = (tried, trial);
            }
        }
    }

    for ((_, recipe), trial) in draft.criteria.iter_mut().zip(&mut trials) {
        recipe.known_failures = trial.known_failures.iter().map(Globs::literal).collect();
        if recipe.is_advisory() && trial.outcome == TrialOutcome::NeedsWork {
            (trial.outcome, trial.next_step) = (TrialOutcome::Dropped, None);
        }
    }
    let is_dropped = |id: &String| trials.iter().any(|trial| trial.id == *id && trial.outcome == TrialOutcome::Dropped);
    draft.criteria.retain(|(id, _)| !is_dropped(id));
    Ok(trials)
}

/// Another way to run a criterion that did not wholly pass.
fn next_try((id, recipe): &(String, Recipe), trial: &Trial) -> Option<(String, Recipe)> {
    // A narrow setup may only have lacked a file, so it first gets them all.
    let lenient = recipe.with_lenient_setup().filter(|_| trial.setup_failed && !recipe.is_narrow());
    let next = lenient.or_else(|| recipe.next_try()).filter(|_| trial.distance_from_green() > 0)?;
    Some((id.clone(), next))
}

/// One trial for each criterion, in order. No packet is left.
fn run(draft: &DraftPlan, evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Vec<Trial>> {
    if draft.criteria.is_empty() {
        return Ok(Vec::new());
    }
    let folder = tempfile::TempDir::with_prefix("crosscheck-init-").cannot("write in", std::env::temp_dir())?;
    let plan = folder.path().join(PLAN_FILE);
    // A later try may hold only advisory criteria, and a plan needs a required one.
    std::fs::write(&plan, draft.render().replace("\nrequired = false\n", "\n")).cannot("write", &plan)?;
    let mut evaluation = evaluation.clone();
    evaluation.subject.plan = Some(plan);
    evaluation.handoff.producer = Some(Id::known("base"));
    evaluation.handoff.verifier = Some(Id::known("init"));
    evaluation.output = Some(folder.path().join("run"));
    evaluation.faults = Some(Duration::ZERO);

    let verification = Verification::start(&evaluation, key, host)?;
    let try_all = |context: &Context<'_>| {
        let trials = parallel::map(&verification.criteria, MOST_AT_ONCE, |criterion| try_one(criterion, context));
        trials.into_iter().collect()
    };
    Ok(verification.with_context(true, try_all)?.0)
}

fn try_one(criterion: &PlannedCriterion, context: &Context<'_>) -> Result<Trial> {
    // What is built now is kept, so that the first evaluation starts warm.
    if let Some((workspace, command)) = context.workspace.zip(criterion.command()) {
        workspace.build_the_base(&Task::new(criterion, command, ArtifactKind::Log))?;
    }
    let mut result = checks::of(criterion).map(|check| check.run(context)).transpose()?.unwrap_or_default();
    checks::explain_absent_files(&mut result, criterion, context.work);
    let Findings { summary, suite, .. } = &result.findings;
    let (failures, others): (Vec<&Finding>, Vec<&Finding>) =
        result.findings.open().partition(|finding| finding.rule == Rule::InheritedFailure);
    let (passed, failed) = suite.as_ref().map_or((0, 0), |suite| (suite.passed, suite.failed.max(failures.len())));
    let mut trial = Trial {
        id: criterion.id.to_string(),
        outcome: TrialOutcome::NeedsWork,
        observation: summary.clone(),
        next_step: None,
        output: Vec::new(),
        known_failures: Vec::new(),
        setup_failed: others.iter().any(|finding| finding.rule == Rule::SetupFailed),
    };
    if let Some(finding) = others.first() {
        let is_the_machines = matches!(finding.rule, Rule::Inconclusive | Rule::SetupFailed | Rule::NoTestsRan);
        let remedy = if is_the_machines { finding.rule.remedy() } else { SUPPLY };
        trial.observation = finding.line();
        trial.next_step = Some(finding.action.clone().unwrap_or_else(|| remedy.into()));
        trial.output = last_lines(finding, &result);
    } else if let Some(finding) = failures.first().filter(|_| failed >= passed) {
        // To excuse most of a suite would let nearly any change pass. Its tests more likely lack something.
        trial.observation = format!("{failed} fail and {passed} pass, so none is listed as a known failure.");
        trial.next_step = Some(finding.action.clone().unwrap_or_else(|| SUPPLY.into()));
        trial.output = last_lines(finding, &result);
    } else {
        trial.outcome = TrialOutcome::Works;
        trial.known_failures = failures.iter().map(|finding| finding.subject.clone()).collect();
        if let Some(suite) = suite {
            let skipped = if suite.skipped > 0 { format!(", {} skipped", suite.skipped) } else { String::new() };
            trial.observation = format!("{passed} passed, {failed} failed{skipped}.");
        }
    }
    Ok(trial)
}

const SUPPLY: &str = "Give it what it lacks in the plan: a [[service]], values in `sandbox.env`, or a step in `setup`.";

fn last_lines(finding: &Finding, result: &CheckResult) -> Vec<String> {
    let mut last = std::collections::VecDeque::new();
    for log in result.captures.iter().filter(|capture| finding.evidence == Some(capture.key())).take(1) {
        // The observation stands without the output.
        let _ = lines::each_line(&log.path, |line| {
            last.extend((!line.trim().is_empty()).then(|| line.chars().take(200).collect::<String>()));
            last.drain(..last.len().saturating_sub(LAST_LINES));
        });
    }
    last.into()
}

impl Trial {
    /// Zero if all of it passes. Of two tries, the nearer one is kept.
    fn distance_from_green(&self) -> usize {
        if self.outcome == TrialOutcome::Works { self.known_failures.len() } else { usize::MAX }
    }
}
