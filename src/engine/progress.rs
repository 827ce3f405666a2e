//! What an open packet remembers between steps. It is signed, so that no record can be edited out.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::evaluation::Evaluation;
use crate::contract::{Artifact, Check, Digest, SandboxRecord, Session, Target};
use crate::packet::{self, NewPacket};
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::keys::SigningKey;
use crate::support::{canonical, durable, paths};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Progress {
    pub(super) evaluation: Evaluation,
    pub(super) target: Target,
    pub(super) session: Session,
    pub(super) checks: Vec<Check>,
    pub(super) artifacts: Vec<Artifact>,
    pub(super) sandbox: Option<SandboxRecord>,
    pub(super) assignment_sha256: Option<Digest>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Signed {
    progress: Box<RawValue>,
    signature: String,
}

impl Evaluation {
    /// The evaluation that [`start`](crate::start) left open in a packet. For a pull request, set
    /// `subject.github` again. Its signature is checked by the step that takes it up.
    pub fn open_in(packet: &Path) -> Result<Self> {
        Ok(Self { output: Some(packet.into()), is_open: true, ..Progress::read(packet, None)?.evaluation })
    }
}

impl Progress {
    pub(super) fn read(packet: &Path, key: Option<&SigningKey>) -> Result<Self> {
        let source = packet::read_progress(packet)?;
        let refuse = |fault: &str| {
            ErrorKind::Untrusted.because(
                format!("{} {fault}", source.name),
                "Use the key that `start` used, or open a new packet with `crosscheck start`",
            )
        };
        let Signed { progress, signature } = source.json().map_err(|_| refuse("is not as Crosscheck signed it"))?;
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        if key.is_some_and(|key| !key.public().signed(&message(progress.get()), &signature)) {
            return Err(refuse("was edited, or was signed by another key"));
        }
        let progress: Self = serde_json::from_str(progress.get()).map_err(|error| source.fault(error))?;
        let recorded = progress.counter().and_then(|file| std::fs::read_to_string(file).ok()?.parse().ok());
        if recorded.is_some_and(|count: usize| count > progress.checks.len()) {
            return Err(refuse("is an earlier copy, which lacks some records"));
        }
        Ok(progress)
    }

    pub(super) fn write(&self, packet: &mut NewPacket, key: &SigningKey) -> Result<()> {
        let text = serde_json::to_string_pretty(self).cannot("store the paths of", packet.folder())?;
        let signature = BASE64_STANDARD.encode(key.sign(&message(&text)));
        let progress = RawValue::from_string(text).expect("it has just been written as JSON");
        packet.leave_open(&canonical::pretty(&Signed { progress, signature }))?;
        // A verifier may be able to write nothing but the packet, and then has the signature alone.
        if let Some(file) = self.counter().filter(|file| paths::create_private(durable::folder_of(file)).is_ok()) {
            let _ = durable::replace(&file, self.checks.len().to_string().as_bytes());
        }
        Ok(())
    }

    /// The file outside the packet that says how many records it has had.
    fn counter(&self) -> Option<PathBuf> {
        let name = canonical::fingerprint(&(&self.session.verifier_id, &self.session.started_at, &self.target));
        Some(paths::state_folder().ok()?.join("records").join(format!("{name:.32}")))
    }
}

/// The prefix keeps this signature from standing for any other that the key makes.
fn message(progress: &str) -> Vec<u8> {
    format!("crosscheck open packet\n{progress}").into_bytes()
}
