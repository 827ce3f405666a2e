//! `object_storage_object`: an object in S3, or in a store that speaks its protocol.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, ETAG, IF_MATCH};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use sha2::{Digest, Sha256};
use url::Url;

use super::s3_signature::signed;
use super::setup::{setting, setup_error};
use super::web::{self, TIME_LIMIT};
use crate::state::claims::Object;
use crate::state::codes::{self, Reason, STATE_WITNESS_SETUP_ERROR};
use crate::support::http::describe;

const ENDPOINTS: [&str; 2] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
const ENCODED_IN_A_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
const DOWNLOAD_LIMIT: Duration = Duration::from_mins(5);
const LARGEST_HASHED: usize = 1 << 30;

pub(super) async fn ask(client: &Client, object: &Object) -> Result<(), Reason> {
    let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| "us-east-1".into());
    let url = locate(object, &region)?;
    let head = fetch(signed(client, Method::HEAD, &url, &region)?, TIME_LIMIT).await?;
    let header = |name| head.headers().get(name).and_then(|value| value.to_str().ok());
    let size = header(CONTENT_LENGTH).and_then(|size| size.parse::<usize>().ok());
    let etag = header(ETAG);
    if object.sha256.as_ref().is_some_and(|digits| hex::decode_to_slice(digits, &mut [0; 32]).is_err()) {
        return Err(setup_error("expectSha256 is not 64 hex digits"));
    }
    if let Some(claimed) = object.size {
        let size = size.ok_or_else(|| setup_error("The store gave no Content-Length"))?;
        if usize::try_from(claimed) != Ok(size) {
            return Err(codes::OBJECT_SIZE_MISMATCH.because(format!("The size is not {claimed} bytes")).found(size));
        }
    }
    if let Some(claimed) = &object.etag {
        let etag = etag.ok_or_else(|| setup_error("The store gave no ETag"))?;
        if unquoted(etag) != unquoted(claimed) {
            return Err(codes::OBJECT_METADATA_MISMATCH.because(format!("The ETag is not {claimed}")).found(etag));
        }
    }
    let Some(claimed) = &object.sha256 else { return Ok(()) };
    within_the_limit(size.unwrap_or(0))?;
    let download = signed(client, Method::GET, &url, &region)?;
    let same_version = etag.into_iter().fold(download, |request, etag| request.header(IF_MATCH, etag));
    let digest = hash(fetch(same_version, DOWNLOAD_LIMIT).await?).await?;
    let differs = || codes::OBJECT_DIGEST_MISMATCH.because(format!("The SHA-256 is not {claimed}")).found(&digest);
    if digest.eq_ignore_ascii_case(claimed) { Ok(()) } else { Err(differs()) }
}

fn locate(Object { bucket: name, key, endpoint, .. }: &Object, region: &str) -> Result<Url, Reason> {
    if !(3..=255).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Err(setup_error("The bucket's name is not valid"));
    }
    if key.split('/').any(|segment| segment == "." || segment == "..") {
        return Err(setup_error("A key with a . or .. segment would name another object"));
    }
    let store = if endpoint.is_some() || setting(&ENDPOINTS).is_some() {
        let endpoint = web::locate(endpoint.as_ref(), &ENDPOINTS, str::to_owned)?;
        format!("{}{}/{name}", endpoint.origin().ascii_serialization(), endpoint.path().trim_end_matches('/'))
    } else if name.contains('.') {
        format!("https://s3.{region}.amazonaws.com/{name}")
    } else {
        format!("https://{name}.s3.{region}.amazonaws.com")
    };
    let url = format!("{store}/{}", utf8_percent_encode(key, ENCODED_IN_A_KEY));
    Url::parse(&url).map_err(|_| setup_error("The region is not valid"))
}

async fn fetch(request: RequestBuilder, limit: Duration) -> Result<Response, Reason> {
    let response = web::send(request, limit, STATE_WITNESS_SETUP_ERROR).await?;
    match response.status() {
        StatusCode::OK => Ok(response),
        StatusCode::NOT_FOUND => Err(codes::OBJECT_MISSING.because("There is no such object")),
        StatusCode::FORBIDDEN => {
            Err(setup_error("The store answered 403. The credentials need s3:GetObject and s3:ListBucket"))
        }
        _ => Err(web::unexpected(&response, STATE_WITNESS_SETUP_ERROR)),
    }
}

async fn hash(mut response: Response) -> Result<String, Reason> {
    let mut hasher = Sha256::new();
    let mut size = 0;
    loop {
        let chunk = tokio::time::timeout(TIME_LIMIT, response.chunk()).await;
        let chunk = chunk.map_err(|_| setup_error("The download stalled"))?;
        let chunk =
            chunk.map_err(|error| setup_error(format!("The download failed: {}", describe(&error.without_url()))))?;
        let Some(chunk) = chunk else { return Ok(hex::encode(hasher.finalize())) };
        size += chunk.len();
        within_the_limit(size)?;
        hasher.update(&chunk);
    }
}

fn within_the_limit(size: usize) -> Result<(), Reason> {
    if size > LARGEST_HASHED {
        Err(codes::OBJECT_TOO_LARGE_FOR_HASH.because("The object is over 1 GiB"))
    } else {
        Ok(())
    }
}

fn unquoted(etag: &str) -> &str {
    etag.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(etag.trim())
}
