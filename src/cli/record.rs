//! `crosscheck record`

use std::path::PathBuf;

use clap::Args;
use crosscheck::contract::{ArtifactKind, CheckStatus, Digest, Id, Sharing, Text, Viewport};
use crosscheck::{Attachment, Clearance, Evaluation, GitHub, Record, Result, SigningKey};

use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// The packet that `crosscheck start` left open
    packet: PathBuf,
    /// The criterion that this is a check of
    #[arg(long, value_name = "ID")]
    criterion: Id,
    /// What you saw
    #[arg(long, value_name = "TEXT")]
    observation: Option<Text>,
    /// Show the command's output, and keep nothing
    #[arg(long, conflicts_with = "attach")]
    scratch: bool,
    /// Your private key, as for `evaluate`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// A command to run in the sandbox, whose exit status decides
    #[arg(last = true, required_unless_present = "attach", conflicts_with = "FileFlags")]
    command: Vec<String>,
    #[command(flatten)]
    file: FileFlags,
}

#[derive(Args)]
#[command(next_help_heading = "A file, instead of a command")]
struct FileFlags {
    /// The file that you captured
    #[arg(long, value_name = "FILE", requires_all = ["kind", "status", "observation"])]
    attach: Option<PathBuf>,
    /// test-output, screenshot, video, trace, render, reconciliation, readback, claim-ledger, case-results or log
    #[arg(long)]
    kind: Option<ArtifactKind>,
    /// What it shows of the criterion
    #[arg(long, value_name = "pass|fail|blocked")]
    status: Option<CheckStatus>,
    /// The viewport that it was captured at [default: a screenshot's own size]
    #[arg(long, value_name = "WIDTHxHEIGHT")]
    viewport: Option<Viewport>,
    /// The video or trace shows the steps in order
    #[arg(long)]
    sequence_proven: bool,
    /// Mark it as fit to leave the packet
    #[arg(long, value_name = "safe-to-share|redacted", requires_all = ["reviewed_by", "reviewed_sha256"])]
    sharing: Option<Sharing>,
    /// Who reviewed it for that
    #[arg(long, value_name = "NAME", requires = "sharing")]
    reviewed_by: Option<Text>,
    /// The SHA-256 of the bytes that they reviewed
    #[arg(long, value_name = "HEX", requires = "sharing")]
    reviewed_sha256: Option<Digest>,
}

impl FileFlags {
    fn attachment(self, observation: Option<Text>) -> Option<Attachment> {
        let mut attachment = Attachment::new(self.attach?, self.kind?, self.status?, observation?);
        let review = self.sharing.zip(self.reviewed_by).zip(self.reviewed_sha256);
        attachment.clearance = review.map(|((sharing, reviewer), sha256)| Clearance { sharing, reviewer, sha256 });
        (attachment.viewport, attachment.sequence_proven) = (self.viewport, self.sequence_proven);
        Some(attachment)
    }
}

pub(super) fn run(arguments: Arguments, console: &Console) -> Result<Answer> {
    let Arguments { packet, criterion, observation, scratch, key, command, file } = arguments;
    let mut evaluation = Evaluation::open_in(&packet)?;
    evaluation.subject.github = Some(GitHub::from_environment()?);
    let entry = file
        .attachment(observation.clone())
        .map_or(Record::Command { words: command, observation, scratch }, Record::File);
    let recorded =
        crosscheck::record(&evaluation, &criterion, &entry, &SigningKey::find_or_create(key.as_deref())?, console)?;
    Ok(Answer::done(console.either(&recorded, |palette| {
        let output = recorded.output.iter().fold(String::new(), |text, line| text + "  │ " + line + "\n");
        let result = format!("{} for {criterion}: {}", recorded.check.status, recorded.check.observation);
        output + &palette.fact(if scratch { "Not kept" } else { "Recorded" }, &result)
    })))
}
