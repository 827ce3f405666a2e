//! One request to the API: where it may be sent, when it is sent again, and its pages.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LINK, LOCATION};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::client::Connection;
use super::{Fault, GitHub};
use crate::support::host::Host;
use crate::support::http;

const LONGEST_REQUEST: Duration = Duration::from_mins(1);
const LARGEST_ANSWER_MIB: usize = 64;
const MOST_REDIRECTS: usize = 5;
const MOST_PAGES: usize = 100;
/// The pauses before a request that is safe to repeat is sent again.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A primary limit can last an hour. Past this, the caller is told to come back.
const LONGEST_RATE_LIMIT_WAIT: Duration = Duration::from_mins(3);
const MOST_RATE_LIMIT_WAITS: u32 = 4;

/// A client, and the host that can interrupt it.
#[derive(Clone, Copy)]
pub(crate) struct Api<'a> {
    pub(super) github: &'a GitHub,
    pub(super) host: &'a dyn Host,
}

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Get,
    Patch(&'a Value),
    /// A POST that is safe to repeat.
    Query(&'a Value),
    /// A POST that must never be sent again once the server may have acted on it.
    Create(&'a Value),
}

pub(super) struct Reply {
    /// Where the answer came from, after redirects.
    pub(super) url: Url,
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Api<'_> {
    pub(super) fn get<T: DeserializeOwned>(self, route: &str) -> Result<T, Fault> {
        self.send(self.github.server.route(route), Request::Get)?.json()
    }

    /// Returns the `data` of a GraphQL query. An answer with errors is refused, since a part of it may be missing.
    pub(super) fn query<T: DeserializeOwned>(self, query: &str, variables: &Value) -> Result<T, Fault> {
        let request = json!({"query": query, "variables": variables});
        let mut answer: Value = self.send(self.github.server.graphql.clone(), Request::Query(&request))?.json()?;
        let data = answer.as_object_mut().filter(|answer| !answer.contains_key("errors"));
        let data = data.and_then(|answer| answer.remove("data"));
        let data = data.ok_or(Fault::new("GitHub refused a query; check the token's permissions."))?;
        serde_json::from_value(data).map_err(|_| Fault::malformed())
    }

    /// Fetches every page of a list. Only the links say when it ends: some servers ignore the page size.
    pub(super) fn pages<T: DeserializeOwned>(self, route: &str) -> Result<Vec<T>, Fault> {
        let mut pages = Vec::new();
        let mut seen = HashSet::new();
        let mut next = Some(self.github.server.route(route));
        while let Some(url) = next {
            if pages.len() == MOST_PAGES || !seen.insert(url.clone()) {
                return Err(Fault::new("GitHub's list of pages does not end."));
            }
            let reply = self.send(url, Request::Get)?;
            pages.push(reply.json()?);
            next = reply.next_page()?;
        }
        Ok(pages)
    }

    /// Fetches every item of a list for which Gitea sends no links. The list ends with the first empty page.
    pub(super) fn numbered_pages<T: DeserializeOwned>(self, route: &str) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        for number in 1..=MOST_PAGES {
            match self.get::<Option<Vec<T>>>(&format!("{route}?per_page=100&limit=50&page={number}"))? {
                Some(page) if !page.is_empty() => items.extend(page),
                _ => return Ok(items),
            }
        }
        Err(Fault::new("GitHub's list of pages does not end."))
    }

    pub(super) fn send(self, mut url: Url, request: Request<'_>) -> Result<Reply, Fault> {
        let mut pauses = RETRY_PAUSES.iter().filter(|_| !matches!(request, Request::Create(_)));
        let mut redirects = 0;
        let mut waits = 0;
        let mut waited = Duration::ZERO;
        loop {
            if url.origin() != self.github.server.api.origin() {
                return Err(Fault::new("GitHub pointed to another server, to which the token is not sent."));
            }
            let pause = match self.send_once(&url, request) {
                Ok(reply) if reply.status.is_success() => return Ok(reply),
                // A renamed repository redirects. The method stays as it is, whatever the status.
                Ok(reply) if matches!(reply.status.as_u16(), 301 | 302 | 307 | 308) && redirects < MOST_REDIRECTS => {
                    let location = reply.header(LOCATION.as_str()).and_then(|location| url.join(location).ok());
                    url = location.ok_or_else(Fault::malformed)?;
                    redirects += 1;
                    continue;
                }
                Ok(reply) if let Some(wait) = reply.rate_limit(waits, self.host) => {
                    waits += 1;
                    waited = waited.saturating_add(wait);
                    if waits > MOST_RATE_LIMIT_WAITS || waited > LONGEST_RATE_LIMIT_WAIT {
                        return Err(Fault::rate_limited(reply.status));
                    }
                    self.host.step("waiting for GitHub's rate limit");
                    // Only the caller can tell whether what it meant to write is still true afterwards.
                    if matches!(request, Request::Create(_) | Request::Patch(_)) {
                        let waited = self.host.pause(wait).is_ok();
                        return Err(Fault { waited, ..Fault::rate_limited(reply.status) });
                    }
                    wait
                }
                failed => {
                    let fault = failed.map_or_else(|fault| fault, |reply| Fault::of(reply.status, &reply.text()));
                    *pauses.next().filter(|_| fault.unconfirmed).ok_or(fault)?
                }
            };
            self.host.pause(pause).map_err(|_| Fault::new("The run was interrupted."))?;
        }
    }

    fn send_once(self, url: &Url, request: Request<'_>) -> Result<Reply, Fault> {
        let connection = self.github.connection.get_or_init(|| Connection::open(self.github));
        let Connection { octocrab, http } = connection.as_ref().map_err(|detail| Fault::unreachable(detail.clone()))?;
        let exchange = async {
            let response = match request {
                Request::Get => octocrab._get(url.as_str()).await,
                Request::Patch(body) => octocrab._patch(url.as_str(), Some(body)).await,
                Request::Query(body) | Request::Create(body) => octocrab._post(url.as_str(), Some(body)).await,
            };
            let response = response.map_err(|error| http::describe(&error))?;
            let response = reqwest::Response::from(response.map(reqwest::Body::wrap));
            let status = response.status();
            let headers = response.headers().clone();
            let body = http::body(response, LARGEST_ANSWER_MIB).await?;
            Ok(Reply { url: url.clone(), status, headers, body })
        };
        let reply = http.wait(exchange, LONGEST_REQUEST, self.host).unwrap_or_else(|| Err("timed out".into()));
        reply.map_err(Fault::unreachable)
    }
}

impl Reply {
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(|_| Fault::malformed())
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn next_page(&self) -> Result<Option<Url>, Fault> {
        let values = self.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
        let mut links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
        let next = links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"));
        next.map(|(address, _)| self.url.join(address).map_err(|_| Fault::malformed())).transpose()
    }

    /// How long to wait, if this is a rate limit.
    fn rate_limit(&self, earlier_waits: u32, host: &dyn Host) -> Option<Duration> {
        let seconds = |name| self.header(name)?.parse().ok().map(Duration::from_secs);
        if !matches!(self.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
            return None;
        }
        if let Some(wait) = seconds("retry-after") {
            return Some(wait);
        }
        if seconds("x-ratelimit-remaining") == Some(Duration::ZERO)
            && let Some(reset) = seconds("x-ratelimit-reset")
        {
            let now = host.now().duration_since(UNIX_EPOCH).ok()?;
            return Some(reset.saturating_sub(now).saturating_add(Duration::from_secs(1)));
        }
        let is_secondary = self.status == StatusCode::TOO_MANY_REQUESTS || self.text().contains("secondary rate limit");
        is_secondary.then(|| Duration::from_mins(1 << earlier_waits))
    }
}

impl GitHub {
    pub(crate) fn api<'a>(&'a self, host: &'a dyn Host) -> Api<'a> {
        Api { github: self, host }
    }
}
