//! A URL: its body is the content.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{CACHE_CONTROL, LOCATION};
use url::Url;

use super::content::Content;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;
use crate::support::http::{self, Http};

const LARGEST_BODY_MIB: usize = 1024;
const LONGEST_DOWNLOAD: Duration = Duration::from_mins(10);
const MOST_REDIRECTS: usize = 10;

/// The address that a `--target` gives, if it is one.
pub(super) fn address(target: &Path) -> Result<Option<Url>> {
    let url = target.to_str().and_then(|text| Url::parse(text).ok());
    match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) if !url.username().is_empty() || url.password().is_some() => Err(ErrorKind::Input.because(
            "the target's URL holds a login, which would be written into the packet",
            "Remove it from the address",
        )),
        url => Ok(url),
    }
}

/// Downloads the body into `folder`, under the name by which checks find it.
pub(super) fn read(url: &Url, folder: &Path, host: &dyn Host) -> Result<Content> {
    let last = url.path_segments().and_then(Iterator::last).filter(|name| !matches!(*name, "" | ".git"));
    let name = OsString::from(format!("{:.200}", last.unwrap_or("index.html")));
    let mut file = File::create(folder.join(&name)).cannot("write in", folder)?;
    let http = Http::new()?;
    let download = async {
        http::stream(follow(&http, url.clone()).await?, LARGEST_BODY_MIB, |bytes| file.write_all(bytes)).await
    };
    let downloaded = http.wait(download, LONGEST_DOWNLOAD, host).unwrap_or_else(|| Err("it timed out".into()));
    downloaded.map_err(|fault| {
        ErrorKind::Target.because(format!("cannot read {url}: {fault}"), "Check that the address answers")
    })?;
    let mut content = Content::at(folder);
    content.add_changes(vec![name], true, host).map(|()| content)
}

async fn follow(http: &Http, mut url: Url) -> Result<reqwest::Response, String> {
    for _ in 0..=MOST_REDIRECTS {
        let response = http.client.get(url.clone()).header(CACHE_CONTROL, "no-cache").send().await;
        let response = response.map_err(|error| http::describe(&error))?;
        let place = response.headers().get(LOCATION).and_then(|place| url.join(place.to_str().ok()?).ok());
        match (response.status(), place) {
            (status, _) if status.is_success() => return Ok(response),
            // Another host's page is not this target, and may be one that only the verifier can reach.
            (status, Some(place)) if status.is_redirection() && place.host() == url.host() => url = place,
            (status, Some(place)) if status.is_redirection() => {
                return Err(format!("it redirects to another host, {}", place.origin().ascii_serialization()));
            }
            (status, _) => return Err(format!("it answered {status}")),
        }
    }
    Err("it redirects without end".into())
}
