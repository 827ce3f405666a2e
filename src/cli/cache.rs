//! `crosscheck cache`

use clap::Args;
use crosscheck::{Cache, Result};
use indicatif::HumanBytes;

use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// Remove all of it that no run is using
    #[arg(long)]
    clear: bool,
    /// Remove the packets in your state folder whose receipts have expired
    #[arg(long)]
    remove_expired: bool,
}

pub(super) fn run(arguments: &Arguments, console: &Console) -> Result<Answer> {
    if arguments.remove_expired {
        Cache::remove_expired_packets(console)?;
    }
    let cache = if arguments.clear { Cache::clear() } else { Cache::read() }?;
    Ok(Answer::done(console.either(&cache, |palette| {
        let size =
            format!("{}; runs, setups and builds are bounded at {} MiB", HumanBytes(cache.bytes), cache.limit_mib);
        palette.fact("Cache", &cache.folder.to_string_lossy())
            + &palette.fact("Size", &size)
            + &palette.fact("Packets", &format!("{}, taking {}", cache.packets, HumanBytes(cache.packet_bytes)))
    })))
}
