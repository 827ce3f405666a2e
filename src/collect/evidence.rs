//! Writing evidence into a packet, and describing it for the manifest.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::contract::{
    Artifact, ArtifactKind, ArtifactPath, Count, Digest, Id, Media, Origin, Review, ReviewStatus, Sharing, Target,
    Text, Tool, Viewport,
};
use crate::support::error::{ErrorKind, IoContext, Result};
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
    place: ArtifactPath,
    pub(super) path: PathBuf,
    file: File,
    hasher: Sha256,
}

/// An artifact that has been written.
pub(crate) struct Stored {
    pub(crate) id: Id,
    pub(crate) path: PathBuf,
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
        let mut log = self.begin(name, "txt")?;
        log.write_all(text.as_bytes()).cannot("write", &log.path)?;
        Ok(self.finish(log, kind)?.id)
    }

    /// Stores a PNG, which must not be empty.
    pub(crate) fn screenshot(&mut self, name: &str, png: &[u8], viewport: &Viewport) -> Result<Id> {
        let mut log = self.begin(name, "png")?;
        log.write_all(png).cannot("write", &log.path)?;
        let id = self.finish(log, ArtifactKind::Screenshot)?.id;
        self.latest().media.viewport = viewport.clone();
        Ok(id)
    }

    /// Stores a copy of a file, under a name like this one.
    pub(crate) fn copy(&mut self, file_name: &str, kind: ArtifactKind, from: &Path) -> Result<Stored> {
        if !from.metadata().cannot("read", from).map(|file| file.is_file() && file.len() > 0)? {
            return Err(ErrorKind::Input
                .because(format!("{} is empty, or is no regular file", from.display()), "Capture it again"));
        }
        let name = Id::resembling(file_name);
        let name = name.as_deref().unwrap_or("file");
        let (stem, ending) = name.rsplit_once('.').unwrap_or((name, "txt"));
        let mut log = self.begin(stem, ending)?;
        File::open(from).and_then(|mut file| io::copy(&mut file, &mut log)).cannot("copy", from)?;
        self.finish(log, kind)
    }

    /// The description of the artifact that was stored last.
    pub(crate) fn latest(&mut self) -> &mut Artifact {
        self.artifacts.last_mut().expect("one has just been stored")
    }

    /// Deletes the files that no artifact names, such as those of a step that was cut off.
    pub(crate) fn sweep(&self) -> Result<()> {
        let (folder, named) =
            (self.packet.join(FOLDER), self.artifacts.iter().map(|artifact| self.packet.join(&*artifact.path)));
        let named: HashSet<PathBuf> = named.collect();
        let files = fs::read_dir(&folder).cannot("list", &folder)?.flatten().map(|entry| entry.path());
        files.filter(|file| !named.contains(file)).try_for_each(|file| fs::remove_file(&file).cannot("remove", &file))
    }

    /// The number keeps names apart, and the files in the order in which they were made.
    pub(super) fn begin(&self, name: &str, ending: &str) -> Result<Log> {
        let id = Id::known(format!("{:02}-{name:.100}", self.artifacts.len() + 1));
        let place = ArtifactPath::known(format!("{FOLDER}/{id}.{ending:.16}"));
        let path = self.packet.join(&*place);
        let file = File::create_new(&path).cannot("create", &path)?;
        Ok(Log { id, place, path, file, hasher: Sha256::new() })
    }

    pub(super) fn finish(&mut self, Log { id, place, path, file, hasher }: Log, kind: ArtifactKind) -> Result<Stored> {
        let (sha256, size) = (Digest::from(hasher), file.metadata().cannot("read", &path)?.len());
        let count = |number| Count::new(number).expect("no artifact is empty");
        self.artifacts.push(Artifact {
            path: place,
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
        Ok(Stored { id, path })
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
