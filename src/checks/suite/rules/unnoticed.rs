//! The faults on the changed lines that no test noticed. They block only below the criterion's `min_noticed`.

use crate::checks::suite::observations::{Observations, PlantedFault};
use crate::contract::{Finding, Rule};

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    let note = |fault: &PlantedFault| Finding {
        place: Some(fault.place.clone()),
        rewrite: Some(fault.rewrite.clone()),
        evidence: fault.log.clone(),
        ..Finding::about(Rule::UnnoticedFault, &fault.place.path)
    };
    let mut findings: Vec<Finding> = seen.faults.iter().filter(|fault| !fault.is_noticed).map(note).collect();
    findings.sort_by(|one, other| one.place.cmp(&other.place));
    let (planted, noticed, least) =
        (seen.faults.len(), seen.faults.len() - findings.len(), seen.criterion.min_noticed());
    let [share_of, share] = [planted, noticed].map(|count| u32::try_from(count).map_or(f64::MAX, f64::from));
    if share < least * share_of {
        findings.push(Finding::whole(
            Rule::TooFewFaultsNoticed,
            format!("{noticed} of {planted} planted faults noticed, and the plan asks for a share of {least}."),
        ));
    }
    findings
}
