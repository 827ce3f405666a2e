//! `crosscheck snapshot`

use std::path::PathBuf;

use crosscheck::Unattended;
use crosscheck::state::{RefusalCode, Snapshot};

use super::flags::{DatabaseFlags, ScopeFlags};
use super::streams::{Exit, print, print_message};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 written, 3 not written.")]
pub(in crate::cli) struct Arguments {
    #[command(flatten)]
    database: DatabaseFlags,
    /// The file to write, which `check` and `quick` take as --before
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    scope: ScopeFlags,
}

pub(super) fn run(Arguments { database, output, scope }: &Arguments) -> Exit {
    let mut snapshot = Snapshot::new(database.required(RefusalCode::CliUsage)?, output);
    snapshot.scope = scope.scope();
    let report = snapshot.take(&Unattended)?;
    print(&report)?;
    print_message(report);
    Ok(0)
}
