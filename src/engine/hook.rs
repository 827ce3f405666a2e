//! `hook`: the plan's own checks, for an agent that is about to say "done".
//!
//! It runs inside the producer's execution, so it issues no receipt.

use std::time::Duration;

use super::evaluation::Evaluation;
use super::run::Verification;
use crate::contract::{Id, Problem};
use crate::gate::{self, VERIFIER};
use crate::plan::PlannedCriterion;
use crate::report::terminal;
use crate::snapshot::Location;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::workspace::CacheScope;

/// What to tell an agent that wants to stop.
#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    /// The checks hold, or nothing has changed.
    Stop,
    /// What the agent has to put right first.
    CarryOn(String),
    /// The checks could not be made, which is for the person to mend and not for the agent.
    Unchecked(String),
}

/// Runs the plan's commands and its built-in checks on the work tree that holds the subject.
pub fn advise(evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Advice> {
    let folder = tempfile::TempDir::with_prefix("crosscheck-hook-").cannot("write in", std::env::temp_dir())?;
    let mut evaluation = Evaluation { faults: Some(Duration::ZERO), ..evaluation.clone() };
    let Evaluation { subject, handoff, output, .. } = &mut evaluation;
    subject.target = Location::top_around(&subject.target)?;
    (handoff.producer, handoff.verifier) = (Some(Id::known("you")), Some(Id::known("hook")));
    *output = Some(folder.path().join("run"));
    // An agent may work on the only branch there is. Its work is then what it has not committed.
    if subject.base.is_none() && subject.find(host).is_err() {
        subject.base = Location::find(&subject.target, Some("HEAD"), None).is_ok().then(|| "HEAD".into());
    }

    let mut run = Verification::start(&evaluation, key, host)?;
    let is_the_base = run
        .located
        .location
        .repository
        .as_ref()
        .is_some_and(|repository| repository.commit == repository.base.fork_point);
    run.criteria.retain(|criterion| criterion.command().is_some() && criterion.required());
    let has_no_check = run.criteria.is_empty() && run.located.location.repository.is_none();
    if (is_the_base && run.found.snapshot.listing.is_none()) || has_no_check {
        return Ok(Advice::Stop);
    }
    // An agent could write itself a list of excuses into a plan that is not the base's.
    if evaluation.subject.plan.is_some() {
        run.criteria.iter_mut().for_each(PlannedCriterion::forget_known_failures);
    }
    run.scope = CacheScope::Hook;
    run.run_checks()?;
    let case = run.case()?;
    let decision = gate::decide(&case.manifest, &case.readings, &host.now().into());

    let problems = &decision.receipt.problems;
    let is_the_agents = |problem: &&Problem| *problem.owner != *VERIFIER;
    let tell = |problems: Vec<&Problem>| terminal::for_an_agent(&problems, &case.manifest, &case.evidence_root);
    Ok(match problems.iter().filter(is_the_agents).collect::<Vec<_>>() {
        _ if problems.is_empty() => Advice::Stop,
        own if own.is_empty() => Advice::Unchecked(tell(problems.iter().collect())),
        own => Advice::CarryOn(tell(own)),
    })
}
