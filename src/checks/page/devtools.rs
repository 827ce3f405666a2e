//! Chromium's DevTools protocol, over its pipe: JSON messages that end in NUL.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use serde_json::{Value, json};

/// A screenshot of the largest viewport fits.
const LONGEST_MESSAGE: u64 = 512 << 20;

pub(super) const WATCHING: [&str; 3] = ["Network.enable", "Runtime.enable", "Log.enable"];

pub(super) struct Browser {
    channel: BufReader<UnixStream>,
    /// What has arrived of the next message.
    partial: Vec<u8>,
    calls: u64,
    /// The tab that calls go to.
    pub(super) session: Option<String>,
}

impl Browser {
    pub(super) fn at(channel: UnixStream) -> Self {
        Self { channel: BufReader::new(channel), partial: Vec::new(), calls: 0, session: None }
    }

    /// The call's result. Events that come before it are given to `hear`.
    pub(super) fn call(
        &mut self,
        method: &str,
        params: &Value,
        by: Option<Instant>,
        hear: &mut impl FnMut(&Value),
    ) -> io::Result<Value> {
        let id = self.send(self.session.clone().into(), method, params)?;
        loop {
            let mut message = self.next(by, hear)?.ok_or(io::ErrorKind::TimedOut)?;
            match message["error"]["message"].as_str() {
                _ if message["id"] != id => {}
                Some(error) => return Err(io::Error::other(format!("{method}: {error}"))),
                None => return Ok(message["result"].take()),
            }
        }
    }

    /// The next message, or `None` once the time has come.
    pub(super) fn next(&mut self, by: Option<Instant>, hear: &mut impl FnMut(&Value)) -> io::Result<Option<Value>> {
        let left = by.map(|by| by.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return Ok(None);
        }
        self.channel.get_ref().set_read_timeout(left)?;
        match self.channel.by_ref().take(LONGEST_MESSAGE).read_until(0, &mut self.partial) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            read => read?,
        };
        let bytes = std::mem::take(&mut self.partial);
        let text = bytes.strip_suffix(b"\0").ok_or_else(|| io::Error::other("it ended early"))?;
        // A page can log half of a surrogate pair, which must not hide the rest of the message.
        let message = serde_json::from_slice::<Value>(text)
            .or_else(|_| serde_json::from_str(&String::from_utf8_lossy(text).replace("\\ud", "\\u0")))?;
        hear(&message);
        match message["method"].as_str() {
            Some("Page.javascriptDialogOpening") => {
                self.send(message["sessionId"].clone(), "Page.handleJavaScriptDialog", &json!({ "accept": true }))?;
            }
            // A worker, or a frame in a process of its own, is held until it is watched too.
            Some("Target.attachedToTarget") if message["params"]["targetInfo"]["type"] != "page" => {
                for method in WATCHING.iter().chain(&["Runtime.runIfWaitingForDebugger"]) {
                    self.send(message["params"]["sessionId"].clone(), method, &json!({}))?;
                }
            }
            _ => {}
        }
        Ok(Some(message))
    }

    fn send(&mut self, session: Value, method: &str, params: &Value) -> io::Result<u64> {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if session.is_string() {
            message["sessionId"] = session;
        }
        self.channel.get_ref().write_all(format!("{message}\0").as_bytes()).map(|()| self.calls)
    }
}

/// Chromium exits when its pipe ends, and the sandbox with it.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.channel.get_ref().shutdown(std::net::Shutdown::Both);
    }
}
