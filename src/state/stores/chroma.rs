//! Chroma, through its v2 API.

use reqwest::header::AUTHORIZATION;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::json;

use super::setup::setting;
use super::vector_api::{self, Record};
use super::web::secret_header;
use crate::state::claims::Vector;
use crate::state::codes::Reason;
use crate::state::values::json::Json;
use crate::state::values::stored::is_uuid;

pub(super) async fn fetch(client: &Client, claim: &Vector) -> Result<Option<Record>, Reason> {
    let tenant = setting(&["CHROMA_TENANT"]).unwrap_or_else(|| "default_tenant".into());
    let database = claim.namespace.clone().or_else(|| setting(&["CHROMA_DATABASE"]));
    let collections = [
        "api",
        "v2",
        "tenants",
        &tenant,
        "databases",
        database.as_deref().unwrap_or("default_database"),
        "collections",
    ];
    let url = |rest: &[&str]| vector_api::url(claim, "CHROMA_HOST", &[&collections, rest].concat());

    let mut collection = claim.index.clone();
    if !is_uuid(&collection) {
        let Some(named) = found(client.get(url(&[&collection])?)).await? else { return Ok(None) };
        collection = named.member("id").as_str().ok_or_else(|| vector_api::unrecognised_reply(StatusCode::OK))?.into();
    }
    let wanted = json!({ "ids": [claim.id], "include": ["metadatas", "documents"] });
    let Some(body) = found(client.post(url(&[&collection, "get"])?).json(&wanted)).await? else { return Ok(None) };
    match body.member("ids") {
        Json::Array(ids) if ids.is_empty() => Ok(None),
        Json::Array(ids) if ids[0].as_str() == Some(&claim.id) => Ok(Some(Record {
            metadata: body.at("/metadatas/0").cloned().unwrap_or(Json::Null),
            payload: body.at("/documents/0").and_then(Json::as_str).map(String::from),
        })),
        _ => Err(vector_api::unrecognised_reply(StatusCode::OK)),
    }
}

async fn found(mut request: RequestBuilder) -> Result<Option<Json>, Reason> {
    if let Some(key) = setting(&["CHROMA_TENANT_AUTH_TOKEN", "CHROMA_API_KEY"]) {
        request = request.header("X-Chroma-Token", secret_header(&key)?);
        request = request.header(AUTHORIZATION, secret_header(&format!("Bearer {key}"))?);
    }
    match vector_api::reply(request).await? {
        (StatusCode::OK, Some(body)) => Ok(Some(body)),
        (StatusCode::NOT_FOUND, Some(body)) if body.str_member("error") == "NotFoundError" => Ok(None),
        (status, _) => Err(vector_api::unrecognised_reply(status)),
    }
}
