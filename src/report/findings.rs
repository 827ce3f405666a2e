//! Reading each check's findings back from a packet's evidence.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::contract::{Artifact, CheckedManifest, Diff, Digest, Findings, Id};
use crate::plan::PROTECT;
use crate::support::beneath::Root;
use crate::support::input::DOCUMENT_MIB;

/// The findings of each criterion that has any. Records, and the packets of a harness, have none.
pub(crate) fn by_criterion(manifest: &CheckedManifest, evidence_root: &Path) -> HashMap<Id, Findings> {
    let of_a_criterion = manifest.by_criterion().filter_map(|(criterion, mut checks)| {
        let (_, cited) = checks.next()?;
        let mut cited = cited.iter().map(|&index| &manifest.artifacts[index]);
        let artifact = cited.find(|artifact| Findings::are_in(artifact))?;
        Some((criterion.id.clone(), read(artifact, evidence_root)?))
    });
    of_a_criterion.collect()
}

/// The change's diff, which the built-in check of protected paths stores.
pub(super) fn diff(manifest: &CheckedManifest, evidence_root: &Path) -> Option<Diff> {
    let (_, mut checks) = manifest.by_criterion().find(|(criterion, _)| *criterion.id == *PROTECT)?;
    let mut cited = checks.next()?.1.iter().map(|&index| &manifest.artifacts[index]);
    read(cited.find(|artifact| artifact.path.ends_with(Diff::FILE_NAME))?, evidence_root)
}

fn read<T: DeserializeOwned>(artifact: &Artifact, evidence_root: &Path) -> Option<T> {
    let open = Root::open_file(evidence_root, &artifact.path)?;
    let mut bytes = Vec::new();
    open.file.take(DOCUMENT_MIB << 20).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|_| Digest::of(&bytes) == artifact.sha256)
}
