//! The run bundle: the events, each step's status, and a record of their digests.

use std::path::Path;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::files::{BUNDLE_FILE_MIB, OWN_FILE, Producer, write_or_remove};
use super::signature::{AGAIN, Signature, with_plain_line_ends};
use crate::contract::{Text, Timestamp};
use crate::state::check::Checked;
use crate::state::codes::Reason;
use crate::state::output::{begins_with_mark, refuse_foreign};
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::run::step::Step;
use crate::state::values::prose::{sanitize, sanitized_text};
use crate::support::canonical::pretty;
use crate::support::digest::Digest;
use crate::support::host::Host;
use crate::support::input::{SETTINGS_MIB, Source, read_bytes};
use crate::support::keys::{PublicKey, SigningKey};
use crate::support::paths::resolve;

const RECORD: &str = "agent-run.json";
const EVENTS: &str = "events.ndjson";
const RESULT: &str = "workflow-result.json";
const SIGNATURE: &str = "workflow-result.sig.json";

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Record {
    schema_version: u8,
    run_id: Text,
    workflow_id: Text,
    producer: Producer,
    verified_at: Timestamp,
    artifacts: Artifacts,
    #[serde(rename = "customerId", skip_serializing)]
    _customer: Option<String>,
    #[serde(rename = "capturedAt", skip_serializing)]
    _captured: Option<Timestamp>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Artifacts {
    events: Artifact,
    workflow_result: Artifact,
    #[serde(skip_serializing_if = "Option::is_none")]
    workflow_result_signature: Option<Artifact>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Artifact {
    relative_path: String,
    sha256: Digest,
    byte_length: usize,
}

/// What a signed result says of the record, which is not signed itself.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Binding {
    workflow_id: Text,
    events_sha256: Option<Digest>,
}

impl Artifact {
    fn of(name: &str, bytes: &[u8]) -> Self {
        let content = if name == SIGNATURE { bytes.into() } else { with_plain_line_ends(bytes) };
        Self { relative_path: name.into(), sha256: Digest::of(&content), byte_length: content.len() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkflowResult<'a> {
    workflow_id: &'a Text,
    status: &'a str,
    #[serde(serialize_with = "serialize_steps")]
    steps: &'a [Step],
    events_sha256: Digest,
}

fn serialize_steps<S: Serializer>(steps: &[Step], out: S) -> Result<S::Ok, S::Error> {
    let reason = |reason: &Reason| json!({ "code": reason.code.name, "message": sanitize(&reason.in_full(), 4096) });
    out.collect_seq(steps.iter().map(|step| {
        let reasons: Value = step.reason.as_deref().into_iter().map(reason).collect();
        json!({ "seq": step.seq, "toolId": sanitize(&step.tool, 512), "status": step.status(), "reasons": reasons })
    }))
}

/// Refuses a folder in which a bundle would replace or remove a file that no earlier bundle put there.
pub(super) fn refuse_foreign_files(folder: &Path) -> Result<(), Refusal> {
    let marks = [(RECORD, "\"verifiedAt\""), (RESULT, "\"workflowId\""), (SIGNATURE, "signedContentSha256Hex")];
    for (name, mark) in marks {
        refuse_foreign(&folder.join(name), OWN_FILE, |file| begins_with_mark(file, &[mark]))?;
    }
    // Any events look alike, so only the record's digest can tell a bundle's copy from an agent's own file.
    refuse_foreign(&folder.join(EVENTS), OWN_FILE, |_| {
        let record = Source::read(&folder.join(RECORD), SETTINGS_MIB).and_then(|source| source.json::<Record>());
        let is_listed = |record: Record| {
            read_bytes(&folder.join(EVENTS), BUNDLE_FILE_MIB)
                .is_ok_and(|bytes| Artifact::of(EVENTS, &bytes) == record.artifacts.events)
        };
        Ok(record.is_ok_and(is_listed))
    })
}

pub(super) fn write(
    folder: &Path,
    checked: &Checked,
    key: Option<&SigningKey>,
    host: &dyn Host,
) -> Result<(), Refusal> {
    let workflow_id = sanitized_text(&checked.run.workflow, 512);
    let events = Artifact::of(EVENTS, &checked.events);
    let result = pretty(&WorkflowResult {
        workflow_id: &workflow_id,
        status: checked.run.truth().workflow_status(),
        steps: &checked.run.steps,
        events_sha256: events.sha256,
    });
    let signature = key.map(|key| Signature::over(result.as_bytes(), key).into_bytes());
    let name = resolve(folder).ok().and_then(|real| Some(real.file_name()?.to_string_lossy().into_owned()));
    let record = pretty(&Record {
        schema_version: if key.is_some() { 2 } else { 1 },
        run_id: sanitized_text(&name.unwrap_or_default(), 512),
        workflow_id,
        producer: Producer::this(),
        verified_at: host.now().into(),
        artifacts: Artifacts {
            events,
            workflow_result: Artifact::of(RESULT, result.as_bytes()),
            workflow_result_signature: signature.as_ref().map(|bytes| Artifact::of(SIGNATURE, bytes)),
        },
        _customer: None,
        _captured: None,
    });
    let files = [
        (RECORD, None),
        (EVENTS, Some(&*checked.events)),
        (RESULT, Some(result.as_bytes())),
        (SIGNATURE, signature.as_deref()),
        (RECORD, Some(record.as_bytes())),
    ];
    write_or_remove(folder, &files)
}

/// Succeeds if the key in this file signed the bundle's result and events, whatever the verdict.
pub fn verify_run_bundle(folder: &Path, public_key: &Path) -> Result<(), Refusal> {
    let read = |file: &Path, limit| read_bytes(file, limit).or_refuse(RefusalCode::BundleSignatureMissingArtifact);
    let changed =
        |what: &str| RefusalCode::BundleSignatureArtifactIntegrity.because(format!("{what} was changed. {AGAIN}"));
    let (record, listed) = signed_record(&read(&folder.join(RECORD), SETTINGS_MIB)?)?;
    let intact = |listed: &Artifact| {
        let name = &listed.relative_path;
        let bytes = read(&folder.join(&listed.relative_path), BUNDLE_FILE_MIB)?;
        if Artifact::of(name, &bytes) == *listed { Ok(bytes) } else { Err(changed(name)) }
    };
    intact(&record.artifacts.events)?;
    let result = intact(&record.artifacts.workflow_result)?;
    Signature::parse(&intact(&listed)?)?.verify(&result, || {
        read(public_key, SETTINGS_MIB)?;
        PublicKey::read(public_key).or_refuse(RefusalCode::BundleSignaturePublicKeyMismatch)
    })?;
    let signed: Binding = serde_json::from_slice(&result).map_err(|_| changed(RESULT))?;
    let events_agree = signed.events_sha256.is_none_or(|digest| digest == record.artifacts.events.sha256);
    if events_agree && signed.workflow_id == record.workflow_id { Ok(()) } else { Err(changed(RECORD)) }
}

/// The record, and its entry for the signature file.
fn signed_record(bytes: &[u8]) -> Result<(Record, Artifact), Refusal> {
    let invalid = |fault: &dyn std::fmt::Display| {
        RefusalCode::BundleSignatureManifestInvalid.because(format!("{RECORD} is not valid: {fault}. {AGAIN}"))
    };
    let document: Value = serde_json::from_slice(bytes).map_err(|error| invalid(&error))?;
    if document.is_object() && !matches!(document["schemaVersion"].as_u64(), Some(1 | 2)) {
        let fault = format!("{RECORD} is not of version 1 or 2. Use the program that wrote it.");
        return Err(RefusalCode::BundleSignatureManifestUnsupportedVersion.because(fault));
    }
    let mut record = Record::deserialize(document).map_err(|error| invalid(&error))?;
    let Artifacts { events, workflow_result, workflow_result_signature } = &mut record.artifacts;
    let has_the_names = events.relative_path == EVENTS && workflow_result.relative_path == RESULT;
    match (record.schema_version, workflow_result_signature.take()) {
        (2, Some(listed)) if has_the_names && listed.relative_path == SIGNATURE => Ok((record, listed)),
        (1, None) if has_the_names => Err(RefusalCode::BundleSignatureUnsignedManifest
            .because("The bundle is not signed. Write it with --sign-ed25519-private-key.")),
        _ => Err(invalid(&"it does not list the files of its version")),
    }
}
