//! What each profile accepts as evidence, and what its PASS permits.

use crate::contract::{ArtifactKind, Profile, Target, Text, Verdict};

pub(crate) fn accepted_kinds(profile: Profile) -> &'static [ArtifactKind] {
    match profile {
        Profile::Code => &[ArtifactKind::TestOutput],
        Profile::Ui => &[ArtifactKind::Screenshot],
        Profile::Interaction => &[ArtifactKind::Readback, ArtifactKind::Trace, ArtifactKind::Video],
        Profile::Document => &[ArtifactKind::Render],
        Profile::Data => &[ArtifactKind::Reconciliation],
        Profile::Operations => &[ArtifactKind::Readback],
        Profile::Decision => &[ArtifactKind::ClaimLedger],
        Profile::Process => &[ArtifactKind::CaseResults],
    }
}

/// The report's `MODE`.
pub(crate) fn mode(kind: Profile) -> &'static str {
    match kind {
        Profile::Decision => "decision",
        Profile::Process => "process",
        _ => "deliverable",
    }
}

pub(super) fn meaning(verdict: Verdict, target: &Target) -> Text {
    let scope = match target.kind {
        Profile::Code if target.commit().is_some() => "this one commit",
        Profile::Code => "this revision of the code",
        Profile::Ui => "this deployment at the named viewports",
        Profile::Interaction => "the workflow that was run",
        Profile::Document => "this revision of the document",
        Profile::Data => "this data set and its calculations",
        Profile::Operations => "the state that was observed",
        Profile::Decision => "this decision, which is ready but not approved",
        Profile::Process => "this version of the process, on the cases run",
    };
    Text::known(match verdict {
        Verdict::Pass => {
            format!("A person may review {scope}. This authorises no merge, closure, deployment or other change.")
        }
        Verdict::Fail => "The producer reworks what failed, then a fresh verifier checks again.".into(),
        Verdict::Blocked => "The named owner takes the unblock action, then a fresh verifier checks again.".into(),
    })
}
