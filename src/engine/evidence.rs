//! Giving evidence its place in a packet, and describing it for the manifest.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::checks::CheckResult;
use crate::contract::{
    Artifact, ArtifactKind, ArtifactPath, Count, Findings, Id, Media, Origin, Review, ReviewStatus, Sharing, Target,
    Text, Tool, Viewport,
};
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;
use crate::support::{canonical, paths};
use crate::workspace::{EvidenceFile, Staging};

const FOLDER: &str = "evidence";

/// The artifacts of one evaluation.
pub(super) struct Evidence<'a> {
    packet: PathBuf,
    target: Target,
    verifier: Id,
    host: &'a dyn Host,
    pub(super) staging: Arc<Staging>,
    pub(super) artifacts: Vec<Artifact>,
    /// The id of each capture that has been added, since several checks may cite one.
    added: HashMap<String, Id>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(packet: &Path, target: &Target, verifier: &Id, host: &'a dyn Host) -> Result<Self> {
        paths::create_private(&packet.join(FOLDER))?;
        let (staging, artifacts, added) = (Staging::new(packet.join(FOLDER)).into(), Vec::new(), HashMap::new());
        Ok(Self {
            packet: packet.into(),
            target: target.clone(),
            verifier: verifier.clone(),
            host,
            staging,
            artifacts,
            added,
        })
    }

    /// The number keeps names apart, and the files in the order of the criteria.
    pub(super) fn add(&mut self, capture: &EvidenceFile) -> Result<Id> {
        if let Some(id) = self.added.get(&capture.key()) {
            return Ok(id.clone());
        }
        let EvidenceFile { file_name, kind, sha256, size, viewport, .. } = capture.clone();
        let (stem, ending) = file_name.rsplit_once('.').unwrap_or((&file_name, "txt"));
        let id = Id::known(format!("{:02}-{stem:.100}", self.artifacts.len() + 1));
        let path = ArtifactPath::known(format!("{FOLDER}/{id}.{ending:.16}"));
        fs::rename(&capture.path, self.packet.join(&*path)).cannot("write", self.packet.join(&*path))?;
        let count = |number| Count::new(number).expect("no artifact is empty");
        self.artifacts.push(Artifact {
            path,
            id: id.clone(),
            sha256,
            size: count(size),
            kind,
            origin: Origin::Verifier,
            session_id: self.verifier.clone(),
            target_sha256: self.target.fingerprint(),
            captured_at: self.host.now().into(),
            tool: Tool { name: Text::known(Findings::TOOL), version: Text::known(env!("CARGO_PKG_VERSION")) },
            sharing: Sharing::LocalOnly,
            review: Review { status: ReviewStatus::Unreviewed, reviewer: Text::known("none"), sha256 },
            media: Media {
                url: self.target.locator.clone(),
                revision: self.target.revision.clone(),
                viewport: viewport.unwrap_or(Viewport { width: count(1), height: count(1) }),
                sequence_proven: false,
            },
        });
        self.added.insert(capture.key(), id.clone());
        Ok(id)
    }

    /// Adds a check's files and its findings. Returns their ids, of which the last shows its gravest problem.
    pub(super) fn add_result(
        &mut self,
        criterion: &Id,
        CheckResult { findings, captures, .. }: &mut CheckResult,
    ) -> Result<Vec<Id>> {
        let mut ids = self.add_all(captures)?;
        for finding in &mut findings.findings {
            finding.evidence = finding.evidence.take().and_then(|key| self.added.get(&key)).map(Id::to_string);
        }
        if !findings.findings.is_empty() || findings.suite.is_some() {
            let name = format!("{criterion:.80}{}", Findings::FILE_ENDING);
            ids.insert(0, self.add(&self.staging.write(&name, ArtifactKind::Log, canonical::pretty(findings))?)?);
        }
        let telling = findings.open().next().and_then(|finding| finding.evidence.as_deref());
        ids.sort_by_key(|id| Some(&**id) == telling);
        Ok(ids)
    }

    pub(super) fn add_all(&mut self, captures: &[EvidenceFile]) -> Result<Vec<Id>> {
        let (mut ids, mut cited) = (Vec::new(), HashSet::new());
        for capture in captures.iter().filter(|capture| cited.insert(capture.key())) {
            ids.push(self.add(capture)?);
        }
        Ok(ids)
    }

    /// Stores a copy of a file, under a name like this one. Returns its description, for the caller to complete.
    pub(super) fn copy(&mut self, file_name: &str, kind: ArtifactKind, from: &Path) -> Result<&mut Artifact> {
        if !from.metadata().cannot("read", from).map(|file| file.is_file() && file.len() > 0)? {
            return Err(ErrorKind::Input
                .because(format!("{} is empty, or is no regular file", from.display()), "Capture it again"));
        }
        let name = Id::resembling(file_name);
        self.add(&self.staging.copy(name.as_deref().unwrap_or("file"), kind, from)?)?;
        Ok(self.artifacts.last_mut().expect("one has just been added"))
    }

    pub(super) fn path_of(&self, artifact: &Artifact) -> PathBuf {
        self.packet.join(&*artifact.path)
    }

    /// Deletes the files that no artifact names, such as those of a step that was cut off.
    pub(super) fn sweep(&self) -> Result<()> {
        let folder = self.packet.join(FOLDER);
        let named: HashSet<PathBuf> = self.artifacts.iter().map(|artifact| self.packet.join(&*artifact.path)).collect();
        let files = fs::read_dir(&folder).cannot("list", &folder)?.flatten().map(|entry| entry.path());
        files.filter(|file| !named.contains(file)).try_for_each(|file| fs::remove_file(&file).cannot("remove", &file))
    }
}
