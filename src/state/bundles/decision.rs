//! The files of a decision bundle, and writing them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::files::{OWN_FILE, Producer, write_or_remove};
use super::signature::Signature;
use crate::contract::{Text, Timestamp};
use crate::state::certificate::Certificate;
use crate::state::certificate::material::MaterialTruth;
use crate::state::certificate::wire::Version;
use crate::state::output::{begins_with_mark, refuse_foreign, write_with};
use crate::state::refusal::Refusal;
use crate::state::run::Truth;
use crate::support::canonical::{self, pretty};
use crate::support::digest::Digest;
use crate::support::error::Error;
use crate::support::host::Host;
use crate::support::input::{SETTINGS_MIB, Source};
use crate::support::keys::SigningKey;

pub(super) const CERTIFICATE: &str = "outcome-certificate.json";
pub(super) const MATERIAL_TRUTH: &str = "material-truth.json";
pub(super) const EXIT: &str = "exit.json";
pub(super) const HUMAN_LAYER: &str = "human-layer.json";
pub(super) const ATTESTATION: &str = "attestation.json";
pub(super) const NEXT_ACTION: &str = "next-action.json";
pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const SIGNATURE: &str = "manifest.sig.json";

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Manifest {
    schema_version: Version<2>,
    bundle_kind: Kind,
    producer: Producer,
    created_at: Timestamp,
    pub(super) workflow_id: Text,
    run_id: Option<Text>,
    pub(super) certificate: CertificateFile,
    pub(super) material_truth: MaterialTruthFile,
    pub(super) completeness: Completeness,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    DecisionEvidence,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct CertificateFile {
    pub(super) relative_path: String,
    pub(super) sha256: Digest,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct MaterialTruthFile {
    pub(super) relative_path: String,
    schema_version: Version<2>,
    pub(super) sha256: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Completeness {
    pub(super) status: CompletenessStatus,
    artifacts: Artifacts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CompletenessStatus {
    Complete,
    Partial,
    #[default]
    Invalid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Artifacts {
    #[serde(rename = "a4Present")]
    has_attestation: bool,
    #[serde(rename = "a5Present")]
    has_next_action: bool,
    #[serde(rename = "a5Required")]
    needs_next_action: bool,
}

impl Completeness {
    pub(super) fn of(truth: Truth, has_attestation: bool, has_next_action: bool) -> Self {
        let needs_next_action = truth != Truth::Trusted;
        Self {
            status: if needs_next_action && !has_next_action {
                CompletenessStatus::Partial
            } else {
                CompletenessStatus::Complete
            },
            artifacts: Artifacts { has_attestation, has_next_action, needs_next_action },
        }
    }
}

/// The texts of the two files that a person adds.
#[derive(Debug)]
pub(super) struct Notes {
    attestation: Option<String>,
    next_action: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Attestation {
    schema_version: Version<1>,
    statement: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope_kind: Option<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registry_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    IntegratorOwned,
    DrillOrReproduction,
    Unspecified,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct NextAction {
    schema_version: Version<1>,
    summary: Text,
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket_url: Option<String>,
}

impl Notes {
    pub(super) fn read(attestation: Option<&PathBuf>, next_action: Option<&PathBuf>) -> Result<Self, Error> {
        fn text<T: DeserializeOwned + Serialize + Send>(file: Option<&PathBuf>) -> Result<Option<String>, Error> {
            let source = file.map(|file| Source::read(file, SETTINGS_MIB)).transpose()?;
            source.map(|source| source.exact_json::<T>().map(|_| source.text)).transpose()
        }
        Ok(Self { attestation: text::<Attestation>(attestation)?, next_action: text::<NextAction>(next_action)? })
    }
}

/// Refuses a folder in which a bundle would replace or remove a file that no earlier bundle put there.
pub(super) fn refuse_foreign_files(folder: &Path) -> Result<(), Refusal> {
    let marks: [(&str, &[&str]); 6] = [
        (MANIFEST, &["bundleKind"]),
        (CERTIFICATE, &["checkpointVerdicts", "correctnessDefinition", "evidenceCompleteness", "stateRelation"]),
        (MATERIAL_TRUTH, &["checkpointVerdicts"]),
        (EXIT, &["cliConvention"]),
        (HUMAN_LAYER, &[r#""kind": "report""#, "no_human_report"]),
        (SIGNATURE, &["signedContentSha256Hex"]),
    ];
    for (name, marks) in marks {
        refuse_foreign(&folder.join(name), OWN_FILE, |file| begins_with_mark(file, marks))?;
    }
    // A person writes these two, so only the manifest can tell a bundle's copy from the original.
    let manifest = Source::read(&folder.join(MANIFEST), SETTINGS_MIB).and_then(|source| source.json::<Manifest>());
    let copied = manifest.map(|manifest| manifest.completeness.artifacts).unwrap_or_default();
    refuse_foreign(&folder.join(ATTESTATION), OWN_FILE, |_| Ok(copied.has_attestation))?;
    refuse_foreign(&folder.join(NEXT_ACTION), OWN_FILE, |_| Ok(copied.has_next_action))
}

/// Hashes what it writes.
struct Hashing<'a> {
    out: &'a mut dyn Write,
    hasher: &'a mut Sha256,
}

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|&count| self.hasher.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Writes a file that may be too large to hold, and returns its digest.
fn write_large(
    file: &Path,
    produce: impl FnOnce(&mut io::BufWriter<Hashing<'_>>) -> io::Result<()>,
) -> Result<Digest, Refusal> {
    let mut hasher = Sha256::new();
    write_with(file, |out| {
        let mut out = io::BufWriter::with_capacity(1 << 16, Hashing { out, hasher: &mut hasher });
        produce(&mut out).and_then(|()| out.flush())
    })?;
    Ok(hasher.into())
}

pub(super) fn exit(certificate: &Certificate) -> Value {
    json!({ "schemaVersion": 1, "exitCode": certificate.truth().status(), "cliConvention": "outcome_certificate_v2" })
}

pub(super) fn human_layer(report: Option<&str>) -> Value {
    match report {
        Some(text) => json!({ "schemaVersion": 1, "kind": "report", "text": text }),
        None => json!({ "schemaVersion": 1, "kind": "suppressed", "reason": "no_human_report" }),
    }
}

pub(super) fn write(
    folder: &Path,
    certificate: &Certificate,
    report: Option<&str>,
    Notes { attestation, next_action }: &Notes,
    key: Option<&SigningKey>,
    host: &dyn Host,
) -> Result<(), Refusal> {
    // The manifest is removed first and written last, so that a bundle that was interrupted has none.
    write_or_remove(folder, &[(ATTESTATION, None), (NEXT_ACTION, None), (MANIFEST, None)])?;
    let write_material =
        |out: &mut io::BufWriter<Hashing<'_>>| Ok(serde_json::to_writer(out, &MaterialTruth::borrowing(certificate))?);
    let (whole, material) = rayon::join(
        || write_large(&folder.join(CERTIFICATE), |out| certificate.write_canonical(out)),
        || write_large(&folder.join(MATERIAL_TRUTH), write_material),
    );
    let run_id = std::env::var("AGENTSKEPTIC_RUN_ID").ok().and_then(|id| id.parse().ok());
    let mut manifest = canonical::of_value(&Manifest {
        schema_version: Version,
        bundle_kind: Kind::DecisionEvidence,
        producer: Producer::this(),
        created_at: host.now().into(),
        workflow_id: certificate.workflow_id.clone(),
        run_id: run_id.or_else(|| Some(Text::known(uuid::Uuid::new_v4()))),
        certificate: CertificateFile { relative_path: CERTIFICATE.into(), sha256: whole? },
        material_truth: MaterialTruthFile {
            relative_path: MATERIAL_TRUTH.into(),
            schema_version: Version,
            sha256: material?,
        },
        completeness: Completeness::of(certificate.truth(), attestation.is_some(), next_action.is_some()),
    });
    manifest.push(b'\n');
    let signature = key.map(|key| Signature::over(&manifest, key));
    let files: [(&str, Option<&[u8]>); _] = [
        (EXIT, Some(&pretty(&exit(certificate)).into_bytes())),
        (HUMAN_LAYER, Some(&pretty(&human_layer(report)).into_bytes())),
        (ATTESTATION, attestation.as_deref().map(str::as_bytes)),
        (NEXT_ACTION, next_action.as_deref().map(str::as_bytes)),
        (SIGNATURE, signature.as_deref().map(str::as_bytes)),
        (MANIFEST, Some(&manifest)),
    ];
    write_or_remove(folder, &files)
}
