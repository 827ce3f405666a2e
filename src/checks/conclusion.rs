//! From a check's findings and the waivers to the status and the sentences of the manifest.

use std::collections::{BTreeMap, BTreeSet};

use crate::contract::{Check, CheckStatus, Effect, Finding, Findings, Id, Owner, Rule, Text, UsedWaiver};
use crate::gate::VERIFIER;
use crate::support::globs::Globs;
use crate::support::text::{some_of, waive_flag};

pub(crate) struct Conclusion {
    pub(crate) status: CheckStatus,
    observation: String,
    owner: Owner,
    action: String,
    pub(crate) waivers: Vec<UsedWaiver>,
}

impl Conclusion {
    /// Marks each finding that a waiver lifts, and sums up the rest.
    pub(crate) fn of(criterion: &Id, findings: &mut Findings, waivers: &Globs) -> Self {
        findings.findings.sort_by_key(|finding| finding.rule);
        let waivers = waive(criterion, findings, waivers);
        let open: Vec<&Finding> = findings.open().collect();
        let Some(gravest) = open.first() else {
            let lifted: BTreeSet<_> = waivers.iter().flat_map(|used| &used.lifted).collect();
            let waived = if lifted.is_empty() { String::new() } else { format!(" Waived: {}.", some_of(lifted)) };
            let observation = format!("{}{waived}", findings.summary).trim_start().to_owned();
            return Self {
                status: CheckStatus::Pass,
                observation,
                owner: Owner::Producer,
                action: "Nothing is needed.".into(),
                waivers,
            };
        };
        let mut action = gravest.action.clone().unwrap_or_else(|| gravest.rule.remedy().to_owned());
        if open.iter().all(|finding| finding.rule.is_waivable()) {
            let who = if gravest.owner == Owner::Merger {
                "If this is intended, evaluate again with"
            } else {
                "The merge owner can instead pass"
            };
            let flags: Vec<String> = findings.globs_to_waive(criterion).iter().map(|glob| waive_flag(glob)).collect();
            action = format!("{action} {who} {}", flags.join(" "));
        }
        let is_a_defect = matches!(gravest.rule.effect(), Effect::Defect | Effect::WaivableDefect);
        let status = if is_a_defect { CheckStatus::Fail } else { CheckStatus::Blocked };
        Self { status, observation: observation(&open), owner: gravest.owner, action, waivers }
    }

    pub(crate) fn add_remark(&mut self, remark: &str) {
        self.observation += remark;
    }

    pub(crate) fn into_check(self, criterion: &Id, producer: &Id, artifact_ids: Vec<Id>) -> Check {
        let owner = match self.owner {
            Owner::Producer => producer,
            Owner::Verifier => VERIFIER,
            Owner::Merger => "the merge owner",
        };
        Check {
            id: criterion.clone(),
            criterion_id: criterion.clone(),
            status: self.status,
            observation: Text::known(self.observation),
            artifact_ids,
            owner: Text::known(owner),
            action: Text::known(self.action),
        }
    }
}

/// A sentence for each rule. One with a headline lists its subjects.
fn observation(open: &[&Finding]) -> String {
    let sentence = |same: &[&Finding]| {
        let (rule, mut told) = (same[0].rule, BTreeSet::new());
        let code = rule.code().map(|code| format!("{code}: ")).unwrap_or_default();
        let ends_with_its_object = matches!(
            rule,
            Rule::ProtectedPath
                | Rule::OutdatedPath
                | Rule::LoosenedSettings
                | Rule::ContentMissing
                | Rule::UncheckedFile
        );
        let colon = if ends_with_its_object { "" } else { ":" };
        let subjects = some_of(
            same.iter().map(|finding| &finding.subject).filter(|subject| !subject.is_empty() && told.insert(*subject)),
        );
        let listed = (!subjects.is_empty()).then(|| format!("{}{colon} {subjects}.", rule.headline()));
        let wholes =
            same.iter().filter(|finding| finding.subject.is_empty()).filter_map(|finding| finding.detail.clone());
        code + &listed.into_iter().chain(wholes).collect::<Vec<_>>().join(" ")
    };
    open.chunk_by(|one, other| one.rule == other.rule).map(sentence).collect::<Vec<_>>().join(" ")
}

fn waive(criterion: &Id, Findings { findings, suite, .. }: &mut Findings, globs: &Globs) -> Vec<UsedWaiver> {
    let by_name = |finding: &Finding| {
        let names = [&finding.subject].into_iter().chain(&finding.aliases).filter(|name| !name.is_empty());
        names.flat_map(|name| globs.matching(name)).collect::<Vec<_>>()
    };
    let waivable = || findings.iter().filter(|finding| finding.rule.is_waivable());
    // A glob that matches the criterion's id lifts everything, unless it was evidently meant for a test or a path.
    let for_items: BTreeSet<&str> = waivable().flat_map(by_name).collect();
    let blanket = globs.matching(&**criterion).find(|glob| *glob == &**criterion || !for_items.contains(glob));
    // Whoever has waived every edited test file has accepted what the tests now expect.
    let files = suite.iter().flat_map(|suite| &suite.edited_test_files);
    let by_file: Vec<&str> = files.map(|path| globs.matching(path).next()).collect::<Option<_>>().unwrap_or_default();

    let mut used: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for finding in findings.iter_mut().filter(|finding| finding.rule.is_waivable()) {
        let is_about_an_edit = matches!(finding.rule, Rule::TestsChanged | Rule::TestsWeakened);
        let lifting: BTreeSet<&str> = match by_name(finding).first().copied().or(blanket) {
            Some(glob) => [glob].into(),
            None => by_file.iter().copied().filter(|_| is_about_an_edit).collect(),
        };
        finding.waived_by = lifting.first().map(|glob| (*glob).to_owned());
        let name = if finding.subject.is_empty() { criterion } else { &*finding.subject };
        for glob in lifting {
            used.entry(glob).or_default().push(name.to_owned());
        }
    }
    used.into_iter()
        .map(|(glob, lifted)| UsedWaiver { criterion_id: criterion.clone(), glob: glob.to_owned(), lifted })
        .collect()
}
