//! The file that each run of the command leaves behind. It is a log entry, and is not signed.

use std::io::Write;
use std::path::Path;
use std::time::SystemTime;
use std::{env, fs, io, process};

use bstr::ByteSlice;
use serde_json::json;

use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::run::Truth;
use crate::state::stores::Database;
use crate::support::canonical::pretty;
use crate::support::digest::Digest;

/// What a run was given, as far as it got.
#[derive(Clone, Debug, Default)]
pub struct RunReceipt {
    is_of_enforce: bool,
    workflow: String,
    database: Option<&'static str>,
    events: Option<Digest>,
    registry: Option<Digest>,
}

impl RunReceipt {
    /// Where the command puts receipts, under the working folder.
    pub const FOLDER: &str = "artifacts/agentskeptic-receipts";

    /// A receipt of `enforce`. The default is one of a check.
    pub fn of_enforce() -> Self {
        Self { is_of_enforce: true, ..Self::default() }
    }

    pub(crate) fn note_workflow(&mut self, workflow: &str, database: Option<&str>) {
        self.workflow = workflow.into();
        self.database = database.and_then(|database| Database::at(database).kind_in_a_receipt());
    }

    /// Notes the events' digest. There are no bytes if the file could not be read.
    pub(crate) fn note_events(&mut self, file: &Path, bytes: Option<&[u8]>) {
        self.events = bytes.map(|bytes| digest(file, bytes));
    }

    pub(crate) fn note_registry(&mut self, file: &Path, bytes: Option<&[u8]>) {
        self.registry = bytes.map(|bytes| digest(file, bytes));
    }

    /// Writes a new file into the folder, which git is told to ignore.
    pub fn write(&self, folder: &Path, outcome: Result<Truth, RefusalCode>, exit: u8) -> Result<(), Refusal> {
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let file = folder.join(format!(
            "agentskeptic.verification-receipt.v1.{}_{}.json",
            now.replace(':', "-"),
            process::id()
        ));
        let document = json!({
            "$schema": "https://agentskeptic.com/schemas/verification-receipt-v1.schema.json",
            "receiptVersion": "1.0.0",
            "kind": if self.is_of_enforce { "enforce" } else { "verify" },
            "exitCode": exit,
            "outcome": if outcome.is_err() { "operational_abort" } else if exit == 0 { "success" } else { "failure" },
            "emittedAt": now,
            "pid": process::id(),
            "receiptPathRelative": file.to_string_lossy(),
            "verificationSummary": {
                "workflowStatus": outcome.ok().map(Truth::workflow_status),
                "operationalCode": outcome.err(),
                "enforceExitKind": null,
            },
            "inputIntegrity": {
                "workflowId": crate::state::values::prose::redact(&self.workflow),
                "dbKind": self.database.unwrap_or("none"),
                "eventsSha256": self.events,
                "registrySha256": self.registry,
                "npmTestScript": null,
                "verificationTruthExitPhase": null,
            },
            "runtime": {
                "platform": env::consts::OS,
                "arch": env::consts::ARCH,
                "nodeProcessVersion": concat!("crosscheck/", env!("CARGO_PKG_VERSION")),
            },
            "executionIdentityEmbedded": null,
            "executionIdentitySha256": null,
            "abortReason": null,
            "phaseTimingsMs": null,
        });
        save(folder, &file, &pretty(&document)).map_err(|error| {
            let fault = format!("cannot write the receipt into {}: {error}", folder.display());
            RefusalCode::ReceiptPersistFailed.because(format!("{fault}. Name a writable folder with --receipt-dir."))
        })
    }
}

fn save(folder: &Path, file: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // A folder that already holds someone's files is not ours to hide from git.
    if fs::read_dir(folder)?.flatten().all(|entry| entry.file_name().as_encoded_bytes().starts_with(b"agentskeptic.")) {
        fs::write(folder.join(".gitignore"), "*\n")?;
    }
    let mut draft =
        tempfile::Builder::new().prefix("agentskeptic.").make_in(folder, |path| fs::File::create_new(path))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}

/// Text formats are hashed with plain line ends, so that a checkout on Windows has the same digest.
fn digest(file: &Path, bytes: &[u8]) -> Digest {
    let is_text =
        file.extension().is_some_and(|ending| ["json", "ndjson", "yaml", "yml"].iter().any(|text| ending == *text));
    if !is_text || !bytes.contains(&b'\r') {
        return Digest::of(bytes);
    }
    Digest::of(bytes.replace("\r\n", "\n").replace("\r", "\n"))
}
