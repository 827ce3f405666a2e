//! Carrying out a run's checks, in order.

use std::time::Duration;

use super::evaluate::Evaluation;
use super::reuse::Earlier;
use super::run::Run;
use super::subject::{Located, Observed};
use crate::collect::{
    Keeper, Kept, Materials, Workbench, ci, command, limit_mib, page, protect, state, suite, up_to_date, whole_commit,
};
use crate::contract::{CriterionRecord, SandboxRecord};
use crate::plan::{Method, registries};
use crate::sandbox::{Private, Scratch};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::SigningKey;

/// Opens the sandbox for a run. It takes the parts apart, so that the rest of the run stays free.
pub(super) fn open_bench<'a>(
    (evaluation, Located { location, plan }, found): (&Evaluation, &'a Located, &'a Observed),
    packet: &std::path::Path,
    (keeper, key): (Keeper, &'a SigningKey),
    host: &'a dyn Host,
) -> Result<Workbench<'a>> {
    let freshness = if evaluation.reuse.off { Duration::ZERO } else { plan.freshness.duration() };
    let kept = Kept { keeper, key, freshness, limit_mib: limit_mib()?, host };
    let materials = Materials {
        content: &found.snapshot.content,
        repository: location.repository.as_ref(),
        settings: &plan.sandbox,
        kept,
    };
    Workbench::open(materials, evaluation.sandbox, &Private::new(&location.path, packet, key.file()), host)
}

impl Run<'_> {
    /// Returns the last copy, for the caller to remove.
    pub(super) fn check_commands(&mut self) -> Result<Option<Scratch>> {
        let commands: Vec<_> =
            self.criteria.iter().filter_map(|criterion| Some((criterion, criterion.command()?))).collect();
        if commands.is_empty() {
            return Ok(None);
        }
        let mut earlier = Earlier::offered_to(self);
        self.gathered.risks.append(&mut earlier.refusals);
        let mut bench = open_bench(
            (self.evaluation, &self.located, &self.found),
            self.packet.folder(),
            (self.keeper, self.key),
            self.host,
        )?;
        self.gathered.sandbox = SandboxRecord::weaker(self.gathered.sandbox, bench.sandbox());
        for (index, &(criterion, command)) in commands.iter().enumerate() {
            let (tree, is_suite) = (bench.head_tree(criterion), matches!(criterion.method(), Some(Method::Test(_))));
            // A suite is also judged by the base, and by what is waived.
            let judged_by = is_suite.then_some((&self.target.base, &self.evaluation.handoff.waive));
            let is_repeatable = !criterion.network() && !matches!(criterion.method(), Some(Method::Page(_)));
            let inputs = bench.inputs(&tree, &(criterion, judged_by)).filter(|_| is_repeatable);
            let mut record = CriterionRecord { inputs_sha256: inputs, ..criterion.record(true) };
            let may_reuse =
                self.keeper == Keeper::Verifier && !self.evaluation.handoff.affected.contains(&criterion.id);
            if !may_reuse || !earlier.adopt(&mut record, &mut self.gathered, &mut self.evidence)? {
                bench.more_to_come = index + 1 < commands.len();
                let (bench, evidence) = (&mut bench, &mut self.evidence);
                let finding = match criterion.method() {
                    Some(Method::Test(_)) => {
                        suite::check(criterion, command, &tree, bench, &mut self.gathered.waivers, evidence)?
                    }
                    Some(Method::Page(plan)) => page::check(
                        (criterion, plan),
                        page::find_browser(&self.located.location.path),
                        &tree,
                        bench,
                        evidence,
                    )?,
                    _ => command::check(criterion, command, &tree, bench, evidence)?,
                };
                self.gathered.checks.push(finding.into_check(&criterion.id, &self.session.producer_id));
            }
            self.gathered.records.insert(criterion.id.clone(), record);
        }
        Ok(Some(bench.into_scratch()))
    }

    /// The checks that read something outside the target. They are never reused.
    pub(super) fn check_elsewhere(&mut self) -> Result<()> {
        let (github, evidence) = (self.evaluation.subject.github.as_ref(), &mut self.evidence);
        let work = state::Work { location: &self.located.location, content: &self.found.snapshot.content };
        for criterion in &self.criteria {
            let finding = match criterion.method() {
                Some(Method::Ci(names)) => ci::check(criterion, names, &self.target, github, evidence, self.host)?,
                Some(Method::State(plan)) => state::check(criterion, plan, work, evidence, self.host)?,
                _ => continue,
            };
            self.gathered.checks.push(finding.into_check(&criterion.id, &self.session.producer_id));
            self.gathered.records.insert(criterion.id.clone(), criterion.record(true));
        }
        Ok(())
    }

    pub(super) fn check_built_ins(&mut self) -> Result<()> {
        let Located { location, plan } = &self.located;
        let Some(repository) = &location.repository else { return Ok(()) };
        let (content, waivers, evidence) =
            (&self.found.snapshot.content, &mut self.gathered.waivers, &mut self.evidence);
        let criteria = [&plan.criteria[..], &self.criteria].concat();
        let (protected, registries) = (plan.protected(&criteria), registries(&criteria));
        let mut findings = vec![(
            protect::criterion(),
            protect::check(repository, content, &protected, registries, waivers, evidence)?,
        )];
        if plan.up_to_date {
            findings.push((up_to_date::criterion(), up_to_date::check(repository, evidence)?));
        }
        let unseen = repository.changed_but_unfetched(content)?;
        if !unseen.is_empty() {
            findings.push((whole_commit::criterion(), whole_commit::check(unseen, waivers, evidence)?));
        }
        for (criterion, finding) in findings {
            self.gathered.checks.push(finding.into_check(&criterion.id, &self.session.producer_id));
            self.gathered.built_in.push(criterion);
        }
        Ok(())
    }
}
