//! The one HTTP client, with a blocking interface. Only commands that need it build it.

use std::pin::pin;
use std::time::Duration;

use reqwest::redirect::Policy;
use tokio::runtime::{Builder, Runtime};

use super::error::{ErrorKind, Result};
use super::host::{Host, TICK};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may send nothing. GitHub itself gives up on a request after ten seconds.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// A client with the system's roots and the proxy variables. It follows no redirect and repeats no
/// request, because only the caller knows where a token may go and what is safe to send twice.
pub(crate) struct Http {
    pub(crate) client: reqwest::Client,
    pub(crate) runtime: Runtime,
}

impl Http {
    pub(crate) fn new() -> Result<Self> {
        let unusable = |error: &dyn std::error::Error| {
            ErrorKind::Io.because(
                format!("cannot start an HTTP client: {}", describe(error)),
                "Install the system's CA certificates",
            )
        };
        let client = reqwest::Client::builder()
            .user_agent(concat!("crosscheck/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        Ok(Self {
            client: client.build().map_err(|error| unusable(&error))?,
            runtime: runtime().map_err(|error| unusable(&error))?,
        })
    }

    /// Waits for network work. `None` if it takes longer than `limit`, or the host interrupts.
    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>, limit: Duration, host: &dyn Host) -> Option<T> {
        self.runtime.block_on(async {
            let mut work = pin!(work);
            let began = tokio::time::Instant::now();
            while began.elapsed() < limit && !host.interrupted() {
                if let Ok(done) = tokio::time::timeout(TICK, &mut work).await {
                    return Some(done);
                }
            }
            None
        })
    }
}

pub(crate) fn runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Waits for a database driver, but no longer than `limit`.
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub(crate) fn within<T>(runtime: &Runtime, limit: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    let answer = runtime.block_on(async { tokio::time::timeout(limit, work).await });
    answer.map_err(|_| format!("no answer within {} s", limit.as_secs()))
}

/// Feeds a body to `sink`, and fails once it passes the limit.
pub(crate) async fn stream(
    mut response: reqwest::Response,
    limit_mib: usize,
    mut sink: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> Result<(), String> {
    let mut total = 0;
    while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
        total += chunk.len();
        if total > limit_mib << 20 {
            return Err(format!("the answer is larger than the limit of {limit_mib} MiB"));
        }
        sink(&chunk).map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// Reads a whole body, and fails once it passes the limit.
pub(crate) async fn body(response: reqwest::Response, limit_mib: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    stream(response, limit_mib, |bytes| std::io::Write::write_all(&mut body, bytes)).await?;
    Ok(body)
}

/// Returns the innermost cause, which is the one that says what happened and names no address.
pub(crate) fn describe(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
