//! Weaviate, through its REST API.

use reqwest::header::AUTHORIZATION;
use reqwest::{Client, StatusCode};

use super::setup::setting;
use super::vector_api::{self, Record};
use super::web::secret_header;
use crate::state::claims::Vector;
use crate::state::codes::{Reason, VECTOR_PROVIDER_ERROR};
use crate::state::values::stored::is_uuid;

pub(super) async fn fetch(client: &Client, claim: &Vector) -> Result<Option<Record>, Reason> {
    if !is_uuid(&claim.id) {
        return Err(VECTOR_PROVIDER_ERROR.because("Weaviate's ids are UUIDs, and this is not one"));
    }
    let mut url = vector_api::url(claim, "WEAVIATE_HOST", &["v1", "objects", &claim.index, &claim.id])?;
    if let Some(tenant) = &claim.namespace {
        url.query_pairs_mut().append_pair("tenant", tenant);
    }
    let mut request = client.get(url);
    if let Some(key) = setting(&["WEAVIATE_API_KEY"]) {
        request = request.header(AUTHORIZATION, secret_header(&format!("Bearer {key}"))?);
    }
    match vector_api::reply(request).await? {
        (StatusCode::OK, Some(body)) if body.str_member("id").eq_ignore_ascii_case(&claim.id) => {
            Ok(Some(Record { metadata: body.member("properties").clone(), payload: None }))
        }
        (StatusCode::NOT_FOUND, None) => Ok(None),
        (status, _) => Err(vector_api::unrecognised_reply(status)),
    }
}
