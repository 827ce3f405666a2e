//! Writing evidence into a packet, and describing it for the manifest.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::contract::{
    Artifact, ArtifactKind, ArtifactPath, Count, Digest, Id, Media, Origin, Review, ReviewStatus, Sharing, Target,
    Text, Tool, Viewport,
};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::paths;

const FOLDER: &str = "evidence";

/// The artifacts of one run.
pub(crate) struct Evidence<'a> {
    packet: PathBuf,
    target: Target,
    verifier: Id,
    host: &'a dyn Host,
    pub(crate) artifacts: Vec<Artifact>,
}

/// An artifact that is being written.
pub(super) struct Log {
    id: Id,
    pub(super) path: PathBuf,
    file: File,
    hasher: Sha256,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(packet: &Path, target: &Target, verifier: &Id, host: &'a dyn Host) -> Result<Self> {
        paths::create_private(&packet.join(FOLDER))?;
        Ok(Self {
            packet: packet.into(),
            target: target.clone(),
            verifier: verifier.clone(),
            host,
            artifacts: Vec::new(),
        })
    }

    /// Stores a text, which must not be empty.
    pub(crate) fn write(&mut self, name: &str, kind: ArtifactKind, text: &str) -> Result<Id> {
        let mut log = self.begin(name)?;
        log.write_all(text.as_bytes()).cannot("write", &log.path)?;
        self.finish(log, kind)
    }

    /// The number keeps names apart, and the files in the order in which they were made.
    pub(super) fn begin(&self, name: &str) -> Result<Log> {
        let id = Id::known(format!("{:02}-{name:.100}", self.artifacts.len() + 1));
        let path = self.packet.join(&*Self::path_of(&id));
        let file = File::create_new(&path).cannot("create", &path)?;
        Ok(Log { id, path, file, hasher: Sha256::new() })
    }

    pub(super) fn finish(&mut self, Log { id, path, file, hasher }: Log, kind: ArtifactKind) -> Result<Id> {
        let (sha256, size) = (Digest::from(hasher), file.metadata().cannot("read", path)?.len());
        let count = |number| Count::new(number).expect("no artifact is empty");
        self.artifacts.push(Artifact {
            path: Self::path_of(&id),
            id: id.clone(),
            sha256,
            size: count(size),
            kind,
            origin: Origin::Verifier,
            session_id: self.verifier.clone(),
            target_sha256: self.target.fingerprint(),
            captured_at: self.host.now().into(),
            tool: Tool { name: Text::known("crosscheck"), version: Text::known(env!("CARGO_PKG_VERSION")) },
            sharing: Sharing::LocalOnly,
            review: Review { status: ReviewStatus::Unreviewed, reviewer: Text::known("none"), sha256 },
            media: Media {
                url: self.target.locator.clone(),
                revision: self.target.revision.clone(),
                viewport: Viewport { width: count(1), height: count(1) },
                sequence_proven: false,
            },
        });
        Ok(id)
    }

    fn path_of(id: &Id) -> ArtifactPath {
        ArtifactPath::known(format!("{FOLDER}/{id}.txt"))
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
