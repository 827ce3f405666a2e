//! `crosscheck key`

use std::path::PathBuf;

use clap::Args;
use crosscheck::{Result, SigningKey};
use serde_json::json;

use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// Print PEM, for cosign and OpenSSL, instead of the one line that `verifiers` takes
    #[arg(long)]
    pem: bool,
    /// The private key to print the public half of [default: the one that `evaluate` would use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, console: &Console) -> Result<Answer> {
    let key = SigningKey::find_or_create(arguments.key.as_deref())?;
    let public = key.public();
    let document = json!({
        "public_key": public.to_string(),
        "pem": public.to_pem(),
        "keyid": public.id(),
        "private_key_file": key.file().map(|file| file.to_string_lossy()),
    });
    Ok(Answer::done(console.either(&document, |_| if arguments.pem { public.to_pem() } else { format!("{public}\n") })))
}
