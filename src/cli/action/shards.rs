//! The inputs `shard` and `join`. Each shard uploads its part as an artifact, and the joining job downloads them.
//!
//! A throw-away key is known only to the job that made it, so a part carries its own public key. The joining job can
//! trust that key because only the jobs of a workflow run can upload artifacts to it.

use std::fs;
use std::path::PathBuf;

use crosscheck::contract::Shard;
use crosscheck::{Error, ErrorKind, Outcome, Palette, PublicKey, Result};

use super::runner::{Conclusion, input, is_on, variable, wrong};
use crate::cli::evaluate::part_summary;
use crate::cli::report::save;

/// The file in a packet that holds the public key of its signer.
pub(super) const SIGNER_FILE: &str = "signer.pem";

/// Returns the shard that this job is to run, if it is one.
pub(super) fn requested() -> Result<Option<Shard>> {
    let Some(shard) = input("shard") else { return Ok(None) };
    if is_on("join")? {
        return Err(wrong("join", "left out of a job that has `shard`"));
    }
    shard.parse().map(Some).map_err(|rule| wrong("shard", format_args!("a share: {rule}")))
}

/// Puts the signer's key into the part, and names the part for the step that uploads it.
pub(super) fn conclusion_of(shard: Shard, part: &Outcome) -> Result<Conclusion> {
    save(&part.packet().join(SIGNER_FILE), &part.signer().to_pem())?;
    let outputs = vec![
        ("verdict", "PART".into()),
        ("exit-code", "0".into()),
        ("part", shard.to_string().replace('/', "-of-")),
        ("packet-path", part.packet().to_string_lossy().into()),
        ("signer", part.signer().to_string()),
    ];
    let summary = format!("## Crosscheck: shard {shard} is done\n\nThe job that joins the parts gives the verdict.\n");
    Ok(Conclusion { status: 0, outputs, log: part_summary(shard, part, Palette::Plain), summary })
}

/// Returns the folder of each part that `action.yml` has downloaded.
pub(super) fn parts_of_this_run() -> Result<Vec<PathBuf>> {
    let downloads = variable("PARTS_FOLDER").and_then(|folder| fs::read_dir(folder).ok());
    let mut parts: Vec<_> = downloads.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    if parts.is_empty() {
        let next_step = "Make this job wait for the shards with `needs`, and give it their `artifact-suffix`";
        return Err(Error::new(ErrorKind::Unaccepted, "no shard of this workflow run has uploaded a part", next_step));
    }
    parts.sort();
    Ok(parts)
}

pub(super) fn signers_of(parts: &[PathBuf]) -> Result<Vec<PublicKey>> {
    parts.iter().map(|part| PublicKey::read(&part.join(SIGNER_FILE))).collect()
}
