//! `enforce`: a result against the one in a committed file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::state::bundles::BUNDLE_FILE_MIB;
use crate::state::certificate::Certificate;
use crate::state::certificate::material::{MaterialStep, MaterialTruth};
use crate::state::certificate::wire::Version;
use crate::state::output::write_failed;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::run::Truth;
use crate::support::canonical::pretty;
use crate::support::durable::{self, folder_of, lock};
use crate::support::error::IoContext;
use crate::support::host::Host;
use crate::support::input::Source;

/// The accepted result of each workflow.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct BaselineFile {
    schema_version: Version<1>,
    workflows: BTreeMap<String, MaterialTruth>,
}

/// What to do with a workflow's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaselineMode {
    /// Set the result against it.
    Compare,
    /// Make it. There must be none.
    Create,
    /// Replace it. There must be one.
    Accept,
}

/// How a result stands against the baseline. None of these says that the result is trusted.
#[derive(Debug, PartialEq, Eq)]
pub enum Enforced {
    /// It is the accepted one.
    Match,
    /// It differs, in these ways.
    Drift(Vec<String>),
    /// It is the workflow's first entry.
    Established,
    /// It replaced the entry.
    Accepted,
}

/// A comparison with the baseline whose new entry, if it has one, is ready but not yet in the file.
#[must_use]
pub struct PendingBaseline {
    outcome: Enforced,
    file: PathBuf,
    draft: Option<NamedTempFile>,
    _lock: Option<File>,
}

/// Compares with, or writes, the entry of the certificate's workflow. Other entries stay as they are.
pub fn enforce(
    file: &Path,
    mode: BaselineMode,
    certificate: &Certificate,
    host: &dyn Host,
) -> Result<Enforced, Refusal> {
    PendingBaseline::new(file, mode, certificate, host)?.commit()
}

impl PendingBaseline {
    /// Does all of [`enforce`] but the last step, so that a caller that fails afterwards leaves the file as it was.
    pub fn new(file: &Path, mode: BaselineMode, certificate: &Certificate, host: &dyn Host) -> Result<Self, Refusal> {
        let folder = folder_of(file);
        // Two workflows' jobs may write one file at once.
        let take_the_lock =
            || std::fs::create_dir_all(folder).cannot("create", folder).and_then(|()| lock(folder, host));
        let will_write = mode == BaselineMode::Create || (mode == BaselineMode::Accept && file.exists());
        let lock = will_write.then(take_the_lock).transpose().or_refuse(RefusalCode::OutputWriteFailed)?;
        let read = file.symlink_metadata().ok().map(|_| Source::read(file, BUNDLE_FILE_MIB)?.json());
        let mut baseline: BaselineFile = read.transpose().or_refuse(RefusalCode::EnforceUsage)?.unwrap_or_default();

        let workflow = certificate.workflow_id();
        let current = MaterialTruth::of(certificate);
        let name = file.display();
        let pending = |outcome, draft| Self { outcome, file: file.into(), draft, _lock: lock };
        let outcome = match (mode, baseline.workflows.get(workflow)) {
            (BaselineMode::Compare, Some(accepted)) if *accepted == current => {
                return Ok(pending(Enforced::Match, None));
            }
            (BaselineMode::Compare, Some(accepted)) => {
                return Ok(pending(Enforced::Drift(differences(accepted, &current)), None));
            }
            (BaselineMode::Create, None) => Enforced::Established,
            (BaselineMode::Accept, Some(_)) if certificate.truth() == Truth::Unknown => {
                let next = certificate.next_action().unwrap_or_default();
                let fault = format!("This run is unknown, so it does not replace the entry in {name}. {next}");
                return Err(RefusalCode::EnforceUsage.because(fault));
            }
            (BaselineMode::Accept, Some(_)) => Enforced::Accepted,
            (BaselineMode::Create, Some(_)) => {
                return Err(
                    RefusalCode::EnforceUsage.because(format!("{name} already has {workflow}. Use --accept-drift."))
                );
            }
            (_, None) => {
                let fault =
                    format!("{name} has no entry for {workflow}. Run with --create-baseline, and commit the file.");
                return Err(RefusalCode::EnforceBaselineRequired.because(fault));
            }
        };
        baseline.workflows.insert(workflow.into(), current);
        let text = pretty(&baseline);
        let draft = durable::shared_temp_file(file, |out| out.write_all(text.as_bytes()));
        Ok(pending(outcome, Some(draft.map_err(|error| write_failed(file, &error))?)))
    }

    /// How the result stands against the baseline.
    pub fn outcome(&self) -> &Enforced {
        &self.outcome
    }

    /// Puts the new entry into the file.
    pub fn commit(self) -> Result<Enforced, Refusal> {
        if let Some(draft) = self.draft {
            durable::persist(&self.file, draft).map_err(|error| write_failed(&self.file, &error))?;
        }
        Ok(self.outcome)
    }
}

fn differences(accepted: &MaterialTruth, current: &MaterialTruth) -> Vec<String> {
    let [before, now] =
        [accepted, current].map(|truth| truth.steps.iter().map(|step| (step.seq, step)).collect::<BTreeMap<_, _>>());
    let show = |step: Option<&&MaterialStep>| {
        step.map_or("not there".into(), |step| {
            format!("{} ({}): {}: {}", step.tool_id, step.declared_action, step.expected_outcome, step.observed_outcome)
        })
    };
    let seqs: BTreeSet<_> = before.keys().chain(now.keys()).filter(|seq| before.get(seq) != now.get(seq)).collect();
    if seqs.is_empty() {
        return vec!["The steps are the same, but the run's verdict or reasons differ".into()];
    }
    let describe = |seq| format!("Step {seq} was {}; it is now {}", show(before.get(seq)), show(now.get(seq)));
    seqs.into_iter().map(describe).collect()
}
