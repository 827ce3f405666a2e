//! A scripted HTTP server on loopback, for faults that a real one cannot show.

use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;
use tiny_http::{Header, Response};

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) origin: String,
    pub(crate) method: String,
    /// With the query.
    pub(crate) path: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

pub(crate) struct Reply(Response<std::io::Cursor<Vec<u8>>>);

pub(crate) struct Server {
    pub(crate) origin: String,
    calls: Arc<Mutex<Vec<Call>>>,
    listener: Arc<tiny_http::Server>,
}

impl Call {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Reply {
    pub(crate) fn text(status: u16, body: &str) -> Self {
        Self::bytes(status, body.into())
    }

    pub(crate) fn bytes(status: u16, body: Vec<u8>) -> Self {
        Self(Response::from_data(body).with_status_code(status))
    }

    pub(crate) fn json(status: u16, body: &Value) -> Self {
        Self::text(status, &body.to_string())
    }

    pub(crate) fn with(self, name: &str, value: &str) -> Self {
        Self(self.0.with_header(Header::from_bytes(name, value).unwrap()))
    }
}

impl Server {
    pub(crate) fn start(mut answer: impl FnMut(&Call) -> Reply + Send + 'static) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self { origin: format!("http://{}", listener.server_addr()), calls: Arc::default(), listener };
        let (listener, calls, origin) = (server.listener.clone(), server.calls.clone(), server.origin.clone());
        thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let headers = request
                    .headers()
                    .iter()
                    .map(|header| (header.field.to_string(), header.value.to_string()))
                    .collect();
                let (method, path) = (request.method().to_string(), request.url().to_owned());
                let mut call = Call { origin: origin.clone(), method, path, headers, body: Vec::new() };
                request.as_reader().read_to_end(&mut call.body).unwrap();
                calls.lock().unwrap().push(call.clone());
                let _ = request.respond(answer(&call).0);
            }
        });
        server
    }

    /// The calls since the last time that this was asked.
    pub(crate) fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}
