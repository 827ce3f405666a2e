//! `loop`: a result against this user's previous run of the same workflow.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::contract::Timestamp;
use crate::state::bundles::BUNDLE_FILE_MIB;
use crate::state::certificate::report;
use crate::state::check::Checked;
use crate::state::output::write;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::support::canonical::{fingerprint, pretty};
use crate::support::host::Host;
use crate::support::input::Source;
use crate::support::paths::{create_private, resolve};

const ENDING: &str = ".run.json";

/// A folder of earlier runs.
#[derive(Clone, Debug)]
pub struct History {
    folder: PathBuf,
    kept: NonZeroUsize,
}

/// A run that was stored.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Remembered {
    /// What has changed, or `None` if there is no earlier run of this workflow and registry.
    pub movement: Option<Movement>,
    /// When it was stored.
    pub time: Timestamp,
    /// Where.
    pub file: PathBuf,
}

/// How many steps changed sides. A step is its tool and what it points at, whatever values it claims.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Movement {
    /// Unverified now, and not before.
    pub introduced: usize,
    /// Unverified before, and verified now.
    pub resolved: usize,
    /// Unverified in both.
    pub recurring: usize,
}

#[derive(Deserialize, Serialize)]
struct StoredRun {
    report: String,
    /// Whether each step, by its fingerprint, is verified.
    steps: BTreeMap<String, bool>,
}

impl History {
    /// The newest `kept` runs under `~/.crosscheck/runs`.
    pub fn of_this_user(kept: NonZeroUsize) -> Result<Self, Refusal> {
        let home = std::env::home_dir()
            .ok_or_else(|| RefusalCode::CliUsage.because("This user has no home folder. Set HOME."))?;
        Ok(Self { folder: home.join(".crosscheck/runs"), kept })
    }

    /// Stores the run, and sets it against the last one with the same workflow and registry.
    pub fn add(&self, checked: &Checked, registry: &Path, host: &dyn Host) -> Result<Remembered, Refusal> {
        let registry = create_private(&self.folder).and_then(|()| resolve(registry));
        let registry = registry.or_refuse(RefusalCode::OutputWriteFailed)?;
        let ending = format!("-{:.16}{ENDING}", fingerprint(&(&checked.run.workflow, registry.to_string_lossy())));
        let mut current = StoredRun { report: report::of(&checked.run), steps: BTreeMap::new() };
        for step in &checked.run.steps {
            let targets: Vec<_> = step.parts.iter().map(|part| part.claim.target()).collect();
            let name = format!("{:.32}", fingerprint(&(&step.tool, targets)));
            *current.steps.entry(name).or_insert(true) &= step.reason.is_none();
        }

        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.flat_map(|entry| entry.file_name().into_string()).filter(|name| name.ends_with(ENDING)).collect();
        names.sort();
        let previous = names.iter().rfind(|name| name.ends_with(&ending));
        let previous =
            previous.and_then(|name| Source::read(&self.folder.join(name), BUNDLE_FILE_MIB).ok()?.json().ok());

        let time = Timestamp::from(host.now());
        let file = self.folder.join(time.sortable() + &ending);
        write(&file, pretty(&current))?;
        for name in names.iter().rev().skip(self.kept.get() - 1) {
            let _ = fs::remove_file(self.folder.join(name));
        }
        Ok(Remembered { movement: previous.map(|previous| Movement::between(&previous, &current)), time, file })
    }
}

impl Movement {
    fn between(before: &StoredRun, now: &StoredRun) -> Self {
        let mut movement = Self::default();
        for (step, is_verified) in &now.steps {
            match (before.steps.get(step), is_verified) {
                (Some(false), true) => movement.resolved += 1,
                (Some(false), false) => movement.recurring += 1,
                (_, false) => movement.introduced += 1,
                (_, true) => {}
            }
        }
        movement
    }
}

impl Display for Movement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { introduced, resolved, recurring } = self;
        let class = match (introduced, resolved) {
            (0, 0) => "unchanged",
            (_, 0) => "worsening",
            (0, _) => "improving",
            _ => "mixed",
        };
        write!(out, "classification={class}; introduced={introduced}; resolved={resolved}; recurring={recurring}")
    }
}
