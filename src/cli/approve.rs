//! `crosscheck approve`

use std::path::PathBuf;

use clap::Args;
use crosscheck::contract::Id;
use crosscheck::{GitHub, Publishing, Result};

use super::Answer;
use super::console::json;
use super::options::PacketFlags;

#[derive(Args)]
pub(super) struct Arguments {
    /// The comment that you have reviewed
    #[arg(long, value_name = "FILE")]
    body: PathBuf,
    /// The ids of the destinations that may receive it
    #[arg(long, value_name = "ID", required = true, num_args = 1..)]
    to: Vec<Id>,
    #[command(flatten)]
    packet: PacketFlags,
}

pub(super) fn run(Arguments { body, to, packet }: Arguments) -> Result<Answer> {
    let publishing = Publishing::of(packet.source(&GitHub::from_environment()?));
    Ok(Answer::done(json(&publishing.approve(&body, &to)?)))
}
