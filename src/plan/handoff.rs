//! What the owner gives a verifier for one piece of work.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::criterion::{self, PlannedCriterion};
use crate::contract::{Destination, DestinationKind, Id, Target, Text, first_repeat};
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::input::{SETTINGS_MIB, Source};

/// What the owner gives a verifier for one piece of work. It can add to the plan, never take away.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Handoff {
    /// Names this piece of work. The default comes from the branch.
    pub packet_id: Option<Id>,
    /// What the person asked for.
    pub intent: Option<Text>,
    /// Who made the work. An evaluation needs it.
    pub producer: Option<Id>,
    /// Who checks it. The default is the enclosing agent execution, else a new id.
    pub verifier: Option<Id>,
    /// The verifier shares the producer's context, which blocks the run.
    pub inherited_context: bool,
    /// The verifier owns writes to the target, which blocks the run.
    pub target_write_owned: bool,
    /// The full revision that the target must have.
    pub revision: Option<Text>,
    /// The full id of the merge base that the target must have.
    pub base: Option<Text>,
    /// The ids of criteria whose checks are run again, whatever could be reused.
    pub affected: Vec<Id>,
    /// Earlier results, relative to this file. A trusted packet is offered for reuse, and anything
    /// else is kept as a lead.
    pub receipts: Vec<PathBuf>,
    /// Globs over paths, tests and criterion ids, which lift what is blocked until waived.
    pub waive: Vec<String>,
    /// The commit that the producer started from. Its tests judge the work as the base's do.
    pub since: Option<String>,
    /// Globs over tests. Each must match a test, and all of those must pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub must_pass: Vec<String>,
    /// A folder of tests outside the target, relative to this file, which is laid over the copy for a run of its own.
    pub hidden_tests: Option<PathBuf>,
    /// What a reader should know that no criterion covers.
    pub risks: Vec<Text>,
    /// Where the result may be published.
    #[serde(rename = "destination", skip_serializing_if = "Vec::is_empty")]
    pub destinations: Vec<Destination>,
    /// Criteria beyond the plan's.
    #[serde(rename = "criterion", skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<PlannedCriterion>,
}

impl Handoff {
    /// Reads a TOML or JSON file.
    pub fn read(file: &Path) -> Result<Self> {
        let source = Source::read(file, SETTINGS_MIB)?;
        // No TOML document starts with a brace.
        let is_json =
            file.extension().is_some_and(|ending| ending == "json") || source.text.trim_start().starts_with('{');
        let mut handoff: Self = if is_json { source.json() } else { source.toml() }?;
        handoff.check().map_err(|fault| source.fault(fault))?;
        for path in handoff.receipts.iter_mut().chain(&mut handoff.hidden_tests) {
            *path = file.with_file_name(&*path);
        }
        Ok(handoff)
    }

    /// The text of a file that [`read`](Self::read) takes.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self)
            .map_err(|error| ErrorKind::Input.because(format!("the handoff is not text: {error}"), "Rename that file"))
    }

    /// Names the producer and the verifier, unless the handoff names others.
    pub fn name(&mut self, producer: Option<Id>, verifier: Option<Id>) -> Result<()> {
        fill_role("producer", &mut self.producer, producer)?;
        fill_role("verifier", &mut self.verifier, verifier)
    }

    /// Authorizes publishing to `worker` (the producer's thread), or to a pull request or issue.
    pub fn publish_to(&mut self, place: &str) -> Result<()> {
        let unknown = || {
            ErrorKind::Input.because(
                format!("--publish-to {place} is no place to publish to"),
                "Give `worker`, or the address of a pull request or issue",
            )
        };
        let mut parts = place.trim_end_matches('/').rsplit('/');
        let (id, kind, locator) = match (parts.next(), parts.next()) {
            (Some("worker"), None) => ("worker".to_owned(), DestinationKind::WorkerThread, &**self.named_producer()?),
            (Some(number), Some("pull" | "pulls")) => (format!("pr-{number}"), DestinationKind::GithubPr, place),
            (Some(number), Some("issues")) => (format!("issue-{number}"), DestinationKind::GithubIssue, place),
            _ => return Err(unknown()),
        };
        // The same number can stand in two repositories.
        let taken = |id: &String| self.destinations.iter().any(|known| *known.id == **id && *known.locator != *locator);
        let id = if taken(&id) { format!("{id}-{}", self.destinations.len() + 1) } else { id };
        let id = id.parse().map_err(|_| unknown())?;
        let locator = Text::known(locator.trim_end_matches('/'));
        self.destinations.retain(|known| (known.kind, &known.locator) != (kind, &locator));
        self.destinations.push(Destination { id, kind, locator, authorized: true });
        Ok(())
    }

    pub(crate) fn named_producer(&self) -> Result<&Id> {
        self.producer.as_ref().ok_or_else(|| {
            ErrorKind::Input.because(
                "nobody is named as the producer of this work",
                "Pass --producer ID, or set `producer` in the handoff",
            )
        })
    }

    pub(crate) fn waivers(&self) -> Result<Globs> {
        let waivers = Globs::try_from(self.waive.clone());
        waivers.map_err(|error| ErrorKind::Input.because(format!("a waiver is invalid: {error}"), "Correct the glob"))
    }

    /// The plan's criteria, then this handoff's.
    pub(crate) fn all_criteria(&self, planned: &[PlannedCriterion]) -> Result<Vec<PlannedCriterion>> {
        let all: Vec<_> = planned.iter().chain(&self.criteria).cloned().collect();
        if let Some(index) = first_repeat(all.iter().map(|criterion| &criterion.id)) {
            return Err(ErrorKind::Input.because(
                format!("the handoff redefines the plan's criterion `{}`", all[index].id),
                "Remove it from the handoff, or give it an id of its own",
            ));
        }
        if let Some(id) = self.affected.iter().find(|id| all.iter().all(|criterion| criterion.id != **id)) {
            return Err(ErrorKind::Input
                .because(format!("the handoff's `affected` names `{id}`, which is no criterion"), "Correct the id"));
        }
        if !all.iter().any(PlannedCriterion::required) {
            return Err(ErrorKind::Input.because(
                "the plan has no required criterion, so a PASS would prove nothing",
                "Add a [[criterion]] with an `id` and a `run` command",
            ));
        }
        Ok(all)
    }

    /// Refuses a target other than the one that was handed over.
    pub(crate) fn expect_target(&self, target: &Target) -> Result<()> {
        let fields = [("revision", &self.revision, &target.revision), ("base", &self.base, &target.base)];
        for (field, named, found) in fields {
            if let Some(named) = named.as_ref().filter(|named| !named.eq_ignore_ascii_case(found)) {
                return Err(ErrorKind::Stale.because(
                    format!("the handoff names the {field} {named}, but the target's is {found}"),
                    format!("Check out the work that was handed over, or put the full {field} in a new handoff"),
                ));
            }
        }
        Ok(())
    }

    /// Finds the faults that would otherwise show only after every check has run.
    pub(crate) fn check(&self) -> Result<(), String> {
        criterion::check_all(&self.criteria)?;
        Globs::try_from(self.must_pass.clone()).map_err(|error| format!("`must_pass`: {error}"))?;
        let places = &self.destinations;
        let repeat = first_repeat(places.iter().map(|place| &place.id))
            .or_else(|| first_repeat(places.iter().map(|place| (place.kind, &place.locator))));
        repeat.map_or(Ok(()), |index| Err(format!("destination `{}` is given twice", places[index].id)))
    }
}

/// Gives a role the id from a flag, unless the handoff names someone else for it.
fn fill_role(role: &str, named: &mut Option<Id>, given: Option<Id>) -> Result<()> {
    match (named.as_ref(), given) {
        (Some(named), Some(given)) if *named != given => {
            let cause = format!("the handoff names the {role} {named}, but --{role} names {given}");
            return Err(ErrorKind::Input.because(cause, format!("Name one {role}")));
        }
        (Some(_), _) => {}
        (None, given) => *named = given,
    }
    Ok(())
}
