//! `vector_document`: what is the same for every provider.

use reqwest::Client;

use super::setup::setup_error;
use super::vector_api::Record;
use super::{chroma, pinecone, weaviate};
use crate::state::claims::{Provider, Vector, field};
use crate::state::codes::{self, Reason};
use crate::state::values::stored::Stored;
use crate::support::digest::Digest;

pub(super) async fn ask(client: &Client, claim: &Vector) -> Result<(), Reason> {
    let record = match claim.provider {
        Provider::Chroma => chroma::fetch(client, claim).await?,
        provider if claim.sha256.is_some() => return Err(setup_error(format!("{provider} stores no payload to hash"))),
        Provider::Weaviate => weaviate::fetch(client, claim).await?,
        Provider::Pinecone => pinecone::fetch(client, claim).await?,
    };
    let Record { metadata, payload } =
        record.ok_or_else(|| codes::VECTOR_NOT_FOUND.because("There is no such document"))?;
    for (key, claimed) in claim.metadata.iter().flatten() {
        let stored = Stored::in_reply(metadata.get(key));
        if let Some(difference) = field::difference(&stored, key, claimed, codes::VECTOR_METADATA_MISMATCH) {
            return Err(difference);
        }
    }
    let digest = payload.map_or_else(|| "no payload".into(), |payload| Digest::of(payload).to_string());
    match &claim.sha256 {
        Some(claimed) if claimed.len() != 64 || !claimed.eq_ignore_ascii_case(&digest) => {
            Err(codes::VECTOR_PAYLOAD_MISMATCH.because(format!("The payload's SHA-256 is not {claimed}")).found(digest))
        }
        _ => Ok(()),
    }
}
