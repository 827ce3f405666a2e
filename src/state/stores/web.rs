//! What the witnesses over HTTP share: who may be asked, for how long, and how much is read.

use std::time::Duration;

use reqwest::header::{HeaderValue, LOCATION};
use reqwest::{RequestBuilder, Response};
use url::Url;

use super::setup::{required, setting, setup_error};
use crate::state::claims::Address;
use crate::state::codes::{Code, Reason};
use crate::state::values::json::Json;
use crate::state::values::prose::address;
use crate::support::http::{self, describe};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(8);
const REPLY_MIB: usize = 10;
const ORIGINS: &str = "CROSSCHECK_WITNESS_ORIGINS";

/// Returns the address that the registry gives, or else the one in these variables. An address that came from the call
/// is used only if the operator has listed its origin, so that the agent cannot choose the server.
pub(super) fn locate(given: Option<&Address>, variables: &[&str], complete: fn(&str) -> String) -> Result<Url, Reason> {
    let parse = |text: &str| Url::parse(&complete(text)).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let text = given.map_or_else(|| required(variables), |given| Ok(given.text.clone()))?;
    let url = parse(&text).ok_or_else(|| setup_error("The address is not an http or https URL"))?;
    let listed = setting(&[ORIGINS]).unwrap_or_default();
    let listed = listed.split(',').filter_map(|origin| Url::parse(origin.trim()).ok());
    let mut allowed = listed.chain(setting(variables).and_then(|own| parse(&own)));
    if given.is_some_and(|given| given.is_from_the_call) && !allowed.any(|allowed| allowed.origin() == url.origin()) {
        return Err(setup_error(format!(
            "The call names {}, which is not in {ORIGINS}",
            url.origin().ascii_serialization()
        )));
    }
    Ok(url)
}

pub(super) fn secret_header(value: &str) -> Result<HeaderValue, Reason> {
    let mut value = HeaderValue::from_str(value).map_err(|_| setup_error("A credential cannot be sent as a header"))?;
    value.set_sensitive(true);
    Ok(value)
}

pub(super) async fn send(request: RequestBuilder, limit: Duration, code: &'static Code) -> Result<Response, Reason> {
    let failed =
        |error: reqwest::Error| code.because(format!("The request failed: {}", describe(&error.without_url())));
    request.timeout(limit).send().await.map_err(failed)
}

/// Reads the body, and returns `None` if it is not JSON.
pub(super) async fn json(response: Response, code: &'static Code) -> Result<Option<Json>, Reason> {
    let body = http::body(response, REPLY_MIB).await;
    let body = body.map_err(|error| code.because(format!("The reply could not be read: {error}")))?;
    Ok(str::from_utf8(&body).ok().and_then(|text| Json::parse(text.trim_start_matches('\u{feff}')).ok()))
}

pub(super) fn unexpected(response: &Response, code: &'static Code) -> Reason {
    let target = response.headers().get(LOCATION).and_then(|target| response.url().join(target.to_str().ok()?).ok());
    let redirect = target.map(|target| format!(", a redirect to {}, which is not followed", address(target.as_str())));
    code.because(format!("The server answered {}{}", response.status().as_u16(), redirect.unwrap_or_default()))
}
