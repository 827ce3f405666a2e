//! `http_witness`: one request, its status and values in its JSON body.

use reqwest::header::ACCEPT;
use reqwest::{Client, Method};

use super::web::{self, TIME_LIMIT};
use crate::state::claims::Page;
use crate::state::claims::field;
use crate::state::codes::Reason;
use crate::state::codes::{HTTP_WITNESS_ASSERTION_MISMATCH, HTTP_WITNESS_NETWORK_ERROR, HTTP_WITNESS_STATUS_MISMATCH};
use crate::state::values::stored::Stored;

pub(super) async fn ask(client: &Client, page: &Page) -> Result<(), Reason> {
    let url = web::locate(Some(&page.url), &[], str::to_owned)?;
    let request =
        client.request(if page.posts { Method::POST } else { Method::GET }, url).header(ACCEPT, "application/json");
    let response = web::send(request, TIME_LIMIT, HTTP_WITNESS_NETWORK_ERROR).await?;
    let status = response.status();
    if status.is_redirection() && page.status / 100 != 3 {
        return Err(web::unexpected(&response, HTTP_WITNESS_NETWORK_ERROR));
    }
    if i64::from(status.as_u16()) != page.status {
        return Err(HTTP_WITNESS_STATUS_MISMATCH
            .because(format!("The status is not {}", page.status))
            .found(status.as_u16()));
    }
    if page.assertions.is_empty() {
        return Ok(());
    }
    let body = web::json(response, HTTP_WITNESS_NETWORK_ERROR).await?.filter(|body| !body.is_scalar());
    let body = body.ok_or_else(|| HTTP_WITNESS_ASSERTION_MISMATCH.because("The body is not a JSON object or array"))?;
    let difference = page.assertions.iter().find_map(|(pointer, claimed)| {
        let found = body.at(&format!("/{}", pointer.strip_prefix('/').unwrap_or(pointer)));
        field::difference(&Stored::in_reply(found), pointer, claimed, HTTP_WITNESS_ASSERTION_MISMATCH)
    });
    difference.map_or(Ok(()), Err)
}
