//! Looking at a page once for each viewport.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;

use super::devtools::{Browser, WATCHING};
use super::faults::Faults;
use crate::contract::Viewport;
use crate::plan::PagePlan;

const LOADING: Duration = Duration::from_mins(2);
/// A page that has loaded is watched for at least the first, and for up to the second while it waits for something.
const WATCH: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];
/// How long a server may answer 502 or 503 as it starts.
const WARMING_UP: Duration = Duration::from_mins(1);
const PAUSE: Duration = Duration::from_millis(250);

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
        let (mut tab, navigation) = Tab::at(&mut browser, url, viewport, plan.serve.is_some())?;
        tab.inspect(&navigation, plan)?;
        let image = tab.call("Page.captureScreenshot", &json!({}))?;
        let screenshot =
            BASE64_STANDARD.decode(image["data"].as_str().unwrap_or_default()).ok().filter(|bytes| !bytes.is_empty());
        let faults = std::mem::take(&mut tab.faults);
        tab.close()?;
        let screenshot = screenshot.ok_or_else(|| io::Error::other("it took no screenshot"))?;
        Ok(Visit { viewport: viewport.clone(), faults, screenshot })
    };
    viewports.iter().map(visit).collect()
}

impl<'a> Tab<'a> {
    /// Waits for a server that is still starting. The criterion's time limit ends that wait.
    fn at(browser: &'a mut Browser, url: &Url, viewport: &Viewport, is_served: bool) -> io::Result<(Self, Value)> {
        let mut tab = Self { browser, context: Value::Null, faults: Faults::default() };
        let (mut answers_since, mut was_refused) = (Instant::now(), false);
        loop {
            let navigation =
                tab.open(viewport).and_then(|()| tab.call("Page.navigate", &json!({ "url": url.as_str() })));
            let navigation = navigation
                .map_err(|error| if was_refused { io::ErrorKind::ConnectionRefused.into() } else { error })?;
            was_refused = navigation["errorText"] == "net::ERR_CONNECTION_REFUSED";
            if was_refused {
                answers_since = Instant::now();
            }
            let _ = tab.listen(PAUSE);
            if !is_served || !(was_refused || tab.faults.is_unavailable) || answers_since.elapsed() > WARMING_UP {
                return Ok((tab, navigation));
            }
            // If the browser has gone, the next round says so.
            let _ = tab.close();
        }
    }

    /// With cookies and a cache of its own.
    fn open(&mut self, viewport: &Viewport) -> io::Result<()> {
        self.context = self.call("Target.createBrowserContext", &json!({}))?;
        let mut target = self.context.clone();
        target["url"] = "about:blank".into();
        let mut target = self.call("Target.createTarget", &target)?;
        target["flatten"] = true.into();
        self.browser.session = self.call("Target.attachToTarget", &target)?["sessionId"].as_str().map(String::from);
        for method in WATCHING.iter().chain(&["Page.enable"]) {
            self.call(method, &json!({}))?;
        }
        self.call(
            "Target.setAutoAttach",
            &json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true }),
        )?;
        // As a phone, it would widen the layout to fit whatever overflows.
        let (width, height) = viewport.size();
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", &metrics)?;
        self.faults = Faults::default();
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.browser.session = None;
        self.call("Target.disposeBrowserContext", &self.context.clone()).map(drop)
    }

    fn inspect(&mut self, navigation: &Value, plan: &PagePlan) -> io::Result<()> {
        if let Some(error) = navigation["errorText"].as_str() {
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
        let (loaded, frame, wanted) = (Instant::now(), &navigation["frameId"], json!(plan.text));
        // A page that moves on to another takes a script's world with it, so a failure is not final.
        let _ = self.evaluate(frame, &format!("({})()", include_str!("scroll.js")));
        self.listen(WATCH[0].saturating_sub(loaded.elapsed()).max(PAUSE))?;
        let seen = loop {
            let seen = self.evaluate(frame, &format!("({})({wanted})", include_str!("probe.js")));
            let has_a_fatal_finding =
                seen.as_ref().is_ok_and(|seen| seen["hasText"] == true) && !self.faults.is_loading();
            if has_a_fatal_finding || loaded.elapsed() > WATCH[1] {
                break Some(seen?)
                    .filter(Value::is_object)
                    .ok_or_else(|| io::Error::other("the page could not be measured"))?;
            }
            self.listen(PAUSE)?;
        };
        self.faults.excuse(&plan.allow);
        if let Some(overflow) = seen["overflow"].as_str() {
            self.faults.add(overflow.into());
        }
        if seen["hasText"] != true {
            self.faults.add(format!("the page does not show {wanted}"));
        }
        Ok(())
    }

    /// In a world of its own, where the page's scripts cannot redefine what it measures with.
    fn evaluate(&mut self, frame: &Value, script: &str) -> io::Result<Value> {
        let world = self.call("Page.createIsolatedWorld", &json!({ "frameId": frame }))?;
        let request = json!({ "expression": script, "contextId": world["executionContextId"], "returnByValue": true, "awaitPromise": true });
        Ok(self.call("Runtime.evaluate", &request)?["result"]["value"].take())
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
