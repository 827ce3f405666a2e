//! What a result rests on, and what weakens it.

use std::collections::BTreeSet;

use super::model::ReportModel;
use super::prose::{Prose, count};
use crate::contract::{SandboxRecord, SuiteSummary};

/// A report lists at most this many suites, and this many approvals.
const MOST_LISTED: usize = 5;

impl ReportModel<'_> {
    /// The work, its base, and how far that has moved.
    pub(super) fn subject(&self) -> Prose {
        let target = &self.manifest.target;
        let work = match (target.commit(), target.uncommitted_on()) {
            (Some(commit), _) => Prose::of("Checked commit ").quote(format_args!("{commit:.7}")),
            (_, Some(commit)) => Prose::of("Checked uncommitted work on commit ").quote(format_args!("{commit:.7}")),
            _ => Prose::of("Checked revision ").quote(format_args!("{:.12}", target.revision)),
        };
        let Some(name) = self.base_name() else { return work.say(".") };
        let against = work.say(" against ").quote(name).say(" at ").quote(format_args!("{:.7}", target.base));
        match self.run.and_then(|run| run.base_moved_by) {
            None => against.say("."),
            Some(0) => against.say(", which was its newest commit."),
            Some(1) => against.say(". The base had gained 1 commit since, which was not part of the check."),
            Some(more) => {
                against.say(format!(". The base had gained {more} commits since, which were not part of the check."))
            }
        }
    }

    fn base_name(&self) -> Option<&str> {
        let name = self.run?.base_ref.as_deref()?;
        Some(name.strip_prefix("refs/remotes/").unwrap_or(name))
    }

    /// A line of counts for each suite.
    pub(super) fn figures(&self) -> Vec<Prose> {
        let suites = self.findings().filter_map(|(criterion, found)| Some((&criterion.id, found.suite.as_ref()?)));
        let suites: Vec<_> = suites.filter(|_| !self.is_blocked_as_a_whole()).take(MOST_LISTED).collect();
        let named = |id| if suites.len() == 1 { Prose::default() } else { Prose::quoting(id).say(": ") };
        suites.iter().map(|(id, suite)| named(id).then(self.figures_of(suite))).collect()
    }

    fn figures_of(&self, suite: &SuiteSummary) -> Prose {
        let mut line = Prose::of(count(suite.passed, "test passes", "tests pass"));
        if let Some(on_the_base) = suite.passed_on_base {
            line = line.say(format!(" ({on_the_base} on ")).quote(self.base_name().unwrap_or("the base"));
            line = line.say(if suite.new == 0 { ")".into() } else { format!(", {} new)", suite.new) });
        }
        for (number, one, many) in [(suite.failed, "fails", "fail"), (suite.skipped, "is skipped", "are skipped")] {
            if number > 0 {
                line = line.say(format!(", {}", count(number, one, many)));
            }
        }
        match suite.faults_planted {
            0 => line.say("."),
            planted => line.say(format!(". {} of {planted} planted faults noticed.", suite.faults_noticed)),
        }
    }

    /// The waivers, and whatever else a reader would wrongly take for granted.
    pub(super) fn caveats(&self) -> Vec<Prose> {
        let Some(run) = self.run else {
            return vec![Prose::of("The checks were run and reported by the verifier's own harness.")];
        };
        let mut caveats = self.waivers();
        if self.manifest.target.uncommitted_on().is_some() {
            caveats.push(Prose::of("No commit holds this work, so a merge would take other bytes."));
        }
        if run.sandbox == Some(SandboxRecord::None) {
            caveats.push(Prose::of("The checks ran with no sandbox."));
        }
        caveats
    }

    /// Who granted the waivers that were used.
    fn waivers(&self) -> Vec<Prose> {
        let mut lines = self.approvals();
        let Some(run) = self.run else { return lines };
        let own: BTreeSet<_> = run.waivers_of_the_verifier().map(|used| &used.glob).collect();
        if !own.is_empty() {
            let waived = Prose::of("The verifier waived ").list(own);
            lines.push(waived.say(". Whoever relies on this must accept each waiver."));
        }
        lines
    }

    pub(super) fn approvals(&self) -> Vec<Prose> {
        let reviews = self.run.into_iter().flat_map(|run| &run.reviews).take(MOST_LISTED);
        let lines = reviews.map(|review| {
            let waived = Prose::quoting(&review.reviewer).say(" waived ").list(&review.globs);
            waived.say(format!(" in review {} of pull request {}.", review.id, review.pull_request))
        });
        lines.collect()
    }
}
