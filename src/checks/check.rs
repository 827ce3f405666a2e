//! What every kind of check is given, and what it gives back.

use std::time::Duration;

use crate::contract::{
    ArtifactKind, Criterion, CriterionRecord, Digest, Finding, Findings, Id, Profile, Shard, Target, Text,
};
use crate::gate::profile::accepted_kinds;
use crate::github::GitHub;
use crate::plan::PlannedCriterion;
use crate::snapshot::{Content, Location, ObjectId};
use crate::support::error::Result;
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::workspace::{EvidenceFile, Staging, Tree, Workspace};

/// A check shares nothing that it can change with another, and never sees a waiver.
pub(crate) trait Check: Sync {
    /// What it shows to hold, as the manifest states it.
    fn criterion(&self) -> Criterion;

    /// The digest of all that it could see. `None` for a check that is never reused.
    fn inputs(&self, _context: &Context<'_>) -> Result<Option<Digest>> {
        Ok(None)
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult>;

    /// Present if several machines can each do a share of it.
    fn splittable(&self) -> Option<&dyn Splittable> {
        None
    }

    /// Refuses if a pass no longer holds, although the target is as it was.
    fn check_again(&self, _record: &CriterionRecord, _work: Work<'_>, _host: &dyn Host) -> Result<()> {
        Ok(())
    }
}

pub(crate) trait Splittable {
    /// A shard's result never passes, because only `join` sees the files of every shard.
    fn run_share(&self, shard: Shard, context: &Context<'_>) -> Result<CheckResult>;

    fn join(&self, shares: Vec<Vec<EvidenceFile>>, context: &Context<'_>) -> Result<CheckResult>;
}

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub(crate) location: &'a Location,
    pub(crate) content: &'a Content,
}

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) work: Work<'a>,
    /// The files of the merge base.
    pub(crate) base: Option<&'a Content>,
    pub(crate) target: &'a Target,
    pub(crate) github: Option<&'a GitHub>,
    /// Present whenever a criterion has a command.
    pub(crate) workspace: Option<&'a Workspace<'a>>,
    pub(crate) staging: &'a Staging,
    pub(crate) assignment: &'a Assignment,
    /// The time for faults on the changed lines, in place of each criterion's.
    pub(crate) faults: Option<Duration>,
    pub(crate) host: &'a dyn Host,
}

/// What a handoff says of the task that the producer was given.
#[derive(Default)]
pub(crate) struct Assignment {
    pub(super) since: Option<ObjectId>,
    /// What was not committed at that time. A file that had been deleted has no bytes.
    pub(super) uncommitted_since: Vec<(std::ffi::OsString, Option<Vec<u8>>)>,
    /// The producer answers only for what it did since then, and not for what it found there.
    pub(super) excuses_what_was_handed: bool,
    pub(super) must_pass: Globs,
    /// Each file's path and bytes.
    pub(super) hidden_tests: Vec<(String, Vec<u8>)>,
}

#[derive(Default)]
pub(crate) struct CheckResult {
    pub(crate) findings: Findings,
    pub(crate) captures: Vec<EvidenceFile>,
    /// The digest of a file that it read, and that the target's revision may not cover.
    pub(crate) reading: Option<Digest>,
}

impl<'a> Context<'a> {
    pub(crate) fn workspace(&self) -> &'a Workspace<'a> {
        self.workspace.expect("the engine opens a workspace for any criterion with a command")
    }

    /// The work, as this criterion sees it.
    pub(super) fn tree(&self, criterion: &PlannedCriterion) -> Tree {
        Tree::seen_by(
            criterion,
            self.work.content,
            self.work.location.repository.as_ref().map(|repository| repository.commit),
        )
    }

    pub(super) fn write_log(&self, name: &str, kind: ArtifactKind, text: &str) -> Result<EvidenceFile> {
        self.staging.write(&format!("{name}.txt"), kind, text)
    }
}

impl CheckResult {
    pub(super) fn passed(summary: impl Into<String>) -> Self {
        Self { findings: Findings { summary: summary.into(), ..Findings::default() }, ..Self::default() }
    }

    pub(super) fn found(finding: Finding) -> Self {
        Self { findings: Findings { findings: vec![finding], ..Findings::default() }, ..Self::default() }
    }

    /// Adds the artifact that shows every finding so far.
    pub(super) fn shown_by(mut self, capture: EvidenceFile) -> Self {
        self.findings.findings.iter_mut().for_each(|finding| finding.evidence = Some(capture.key()));
        self.captures.push(capture);
        self
    }
}

impl PlannedCriterion {
    /// What the output of its check counts as.
    pub(super) fn evidence_kind(&self) -> ArtifactKind {
        accepted_kinds(self.profile())[0]
    }
}

pub(super) fn built_in(id: &str, description: &str) -> Criterion {
    Criterion {
        id: Id::known(id),
        description: Text::known(description),
        required: true,
        profile: Profile::Code,
        visual: false,
        sequence: false,
        viewports: Vec::new(),
    }
}
