//! `enforce`: a result against the one in a committed file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::bundles::BUNDLE_FILE_MIB;
use crate::state::certificate::Certificate;
use crate::state::certificate::material::{MaterialStep, MaterialTruth};
use crate::state::certificate::wire::Version;
use crate::state::output::write;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::support::canonical::pretty;
use crate::support::durable::{folder_of, lock};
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

/// Compares with, or writes, the entry of the certificate's workflow. Other entries stay as they are.
pub fn enforce(
    file: &Path,
    mode: BaselineMode,
    certificate: &Certificate,
    host: &dyn Host,
) -> Result<Enforced, Refusal> {
    let folder = folder_of(file);
    // Two workflows' jobs may write one file at once.
    let hold = || std::fs::create_dir_all(folder).cannot("create", folder).and_then(|()| lock(folder, host));
    let turn = (mode == BaselineMode::Create || mode == BaselineMode::Accept && file.exists()).then(hold).transpose();
    let _lock = turn.map_err(|error| RefusalCode::OutputWriteFailed.after(&error))?;
    let read = file.symlink_metadata().ok().map(|_| Source::read(file, BUNDLE_FILE_MIB)?.json());
    let mut baseline: BaselineFile =
        read.transpose().map_err(|error| RefusalCode::EnforceUsage.after(&error))?.unwrap_or_default();

    let (workflow, current, name) = (certificate.workflow_id(), MaterialTruth::of(certificate), file.display());
    let outcome = match (mode, baseline.workflows.get(workflow)) {
        (BaselineMode::Compare, Some(accepted)) if *accepted == current => return Ok(Enforced::Match),
        (BaselineMode::Compare, Some(accepted)) => return Ok(Enforced::Drift(differences(accepted, &current))),
        (BaselineMode::Create, None) => Enforced::Established,
        (BaselineMode::Accept, Some(_)) => Enforced::Accepted,
        (BaselineMode::Create, Some(_)) => {
            return Err(
                RefusalCode::EnforceUsage.because(format!("{name} already has {workflow}. Use --accept-drift."))
            );
        }
        (_, None) => {
            let fault = format!("{name} has no entry for {workflow}. Run with --create-baseline, and commit the file.");
            return Err(RefusalCode::EnforceBaselineRequired.because(fault));
        }
    };
    baseline.workflows.insert(workflow.into(), current);
    write(file, pretty(&baseline)).map(|()| outcome)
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
    let steps =
        seqs.iter().map(|seq| format!("Step {seq} was {}; it is now {}", show(before.get(seq)), show(now.get(seq))));
    steps
        .chain(seqs.is_empty().then(|| "The steps are the same, but the run's verdict or reasons differ".into()))
        .collect()
}
