//! `decision-bundle validate`: is this bundle whole, consistent and, if signed, signed by this key?

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::decision::{
    ATTESTATION, CERTIFICATE, Completeness, CompletenessStatus, EXIT, HUMAN_LAYER, MANIFEST, MATERIAL_TRUTH, Manifest,
    NEXT_ACTION, SIGNATURE, exit, human_layer,
};
use super::files::BUNDLE_FILE_MIB;
use super::signature::Signature;
use crate::state::certificate::Certificate;
use crate::state::certificate::material::MaterialTruth;
use crate::state::certificate::wire::Version;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::support::digest::Digest;
use crate::support::error::IoContext;
use crate::support::input::read_bytes;
use crate::support::keys::PublicKey;

/// What is wrong with a decision bundle. It speaks of the bundle, not of the verdict inside it.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind", rename = "decision_bundle_validation")]
pub struct BundleReport {
    schema_version: Version<1>,
    status: &'static str,
    bundle_dir: String,
    completeness: Completeness,
    errors: Vec<Fault>,
    integrity: Integrity,
}

#[derive(Debug, Serialize)]
struct Fault {
    code: &'static str,
    message: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Integrity {
    manifest_version: u8,
    certificate_fingerprint_ok: Option<bool>,
    material_truth_fingerprint_ok: Option<bool>,
    material_truth_present: bool,
    self_verifying: bool,
    signature: &'static str,
    signature_public_key_spki_pem: Option<String>,
}

struct Folder(PathBuf);

/// With a key, the bundle must be signed by it. Without one, it must be unsigned.
pub fn validate_decision_bundle(folder: &Path, key: Option<&PublicKey>) -> Result<BundleReport, Refusal> {
    let folder = folder.read_dir().and_then(|_| std::path::absolute(folder)).cannot("read", folder);
    let folder = Folder(folder.or_refuse(RefusalCode::CliUsage)?);
    let mut report = BundleReport { bundle_dir: folder.0.to_string_lossy().into(), ..BundleReport::default() };
    report.integrity.material_truth_present = folder.has(MATERIAL_TRUTH);
    report.integrity.manifest_version = if folder.json(MANIFEST)["schemaVersion"] == 1 { 1 } else { 2 };
    report.integrity.signature = "absent";
    match folder.manifest() {
        Ok((manifest, bytes)) => {
            report.completeness = manifest.completeness;
            report.check_files(&folder, &manifest);
            report.check_signature(&folder, &bytes, key);
        }
        Err(fault) => report.add("MANIFEST_SCHEMA", format!("{MANIFEST} is not a manifest of version 2: {fault}")),
    }
    report.integrity.self_verifying = report.is_valid();
    Ok(BundleReport { status: if report.is_valid() { "valid" } else { "invalid" }, ..report })
}

impl BundleReport {
    /// Whether nothing is wrong with it.
    pub fn is_valid(&self) -> bool {
        self.errors.is_empty()
    }

    /// Whether it also has the next action that a run which is not trusted needs.
    pub fn is_complete(&self) -> bool {
        self.is_valid() && self.completeness.status == CompletenessStatus::Complete
    }

    fn add(&mut self, code: &'static str, message: String) {
        self.errors.push(Fault { code, message });
    }

    fn check_files(&mut self, folder: &Folder, manifest: &Manifest) {
        let (certificate, material) = (folder.read(CERTIFICATE).ok(), folder.read(MATERIAL_TRUTH).ok());
        let certificate = certificate.filter(|bytes| Digest::of(bytes) == manifest.certificate.sha256);
        let is_intact = material.as_ref().map(|bytes| Digest::of(bytes) == manifest.material_truth.sha256);
        self.integrity.certificate_fingerprint_ok = Some(certificate.is_some());
        self.integrity.material_truth_fingerprint_ok = is_intact;
        if certificate.is_none() {
            self.add("DECISION_BUNDLE_CERT_FINGERPRINT_MISMATCH", format!("{CERTIFICATE} is missing or was changed"));
        }
        match material.map(|bytes| serde_json::from_slice::<MaterialTruth>(&bytes)) {
            None => self.add("DECISION_BUNDLE_MATERIAL_TRUTH_MISSING", format!("{MATERIAL_TRUTH} is missing")),
            Some(_) if is_intact == Some(false) => {
                self.add(
                    "DECISION_BUNDLE_MATERIAL_TRUTH_FINGERPRINT_MISMATCH",
                    format!("{MATERIAL_TRUTH} was changed"),
                );
            }
            Some(Err(error)) => self.add("DECISION_BUNDLE_MATERIAL_TRUTH_SCHEMA", format!("{MATERIAL_TRUTH}: {error}")),
            Some(Ok(material)) => {
                if let Some(file) = certificate.and_then(|bytes| folder.disagreement(&bytes, &material, manifest)) {
                    self.add(
                        "DECISION_BUNDLE_INCONSISTENT",
                        format!("{file} is missing, or disagrees with the other files"),
                    );
                }
            }
        }
    }

    fn check_signature(&mut self, folder: &Folder, manifest: &[u8], key: Option<&PublicKey>) {
        let verify = |key: &PublicKey| {
            let file = folder.read(SIGNATURE).map_err(|_| "The bundle is not signed.".to_owned())?;
            let verified = Signature::parse(&file).and_then(|signature| signature.verify(manifest, || Ok(*key)));
            verified.map(|()| key.to_pem()).map_err(|refusal| refusal.to_string())
        };
        let (code, message) = match key.map(verify) {
            None if !folder.has(SIGNATURE) => return,
            Some(Ok(pem)) => {
                self.integrity.signature = "valid";
                self.integrity.signature_public_key_spki_pem = Some(pem);
                return;
            }
            None => ("DECISION_BUNDLE_SIGNATURE_KEY_REQUIRED", "The bundle is signed. Give --public-key.".into()),
            Some(Err(message)) => ("DECISION_BUNDLE_SIGNATURE_INVALID", message),
        };
        self.integrity.signature = "invalid";
        self.add(code, message);
    }
}

impl Folder {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    /// Only a plain file is opened, since a pipe might never end.
    fn read(&self, name: &str) -> Result<Vec<u8>, String> {
        if !self.has(name) {
            return Err("there is no such file".into());
        }
        read_bytes(&self.0.join(name), BUNDLE_FILE_MIB).map_err(|error| error.cause().into())
    }

    fn json(&self, name: &str) -> Value {
        self.read(name).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn manifest(&self) -> Result<(Manifest, Vec<u8>), String> {
        let bytes = self.read(MANIFEST)?;
        let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
        let names = [&manifest.certificate.relative_path, &manifest.material_truth.relative_path];
        if names == [CERTIFICATE, MATERIAL_TRUTH] { Ok((manifest, bytes)) } else { Err("it names other files".into()) }
    }

    /// The first file that says something else than the certificate.
    fn disagreement(&self, certificate: &[u8], material: &MaterialTruth, manifest: &Manifest) -> Option<&'static str> {
        let Ok(certificate) = serde_json::from_slice::<Certificate>(certificate) else { return Some(CERTIFICATE) };
        let completeness = Completeness::of(certificate.truth(), self.has(ATTESTATION), self.has(NEXT_ACTION));
        let own = MaterialTruth::of(&certificate);
        let agreements = [
            (EXIT, self.json(EXIT) == exit(&certificate)),
            (HUMAN_LAYER, [Some(certificate.report()), None].map(human_layer).contains(&self.json(HUMAN_LAYER))),
            (MANIFEST, manifest.workflow_id == certificate.workflow_id && manifest.completeness == completeness),
            (
                MATERIAL_TRUTH,
                (material.state_relation, &material.workflow_id) == (own.state_relation, &own.workflow_id),
            ),
            (MATERIAL_TRUTH, material.steps == own.steps),
        ];
        agreements.into_iter().find(|(_, agrees)| !agrees).map(|(file, _)| file)
    }
}
