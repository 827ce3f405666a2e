//! Files of evidence that are written before their place in the packet is known.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest as _, Sha256};

use crate::contract::{ArtifactKind, Digest, Finding, Viewport};
use crate::support::error::{IoContext, Result};

/// The folder in which checks that run side by side write their evidence.
pub(crate) struct Staging {
    folder: PathBuf,
    count: AtomicUsize,
}

/// A file of evidence that is being written.
pub(crate) struct Draft {
    file_name: String,
    pub(crate) path: PathBuf,
    file: BufWriter<File>,
    hasher: Sha256,
    /// The first write that failed, which may have been made far from whoever knows this path.
    error: Option<io::ErrorKind>,
}

/// A file of evidence that has been written.
#[derive(Clone)]
pub(crate) struct EvidenceFile {
    /// The name that it is to have, after its number.
    pub(crate) file_name: String,
    pub(crate) path: PathBuf,
    pub(crate) kind: ArtifactKind,
    pub(crate) sha256: Digest,
    pub(crate) size: u64,
    pub(crate) viewport: Option<Viewport>,
}

impl Staging {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, count: AtomicUsize::new(0) }
    }

    pub(crate) fn begin(&self, file_name: &str) -> Result<Draft> {
        let path = self.folder.join(format!("unfinished-{}", self.count.fetch_add(1, Ordering::Relaxed)));
        let file = BufWriter::new(File::create(&path).cannot("create", &path)?);
        Ok(Draft { file_name: file_name.to_owned(), path, file, hasher: Sha256::new(), error: None })
    }

    /// Stores some bytes, of which there must be at least one.
    pub(crate) fn write(&self, file_name: &str, kind: ArtifactKind, bytes: impl AsRef<[u8]>) -> Result<EvidenceFile> {
        let mut draft = self.begin(file_name)?;
        draft.write_all(bytes.as_ref()).cannot("write", &draft.path)?;
        draft.finish(kind)
    }

    pub(crate) fn copy(&self, file_name: &str, kind: ArtifactKind, from: &Path) -> Result<EvidenceFile> {
        let mut draft = self.begin(file_name)?;
        let copied = File::open(from).and_then(|mut file| io::copy(&mut file, &mut draft));
        draft.expect_written()?;
        copied.cannot("copy", from)?;
        draft.finish(kind)
    }
}

impl Draft {
    /// Reports a failed write under this file's path, and not under that of whatever was being copied.
    pub(crate) fn expect_written(&self) -> Result<()> {
        self.error.map_or(Ok(()), Err).cannot("write", &self.path)
    }

    pub(crate) fn finish(mut self, kind: ArtifactKind) -> Result<EvidenceFile> {
        let size = self.file.flush().and_then(|()| self.file.get_ref().metadata()).cannot("write", &self.path)?.len();
        Ok(EvidenceFile {
            file_name: self.file_name,
            path: self.path,
            kind,
            sha256: self.hasher.into(),
            size,
            viewport: None,
        })
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes).inspect_err(|error| self.error = Some(error.kind()))?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().inspect_err(|error| self.error = Some(error.kind()))
    }
}

impl EvidenceFile {
    /// What findings call it until it has its id.
    pub(crate) fn key(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Finding {
    pub(crate) fn shown_by(self, capture: &EvidenceFile) -> Self {
        Self { evidence: Some(capture.key()), ..self }
    }
}
