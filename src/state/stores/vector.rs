//! `vector_document`: what is the same for every provider.

use reqwest::{Client, RequestBuilder, StatusCode};
use url::Url;

use super::web::{self, TIME_LIMIT};
use super::witnesses::{Testimony, set_up};
use super::{chroma, pinecone, weaviate};
use crate::state::claims::Vector;
use crate::state::codes::{self, Reason, VECTOR_PROVIDER_ERROR};
use crate::state::values::json::Json;
use crate::state::values::stored::Stored;
use crate::support::digest::Digest;

/// A document as its provider has it.
pub(super) struct Record {
    pub(super) metadata: Json,
    pub(super) payload: Option<String>,
}

pub(super) async fn ask(client: &Client, claim: &Vector) -> Testimony {
    let record = match claim.provider.as_str() {
        "chroma" => chroma::fetch(client, claim).await?,
        provider if claim.sha256.is_some() => return Err(set_up(format!("{provider} stores no payload to hash"))),
        "weaviate" => weaviate::fetch(client, claim).await?,
        _ => pinecone::fetch(client, claim).await?,
    };
    let Record { metadata, payload } =
        record.ok_or_else(|| codes::VECTOR_NOT_FOUND.because("There is no such document"))?;
    for (key, claimed) in claim.metadata.iter().flatten() {
        Stored::in_reply(metadata.get(key))
            .difference(key, claimed, codes::VECTOR_METADATA_MISMATCH)
            .map_or(Ok(()), Err)?;
    }
    let digest = payload.map_or_else(|| "no payload".into(), |payload| Digest::of(payload).to_string());
    match &claim.sha256 {
        Some(claimed) if claimed.len() != 64 || !claimed.eq_ignore_ascii_case(&digest) => {
            Err(codes::VECTOR_PAYLOAD_MISMATCH.because(format!("The payload's SHA-256 is not {claimed}")).found(digest))
        }
        _ => Ok(()),
    }
}

/// The provider's address with these path segments, each encoded.
pub(super) fn url(claim: &Vector, variable: &str, segments: &[&str]) -> Result<Url, Reason> {
    let with_a_scheme = |host: &str| if host.contains("://") { host.into() } else { format!("https://{host}") };
    let mut url = web::locate(claim.host.as_ref(), &[variable], with_a_scheme)?;
    // The URL library drops tabs and line breaks, and resolves dots.
    if segments.iter().any(|segment| [".", ".."].contains(segment) || segment.contains(char::is_control)) {
        return Err(set_up("A name such as . or .. would lead to another path"));
    }
    url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(segments);
    Ok(url)
}

/// The status, which is 200 or 404, and the body if it is JSON.
pub(super) async fn reply(request: RequestBuilder) -> Result<(StatusCode, Option<Json>), Reason> {
    let response = web::send(request, TIME_LIMIT, VECTOR_PROVIDER_ERROR).await?;
    match response.status() {
        status @ (StatusCode::OK | StatusCode::NOT_FOUND) => {
            Ok((status, web::json(response, VECTOR_PROVIDER_ERROR).await?))
        }
        _ => Err(web::unexpected(&response, VECTOR_PROVIDER_ERROR)),
    }
}

pub(super) fn strange(status: StatusCode) -> Reason {
    VECTOR_PROVIDER_ERROR.because(format!("The server answered {}, but not as this provider does", status.as_u16()))
}
