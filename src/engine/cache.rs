//! `cache`: the space that Crosscheck takes on this machine, and freeing it.

use std::path::PathBuf;

use serde::Serialize;

use crate::packet::{ReceiptFiles, store};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::{paths, trees};
use crate::workspace::usage;

/// What Crosscheck has kept. All of it but the packets can be deleted at any time.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Cache {
    /// Where it lies.
    pub folder: PathBuf,
    /// The space that it takes.
    pub bytes: u64,
    /// The bound on runs, setups and builds, from `CROSSCHECK_CACHE_MIB`. The least recently used go first.
    pub limit_mib: u64,
    /// How many packets lie in the user's state folder.
    pub packets: usize,
    /// The space that those take.
    pub packet_bytes: u64,
}

impl Cache {
    /// Measures the cache and the packets.
    pub fn read() -> Result<Self> {
        let (folder, packets) = (paths::cache_folder()?, store::all()?);
        let packet_bytes = packets.iter().map(|packet| usage::size_of_folder(packet)).sum();
        Ok(Self {
            bytes: usage::size_of_folder(&folder),
            limit_mib: usage::limit_mib()?,
            folder,
            packets: packets.len(),
            packet_bytes,
        })
    }

    /// Removes all of the cache that no run is using.
    pub fn clear() -> Result<Self> {
        usage::clear(&paths::cache_folder()?)?;
        Self::read()
    }

    /// Removes the packets in the user's state folder whose receipts have expired.
    pub fn remove_expired_packets(host: &dyn Host) -> Result<Self> {
        let has_expired = |packet: &PathBuf| {
            ReceiptFiles::in_packet(packet).claimed().is_ok_and(|receipt| receipt.expires_at < host.now().into())
        };
        store::all()?
            .into_iter()
            .filter(has_expired)
            .try_for_each(|packet| trees::remove(&packet).cannot("remove", &packet))?;
        Self::read()
    }
}
