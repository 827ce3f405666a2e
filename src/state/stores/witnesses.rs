//! Asking the stores that are not SQL, several at a time.

use std::time::Duration;

use futures_util::stream::{self, StreamExt};

use super::{http, s3, vector};
use crate::state::claims::Witness;
use crate::state::codes::{self, Reason};
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::http::Http;

const AT_ONCE: usize = 32;

/// `Ok` if the claim holds.
pub(super) type Testimony = Result<(), Reason>;

pub(super) struct Witnesses(Http);

impl Witnesses {
    pub(super) fn new() -> Result<Self> {
        Http::new().map(Self)
    }

    pub(super) fn read(&self, claims: Vec<(&Witness, &mut Vec<Reason>)>, host: &dyn Host) -> Result<()> {
        let client = &self.0.client;
        let all = async {
            #[cfg(feature = "mongodb")]
            let mongo = super::mongo::Mongo::default();
            let ask = async |witness: &Witness| match witness {
                Witness::Http(page) => http::ask(client, page).await,
                Witness::Object(object) => s3::ask(client, object).await,
                Witness::Vector(document) => vector::ask(client, document).await,
                #[cfg(feature = "mongodb")]
                Witness::Mongo(document) => mongo.ask(document).await,
                #[cfg(not(feature = "mongodb"))]
                Witness::Mongo(_) => Err(set_up("This build cannot read MongoDB")),
            };
            let ask = &ask;
            stream::iter(claims)
                .for_each_concurrent(AT_ONCE, |(witness, faults)| async move {
                    *faults = ask(witness).await.err().into_iter().collect();
                })
                .await;
        };
        // Each request has its own limit, so only an interruption ends this early.
        self.0.wait(all, Duration::MAX, host);
        host.keep_going()
    }
}

pub(super) fn set_up(fault: impl Into<String>) -> Reason {
    codes::STATE_WITNESS_SETUP_ERROR.because(fault)
}

/// The first of these variables that is set and not empty.
pub(super) fn setting(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}

pub(super) fn required(names: &[&str]) -> Result<String, Reason> {
    setting(names).ok_or_else(|| set_up(format!("{} is not set", names.join(" or "))))
}
