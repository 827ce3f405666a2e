//! Looking at a page once for each viewport.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;

use super::devtools::Browser;
use super::faults::Faults;
use crate::contract::Viewport;
use crate::plan::PagePlan;

const LOADING: Duration = Duration::from_mins(2);
/// How long a page that has loaded may take to fetch its data and show its text.
const SETTLING: Duration = Duration::from_secs(5);
const QUIET: Duration = Duration::from_millis(250);

pub(super) struct Visit {
    pub(super) viewport: Viewport,
    pub(super) faults: Faults,
    pub(super) screenshot: Vec<u8>,
}

struct Tab<'a> {
    browser: &'a mut Browser,
    context: Value,
    faults: Faults,
}

pub(super) fn all(channel: UnixStream, url: &Url, plan: &PagePlan, viewports: &[Viewport]) -> io::Result<Vec<Visit>> {
    let mut browser = Browser::at(channel);
    // It starts only after setup, which has a time limit of its own.
    browser.call("Browser.getVersion", &json!({}), None, &mut |_| {})?;
    let visit = |viewport: &Viewport| {
        // A server that is still starting refuses. The criterion's time limit ends this wait.
        let (mut tab, frame) = loop {
            let mut tab = Tab::open(&mut browser, viewport)?;
            let begun = tab.call("Page.navigate", &json!({ "url": url.as_str() }))?;
            if plan.serve.is_none() || begun["errorText"] != "net::ERR_CONNECTION_REFUSED" {
                break (tab, begun);
            }
            tab.close()?;
            std::thread::sleep(QUIET);
        };
        tab.inspect(&frame, plan.text.as_deref())?;
        let image = tab.call("Page.captureScreenshot", &json!({}))?;
        let screenshot =
            BASE64_STANDARD.decode(image["data"].as_str().unwrap_or_default()).ok().filter(|bytes| !bytes.is_empty());
        tab.close()?;
        let screenshot = screenshot.ok_or_else(|| io::Error::other("it took no screenshot"))?;
        Ok(Visit { viewport: viewport.clone(), faults: tab.faults, screenshot })
    };
    viewports.iter().map(visit).collect()
}

impl<'a> Tab<'a> {
    /// With cookies and a cache of its own.
    fn open(browser: &'a mut Browser, viewport: &Viewport) -> io::Result<Self> {
        let mut tab = Self { browser, context: Value::Null, faults: Faults::default() };
        tab.context = tab.call("Target.createBrowserContext", &json!({}))?;
        let mut target = tab.context.clone();
        target["url"] = "about:blank".into();
        let mut target = tab.call("Target.createTarget", &target)?;
        target["flatten"] = true.into();
        tab.browser.session = tab.call("Target.attachToTarget", &target)?["sessionId"].as_str().map(String::from);
        for domain in ["Page", "Network", "Runtime", "Log"] {
            tab.call(&format!("{domain}.enable"), &json!({}))?;
        }
        // As a phone, it would widen the layout to fit whatever overflows.
        let (width, height) = viewport.size();
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        tab.call("Emulation.setDeviceMetricsOverride", &metrics)?;
        Ok(Self { faults: Faults::default(), ..tab })
    }

    fn close(&mut self) -> io::Result<()> {
        self.browser.session = None;
        self.call("Target.disposeBrowserContext", &self.context.clone()).map(drop)
    }

    fn inspect(&mut self, navigation: &Value, wanted: Option<&str>) -> io::Result<()> {
        if let Some(error) = navigation["errorText"].as_str() {
            self.listen(QUIET)?;
            if self.faults.gaps.is_empty() {
                self.faults.add(format!("the page did not open ({error})"));
            }
            return Ok(());
        }
        let began = Instant::now();
        while !self.faults.has_loaded {
            self.browser
                .next(Some(began + LOADING), &mut |event| self.faults.hear(event))?
                .ok_or(io::ErrorKind::TimedOut)?;
        }
        let (loaded, probe) = (Instant::now(), format!("({})({})", include_str!("probe.js"), json!(wanted)));
        let seen = loop {
            self.listen(QUIET)?;
            let (seen, is_late) = (self.probe(&navigation["frameId"], &probe), loaded.elapsed() > SETTLING);
            // A page that moves on to another takes the probe's world with it.
            if is_late || (seen.as_ref().is_ok_and(|seen| seen["hasText"] == true) && !self.faults.is_loading()) {
                break seen?;
            }
        };
        if let Some(overflow) = seen["overflow"].as_str() {
            self.faults.add(overflow.into());
        }
        if seen["hasText"] != true {
            self.faults.add(format!("the page does not show {}", json!(wanted)));
        }
        Ok(())
    }

    /// In a world of its own, where the page's scripts cannot redefine what it measures with.
    fn probe(&mut self, frame: &Value, script: &str) -> io::Result<Value> {
        let world = self.call("Page.createIsolatedWorld", &json!({ "frameId": frame }))?;
        let request = json!({ "expression": script, "contextId": world["executionContextId"], "returnByValue": true });
        let seen = self.call("Runtime.evaluate", &request)?["result"]["value"].take();
        if seen.is_object() { Ok(seen) } else { Err(io::Error::other("the page could not be measured")) }
    }

    fn listen(&mut self, length: Duration) -> io::Result<()> {
        let end = Instant::now() + length;
        while self.browser.next(Some(end), &mut |event| self.faults.hear(event))?.is_some() {}
        Ok(())
    }

    fn call(&mut self, method: &str, params: &Value) -> io::Result<Value> {
        self.browser.call(method, params, Some(Instant::now() + LOADING), &mut |event| self.faults.hear(event))
    }
}
