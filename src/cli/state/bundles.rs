//! `crosscheck decision-bundle validate` and `verify-bundle-signature`

use std::path::PathBuf;

use crosscheck::PublicKey;
use crosscheck::state::{RefusalCode, validate_decision_bundle, verify_run_bundle};

use super::streams::{Exit, print};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Check that a bundle is whole and consistent, whatever the verdict inside it
    #[command(after_help = "Exit status: 0 valid and complete, 1 valid but partial, 2 invalid, 3 unreadable.")]
    Validate {
        /// The bundle
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The key that must have signed it
        #[arg(long, value_name = "FILE")]
        public_key: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 signed by that key, whatever the verdict inside it, 3 anything else.")]
pub(in crate::cli) struct SignatureArguments {
    /// The bundle
    #[arg(long, value_name = "DIR")]
    run_dir: PathBuf,
    /// The key that must have signed it
    #[arg(long, value_name = "FILE")]
    public_key: PathBuf,
}

pub(super) fn validate(Command::Validate { folder, public_key }: &Command) -> Exit {
    let key =
        public_key.as_deref().map(PublicKey::read).transpose().map_err(|error| RefusalCode::CliUsage.after(&error))?;
    let report = validate_decision_bundle(folder, key.as_ref())?;
    print(&report)?;
    Ok(if report.is_valid() { (!report.is_complete()).into() } else { 2 })
}

pub(super) fn verify(SignatureArguments { run_dir, public_key }: &SignatureArguments) -> Exit {
    verify_run_bundle(run_dir, public_key).map(|()| 0)
}
