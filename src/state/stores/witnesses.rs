//! Asking the stores that are not SQL, several at a time.

use std::time::Duration;

use futures_util::stream::{self, StreamExt};

use super::{http, s3, vector};
use crate::state::claims::Witness;
use crate::state::codes::Reason;
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::http::Http;

const AT_ONCE: usize = 32;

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
                Witness::Mongo(_) => Err(super::setup::setup_error("This build cannot read MongoDB")),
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
