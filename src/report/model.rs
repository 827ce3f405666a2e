//! A reviewer's three questions: can this go in, what must I look at, and what do I do next.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::concern::Concern;
use super::findings;
use super::prose::{Prose, count};
use crate::contract::{
    Artifact, CheckedManifest, Criterion, Finding, Findings, Id, PlanRun, Problem, ProblemCode, Receipt, Verdict,
    WaivingReview,
};
use crate::gate::{CriterionDecision, Decision};
use crate::support::text::{shell_word, waive_flag};

/// A result, with the findings that its checks stored.
pub(crate) struct ReportModel<'a> {
    pub(super) manifest: &'a CheckedManifest,
    pub(super) receipt: &'a Receipt,
    /// Each criterion's own verdict, in the manifest's order. If this is empty, advisory criteria are not mentioned.
    pub(super) decisions: &'a [CriterionDecision],
    pub(super) run: Option<&'a PlanRun>,
    pub(super) evidence_root: &'a Path,
    found: HashMap<Id, Findings>,
    criteria: HashMap<&'a Id, &'a Criterion>,
}

/// How to accept what only a waiver lifts.
pub(super) struct WaiverOffer {
    pub(super) how: Prose,
    /// The text to paste.
    pub(super) command: String,
}

impl<'a> ReportModel<'a> {
    pub(crate) fn new(
        manifest: &'a CheckedManifest,
        receipt: &'a Receipt,
        run: Option<&'a PlanRun>,
        evidence_root: &'a Path,
    ) -> Self {
        let found = run.map(|_| findings::by_criterion(manifest, evidence_root)).unwrap_or_default();
        let criteria = manifest.criteria.iter().map(|criterion| (&criterion.id, criterion)).collect();
        Self { manifest, receipt, decisions: &[], run, evidence_root, found, criteria }
    }

    /// Adds how each criterion came out, which the receipt does not say of advisory ones.
    pub(crate) fn with_criteria_of(self, decision: &'a Decision) -> Self {
        Self { decisions: &decision.criteria, ..self }
    }

    pub(super) fn is_blocked_as_a_whole(&self) -> bool {
        self.receipt.problems.iter().any(|problem| problem.criterion_id.is_none())
    }

    /// Each criterion that stored findings, in the manifest's order.
    pub(super) fn findings(&self) -> impl Iterator<Item = (&'a Criterion, &Findings)> {
        self.manifest.criteria.iter().filter_map(|criterion| Some((criterion, self.found.get(&criterion.id)?)))
    }

    pub(super) fn findings_of(&self, criterion: &Id) -> Option<&Findings> {
        self.found.get(criterion)
    }

    pub(super) fn artifact(&self, id: &str) -> Option<&'a Artifact> {
        self.manifest.artifacts.iter().find(|artifact| *artifact.id == *id)
    }

    /// Returns what stands in the way of a PASS, the most serious first.
    pub(super) fn concerns(&self) -> Vec<Concern<'_>> {
        let as_a_whole = self.is_blocked_as_a_whole();
        self.explain(self.receipt.problems.iter().filter(|problem| problem.criterion_id.is_none() == as_a_whole))
    }

    /// Returns what would stand in the way of a PASS if its criterion were required.
    pub(super) fn advisory_concerns(&self) -> Vec<Concern<'_>> {
        let decided = self.manifest.criteria.iter().zip(self.decisions).filter(|_| !self.is_blocked_as_a_whole());
        self.explain(decided.filter(|(criterion, _)| !criterion.required).flat_map(|(_, own)| &own.problems))
    }

    fn explain(&self, problems: impl Iterator<Item = &'a Problem>) -> Vec<Concern<'_>> {
        let mut concerns = Vec::new();
        let mut seen = HashSet::new();
        // When setup fails, every criterion has the same problem, and it is shown once.
        for problem in problems.filter(|problem| seen.insert((&problem.observation, problem.artifact_ids.last()))) {
            let id = problem.criterion_id.as_ref();
            let criterion = id.and_then(|id| self.criteria.get(id).copied());
            let is_the_checks = matches!(problem.code, ProblemCode::RequiredDefect | ProblemCode::InconclusiveCheck);
            let found = id.and_then(|id| self.found.get(id)).filter(|_| is_the_checks);
            let mut groups = by_rule(found.into_iter().flat_map(Findings::open));
            if groups.is_empty() {
                groups.push(Vec::new());
            }
            concerns.extend(groups.into_iter().map(|findings| Concern { criterion, problem, findings }));
        }
        concerns
    }

    /// The findings that never block, a list for each rule.
    pub(super) fn notes(&self) -> Vec<Vec<&Finding>> {
        by_rule(self.findings().flat_map(|(_, found)| found.notes()))
    }

    /// The cause of the verdict, in one sentence.
    pub(super) fn cause(&self) -> Prose {
        if let Some(most_serious) = self.concerns().first() {
            return most_serious.cause();
        }
        match self.manifest.criteria.iter().filter(|criterion| criterion.required).count() {
            1 => Prose::of("The one required check passes."),
            2 => Prose::of("Both required checks pass."),
            required => Prose::of(format!("All {required} required checks pass.")),
        }
    }

    /// Returns the cause as plain text.
    pub(crate) fn headline(&self) -> String {
        self.cause().to_string()
    }

    /// Says whether the work can be merged or relied on.
    pub(super) fn standing(&self) -> String {
        let target = &self.manifest.target;
        let concerns = self.concerns();
        let is_for_a_merge = target.commit().or(target.uncommitted_on()).is_some();
        let refusal = if is_for_a_merge { "Do not merge this" } else { "Do not rely on this" };
        let sentence = match self.receipt.verdict {
            Verdict::Pass if target.commit().is_some() => {
                "Nothing here stands in the way of merging this commit.".into()
            }
            Verdict::Pass if is_for_a_merge => "Commit the work and check it again before merging.".into(),
            Verdict::Pass => self.receipt.meaning.to_string(),
            _ if concerns.iter().all(Concern::is_waivable) => format!("{refusal} until it is put right or approved."),
            Verdict::Fail => format!("{refusal}."),
            Verdict::Blocked => format!("{refusal} yet, since it has not been shown to work."),
        };
        match concerns.len() {
            0 | 1 => sentence,
            all => format!("{} a look. {sentence}", count(all - 1, "more thing needs", "more things need")),
        }
    }

    /// Returns `None` unless waivers alone would give a PASS. If a name cannot be shown, its criterion's id is offered.
    pub(super) fn offer(&self, can_show: impl Fn(&str) -> bool) -> Option<WaiverOffer> {
        let run = self.run?;
        let concerns = self.concerns();
        if concerns.is_empty() || !concerns.iter().all(Concern::is_waivable) {
            return None;
        }
        let mut globs = Vec::new();
        let mut offered = HashSet::new();
        for id in self.receipt.problems.iter().filter_map(|problem| problem.criterion_id.as_ref()) {
            let names = self.found.get(id)?.globs_to_waive(id);
            let names = if names.iter().all(|name| can_show(name)) { names } else { vec![id.to_string()] };
            globs.extend(names.into_iter().filter(|glob| offered.insert(glob.clone())));
        }
        if run.pull_request.is_some() && !run.approvers.is_empty() {
            let words: Vec<_> = globs.iter().map(|glob| shell_word(glob)).collect();
            let who = if run.approvers.len() == 1 { "" } else { "one of " };
            let how = Prose::of(format!("If it is intended, {who}")).list(&run.approvers);
            let command = format!("{} {}", WaivingReview::COMMAND, words.join(" "));
            return Some(WaiverOffer {
                how: how.say(" can approve it, by a review of this commit with the line"),
                command,
            });
        }
        let how = match run.pull_request {
            Some(_) => {
                "The base's plan names no `approvers`, so no review can approve it. If it is intended, evaluate again with"
            }
            None => "If it is intended, evaluate again with",
        };
        let flags: Vec<String> = globs.iter().map(|glob| waive_flag(glob)).collect();
        Some(WaiverOffer { how: Prose::of(how), command: flags.join(" ") })
    }
}

fn by_rule<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
    let mut all: Vec<&Finding> = findings.collect();
    all.sort_by_key(|finding| finding.rule);
    all.chunk_by(|one, other| one.rule == other.rule).map(<[_]>::to_vec).collect()
}
