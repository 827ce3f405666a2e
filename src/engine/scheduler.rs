//! Running an evaluation's checks side by side, and merging their results in the order of the plan.

use std::num::NonZero;
use std::time::Duration;

use super::earlier::Provenance;
use super::parts::Parts;
use super::reuse::ReuseCandidates;
use super::run::{RunResults, Verification};
use crate::checks::{self, AllParts, AssignedTests, Check, CheckResult, Conclusion, Context, Work};
use crate::contract::{Criterion, CriterionRecord, Digest, SandboxRecord, Shard};
use crate::plan::{Method, PlannedCriterion};
use crate::sandbox::PrivatePaths;
use crate::support::error::Result;
use crate::support::parallel;
use crate::workspace::{CacheScope, RunCache, Workspace, WorkspaceInputs};

/// Checks wait for their turn in the workspace, so this only bounds the threads of a very long plan.
const MOST_CHECKS_AT_ONCE: usize = 32;

/// A check, and the plan's criterion unless it is built in.
struct ScheduledCheck<'a> {
    check: Box<dyn Check + 'a>,
    planned: Option<&'a PlannedCriterion>,
}

/// What can stand in for a run.
struct ResultSources<'a> {
    earlier: ReuseCandidates<'a>,
    parts: Option<Parts>,
}

/// Where a check's result came from.
enum Origin {
    Run,
    Reused(Provenance),
    /// One shard's share of the tests, or the shares of all.
    Shares,
    /// The shard that was dealt the whole check.
    Part(Provenance),
}

struct FinishedCheck {
    criterion: Criterion,
    result: CheckResult,
    record: Option<CriterionRecord>,
    /// What the index of packets knows its inputs by, unless the index has this result already.
    index_key: Option<Digest>,
    provenance: Option<Provenance>,
}

impl Verification<'_> {
    /// Gives `work` all that checks need. The workspace is opened only if there is a command to run.
    pub(super) fn with_context<T>(
        &self,
        runs_commands: bool,
        work: impl FnOnce(&Context<'_>) -> Result<T>,
    ) -> Result<(T, Option<SandboxRecord>)> {
        let (evaluation, location) = (self.evaluation, &self.located.location);
        let repository = location.repository.as_ref();
        let (base, workspace) = parallel::both(
            || repository.map(|repository| repository.content_at(repository.base.fork_point)).transpose(),
            || runs_commands.then(|| self.open_workspace()).transpose(),
        );
        let base = base?;
        let workspace = workspace?.map(|workspace| workspace.with_base(base.as_ref()));
        let context = Context {
            work: Work { location, content: &self.found.snapshot.content },
            base: base.as_ref(),
            target: &self.target,
            github: evaluation.subject.github.as_ref(),
            workspace: workspace.as_ref(),
            staging: &self.evidence.staging,
            assignment: &self.assignment,
            faults: evaluation.faults,
            host: self.host,
        };
        Ok((work(&context)?, workspace.as_ref().and_then(Workspace::sandbox)))
    }

    fn open_workspace(&self) -> Result<Workspace<'_>> {
        let (evaluation, location, plan) = (self.evaluation, &self.located.location, &self.located.plan);
        let freshness = if evaluation.reuse.off { Duration::ZERO } else { plan.freshness.duration() };
        let mut private = PrivatePaths::new(&location.path, self.packet.folder(), self.key.file());
        evaluation.handoff.hidden_tests.iter().for_each(|folder| private.hide(folder));
        let inputs = WorkspaceInputs {
            repository: location.repository.as_ref(),
            settings: &plan.sandbox,
            services: &plan.services,
            sandbox: evaluation.sandbox,
            private,
            jobs: evaluation.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get),
            runs_the_base: self.criteria.iter().any(|criterion| matches!(criterion.method(), Some(Method::Test(_)))),
            cache: RunCache::open(self.scope, self.key, freshness, &location.path, self.host)?,
            staging: &self.evidence.staging,
        };
        Workspace::open(inputs, self.host)
    }

    pub(super) fn run_checks(&mut self) -> Result<()> {
        let sources = ResultSources { parts: Parts::given_to(self)?, earlier: ReuseCandidates::offered_to(self) };
        let runs_commands = self.criteria.iter().any(|criterion| criterion.command().is_some());
        let (finished, sandbox) =
            self.with_context(runs_commands, |context| self.run_in_parallel(&sources, context))?;
        let ResultSources { parts, earlier } = sources;
        let sandboxes = [sandbox, parts.as_ref().and_then(Parts::weakest_sandbox)];
        self.results.sandbox = sandboxes.into_iter().fold(self.results.sandbox, SandboxRecord::weaker);
        self.results.expires_by = parts.and_then(|parts| parts.first_expiry());
        self.results.risks.extend(earlier.refusals);
        self.apply_reviews(
            &finished.iter().map(|done| (&done.criterion.id, &done.result.findings)).collect::<Vec<_>>(),
        );
        finished.into_iter().try_for_each(|finished| self.merge(finished))
    }

    fn run_in_parallel(&self, sources: &ResultSources<'_>, context: &Context<'_>) -> Result<Vec<FinishedCheck>> {
        let planned = self
            .criteria
            .iter()
            .filter_map(|criterion| Some(ScheduledCheck { check: checks::of(criterion)?, planned: Some(criterion) }));
        let scheduled: Vec<_> = if let Some(shard) = self.evaluation.shard {
            checks_of_shard(shard, planned)
        } else {
            let all_criteria = [&self.located.plan.criteria[..], &self.criteria].concat();
            let built_in = checks::built_in(&self.located.plan, &all_criteria, context)?;
            planned.chain(built_in.into_iter().map(|check| ScheduledCheck { check, planned: None })).collect()
        };

        let results =
            parallel::map(&scheduled, MOST_CHECKS_AT_ONCE, |scheduled| self.finish_check(scheduled, sources, context));
        let mut finished = results.into_iter().collect::<Result<Vec<_>>>()?;
        let suites = finished
            .iter()
            .filter(|done| done.criterion.required)
            .filter_map(|done| done.result.findings.suite.clone());
        let assigned = AssignedTests::of(context.assignment, suites.collect());
        if let Some(check) = assigned.filter(|_| self.evaluation.shard.is_none()) {
            finished.push(self.finish_check(
                &ScheduledCheck { check: Box::new(check), planned: None },
                sources,
                context,
            )?);
        }
        Ok(finished)
    }

    fn finish_check(
        &self,
        scheduled: &ScheduledCheck<'_>,
        sources: &ResultSources<'_>,
        context: &Context<'_>,
    ) -> Result<FinishedCheck> {
        let ScheduledCheck { check, planned } = scheduled;
        let inputs = check.inputs(context)?.filter(|_| self.scope == CacheScope::Verifier);
        let (mut result, origin) = self.obtain_result(&**check, inputs, sources, context)?;
        let (inputs_sha256, index_key, provenance) = match origin {
            Origin::Run => (inputs, inputs, None),
            Origin::Reused(provenance) => (inputs, None, Some(provenance)),
            // What other machines ran has no inputs here, and is never reused.
            Origin::Shares => (None, inputs, None),
            Origin::Part(provenance) => (None, inputs, Some(provenance)),
        };
        if let Some(planned) = planned.filter(|_| provenance.is_none()) {
            checks::explain_absent_files(&mut result, planned, context.work);
        }
        let record = planned.map(|planned| CriterionRecord {
            inputs_sha256,
            reused_from: provenance.as_ref().map(|provenance| provenance.manifest),
            reading_sha256: result.reading,
            ..planned.record(true)
        });
        Ok(FinishedCheck { criterion: check.criterion(), result, record, index_key, provenance })
    }

    /// Runs a check, unless the shards or an earlier packet have its result.
    fn obtain_result(
        &self,
        check: &dyn Check,
        inputs: Option<Digest>,
        sources: &ResultSources<'_>,
        context: &Context<'_>,
    ) -> Result<(CheckResult, Origin)> {
        let id = check.criterion().id;
        if let Some((check, shard)) = check.splittable().zip(self.evaluation.shard) {
            return Ok((check.run_share(shard, context)?, Origin::Shares));
        }
        if let Some(parts) = &sources.parts {
            if let Some(check) = check.splittable() {
                return Ok((check.join(parts.shares_of(&id, context.staging)?, context)?, Origin::Shares));
            }
            if let Some((result, provenance)) = parts.result_of(&id, context.staging)? {
                return Ok((result, Origin::Part(provenance)));
            }
        } else if let Some(inputs) = inputs.filter(|_| !self.evaluation.handoff.affected.contains(&id))
            && let Some((result, provenance)) = sources.earlier.reuse(&id, inputs, context)?
        {
            return Ok((result, Origin::Reused(provenance)));
        }
        Ok((check.run(context)?, Origin::Run))
    }

    fn merge(
        &mut self,
        FinishedCheck { criterion, mut result, record, index_key, provenance }: FinishedCheck,
    ) -> Result<()> {
        let mut conclusion = Conclusion::of(&criterion.id, &mut result.findings, &self.waivers);
        let artifact_ids = self.evidence.add_result(&criterion.id, &mut result)?;
        let RunResults { checks, built_in, records, waivers, expires_by, index_keys, .. } = &mut self.results;
        if let Some(Provenance { remark, expires_at, .. }) = provenance {
            conclusion.add_remark(&remark);
            *expires_by = Some(expires_by.map_or(expires_at, |other| other.min(expires_at)));
        }
        index_keys.extend(index_key);
        waivers.append(&mut conclusion.waivers);
        checks.push(conclusion.into_check(&criterion.id, &self.session.producer_id, artifact_ids));
        match record {
            Some(record) => drop(records.insert(criterion.id, record)),
            None => built_in.push(criterion),
        }
        Ok(())
    }
}

/// A share of each check that splits, and the other commands in turn. What runs no command waits for the join.
fn checks_of_shard<'a>(shard: Shard, planned: impl Iterator<Item = ScheduledCheck<'a>>) -> Vec<ScheduledCheck<'a>> {
    let (split, whole): (Vec<_>, Vec<_>) = planned
        .filter(|scheduled| scheduled.planned.is_some_and(|criterion| criterion.command().is_some()))
        .partition(|scheduled| scheduled.check.splittable().is_some());
    let dealt = whole.into_iter().enumerate().filter(|(position, _)| shard.is_dealt(*position));
    let marker = ScheduledCheck { check: Box::new(AllParts(shard)), planned: None };
    split.into_iter().chain(dealt.map(|(_, scheduled)| scheduled)).chain([marker]).collect()
}
