//! Other people's verifiers accept the envelope, offline.

use crate::support::{PRICE_PLAN, World, has};

const SECURESYSTEMSLIB: &str = r#"python3 - <<'PYTHON'
import json
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey
key = SSlibKey.from_crypto(load_pem_public_key(open("../public.pem", "rb").read()))
print(len(Envelope.from_dict(json.load(open("../packet/crosscheck-receipt.dsse.json"))).verify([key], 1)))
PYTHON"#;

const COSIGN: &str = "cosign verify-blob-attestation --key ../public.pem --insecure-ignore-tlog \
    --type urn:crosscheck:attestation:v1 --signature ../packet/crosscheck-receipt.dsse.json ../packet/crosscheck-receipt.json";

fn signed() -> World {
    let world = World::repository(PRICE_PLAN);
    world.evaluate("").passes();
    world.write("public.pem", &world.run("key --pem").stdout);
    world
}

#[test]
fn cosign_accepts_the_receipt_and_no_other() {
    if has("cosign version") {
        let world = signed();
        assert!(world.sh(&format!("{COSIGN} 2>&1")).contains("Verified OK"));
        assert_eq!(
            world.sh(&format!("echo >> ../packet/crosscheck-receipt.json; {COSIGN} || echo refused")),
            "refused"
        );
    }
}

#[test]
fn securesystemslib_accepts_the_envelope() {
    if has("python3 -c 'import securesystemslib, cryptography'") {
        assert_eq!(signed().sh(SECURESYSTEMSLIB), "1");
    }
}

#[test]
fn openssl_reads_the_private_key() {
    if has("openssl version") {
        let world = signed();
        assert_eq!(
            world.sh("openssl pkey -pubout -in ~/.config/crosscheck/signing-key.pem"),
            world.read("public.pem").trim()
        );
        world.sh("openssl genpkey -algorithm ed25519 -out ../made.pem");
        world.evaluate("--key ../made.pem").passes();
    }
}
