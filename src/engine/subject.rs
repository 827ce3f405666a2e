//! From the caller's flags to a target, its plan and its identity.

use std::path::{Path, PathBuf};

use crate::checks::{self, Work};
use crate::contract::{Digest, PlanRun, PullRequestRecord, Target};
use crate::ecosystem;
use crate::github::{GitHub, Thread};
use crate::plan::{PLAN_FILE, Plan, PlannedCriterion};
use crate::snapshot::{Location, PullRequest, Repository, Snapshot, identify_pull_request};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::host::Host;
use crate::support::input::{SETTINGS_MIB, Source};
use crate::support::text::shell_word;
use crate::workspace::Tree;

/// Which work is meant, and by which plan it is judged.
#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub struct Subject {
    /// The top of a git work tree, a folder, a file or an http(s) URL.
    pub target: PathBuf,
    /// The ref that the work will be merged into. The default is origin's default branch.
    pub base: Option<String>,
    /// A commit to check instead of the work tree.
    pub rev: Option<String>,
    /// A pull request to check instead: its address, or its number in the target's repository.
    pub pull_request: Option<String>,
    /// The operator's own plan, instead of the base's.
    pub plan: Option<PathBuf>,
    /// The server on which pull requests and check runs are read.
    #[serde(skip)]
    pub github: Option<GitHub>,
}

/// A subject whose target and plan have been found.
pub(super) struct LocatedSubject {
    pub(super) location: Location,
    pub(super) plan: Plan,
}

/// A subject as it was at one moment.
pub(super) struct ObservedTarget {
    pub(super) snapshot: Snapshot,
    pub(super) target: Target,
}

impl Subject {
    /// The target at this path, with its default base and that base's plan.
    pub fn at(target: impl Into<PathBuf>) -> Self {
        Self { target: target.into(), base: None, rev: None, pull_request: None, plan: None, github: None }
    }

    /// What tells this subject's packets from those of others.
    pub(super) fn name(&self) -> Result<PathBuf> {
        match self.thread()? {
            Some((github, Thread { repo, number, .. })) => {
                Ok(format!("{}/{repo}#{number}", github.server.web()).to_lowercase().into())
            }
            None => Location::name(&self.target),
        }
    }

    fn thread(&self) -> Result<Option<(&GitHub, Thread)>> {
        let refuse = |cause, next_step| Err(ErrorKind::Input.because(cause, next_step));
        match (&self.pull_request, &self.github) {
            (None, _) => Ok(None),
            _ if self.base.is_some() || self.rev.is_some() => {
                refuse("a pull request has its own head and base", "Leave out --base and --rev")
            }
            (Some(_), None) => refuse("a pull request needs a GitHub client", "Set `Subject::github`"),
            (Some(given), Some(github)) => Ok(Some((github, identify_pull_request(github, given, &self.target)?))),
        }
    }

    pub(super) fn locate(&self, host: &dyn Host) -> Result<LocatedSubject> {
        self.with_plan(self.find(host)?)
    }

    pub(super) fn find(&self, host: &dyn Host) -> Result<Location> {
        match self.thread()? {
            Some((github, thread)) => Location::of_pull_request(PullRequest::read(github, thread, host)?, host),
            None => Location::find(&self.target, self.base.as_deref(), self.rev.as_deref()),
        }
    }

    pub(super) fn with_plan(&self, location: Location) -> Result<LocatedSubject> {
        let source = match (&self.plan, &location.repository) {
            (Some(file), _) => Some(Source::read(file, SETTINGS_MIB)?),
            (None, Some(repository)) => repository.file_at_tip(PLAN_FILE)?,
            (None, None) => None,
        };
        let plan = match (source, &location.repository) {
            (Some(source), _) => Some(Plan::parse(&source)?),
            (None, Some(repository)) => infer_plan(repository)?,
            (None, None) => None,
        };
        let plan = plan.ok_or_else(|| self.no_plan(&location))?;
        Ok(LocatedSubject { location, plan })
    }

    fn no_plan(&self, location: &Location) -> Error {
        let folder = if self.target.is_file() {
            self.target.parent()
        } else {
            location.url().is_none().then_some(&*self.target)
        };
        let own = folder.unwrap_or(Path::new(".")).join(PLAN_FILE);
        let own = own.strip_prefix(".").unwrap_or(&own);
        let flag = format!("--plan {}", shell_word(&own.to_string_lossy()));
        let first =
            if own.is_file() { format!("Read {}", own.display()) } else { "Write one with `crosscheck init`,".into() };
        let cause = match &location.repository {
            Some(Repository { base, .. }) => {
                format!(
                    "{} has no {PLAN_FILE} and no project that Crosscheck knows, and the work cannot supply its own plan",
                    base.name
                )
            }
            None => format!("{} is not the top of a git work tree, so no base supplies a plan", self.target.display()),
        };
        let top = Location::top_around(&location.path).ok().filter(|top| *top != location.path);
        let whole = top
            .map(|top| format!(", or check the whole repository with --target {}", shell_word(&top.to_string_lossy())));
        ErrorKind::Input.because(cause, format!("{first} and pass {flag}{}", whole.unwrap_or_default()))
    }
}

/// The suites that `init` would find at the base's tip. It depends on those files alone, so validation finds the same.
fn infer_plan(repository: &Repository) -> Result<Option<Plan>> {
    let mut draft = ecosystem::first_plan(&Tree::at_tip(repository)?);
    // Only a trial shows whether a linter can work.
    draft.criteria.retain(|(_, recipe)| !recipe.is_advisory());
    if draft.criteria.is_empty() {
        return Ok(None);
    }
    let source = Source { name: format!("the plan inferred from {}", repository.base.name), text: draft.render() };
    let mut plan = Plan::parse(&source)?;
    plan.inferred = Some(source.text);
    Ok(Some(plan))
}

impl LocatedSubject {
    pub(super) fn pull_request_record(&self) -> Option<PullRequestRecord> {
        let PullRequest { thread, position, .. } = self.location.pull_request()?;
        Some(PullRequestRecord { number: thread.number, base_branch: position.base_branch.clone() })
    }

    /// How the base has moved from under a run, in the ways that a target's identity leaves out.
    pub(super) fn base_fault(&self, run: &PlanRun, passed: bool) -> Option<Error> {
        let repository = self.location.repository.as_ref()?;
        let (base, tip) = (&repository.base.name, repository.base.tip);
        if let Some((was, is)) = run.pull_request.as_ref().zip(self.pull_request_record())
            && was.base_branch != is.base_branch
        {
            let cause = format!("the pull request was checked against {}, and now goes into {base}", was.base_branch);
            return Some(ErrorKind::Stale.because(cause, "Evaluate it again"));
        }
        (passed && self.plan.up_to_date && !repository.contains_tip()).then(|| {
            let cause = format!("{base} has moved on to {tip:.12}, and the plan says `up_to_date = true`");
            ErrorKind::Stale.because(cause, format!("Merge or rebase onto {base}, then evaluate again"))
        })
    }

    /// Repeats the required checks whose passes can lapse while the target stays as it was.
    pub(super) fn check_again(
        &self,
        criteria: &[PlannedCriterion],
        run: &PlanRun,
        now: &ObservedTarget,
        host: &dyn Host,
    ) -> Result<()> {
        let work = Work { location: &self.location, content: &now.snapshot.content };
        let required = criteria.iter().filter(|criterion| criterion.required());
        let mut checked = required.filter_map(|criterion| {
            checks::of(criterion).zip(run.criteria.iter().find(|record| record.id == criterion.id))
        });
        checked.try_for_each(|(check, record)| check.check_again(record, work, host))
    }

    pub(super) fn observe(&self, host: &dyn Host) -> Result<ObservedTarget> {
        let Self { location, plan } = self;
        let snapshot = location.snapshot(host)?;
        let protected =
            location.repository.as_ref().map(|repository| repository.describe_at_tip(&plan.configuration()));
        let target = Target {
            kind: plan.kind,
            locator: location.locator(),
            revision: snapshot.revision.clone(),
            base: location.base(),
            environment: plan.environment.clone(),
            configuration_sha256: Digest::of(format!(
                "{}\n{}",
                plan.sha256,
                protected.transpose()?.unwrap_or_default()
            )),
        };
        Ok(ObservedTarget { snapshot, target })
    }
}
