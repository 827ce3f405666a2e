//! `crosscheck report`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use crosscheck::{Error, ErrorKind, GitHub, Result};
use serde_json::json;

use super::options::{KeyFlags, PacketFlags};
use super::{Answer, Console};

/// What each earlier report holds.
const PAGE_MARK: &str = "<small>Crosscheck report on ";
const SARIF_MARK: &str = r#""name": "Crosscheck""#;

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
        expect_our_own(file, PAGE_MARK)?;
        save(file, &crosscheck::html_report(&source, &trust, console)?)?;
    }
    if let Some(file) = &sarif {
        expect_our_own(file, SARIF_MARK)?;
        save(file, &crosscheck::sarif_report(&source, &trust, console)?)?;
    }
    let names: Vec<_> = html.iter().chain(&sarif).map(|file| file.to_string_lossy()).collect();
    let document = json!({ "file": names.first(), "files": names });
    Ok(Answer::done(
        console.either(&document, |palette| names.iter().map(|name| palette.fact("Wrote", name)).collect()),
    ))
}

fn expect_our_own(file: &Path, mark: &str) -> Result<()> {
    let has_content = file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    if !has_content || std::fs::read_to_string(file).is_ok_and(|text| text.contains(mark)) {
        return Ok(());
    }
    let cause = format!("{} exists, and is no earlier report", file.display());
    Err(Error::new(ErrorKind::Input, cause, "Name another file, or move it away first"))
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
