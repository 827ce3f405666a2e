//! The files by which a harness that collects its own evidence describes a run.

use std::path::PathBuf;

use crate::contract::{CheckedManifest, Profile, Target, is_object_id};
use crate::gate::Readings;
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::input::{DOCUMENT_MIB, SETTINGS_MIB, Source};
use crate::{packet, snapshot};

/// What a harness hands to the gate.
#[derive(Clone, Debug)]
pub struct ManifestFiles {
    /// The manifest.
    pub manifest: PathBuf,
    /// The folder that artifacts' paths start from.
    pub evidence_root: PathBuf,
    /// The target, as the harness has just read it from the live system.
    pub current_target: PathBuf,
    /// The target's local folder. If it is a git checkout, it outranks `current_target`.
    pub target_root: PathBuf,
}

impl ManifestFiles {
    pub(super) fn manifest(&self) -> Result<CheckedManifest> {
        CheckedManifest::parse(&Source::read(&self.manifest, DOCUMENT_MIB)?)
    }

    pub(super) fn current_target(&self) -> Result<Target> {
        Ok(Source::read(&self.current_target, SETTINGS_MIB)?.exact_json()?.0)
    }

    pub(super) fn checkout_difference(&self, manifest: &CheckedManifest, host: &dyn Host) -> Result<Option<String>> {
        let Target { kind, revision, .. } = &manifest.target;
        if *kind != Profile::Code || !is_object_id(revision) {
            return Ok(None);
        }
        snapshot::checkout_difference(&self.target_root, revision, host)
    }

    pub(super) fn read(&self, manifest: &CheckedManifest, target: Target, host: &dyn Host) -> Result<Readings> {
        Ok(Readings {
            target,
            checkout_difference: self.checkout_difference(manifest, host)?,
            artifacts: packet::read_artifacts(&self.evidence_root, &manifest.artifacts, host)?,
        })
    }
}
