//! Who is checking whom. A verifier that is not independent is not admitted, and runs nothing.

use std::env;

use crate::contract::{Id, PlanRun, SandboxRecord, Session, Text, Timestamp};
use crate::plan::Handoff;
use crate::support::error::Result;
use crate::support::keys;
use crate::support::text::some_of;

/// How agent harnesses name the execution that they are running.
const EXECUTION_VARIABLES: [&str; 2] = ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"];

const INSIDE_THE_PRODUCER: &str =
    "Observed by Crosscheck: it was started inside the producer's own execution, so no check ran.";

/// One harness that is started inside another sees both variables.
fn executions() -> Vec<Id> {
    EXECUTION_VARIABLES.iter().filter_map(|name| env::var(name).ok()?.trim().parse().ok()).collect()
}

fn is_inside(producer: &Id) -> bool {
    executions().iter().any(|execution| execution.eq_ignore_ascii_case(producer))
}

/// A later step may come from another execution than the one that was admitted.
pub(super) fn admit_again(session: &mut Session) {
    if is_inside(&session.producer_id) {
        (session.inherited_context, session.attestation) = (true, Text::known(INSIDE_THE_PRODUCER));
    }
}

/// The session as it stands before any check.
pub(super) fn open_session(handoff: &Handoff, now: Timestamp) -> Result<Session> {
    let producer_id = handoff.named_producer()?.clone();
    let (executions, inside_the_producer) = (executions(), is_inside(&producer_id));
    let verifier_id = handoff.verifier.as_ref().or(executions.first()).cloned();
    Ok(Session {
        producer_id,
        verifier_id: verifier_id.unwrap_or_else(|| Id::known(format!("verifier-{}", hex::encode(keys::random::<6>())))),
        ephemeral: true,
        inherited_context: handoff.inherited_context || inside_the_producer,
        target_write_owned: handoff.target_write_owned,
        target_written: false,
        started_at: now.clone(),
        finished_at: now,
        attestation: Text::known(if inside_the_producer {
            INSIDE_THE_PRODUCER
        } else {
            "Declared: the verifier is not independent, so no check ran."
        }),
    })
}

/// The attestation of a run that was admitted, with what was seen kept apart from what was said.
pub(super) fn attest(run: &PlanRun, target_unchanged: bool) -> Text {
    let commands = match run.sandbox {
        None => "no command ran".into(),
        Some(SandboxRecord::None) => "commands ran in a copy of the target, with no sandbox".into(),
        Some(sandbox) => format!("commands ran in a copy of the target, confined by {sandbox}"),
    };
    let recorded = some_of(run.criteria.iter().filter(|criterion| !criterion.ran).map(|criterion| &criterion.id));
    let recorded =
        if recorded.is_empty() { recorded } else { format!(" Left to the verifier's own judgement: {recorded}.") };
    let target = if target_unchanged { "was the same before and after" } else { "changed during the run" };
    Text::known(format!(
        "Observed by Crosscheck: {commands}, and the target {target}. Only declared: who the producer and the \
         verifier are, and that they share no context.{recorded}"
    ))
}
