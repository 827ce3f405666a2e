//! `crosscheck validate-registry`

use std::path::PathBuf;

use crosscheck::state::validate_registry;
use crosscheck::text::one_line;

use super::streams::{Exit, print, print_message};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 valid, 1 not valid, 3 no result.")]
pub(in crate::cli) struct Arguments {
    /// The registry
    #[arg(long, value_name = "FILE")]
    registry: PathBuf,
    /// Also resolve each call of these events
    #[arg(long, value_name = "FILE", requires = "workflow_id")]
    events: Option<PathBuf>,
    /// The workflow whose calls are resolved
    #[arg(long, value_name = "ID", requires = "events")]
    workflow_id: Option<String>,
}

pub(super) fn run(arguments: &Arguments) -> Exit {
    let report =
        validate_registry(&arguments.registry, arguments.events.as_deref().zip(arguments.workflow_id.as_deref()))?;
    print(&report)?;
    report.issues().for_each(|issue| print_message(one_line(issue)));
    Ok((!report.is_valid()).into())
}
