//! Hashing the artifacts that a manifest names.

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use imagesize::ImageType;
use sha2::{Digest as _, Sha256};

use crate::contract::{Artifact, ArtifactKind};
use crate::gate::ArtifactReading;
use crate::support::beneath::{Found, Reader, Root};
use crate::support::error::Result;
use crate::support::host::Host;

pub(crate) fn read_artifacts(root: &Path, artifacts: &[Artifact], host: &dyn Host) -> Result<Vec<ArtifactReading>> {
    host.step("hashing the evidence");
    let readings = match Root::open(root) {
        Ok(root) => root.read_all(artifacts, host, |reader, artifact| {
            read(reader, artifact).unwrap_or(ArtifactReading::Unreadable)
        }),
        Err(_) => vec![ArtifactReading::Unreadable; artifacts.len()],
    };
    host.keep_going().map(|()| readings)
}

fn read(reader: &mut Reader<'_>, artifact: &Artifact) -> io::Result<ArtifactReading> {
    let Found::File(mut open) = reader.find((*artifact.path).as_ref())? else {
        return Ok(ArtifactReading::Unreadable);
    };
    let mut hasher = Sha256::new();
    let mut size = open.size;
    // A file of another size has already failed, however large it is.
    if size == artifact.size.get() {
        size = reader.stream(&mut open, |bytes| {
            hasher.update(bytes);
            Ok(())
        })?;
    }
    let is_image = artifact.kind == ArtifactKind::Screenshot && image_size(&open.file).is_some();
    Ok(ArtifactReading::File { sha256: hasher.into(), size, is_image })
}

/// The width and height of a whole image.
pub(crate) fn image_size(file: &File) -> Option<(u64, u64)> {
    let mut bytes = BufReader::new(file);
    bytes.rewind().ok()?;
    let format = imagesize::reader_type(&mut bytes).ok()?;
    let shape = format.reader_size(&mut bytes).ok()?;
    // A browser that died part-way leaves a header with no end.
    let mut last_chunk = *b"IEND";
    if format == ImageType::Png {
        file.read_exact_at(&mut last_chunk, file.metadata().ok()?.len().saturating_sub(8)).ok()?;
    }
    let size = (shape.width.try_into().ok()?, shape.height.try_into().ok()?);
    (size.0 > 0 && size.1 > 0 && last_chunk == *b"IEND").then_some(size)
}
