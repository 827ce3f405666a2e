//! A packet on disk: the manifest, the report, the receipt, its envelope and the evidence.

pub(crate) mod envelope;
mod evidence;
mod files;
mod signed;
pub(crate) mod store;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub(crate) use evidence::{image_size, read_artifacts};
pub(crate) use signed::{ReceiptFiles, Signed};

use crate::contract::{Attestation, CheckedManifest, Digest, Manifest, Receipt};
use crate::support::canonical;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;
use crate::support::input::{DOCUMENT_MIB, Source};
use crate::support::keys::SigningKey;
use crate::support::{durable, paths, trees};
pub(crate) use files::altered;
use files::{ENVELOPE, MANIFEST, PROGRESS, RECEIPT, REPORT, existing};

/// A packet that is being written. Unless it is sealed or left open, it is removed again.
pub(crate) struct NewPacket {
    folder: PathBuf,
    keep_on_drop: bool,
    /// The lock makes steps on an open packet take turns.
    _lock: Option<File>,
}

impl NewPacket {
    /// Refuses a folder that exists, or that lies in any of the named places.
    pub(crate) fn create(folder: &Path, outside: &[(&str, &Path)]) -> Result<Self> {
        let resolved = paths::resolve(folder)?;
        for (name, place) in outside {
            if resolved.starts_with(paths::resolve(place)?) {
                return Err(ErrorKind::Input.because(
                    format!("the output folder {} lies inside {name}", folder.display()),
                    "Pass --output with a folder outside it",
                ));
            }
        }
        resolved.parent().map_or(Ok(()), paths::create_private)?;
        match DirBuilder::new().mode(0o700).create(&resolved) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(ErrorKind::Input.because(
                format!("the output folder {} already exists", folder.display()),
                "Name a new one; a packet is never overwritten",
            )),
            made => made.cannot("create", folder).map(|()| Self { folder: resolved, keep_on_drop: false, _lock: None }),
        }
    }

    pub(crate) fn reopen(folder: &Path, host: &dyn Host) -> Result<Self> {
        Ok(Self { folder: paths::resolve(folder)?, keep_on_drop: true, _lock: Some(durable::lock(folder, host)?) })
    }

    pub(crate) fn leave_open(&mut self, progress: &str) -> Result<()> {
        let file = self.folder.join(PROGRESS);
        durable::replace(&file, progress.as_bytes()).cannot("write", file)?;
        self.keep_on_drop = true;
        Ok(())
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.write(MANIFEST, &canonical::pretty(manifest))
    }

    /// Signs the receipt and writes it last, which marks the packet complete.
    pub(crate) fn seal(
        mut self,
        report: &str,
        receipt: &Receipt,
        attestation: &Attestation,
        key: &SigningKey,
    ) -> Result<PathBuf> {
        let receipt = canonical::pretty(receipt);
        self.write(REPORT, report)?;
        self.write(ENVELOPE, &envelope::sign(Digest::of(&receipt), attestation, key))?;
        self.write(RECEIPT, &receipt)?;
        self.keep_on_drop = true;
        trees::remove(&self.folder.join(PROGRESS)).cannot("remove", self.folder.join(PROGRESS))?;
        Ok(self.folder.clone())
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, text).cannot("write", path)
    }
}

impl Drop for NewPacket {
    fn drop(&mut self) {
        if !self.keep_on_drop {
            let _ = trees::remove(&self.folder);
        }
    }
}

pub(crate) fn read_progress(folder: &Path) -> Result<Source> {
    let fault = match (folder.join(RECEIPT).exists(), folder.join(PROGRESS).is_file()) {
        (false, true) => return Source::read(&folder.join(PROGRESS), DOCUMENT_MIB),
        (true, _) => "has its verdict, and takes no more steps",
        (false, false) => "is no open packet",
    };
    Err(ErrorKind::Input.because(format!("{} {fault}", folder.display()), "Open a new one with `crosscheck start`"))
}

pub(crate) fn read_manifest(folder: &Path) -> Result<CheckedManifest> {
    CheckedManifest::parse(&Source::read(existing(&folder.join(MANIFEST))?, DOCUMENT_MIB)?)
}
