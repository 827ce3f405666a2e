//! One thing that a reviewer has to look at: a check's findings of one rule, or a problem that has no findings.

use std::collections::HashSet;

use super::prose::Prose;
use super::wording::{self, Help};
use crate::contract::{Criterion, Finding, Id, Owner, Problem, ProblemCode, Rule};

pub(super) struct Concern<'a> {
    /// The criterion concerned, or `None` if it is about the run as a whole.
    pub(super) criterion: Option<&'a Criterion>,
    pub(super) problem: &'a Problem,
    pub(super) findings: Vec<&'a Finding>,
}

impl Concern<'_> {
    pub(super) fn rule(&self) -> Option<Rule> {
        self.findings.first().map(|finding| finding.rule)
    }

    pub(super) fn help(&self) -> Option<Help> {
        Help::on(self.rule()?)
    }

    pub(super) fn is_waivable(&self) -> bool {
        self.rule().is_some_and(Rule::is_waivable)
    }

    pub(super) fn cause(&self) -> Prose {
        let criterion = self.criterion.map_or("", |criterion| &criterion.id);
        let Some(rule) = self.rule() else { return wording::cause_of_a_problem(self.problem.code, criterion) };
        // Tests in different files can have one name.
        let named = self.findings.iter().filter(|finding| !finding.subject.is_empty());
        let subjects: HashSet<_> =
            named.map(|finding| (&finding.subject, finding.place.as_ref().map(|place| &place.path))).collect();
        wording::cause(rule, subjects.len(), criterion)
    }

    /// Returns the findings that can be published. Those of a failed check cannot, since they may repeat its output.
    pub(super) fn public_findings(&self) -> &[&Finding] {
        if self.rule() == Some(Rule::CheckFailed) { &[] } else { &self.findings }
    }

    /// The id of the artifact that shows it. A finding that cites none shows no output, as for hidden tests.
    pub(super) fn evidence(&self) -> Option<&str> {
        match self.findings.first() {
            Some(finding) => finding.evidence.as_deref(),
            None => self.criterion.and(self.problem.artifact_ids.last()).map(|id| &**id),
        }
    }

    /// Who acts, and what they do. It names no waiver.
    pub(super) fn next_step(&self, producer: &Id) -> Prose {
        let (owner, action) = match (self.findings.first(), self.problem.code) {
            (Some(first), _) => (first.owner, first.action.as_deref().unwrap_or(first.rule.remedy())),
            (None, ProblemCode::RequiredDefect) => (Owner::Producer, Rule::CheckFailed.remedy()),
            (None, ProblemCode::InconclusiveCheck) => {
                let Problem { owner, action, .. } = self.problem;
                return Prose::quoting(owner).say(": ").quote(action);
            }
            (None, _) => (Owner::Verifier, &*self.problem.action),
        };
        let who = match owner {
            Owner::Producer => Prose::quoting(producer),
            Owner::Verifier => Prose::of("whoever runs Crosscheck"),
            Owner::Merger => Prose::of("whoever merges"),
        };
        who.say(": ").say(action)
    }
}
