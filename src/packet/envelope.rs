//! The DSSE envelope: an in-toto Statement whose subject is the receipt, signed with Ed25519.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde::{Deserialize, Serialize};

use super::{RECEIPT, altered};
use crate::contract::{Attestation, Digest};
use crate::support::canonical;
use crate::support::error::{ErrorKind, Result};
use crate::support::input::Source;
use crate::support::keys::{PublicKey, SigningKey};
use crate::support::text::some_of;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:crosscheck:attestation:v1";
/// Each signature costs a pass over the payload for each trusted key.
const MOST_SIGNATURES: usize = 16;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Deserialize, Serialize)]
struct Signature {
    /// A hint that nobody signed. It is shown, and never relied on.
    #[serde(default)]
    keyid: String,
    sig: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Statement<P> {
    #[serde(rename = "_type")]
    kind: String,
    subject: [Subject; 1],
    predicate_type: String,
    predicate: P,
}

#[derive(Deserialize, Serialize)]
struct Subject {
    name: String,
    digest: SubjectDigest,
}

#[derive(Deserialize, Serialize)]
struct SubjectDigest {
    sha256: Digest,
}

pub(super) fn sign(receipt: Digest, attestation: &Attestation, key: &SigningKey) -> String {
    let payload = canonical::of_value(&Statement {
        kind: STATEMENT_TYPE.into(),
        subject: [Subject { name: RECEIPT.into(), digest: SubjectDigest { sha256: receipt } }],
        predicate_type: PREDICATE_TYPE.into(),
        predicate: attestation,
    });
    canonical::pretty(&Envelope::over(&payload, key))
}

/// Checks the signature, then the type, then parses the very bytes that were signed.
pub(crate) fn verify(file: &Source, receipt: Digest, trusted: &[PublicKey]) -> Result<(Attestation, PublicKey)> {
    let envelope: Envelope = file.json()?;
    let payload = decode(&envelope.payload).ok_or_else(|| file.fault("`payload` is not base64"))?;
    let message = signed_bytes(&envelope.payload_type, &payload);
    let signatures: Vec<_> =
        envelope.signatures.iter().take(MOST_SIGNATURES).filter_map(|entry| decode(&entry.sig)).collect();
    let signer = trusted.iter().find(|key| signatures.iter().any(|signature| key.signed(&message, signature)));
    let signer = *signer.ok_or_else(|| envelope.refusal(&file.name, trusted))?;

    let foreign = || altered(format!("{} is no Crosscheck attestation", file.name));
    if envelope.payload_type != PAYLOAD_TYPE {
        return Err(foreign());
    }
    let statement: Statement<Attestation> = Source::decode(format!("the payload of {}", file.name), payload)?.json()?;
    if statement.kind != STATEMENT_TYPE || statement.predicate_type != PREDICATE_TYPE {
        return Err(foreign());
    }
    if statement.subject[0].digest.sha256 != receipt {
        return Err(altered(format!("the receipt is not the one that {} signs", file.name)));
    }
    Ok((statement.predicate, signer))
}

impl Envelope {
    fn over(payload: &[u8], key: &SigningKey) -> Self {
        let sig = BASE64_STANDARD.encode(key.sign(&signed_bytes(PAYLOAD_TYPE, payload)));
        Self {
            payload_type: PAYLOAD_TYPE.into(),
            payload: BASE64_STANDARD.encode(payload),
            signatures: vec![Signature { keyid: key.public().id().to_string(), sig }],
        }
    }

    fn refusal(&self, name: &str, trusted: &[PublicKey]) -> crate::support::error::Error {
        let claimed = self.signatures.first().map_or("", |signature| &signature.keyid);
        if trusted.iter().any(|key| key.id().to_string() == claimed) {
            return altered(format!("the signature in {name} does not match what it signs"));
        }
        let known = match trusted {
            [] => "no key is trusted".to_owned(),
            keys => format!("the trusted keys are {}", some_of(keys.iter().map(|key| format!("{:.16}", key.id())))),
        };
        ErrorKind::Untrusted.because(
            format!("the packet claims the signature of key {claimed:.16}, and {known}"),
            "If you trust that verifier, pass --trust with its `crosscheck key --pem`, or add it to the plan's `verifiers`",
        )
    }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A public test key: the bytes 00 to 1f.
    const KEY: &str = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f\n-----END PRIVATE KEY-----";

    #[test]
    fn matches_a_known_signature() {
        let payload = br#"{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"receipt.json","digest":{"sha256":"19b672853cf67e9af453239f826ef5ca074276d449c2a364b94df862e63aa2cd"}}],"predicateType":"https://example.com/receipt/v1","predicate":{"verdict":"PASS"}}"#;
        let signature = &Envelope::over(payload, &SigningKey::from_pem(KEY).unwrap()).signatures[0];
        assert_eq!(signature.keyid, "63d00ee3cf4f5c61ad94efa696c68f13b608fe56ecea13fb144a6fd18e9235b9");
        assert_eq!(
            signature.sig,
            "JuLpmcaMPes72aser3tuCFtPImrM0IOQ7oxjVuSgoAIiIGbmdjy8lXXoEiEx1SI/rO2RZXq1ks16Ukm2Ib2qBQ=="
        );
    }

    #[test]
    fn refuses_another_kind_of_statement_by_a_trusted_key() {
        let key = SigningKey::generate();
        let receipt = Digest::of("receipt");
        let open = |text: String| verify(&Source { name: "envelope".into(), text }, receipt, &[key.public()]);
        let own = sign(receipt, &Attestation::of(None), &key);
        assert!(open(own.clone()).is_ok());

        let payload = decode(&serde_json::from_str::<Envelope>(&own).unwrap().payload).unwrap();
        let foreign = String::from_utf8(payload).unwrap().replace(PREDICATE_TYPE, "https://example.com/other/v1");
        let refusal = open(canonical::pretty(&Envelope::over(foreign.as_bytes(), &key))).unwrap_err();
        assert_eq!(refusal.cause(), "envelope is no Crosscheck attestation");
    }
}
