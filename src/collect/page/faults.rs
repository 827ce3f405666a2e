//! What a tab's events say is wrong with a page.

use std::collections::HashMap;

use serde_json::Value;
use url::{Host, Url};

const MOST_KEPT: usize = 50;

#[derive(Default)]
pub(super) struct Faults {
    /// What is wrong with the page.
    pub(super) defects: Vec<String>,
    /// What it asked of other hosts, which did not answer.
    pub(super) gaps: Vec<String>,
    pub(super) has_loaded: bool,
    /// The address of each request that is under way.
    requests: HashMap<String, String>,
}

impl Faults {
    pub(super) fn hear(&mut self, event: &Value) {
        let params = &event["params"];
        let text = |pointer| params.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        match event["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => self.has_loaded = true,
            // The browser asks for an icon whether or not the page has one.
            "Network.requestWillBeSent" if !text("/request/url").ends_with("/favicon.ico") => {
                self.requests.insert(text("/requestId").into(), text("/request/url").into());
            }
            "Network.responseReceived" => {
                let (url, status) = (self.requests.get(text("/requestId")), &params["response"]["status"]);
                if let Some(url) = url.filter(|_| status.as_u64() >= Some(400)) {
                    self.add(format!("{} answered {status}", shown(url)));
                }
            }
            "Network.loadingFinished" => drop(self.requests.remove(text("/requestId"))),
            "Network.loadingFailed" => {
                let failed = self.requests.remove(text("/requestId")).filter(|_| params["canceled"] != true);
                match failed
                    .map(|url| (is_elsewhere(&url), format!("{} did not load ({})", shown(&url), text("/errorText"))))
                {
                    Some((true, gap)) => keep(&mut self.gaps, gap),
                    Some((false, defect)) => self.add(defect),
                    None => {}
                }
            }
            "Runtime.exceptionThrown" => {
                let said = [text("/exceptionDetails/exception/description"), text("/exceptionDetails/text")];
                self.add(format!(
                    "a script threw {}",
                    said.iter().flat_map(|text| text.lines()).next().unwrap_or_default()
                ));
            }
            "Runtime.consoleAPICalled" if ["error", "assert"].contains(&text("/type")) => {
                self.add(format!("the console has the error {}{}", text("/args/0/value"), text("/args/0/description")));
            }
            "Log.entryAdded" if text("/entry/level") == "error" && text("/entry/source") != "network" => {
                self.add(format!("the console has the error {}", text("/entry/text")));
            }
            _ => {}
        }
    }

    pub(super) fn add(&mut self, defect: String) {
        keep(&mut self.defects, defect);
    }

    pub(super) fn is_loading(&self) -> bool {
        !self.requests.is_empty()
    }
}

fn keep(list: &mut Vec<String>, line: String) {
    if list.len() < MOST_KEPT && !list.contains(&line) {
        list.push(line);
    }
}

/// Without its query, which may hold a secret, and for a file without the copy's own path.
fn shown(url: &str) -> &str {
    let bare = url.split(['?', '#']).next().unwrap_or(url);
    bare.strip_prefix("file:").and_then(|path| path.split_once("/room/work/")).map_or(bare, |(_, name)| name)
}

fn is_elsewhere(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name != "localhost",
        Some(Host::Ipv4(address)) => !address.is_loopback(),
        Some(Host::Ipv6(address)) => !address.is_loopback(),
        None => false,
    })
}
