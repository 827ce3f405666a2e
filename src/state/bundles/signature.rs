//! The signature file of both bundles.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::contract::Text;
use crate::state::certificate::wire::Version;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::support::canonical::pretty;
use crate::support::digest::Digest;
use crate::support::keys::{PublicKey, SigningKey};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Signature {
    algorithm: Algorithm,
    schema_version: Version<1>,
    #[serde(rename = "signatureBase64")]
    base64: Text,
    signed_content_sha256_hex: Digest,
    signing_public_key_spki_pem: Text,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Ed25519,
}

impl Signature {
    /// The text of the file that signs these bytes.
    pub(super) fn over(bytes: &[u8], key: &SigningKey) -> String {
        let content = with_plain_line_ends(bytes);
        pretty(&Self {
            algorithm: Algorithm::Ed25519,
            schema_version: Version,
            base64: Text::known(BASE64_STANDARD.encode(key.sign(&content))),
            signed_content_sha256_hex: Digest::of(&content),
            signing_public_key_spki_pem: Text::known(key.public().to_pem()),
        })
    }

    pub(super) fn parse(file: &[u8]) -> Result<Self, Refusal> {
        serde_json::from_slice(file).map_err(|error| {
            RefusalCode::BundleSignatureSidecarInvalid
                .because(format!("The signature file is not valid: {error}. {AGAIN}"))
        })
    }

    /// The key is read only once it is needed. The one in the file decides nothing.
    pub(super) fn verify(&self, bytes: &[u8], key: impl FnOnce() -> Result<PublicKey, Refusal>) -> Result<(), Refusal> {
        let content = with_plain_line_ends(bytes);
        if Digest::of(&content) != self.signed_content_sha256_hex {
            return Err(
                RefusalCode::BundleSignatureSignedHashMismatch.because(format!("Other bytes were signed. {AGAIN}"))
            );
        }
        let key = key()?;
        if self.signing_public_key_spki_pem.parse() != Ok(key) {
            Err(RefusalCode::BundleSignaturePublicKeyMismatch
                .because("Another key signed this bundle. Check whose it is."))
        } else if BASE64_STANDARD.decode(&*self.base64).is_ok_and(|signature| key.signed(&content, &signature)) {
            Ok(())
        } else {
            Err(RefusalCode::BundleSignatureCryptoInvalid.because(format!("The signature does not verify. {AGAIN}")))
        }
    }
}

pub(super) const AGAIN: &str = "Get the bundle from its maker again.";

/// A checkout on Windows turns LF into CRLF, which must not break a signature.
pub(super) fn with_plain_line_ends(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.contains(&b'\r') { bytes.replace("\r\n", "\n").into() } else { bytes.into() }
}
