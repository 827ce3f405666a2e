//! Where packets go by default: one folder a target, under the user's state folder.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::RECEIPT;
use crate::contract::{Digest, Id, Timestamp};
use crate::support::error::{ErrorKind, Result};
use crate::support::{keys, paths};

/// A new name that sorts after all earlier ones.
pub(crate) fn next(target: &Path, now: &Timestamp) -> Result<PathBuf> {
    Ok(folder_for(target)?.join(format!("{}-{}", now.sortable(), hex::encode(keys::random::<2>()))))
}

/// The target's complete packets, newest first.
pub(crate) fn of(target: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder_for(target)?).into_iter().flatten().flatten();
    let mut packets: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|packet| packet.join(RECEIPT).is_file()).collect();
    packets.sort_by(|one, other| other.cmp(one));
    Ok(packets)
}

pub(crate) fn newest(target: &Path) -> Result<PathBuf> {
    of(target)?.into_iter().next().ok_or_else(|| {
        ErrorKind::Input.because(
            format!("no packet is stored for {}", target.display()),
            "Name the packet's folder, or run `crosscheck evaluate` first",
        )
    })
}

/// The complete packets of every target.
pub(crate) fn all() -> Result<Vec<PathBuf>> {
    let packets = WalkDir::new(paths::state_folder()?.join("packets")).min_depth(2).max_depth(2).into_iter().flatten();
    Ok(packets.map(walkdir::DirEntry::into_path).filter(|packet| packet.join(RECEIPT).is_file()).collect())
}

fn folder_for(target: &Path) -> Result<PathBuf> {
    let name = Id::resembling(&target.file_name().unwrap_or_default().to_string_lossy());
    let place = Digest::of(target.as_os_str().as_encoded_bytes());
    Ok(paths::state_folder()?.join("packets").join(format!("{}-{place:.12}", name.as_deref().unwrap_or("target"))))
}
