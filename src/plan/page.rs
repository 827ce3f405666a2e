//! The `page` table of a criterion.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::contract::Text;

const DEFAULT_VIEWPORTS: [&str; 2] = ["390x844", "1280x720"];

/// A web page, which must load cleanly and fit each viewport.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PagePlan {
    /// A command for `sh -c` that serves the page until it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) serve: Option<Text>,
    /// An http(s) address, or the path of an HTML file in the target.
    pub(crate) url: Text,
    /// The sizes at which it is looked at. The default is "390x844" and "1280x720".
    #[serde(skip_serializing_if = "Option::is_none")]
    viewports: Option<Vec<String>>,
    /// Words that the page must show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<Text>,
    /// A failed request or a console error is expected if its description holds one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) allow: Vec<Text>,
}

impl PagePlan {
    pub(super) const WIDEST: u64 = 8192;

    /// Returns the page's web address, or `None` if the page is a file.
    pub(crate) fn address(&self) -> Option<Url> {
        Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    pub(super) fn viewports(&self) -> Vec<&str> {
        self.viewports.as_ref().map_or(DEFAULT_VIEWPORTS.into(), |given| given.iter().map(String::as_str).collect())
    }

    pub(super) fn check(&self, network: bool) -> Result<(), &'static str> {
        let leaves_the_target = self.url.contains(':') || self.url.split('/').any(|part| ["", ".."].contains(&part));
        match self.address() {
            None if leaves_the_target || self.serve.is_some() => {
                Err("`url` is an http(s) address or, without `serve`, the path of a file in the target")
            }
            Some(_) if self.serve.is_none() && !network => Err("give the page a `serve` command, or `network = true`"),
            _ if self.viewports().is_empty() => Err("`viewports` is empty"),
            _ => Ok(()),
        }
    }
}
