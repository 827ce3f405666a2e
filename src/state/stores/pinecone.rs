//! Pinecone, through an index's own host.

use reqwest::{Client, StatusCode};

use super::setup::required;
use super::vector_api::{self, Record};
use super::web::secret_header;
use crate::state::claims::Vector;
use crate::state::codes::Reason;
use crate::state::values::json::Json;

const API_VERSION: &str = "2026-07";

pub(super) async fn fetch(client: &Client, claim: &Vector) -> Result<Option<Record>, Reason> {
    let mut url = vector_api::url(claim, "PINECONE_INDEX_HOST", &["vectors", "fetch"])?;
    url.query_pairs_mut()
        .append_pair("ids", &claim.id)
        .extend_pairs(claim.namespace.iter().map(|name| ("namespace", name)));
    let key = secret_header(&required(&["PINECONE_API_KEY"])?)?;
    let (status, body) =
        vector_api::reply(client.get(url).header("Api-Key", key).header("X-Pinecone-Api-Version", API_VERSION)).await?;
    match body.as_ref().and_then(|body| body.get("vectors")) {
        Some(vectors @ Json::Object(_)) if status == StatusCode::OK => {
            Ok(vectors.get(&claim.id).map(|found| Record { metadata: found.member("metadata").clone(), payload: None }))
        }
        _ => Err(vector_api::unrecognised_reply(status)),
    }
}
