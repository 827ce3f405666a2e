//! The flags by which `start` and `evaluate` name a piece of work, and the commands that follow it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use crosscheck::contract::{Id, Text};
use crosscheck::text::shell_word;
use crosscheck::{Evaluation, GitHub, Outcome, Result, SandboxChoice, Subject, Verdict};

use super::options::{HandoffFlags, KeyFlags, SubjectFlags};

#[derive(Args)]
pub(super) struct WorkFlags {
    /// A new folder for the packet, outside the target [default: under your state folder]
    #[arg(long, value_name = "DIR")]
    pub(super) output: Option<PathBuf>,
    /// What confines the plan's commands [default: auto]
    #[arg(long, value_enum)]
    sandbox: Option<SandboxChoice>,
    /// Also take passing checks from this trusted packet; repeatable
    #[arg(long, value_name = "PACKET", conflicts_with = "no_reuse")]
    reuse: Vec<PathBuf>,
    /// Run every check, the base and setup again
    #[arg(long)]
    no_reuse: bool,
    /// How many commands may run at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The time for faults planted on the changed lines; 0s plants none [default: each criterion's]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    faults: Option<Duration>,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    roles: RoleFlags,
    #[command(flatten)]
    handoff: HandoffFlags,
    #[command(flatten)]
    pub(super) keys: KeyFlags,
}

/// The handoff's fields as flags.
#[derive(Args)]
#[command(next_help_heading = "Handoff", about = None, long_about = None)]
struct RoleFlags {
    /// Who made the work; needed unless the handoff says
    #[arg(long, value_name = "ID")]
    producer: Option<Id>,
    /// Who checks it [default: the enclosing agent execution, else a new id]
    #[arg(long, value_name = "ID")]
    verifier: Option<Id>,
    /// Declare that the verifier shares the producer's context, which blocks the run
    #[arg(long)]
    inherited_context: bool,
    /// Declare that the verifier owns writes to the target, which blocks the run
    #[arg(long)]
    target_write_owned: bool,
    /// What the person asked for
    #[arg(long, value_name = "TEXT")]
    intent: Option<Text>,
    /// Authorize publishing to a pull request, an issue or the producer's thread; repeatable
    #[arg(long, value_name = "URL|worker")]
    publish_to: Vec<String>,
}

impl WorkFlags {
    /// The evaluation that these flags ask for, on top of an open packet's if there is one.
    pub(super) fn evaluation(&self, open: Option<Evaluation>) -> Result<Evaluation> {
        let mut evaluation = open.unwrap_or_else(|| Evaluation::of(Subject::at(".")));
        let Evaluation { subject, handoff, sandbox, reuse, output, jobs, faults, .. } = &mut evaluation;
        self.subject.apply(subject, &GitHub::from_environment()?);
        self.handoff.apply(handoff)?;
        let RoleFlags { producer, verifier, inherited_context, target_write_owned, intent, publish_to } = &self.roles;
        handoff.name(producer.clone(), verifier.clone())?;
        handoff.intent = intent.clone().or(handoff.intent.take());
        handoff.inherited_context |= inherited_context;
        handoff.target_write_owned |= target_write_owned;
        publish_to.iter().try_for_each(|place| handoff.publish_to(place))?;
        (*sandbox, *output) = (self.sandbox.unwrap_or(*sandbox), output.take().or_else(|| self.output.clone()));
        (*jobs, *faults) = (self.jobs.or(*jobs), self.faults.or(*faults));
        reuse.off |= self.no_reuse;
        reuse.packets.extend(self.reuse.iter().cloned());
        reuse.trust.keys.extend(self.keys.trust()?.keys);
        Ok(evaluation)
    }

    /// What the user runs after this verdict, with the flags that name the same work.
    pub(super) fn next_steps(&self, evaluation: &Evaluation, outcome: &Outcome) -> Vec<String> {
        let packet = evaluation.output.iter().map(|folder| shell_word(&folder.to_string_lossy()).into_owned());
        let same_work: Vec<String> =
            packet.chain(SubjectFlags::naming(&evaluation.subject)).chain(self.keys.repeated()).collect();
        let command =
            |name: &str, flags: &[String]| [&[format!("crosscheck {name}")], &*same_work, flags].concat().join(" ");
        let mut next = Vec::new();
        if outcome.manifest().destinations.iter().any(|destination| destination.authorized) {
            next.push(command("publish", &[]));
        }
        if outcome.verdict() == Verdict::Pass && outcome.manifest().target.uncommitted_on().is_some() {
            next.push("Commit on a branch and evaluate again, to get a receipt that clears a merge".into());
        } else if outcome.verdict() == Verdict::Pass {
            let unconfined = (evaluation.sandbox == SandboxChoice::None).then(|| "--sandbox none".into());
            next.push(command(
                "validate-receipt",
                &self.handoff.repeated(outcome).chain(unconfined).collect::<Vec<_>>(),
            ));
        }
        next
    }
}
