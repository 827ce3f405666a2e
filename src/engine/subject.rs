//! From the caller's flags to a target, its plan and its identity.

use std::path::{Path, PathBuf};

use crate::contract::{Digest, Target};
use crate::plan::{PLAN_FILE, Plan};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::host::Host;
use crate::support::input::{SETTINGS_MIB, Source};
use crate::support::text::shell_word;
use crate::target::{Location, Repository, Snapshot};

/// Which work is meant, and by which plan it is judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subject {
    /// The top of a git work tree, a folder or a file.
    pub target: PathBuf,
    /// The ref that the work will be merged into. The default is origin's default branch.
    pub base: Option<String>,
    /// A commit to check instead of the work tree.
    pub rev: Option<String>,
    /// The operator's own plan, instead of the base's.
    pub plan: Option<PathBuf>,
}

/// A subject whose target and plan have been found.
pub(super) struct Located {
    pub(super) location: Location,
    pub(super) plan: Plan,
}

/// A subject as it was at one moment.
pub(super) struct Observed {
    pub(super) snapshot: Snapshot,
    pub(super) target: Target,
}

impl Subject {
    /// The target at this path, with its default base and that base's plan.
    pub fn at(target: impl Into<PathBuf>) -> Self {
        Self { target: target.into(), base: None, rev: None, plan: None }
    }

    pub(super) fn locate(&self) -> Result<Located> {
        let location = Location::find(&self.target, self.base.as_deref(), self.rev.as_deref())?;
        let source = match (&self.plan, &location.repository) {
            (Some(file), _) => Some(Source::read(file, SETTINGS_MIB)?),
            (None, Some(repository)) => repository.file_at_tip(PLAN_FILE)?,
            (None, None) => None,
        };
        let plan = Plan::parse(&source.ok_or_else(|| self.no_plan(&location))?)?;
        Ok(Located { location, plan })
    }

    fn no_plan(&self, location: &Location) -> Error {
        let folder = if location.path.is_dir() { &self.target } else { self.target.parent().unwrap_or(&self.target) };
        let own = folder.join(PLAN_FILE);
        let own = own.strip_prefix(".").unwrap_or(&own);
        let flag = format!("--plan {}", shell_word(&own.to_string_lossy()));
        let first = if own.is_file() { format!("Read {}", own.display()) } else { "Write one".into() };
        let cause = match &location.repository {
            Some(Repository { base, .. }) => {
                format!("{} has no {PLAN_FILE}, and the work cannot supply its own plan", base.name)
            }
            None => format!("{} is not the top of a git work tree, so no base supplies a plan", self.target.display()),
        };
        let top = location.enclosing_work_tree().filter(|top| *top != location.path).map(Path::to_string_lossy);
        let whole = top.map(|top| format!(", or check the whole repository with --target {}", shell_word(&top)));
        ErrorKind::Input.because(cause, format!("{first} and pass {flag}{}", whole.unwrap_or_default()))
    }
}

impl Located {
    pub(super) fn observe(&self, host: &dyn Host) -> Result<Observed> {
        let Self { location, plan } = self;
        let snapshot = location.snapshot(host)?;
        let protected = location.repository.as_ref().map(|repository| repository.describe_at_tip(&plan.protect));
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
        Ok(Observed { snapshot, target })
    }
}
