//! What a tab's events say is wrong with a page.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use url::{Host, Url};

use crate::contract::Text;

const MOST_KEPT: usize = 1000;

#[derive(Default)]
pub(super) struct Faults {
    /// What is wrong with the page.
    pub(super) defects: Vec<String>,
    /// What it asked of other hosts, which did not answer.
    pub(super) gaps: Vec<String>,
    pub(super) has_loaded: bool,
    /// The page's own status says that its server is not ready.
    pub(super) is_unavailable: bool,
    /// The address of each request.
    requests: HashMap<String, String>,
    unanswered: HashSet<String>,
}

impl Faults {
    pub(super) fn hear(&mut self, event: &Value) {
        let params = &event["params"];
        let text = |pointer| params.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let id = text("/requestId");
        match event["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => self.has_loaded = true,
            // The browser asks for an icon whether or not the page has one.
            "Network.requestWillBeSent" if !shown(text("/request/url")).ends_with("/favicon.ico") => {
                self.requests.insert(id.into(), text("/request/url").into());
                self.unanswered.insert(id.into());
            }
            "Network.webSocketCreated" => drop(self.requests.insert(id.into(), text("/url").into())),
            "Network.responseReceived" => {
                let status = params["response"]["status"].as_u64().unwrap_or_default();
                self.is_unavailable |= self.requests.len() == 1 && [502, 503].contains(&status);
                self.unanswered.remove(id);
                if let Some(url) = self.requests.get(id).filter(|_| status >= 400) {
                    self.add(format!("{} answered {status}", shown(url)));
                }
            }
            "Network.loadingFinished" => drop(self.unanswered.remove(id)),
            "Network.loadingFailed" | "Network.webSocketFrameError" => {
                self.unanswered.remove(id);
                if let Some(url) = self.requests.get(id).filter(|_| params["canceled"] != true) {
                    let fault =
                        format!("{} did not load ({}{})", shown(url), text("/errorText"), text("/errorMessage"));
                    keep(if is_elsewhere(url) { &mut self.gaps } else { &mut self.defects }, fault);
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
        !self.unanswered.is_empty()
    }

    pub(super) fn excuse(&mut self, allowed: &[Text]) {
        for list in [&mut self.defects, &mut self.gaps] {
            list.retain(|fault| !allowed.iter().any(|words| fault.contains(&**words)));
        }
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
    bare.strip_prefix("file:").and_then(|path| path.split_once("/copy/work/")).map_or(bare, |(_, name)| name)
}

fn is_elsewhere(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name != "localhost",
        Some(Host::Ipv4(address)) => !address.is_loopback(),
        Some(Host::Ipv6(address)) => !address.is_loopback(),
        None => false,
    })
}
