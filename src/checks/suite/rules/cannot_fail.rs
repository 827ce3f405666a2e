//! `tests-cannot-fail`: a test that still passes when it is made wrong.

use crate::checks::suite::observations::{Observations, Probe, ProbeOutcome};
use crate::checks::suite::tracking::about_a_test;
use crate::contract::{Finding, Rule};

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let finding = |Probe { name, source, outcome }: &Probe| {
        let about = |rule| about_a_test(rule, name, seen.own.cases(name));
        match (outcome, source) {
            (ProbeOutcome::Failed, _) => None,
            (ProbeOutcome::Survived { line, how, log }, Some(source)) => {
                let finding = about(Rule::TestsCannotFail)
                    .at(&source.file.path, Some(*line))
                    .saying(format!("it passes {how} too"));
                Some(Finding { evidence: log.clone(), ..finding })
            }
            (_, source) => Some(source.iter().fold(about(Rule::NotProbed), |finding, source| source.place(finding))),
        }
    };
    seen.probes.iter().filter_map(finding).collect()
}
