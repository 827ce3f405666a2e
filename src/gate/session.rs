//! Rules about the run as a whole: is it current, unexpired and independent?

use super::Readings;
use crate::contract::{CheckedManifest, Problem, ProblemCode, Session, Target, Timestamp};

pub(super) fn problems(manifest: &CheckedManifest, readings: &Readings, now: &Timestamp) -> Vec<Problem> {
    let mut moved = differences(&manifest.target, &readings.target);
    moved.extend(readings.checkout_difference.clone());
    let rules = [
        (ProblemCode::StaleTarget, moved, "Verify the target as it is now."),
        (ProblemCode::StaleSession, time_faults(manifest, now), "Verify again, on a machine whose clock is right."),
        (
            ProblemCode::IndependenceUnproven,
            independence_gaps(&manifest.session),
            "Start a fresh verifier that is not the producer, inherits none of its context and does not write to the target.",
        ),
    ];
    let broken = rules.into_iter().filter(|(_, faults, _)| !faults.is_empty());
    broken.map(|(code, faults, action)| Problem::new(code, faults.join(" "), action)).collect()
}

fn differences(checked: &Target, current: &Target) -> Vec<String> {
    let fields = |target: &Target| {
        [
            ("kind", target.kind.to_string()),
            ("locator", target.locator.to_string()),
            ("revision", target.revision.to_string()),
            ("base", target.base.to_string()),
            ("environment", target.environment.to_string()),
            ("configuration", target.configuration_sha256.to_string()),
        ]
    };
    let mut sentences = Vec::new();
    for ((field, was), (_, is)) in fields(checked).into_iter().zip(fields(current)) {
        if was != is {
            sentences.push(format!("The target's {field} was {was} and is now {is}."));
        }
    }
    sentences
}

/// No sentence names `now`, so that a later decision can repeat it word for word.
fn time_faults(manifest: &CheckedManifest, now: &Timestamp) -> Vec<String> {
    let Session { started_at, finished_at, .. } = &manifest.session;
    let expires_at = manifest.expires_at();
    those_that_hold([
        (started_at > finished_at, format!("The session starts at {started_at}, after it finishes.")),
        (finished_at > now, format!("The session finishes at {finished_at}, which is in the future.")),
        (now > expires_at, format!("The result expired at {expires_at}.")),
    ])
}

/// Each reason why this session's verifier does not count as independent.
pub(crate) fn independence_gaps(session: &Session) -> Vec<String> {
    let same = session.producer_id.eq_ignore_ascii_case(&session.verifier_id);
    those_that_hold([
        (same, format!("The verifier is the producer, {}.", session.producer_id)),
        (!session.ephemeral, "The verifier was not started for this run alone.".into()),
        (session.inherited_context, "The verifier shares the producer's context.".into()),
        (session.target_write_owned, "The verifier owns writes to the target.".into()),
        (session.target_written, "The verifier wrote to the target.".into()),
    ])
}

fn those_that_hold<const N: usize>(claims: [(bool, String); N]) -> Vec<String> {
    claims.into_iter().filter_map(|(holds, sentence)| holds.then_some(sentence)).collect()
}
