//! `crosscheck activate` and `crossing`

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use crosscheck::Unattended;
use crosscheck::state::{Activation, Refusal, RefusalCode, StateCheck, Truth};
use serde_json::json;

use super::check::verdict;
use super::flags::DatabaseFlags;
use super::streams::{Exit, print, print_message, refuse};

const STAGE: &str = "AGENTSKEPTIC_ACTIVATION stage=";

#[derive(Args)]
#[command(after_help = "Exit status: 0 ready for a decision, 1 a value differs, 2 not established, 3 bad input.")]
pub(in crate::cli) struct Arguments {
    /// The completion and its workflow's id, as JSON
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    #[command(flatten)]
    database: DatabaseFlags,
    /// A new folder for the registry, the events and the proof
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Args)]
#[command(group(ArgGroup::new("form").args(["workflow_id", "bootstrap_input"]).required(true)))]
pub(in crate::cli) struct Crossing {
    /// As for `check`
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new(), requires_all = ["events", "registry"])]
    workflow_id: Option<String>,
    /// As for `check`
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// As for `check`
    #[arg(long, value_name = "FILE")]
    registry: Option<PathBuf>,
    /// The --input of `activate`
    #[arg(long, value_name = "FILE", requires = "pack_out", conflicts_with_all = ["events", "registry"])]
    bootstrap_input: Option<PathBuf>,
    /// The --out of `activate`
    #[arg(long, value_name = "DIR", conflicts_with = "workflow_id")]
    pack_out: Option<PathBuf>,
    #[command(flatten)]
    database: DatabaseFlags,
    /// Print only the machine lines on stderr
    #[arg(long)]
    no_human_report: bool,
}

pub(super) fn run(Arguments { input, database, out }: &Arguments) -> Exit {
    use RefusalCode::{BootstrapNoToolCalls, BootstrapQuickNotPass, BootstrapToolCallArgumentsInvalid};
    const OF_INFERENCE: [RefusalCode; 3] =
        [BootstrapQuickNotPass, BootstrapNoToolCalls, BootstrapToolCallArgumentsInvalid];
    let activation = Activation::new(input, database.required(RefusalCode::BootstrapUsage)?, out);
    let activated = match activation.run(&Unattended) {
        Ok(activated) => activated,
        Err(refusal) => {
            if OF_INFERENCE.contains(&refusal.code()) {
                print_message(format_args!("{STAGE}provisional_infer trust_terminal=blocked"));
            }
            return stop(refusal);
        }
    };
    let certificate = &activated.certificate;
    let outcome = activated.outcome();
    let report = if certificate.truth() == Truth::Trusted {
        print(&json!({
            "schemaVersion": 1,
            "kind": "agentskeptic_activate_result",
            "workflowId": certificate.workflow_id(),
            "outDir": activated.folder.to_string_lossy(),
            "quickVerdict": "pass",
            "verifyStatus": "complete",
            "exportedToolCount": activated.rows,
        }))?;
        "The expectations were inferred. Read tools.json before you rely on this."
    } else {
        print(certificate)?;
        certificate.report()
    };
    print_message(format_args!(
        "{STAGE}provisional_infer trust_terminal=provisional_pass\n{STAGE}contract_verify trust_terminal={outcome}\n\
         {STAGE}proof_export path=proof trust_terminal={outcome}\n\n{report}"
    ));
    activated.notes.iter().for_each(|note| print_message(crosscheck::text::one_line(note)));
    Ok(certificate.truth().status())
}

pub(super) fn cross(arguments: &Crossing) -> Exit {
    let database = arguments.database.required(RefusalCode::CrossingUsage)?;
    let certificate = match arguments {
        Crossing { workflow_id: Some(workflow), events: Some(events), registry: Some(registry), .. } => {
            let mut check = StateCheck::new(workflow, events, registry);
            check.database = Some(database);
            check.run(&Unattended)
        }
        Crossing { bootstrap_input: Some(input), pack_out: Some(out), .. } => {
            let mut activation = Activation::new(input, database, out);
            activation.seals = false;
            activation.run(&Unattended).map(|activated| activated.certificate)
        }
        _ => unreachable!("the parser requires one form"),
    };
    certificate.map_or_else(stop, |certificate| {
        print(&certificate)?;
        print_message(verdict(&certificate, arguments.no_human_report));
        Ok(certificate.truth().status())
    })
}

/// Rows that are not as expected are a finding about the run, not a fault in the input.
fn stop(refusal: Refusal) -> Exit {
    if refusal.code() != RefusalCode::BootstrapQuickNotPass {
        return Err(refusal);
    }
    refuse(&refusal);
    Ok(Truth::Unknown.status())
}
