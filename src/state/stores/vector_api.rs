//! What the vector stores' HTTP interfaces have in common.

use reqwest::{RequestBuilder, StatusCode};
use url::Url;

use super::setup::setup_error;
use super::web::{self, TIME_LIMIT};
use crate::state::claims::Vector;
use crate::state::codes::{Reason, VECTOR_PROVIDER_ERROR};
use crate::state::values::json::Json;

/// A document as its provider has it.
pub(super) struct Record {
    pub(super) metadata: Json,
    pub(super) payload: Option<String>,
}

/// The provider's address with these path segments, each encoded.
pub(super) fn url(claim: &Vector, variable: &str, segments: &[&str]) -> Result<Url, Reason> {
    let with_a_scheme = |host: &str| if host.contains("://") { host.into() } else { format!("https://{host}") };
    let mut url = web::locate(claim.host.as_ref(), &[variable], with_a_scheme)?;
    // The URL library drops tabs and line breaks, and resolves dots.
    if segments.iter().any(|segment| [".", ".."].contains(segment) || segment.contains(char::is_control)) {
        return Err(setup_error("A name such as . or .. would lead to another path"));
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

pub(super) fn unrecognised_reply(status: StatusCode) -> Reason {
    VECTOR_PROVIDER_ERROR.because(format!("The server answered {}, but not as this provider does", status.as_u16()))
}
