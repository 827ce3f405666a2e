//! Ed25519 keys: where the signing key comes from, and how keys are written.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes};
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use zeroize::Zeroizing;

use super::digest::Digest;
use super::error::{ErrorKind, IoContext, Result};
use super::input::{SETTINGS_MIB, Source};
use super::{durable, paths};

const KEY_VARIABLE: &str = "CROSSCHECK_SIGNING_KEY";

/// The private key that signs receipts.
#[derive(Debug)]
pub struct SigningKey {
    key: ed25519_dalek::SigningKey,
    file: Option<PathBuf>,
}

/// A key that can be trusted. It is displayed and parsed as one line of base64 (SPKI).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(VerifyingKey);

impl SigningKey {
    /// A new random key that is stored nowhere.
    pub fn generate() -> Self {
        let key = ed25519_dalek::SigningKey::from_bytes(&Zeroizing::new(random()));
        Self { key, file: None }
    }

    /// Reads a PKCS#8 PEM text.
    pub fn from_pem(pem: &str) -> Result<Self> {
        Self::parse(pem, "the key", None)
    }

    /// Reads a PKCS#8 PEM file.
    pub fn read(file: &Path) -> Result<Self> {
        let pem = Zeroizing::new(Source::read(file, SETTINGS_MIB)?.text);
        Self::parse(&pem, file.display(), Some(paths::resolve(file)?))
    }

    /// The key in `file`, else in `CROSSCHECK_SIGNING_KEY`, else the user's own, made on first use.
    pub fn find_or_create(file: Option<&Path>) -> Result<Self> {
        if let Some(key) = Self::find(file)? {
            return Ok(key);
        }
        Self::read_or_create(&own_key_file()?)
    }

    /// The key in this file, which is made if it is missing.
    pub fn read_or_create(file: &Path) -> Result<Self> {
        if !file.exists() {
            Self::generate().store(file)?;
        }
        Self::read(file)
    }

    /// As [`find_or_create`](Self::find_or_create), but `None` where the user has no key yet.
    pub fn find(file: Option<&Path>) -> Result<Option<Self>> {
        // An unset CI secret arrives as an empty variable.
        let pem = env::var(KEY_VARIABLE).ok().filter(|pem| !pem.is_empty()).map(Zeroizing::new);
        if file.is_some() || pem.is_some() {
            refuse_in_a_workflow_of_the_change()?;
        }
        match (file, pem) {
            (Some(file), _) => Self::read(file).map(Some),
            (None, Some(pem)) => Self::parse(&pem, KEY_VARIABLE, None).map(Some),
            (None, None) => {
                let own = own_key_file()?;
                own.exists().then(|| Self::read(&own)).transpose()
            }
        }
    }

    /// The half of the key that relying parties trust.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.key.verifying_key())
    }

    /// The file that this key was read from.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.key.sign(message).to_bytes()
    }

    fn parse(pem: &str, name: impl fmt::Display, file: Option<PathBuf>) -> Result<Self> {
        let key = ed25519_dalek::SigningKey::from_pkcs8_pem(pem.trim()).map_err(|_| {
            ErrorKind::Input.because(
                format!("{name} is not an Ed25519 private key in PKCS#8 PEM form"),
                "Make one with `openssl genpkey -algorithm ed25519`",
            )
        })?;
        Ok(Self { key, file })
    }

    /// Writes the key with mode 0600, unless a concurrent run stored its own first.
    fn store(&self, file: &Path) -> Result<()> {
        paths::create_private(durable::folder_of(file))?;
        // With the public half, this would be PKCS#8 v2, which OpenSSL 3.0 cannot read.
        let pair = KeypairBytes { secret_key: self.key.to_bytes(), public_key: None };
        let write = || {
            let pem = pair.to_pkcs8_pem(LineEnding::LF).map_err(|error| io::Error::other(error.to_string()))?;
            match durable::draft(file, pem.as_bytes())?.persist_noclobber(file) {
                Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
                _ => Ok(()),
            }
        };
        write().cannot("write", file)
    }
}

fn own_key_file() -> Result<PathBuf> {
    Ok(paths::config_folder()?.join("signing-key.pem"))
}

/// These workflows are read from the pull request, so its author can print any key they are given.
fn refuse_in_a_workflow_of_the_change() -> Result<()> {
    match env::var("GITHUB_EVENT_NAME").as_deref() {
        Ok(event @ ("pull_request" | "pull_request_review" | "pull_request_review_comment" | "merge_group")) => {
            Err(ErrorKind::Input.because(
                format!("a lasting key was supplied to a `{event}` workflow, which the change itself can rewrite"),
                format!("Remove --key and {KEY_VARIABLE} from this job, or use a workflow of the default branch"),
            ))
        }
        _ => Ok(()),
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

impl PublicKey {
    /// Reads a file that holds the key as PEM or as one line.
    pub fn read(file: &Path) -> Result<Self> {
        let source = Source::read(file, SETTINGS_MIB)?;
        source.text.parse().map_err(|fault| source.fault(fault))
    }

    /// The key as SPKI PEM, which `cosign` and OpenSSL read.
    pub fn to_pem(&self) -> String {
        format!("-----BEGIN PUBLIC KEY-----\n{self}\n-----END PUBLIC KEY-----\n")
    }

    /// The `keyid` of this key's signatures, as securesystemslib computes it.
    pub fn id(&self) -> Digest {
        let public = hex::encode(self.0.as_bytes());
        Digest::of(format!(r#"{{"keytype":"ed25519","keyval":{{"public":"{public}"}},"scheme":"ed25519"}}"#))
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let body: String = text.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let der = BASE64_STANDARD.decode(body).ok();
        let key = der.and_then(|der| VerifyingKey::from_public_key_der(&der).ok());
        key.map(Self).ok_or("not an Ed25519 public key, as `crosscheck key` prints it")
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let der = self.0.to_public_key_der().map_err(|_| fmt::Error)?;
        out.write_str(&BASE64_STANDARD.encode(der))
    }
}
