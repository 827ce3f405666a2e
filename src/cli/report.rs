//! `crosscheck report`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use crosscheck::{Error, ErrorKind, GitHub, Result};
use serde_json::json;

use super::options::{KeyFlags, PacketFlags};
use super::{Answer, Console};

#[derive(Args)]
#[command(group(ArgGroup::new("format").required(true).multiple(true)))]
pub(super) struct Arguments {
    /// Write one self-contained page, with the change's diff
    #[arg(long, value_name = "FILE", group = "format")]
    html: Option<PathBuf>,
    /// Write the findings by file and line, in SARIF 2.1.0
    #[arg(long, value_name = "FILE", group = "format")]
    sarif: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    packet: PacketFlags,
}

pub(super) fn run(Arguments { html, sarif, keys, packet }: Arguments, console: &Console) -> Result<Answer> {
    let (source, trust) = (packet.source(&GitHub::from_environment()?), keys.trust()?);
    if let Some(file) = &html {
        save(file, &crosscheck::html_report(&source, &trust, console)?)?;
    }
    if let Some(file) = &sarif {
        save(file, &crosscheck::sarif_report(&source, &trust, console)?)?;
    }
    let names: Vec<_> = html.iter().chain(&sarif).map(|file| file.to_string_lossy()).collect();
    let document = json!({ "file": names.first(), "files": names });
    Ok(Answer::done(
        console.either(&document, |palette| names.iter().map(|name| palette.fact("Wrote", name)).collect()),
    ))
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
