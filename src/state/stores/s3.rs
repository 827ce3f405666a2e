//! `object_storage_object`: an object in S3, or in a store that speaks its protocol.

use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, ETAG, IF_MATCH};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use sha2::{Digest, Sha256};
use url::Url;

use super::web::{self, TIME_LIMIT};
use super::witnesses::{Testimony, required, set_up, setting};
use crate::state::claim::Object;
use crate::state::codes::{self, Reason, STATE_WITNESS_SETUP_ERROR};
use crate::support::http::describe;

const ENDPOINTS: [&str; 2] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
const DOWNLOAD_LIMIT: Duration = Duration::from_mins(5);
const LARGEST_HASHED: usize = 1 << 30;

pub(super) async fn ask(client: &Client, object: &Object) -> Testimony {
    let (bucket, credentials) = (bucket(object)?, credentials()?);
    let url = bucket.head_object(Some(&credentials), &object.key).sign(DOWNLOAD_LIMIT);
    let head = fetch(client.head(url), TIME_LIMIT).await?;
    let header = |name| head.headers().get(name).and_then(|value| value.to_str().ok());
    let (size, etag) = (header(CONTENT_LENGTH).and_then(|size| size.parse::<usize>().ok()), header(ETAG));
    if object.sha256.as_ref().is_some_and(|digits| hex::decode_to_slice(digits, &mut [0; 32]).is_err()) {
        return Err(set_up("expectSha256 is not 64 hex digits"));
    }
    if let Some(claimed) = object.size {
        let size = size.ok_or_else(|| set_up("The store gave no Content-Length"))?;
        if usize::try_from(claimed) != Ok(size) {
            return Err(codes::OBJECT_SIZE_MISMATCH.because(format!("The size is not {claimed} bytes")).found(size));
        }
    }
    if let Some(claimed) = &object.etag {
        let etag = etag.ok_or_else(|| set_up("The store gave no ETag"))?;
        if unquoted(etag) != unquoted(claimed) {
            return Err(codes::OBJECT_METADATA_MISMATCH.because(format!("The ETag is not {claimed}")).found(etag));
        }
    }
    let Some(claimed) = &object.sha256 else { return Ok(()) };
    within_the_limit(size.unwrap_or(0))?;
    let download = client.get(bucket.get_object(Some(&credentials), &object.key).sign(DOWNLOAD_LIMIT));
    let same_version = etag.into_iter().fold(download, |request, etag| request.header(IF_MATCH, etag));
    let digest = hash(fetch(same_version, DOWNLOAD_LIMIT).await?).await?;
    let differs = || codes::OBJECT_DIGEST_MISMATCH.because(format!("The SHA-256 is not {claimed}")).found(&digest);
    if digest.eq_ignore_ascii_case(claimed) { Ok(()) } else { Err(differs()) }
}

fn bucket(Object { bucket: name, key, endpoint, .. }: &Object) -> Result<Bucket, Reason> {
    if !(3..=255).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Err(set_up("The bucket's name is not valid"));
    }
    if key.split('/').any(|segment| segment == "." || segment == "..") {
        return Err(set_up("A key with a . or .. segment would name another object"));
    }
    let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| "us-east-1".into());
    let (url, style) = if endpoint.is_some() || setting(&ENDPOINTS).is_some() {
        (web::locate(endpoint.as_ref(), &ENDPOINTS, str::to_owned)?, UrlStyle::Path)
    } else {
        let url =
            Url::parse(&format!("https://s3.{region}.amazonaws.com")).map_err(|_| set_up("The region is not valid"))?;
        (url, if name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost })
    };
    Bucket::new(url, style, name.clone(), region)
        .map_err(|error| set_up(format!("The bucket cannot be addressed: {error}")))
}

fn credentials() -> Result<Credentials, Reason> {
    let (key, secret) = (required(&["AWS_ACCESS_KEY_ID"])?, required(&["AWS_SECRET_ACCESS_KEY"])?);
    Ok(match setting(&["AWS_SESSION_TOKEN"]) {
        Some(token) => Credentials::new_with_token(key, secret, token),
        None => Credentials::new(key, secret),
    })
}

async fn fetch(request: RequestBuilder, limit: Duration) -> Result<Response, Reason> {
    let response = web::send(request, limit, STATE_WITNESS_SETUP_ERROR).await?;
    match response.status() {
        StatusCode::OK => Ok(response),
        StatusCode::NOT_FOUND => Err(codes::OBJECT_MISSING.because("There is no such object")),
        StatusCode::FORBIDDEN => {
            Err(set_up("The store answered 403. The credentials need s3:GetObject and s3:ListBucket"))
        }
        _ => Err(web::unexpected(&response, STATE_WITNESS_SETUP_ERROR)),
    }
}

async fn hash(mut response: Response) -> Result<String, Reason> {
    let (mut hasher, mut size) = (Sha256::new(), 0);
    loop {
        let chunk =
            tokio::time::timeout(TIME_LIMIT, response.chunk()).await.map_err(|_| set_up("The download stalled"))?;
        let chunk =
            chunk.map_err(|error| set_up(format!("The download failed: {}", describe(&error.without_url()))))?;
        let Some(chunk) = chunk else { return Ok(hex::encode(hasher.finalize())) };
        size += chunk.len();
        within_the_limit(size)?;
        hasher.update(&chunk);
    }
}

fn within_the_limit(size: usize) -> Testimony {
    if size > LARGEST_HASHED {
        Err(codes::OBJECT_TOO_LARGE_FOR_HASH.because("The object is over 1 GiB"))
    } else {
        Ok(())
    }
}

fn unquoted(etag: &str) -> &str {
    etag.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(etag.trim())
}
