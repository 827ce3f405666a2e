//! `crosscheck report`

use std::path::{Path, PathBuf};

use clap::Args;
use crosscheck::{Error, ErrorKind, GitHub, Result};
use serde_json::json;

use super::options::{KeyFlags, PacketFlags};
use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// The page to write
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    packet: PacketFlags,
}

pub(super) fn run(Arguments { html, keys, packet }: Arguments, console: &Console) -> Result<Answer> {
    save(&html, &crosscheck::html_report(&packet.source(&GitHub::from_environment()?), &keys.trust()?, console)?)?;
    let name = html.to_string_lossy();
    Ok(Answer::done(console.either(&json!({ "file": name }), |palette| palette.fact("Wrote", &name))))
}

pub(super) fn save(file: &Path, text: &str) -> Result<()> {
    std::fs::write(file, text).map_err(|error| {
        Error::new(
            ErrorKind::Io,
            format_args!("cannot write {}: {error}", file.display()),
            "Check the path and its permissions",
        )
    })
}
