//! `crosscheck compare certificates`

use std::path::PathBuf;

use crosscheck::state::compare_certificates;

use super::streams::{Exit, print, print_message};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Compare two saved certificates of one workflow
    #[command(after_help = "Exit status: 0 whichever way they differ, 3 no result.")]
    Certificates {
        /// The earlier one
        #[arg(long, value_name = "FILE")]
        before: PathBuf,
        /// The later one
        #[arg(long, value_name = "FILE")]
        after: PathBuf,
    },
}

pub(super) fn run(Command::Certificates { before, after }: &Command) -> Exit {
    let comparison = compare_certificates(before, after)?;
    print(&comparison)?;
    print_message(format_args!("verification_diff_certificate: {}\n{}", comparison.movement(), comparison.headline()));
    Ok(0)
}
