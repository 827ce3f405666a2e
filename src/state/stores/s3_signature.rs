//! Signature Version 4 for a request with no body. It goes in headers, so no URL holds a credential.

use std::time::SystemTime;

use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, Method, RequestBuilder};
use sha2::Sha256;
use url::{Position, Url};

use super::setup::{required, setting};
use super::web::secret_header;
use crate::state::codes::Reason;
use crate::support::digest::Digest;

pub(super) fn signed(client: &Client, method: Method, url: &Url, region: &str) -> Result<RequestBuilder, Reason> {
    let (id, secret) = (required(&["AWS_ACCESS_KEY_ID"])?, required(&["AWS_SECRET_ACCESS_KEY"])?);
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
    let no_body = Digest::of("").to_string();
    let mut headers = vec![
        ("host", url[Position::BeforeHost..Position::AfterPort].to_owned()),
        ("x-amz-content-sha256", no_body.clone()),
        ("x-amz-date", now.clone()),
    ];
    headers.extend(setting(&["AWS_SESSION_TOKEN"]).map(|token| ("x-amz-security-token", token)));

    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines = headers.iter().map(|(name, value)| format!("{name}:{}", value.trim())).collect::<Vec<_>>().join("\n");
    let canonical = format!("{method}\n{}\n\n{lines}\n\n{names}\n{no_body}", url.path());
    let scope = format!("{}/{region}/s3/aws4_request", &now[.."YYYYMMDD".len()]);
    let statement = format!("AWS4-HMAC-SHA256\n{now}\n{scope}\n{}", Digest::of(canonical));
    // The key is derived by signing each part of the scope in turn.
    let key = scope.split('/').fold(format!("AWS4{secret}").into_bytes(), |key, part| hmac(&key, part));
    let signature = hex::encode(hmac(&key, &statement));

    let authorization =
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
    headers.push(("authorization", authorization));
    let request = client.request(method, url.clone());
    headers.into_iter().try_fold(request, |request, (name, value)| Ok(request.header(name, secret_header(&value)?)))
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}
