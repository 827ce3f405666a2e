//! `crosscheck quick`

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use crosscheck::Unattended;
use crosscheck::state::{Quick, RefusalCode, RunReceipt};

use super::check::{Certified, with_a_receipt};
use super::flags::{BeforeFlags, DatabaseFlags, OutputFlags};
use super::streams::{Exit, print, print_message};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 pass, 1 fail, 2 uncertain, 3 no certificate. Every result is only a preview.")]
pub(in crate::cli) struct Arguments {
    /// The agent's log, or - for standard input
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    before: BeforeFlags,
    /// Add the agent's tools to this registry, which `check --capture` can use on later logs
    #[arg(long, value_name = "FILE")]
    draft_registry: Option<PathBuf>,
    /// Write a registry that replays this log alone
    #[arg(long, value_name = "FILE")]
    export_registry: Option<PathBuf>,
    /// Write the events that go with --export-registry
    #[arg(long, value_name = "FILE")]
    emit_events: Option<PathBuf>,
    /// Names the output
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new(), default_value = Quick::WORKFLOW)]
    workflow_id: String,
    #[command(flatten)]
    output: OutputFlags,
}

pub(super) fn run(arguments: &Arguments) -> Exit {
    let Arguments { input, database, output, .. } = arguments;
    let Certified { certificate, status, .. } =
        with_a_receipt(RunReceipt::default(), &output.receipt_dir, |receipt| {
            let mut quick = Quick::new(input, database.required(RefusalCode::CliUsage)?);
            quick.workflow_id.clone_from(&arguments.workflow_id);
            quick.before.clone_from(&arguments.before.before);
            quick.scope = arguments.before.scope.scope();
            quick.draft_registry.clone_from(&arguments.draft_registry);
            quick.export_registry.clone_from(&arguments.export_registry);
            quick.emit_events.clone_from(&arguments.emit_events);
            let bundles = output.bundles(None);
            let sealer = bundles.prepare()?;
            let certificate = quick.run(receipt, &Unattended)?;
            sealer.seal_decision(&certificate, &Unattended)?;
            let status = certificate.truth().status();
            Ok(Certified { certificate, status, extra: () })
        })?;
    print(&certificate)?;
    if !output.no_human_report {
        print_message(format_args!(
            "=== quick-verify human report ===\nRollup (inferred, provisional): {}\n=== end quick-verify human report ===\n\n{}",
            ["pass", "fail", "uncertain"][usize::from(status)],
            certificate.report()
        ));
    }
    Ok(status)
}
