//! `activate`: infer, check and seal, into a new folder.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::inference::{Inference, Request};
use crate::contract::{Text, Timestamp};
use crate::state::bundles::Bundles;
use crate::state::certificate::Certificate;
use crate::state::certificate::wire::Version;
use crate::state::check::Checked;
use crate::state::codes;
use crate::state::logs::call::{LoggedCall, arguments};
use crate::state::output::write;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::run::Truth;
use crate::state::values::json::Json;
use crate::state::values::prose::sanitize;
use crate::support::canonical::pretty;
use crate::support::durable::folder_of;
use crate::support::error::IoContext;
use crate::support::host::Host;
use crate::support::input::{DOCUMENT_MIB, Source, read_bytes};
use crate::support::text::some_of;

/// Turns one OpenAI chat completion into a pack: a registry, events and, optionally, proof.
#[derive(Clone)]
#[non_exhaustive]
pub struct Activation {
    /// A JSON file of `schemaVersion` 1, `workflowId` and `openaiChatCompletion`.
    pub input: PathBuf,
    /// A SQLite file, or a `postgres://` or `mysql://` URL.
    pub database: String,
    /// The pack's folder, which must not exist. It appears whole or not at all.
    pub out: PathBuf,
    /// Whether the pack gets `proof/`.
    pub seals: bool,
}

/// A pack that was written. Its expectations are inferred, so read its `tools.json` before relying on it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Activated {
    /// The check of the pack.
    pub certificate: Certificate,
    /// The pack's absolute path.
    pub folder: PathBuf,
    /// How many rows it checks.
    pub rows: usize,
    /// What it does not check, in sentences.
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Input {
    #[serde(rename = "schemaVersion")]
    _version: Version<1>,
    workflow_id: String,
    openai_chat_completion: Completion,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    tool_calls: Vec<ToolCall>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum ToolCall {
    Function {
        #[serde(rename = "id")]
        _id: Text,
        function: Function,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Function {
    name: Text,
    arguments: String,
}

impl Activation {
    /// An activation that seals its result.
    pub fn new(input: impl Into<PathBuf>, database: impl Into<String>, out: impl Into<PathBuf>) -> Self {
        Self { input: input.into(), database: database.into(), out: out.into(), seals: true }
    }

    /// Refuses unless every call maps to a row that is present, or absent, as expected.
    pub fn run(&self, host: &dyn Host) -> Result<Activated, Refusal> {
        let (workflow, calls) = self.read()?;
        if self.out.symlink_metadata().is_ok() {
            let fault = format!("{} exists. Name a new folder.", self.out.display());
            return Err(RefusalCode::BootstrapOutExists.because(fault));
        }
        if calls.is_empty() {
            let fault = "The first choice has no tool calls. Give one that has.";
            return Err(RefusalCode::BootstrapNoToolCalls.because(fault));
        }
        if let Some(LoggedCall { tool, .. }) = calls.iter().find(|call| call.arguments.is_err()) {
            let fault = format!("The arguments of {tool} are not a JSON object. Give the whole completion.");
            return Err(RefusalCode::BootstrapToolCallArgumentsInvalid.because(fault));
        }
        let request =
            Request { calls: &calls, workflow: &workflow, database: &self.database, before: None, drafts: false };
        let inference = Inference::of(&request, host)?;
        if let Some(fault) = provisional_failure(&inference) {
            return Err(RefusalCode::BootstrapQuickNotPass.because(format!("{fault}. `crosscheck quick` shows more.")));
        }

        let parent = folder_of(&self.out);
        let draft = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
        let draft = draft.cannot("create", &self.out).or_refuse(RefusalCode::OutputWriteFailed)?;
        let pack = draft.path().join("pack");
        let rows = inference.units.len();
        let notes = inference.run.notes.iter().map(|note| sanitize(note, 1024)).collect();
        let certificate = self.fill(&pack, inference, host)?;
        let folder =
            fs::rename(&pack, &self.out).and_then(|()| std::path::absolute(&self.out)).cannot("create", &self.out);
        Ok(Activated { certificate, folder: folder.or_refuse(RefusalCode::OutputWriteFailed)?, rows, notes })
    }

    fn read(&self) -> Result<(String, Vec<LoggedCall>), Refusal> {
        let bytes = read_bytes(&self.input, DOCUMENT_MIB).or_refuse(RefusalCode::BootstrapUsage)?;
        let parse = || {
            let source = Source::decode(self.input.display(), bytes)?;
            let Input { workflow_id: id, openai_chat_completion: Completion { choices }, .. } = source.json()?;
            if !(1..=128).contains(&id.len()) || id.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
            {
                return Err(source.fault("`workflowId` must be 1 to 128 letters, digits, `_` and `-`"));
            }
            let first = choices.into_iter().next().ok_or_else(|| source.fault("`choices` is empty"))?;
            let call = |ToolCall::Function { function, .. }| {
                LoggedCall::new(
                    Some(function.name.to_string()),
                    arguments(&Json::from(&*function.arguments).to_string()),
                )
            };
            Ok((id, first.message.tool_calls.into_iter().map(call).collect()))
        };
        parse().or_refuse(RefusalCode::BootstrapInputInvalid)
    }

    fn fill(&self, pack: &Path, inference: Inference, host: &dyn Host) -> Result<Certificate, Refusal> {
        let Inference { registry, events, run, .. } = inference;
        write(&pack.join("tools.json"), registry)?;
        write(&pack.join("events.ndjson"), &events)?;
        let checked = Checked { run, events: events.into(), budget: None };
        if !self.seals {
            return Ok(checked.certificate());
        }
        let proof = pack.join("proof");
        let bundles =
            Bundles { decision: Some(proof.join("decision")), run: Some(proof.join("run")), ..Bundles::default() };
        let certificate = bundles.prepare()?.seal(checked, host)?;
        let outcome = Activated::outcome_of(certificate.truth());
        let stages = [
            ("ingest_input", "n_a"),
            ("provisional_infer", "provisional_pass"),
            ("contract_verify", outcome),
            ("proof_export", outcome),
        ];
        let manifest = json!({
            "schemaVersion": 1,
            "cliCommand": "activate",
            "workflowId": certificate.workflow_id,
            "trustTerminal": outcome,
            "finishedAt": Timestamp::from(host.now()),
            "stages": stages.map(|(id, label)| json!({ "id": id, "status": "complete", "trustLabel": label })),
        });
        write(&proof.join("activation.manifest.json"), pretty(&manifest))?;
        Ok(certificate)
    }
}

/// Why the provisional stage does not pass. It leaves values to the contract stage.
fn provisional_failure(Inference { units, run, .. }: &Inference) -> Option<String> {
    if units.is_empty() {
        return Some("Every call only reads".into());
    }
    let of_values = [codes::VALUE_MISMATCH, codes::UNREADABLE_VALUE];
    let unmapped = units.iter().filter_map(|unit| Some(format!("{}: {}", unit.tool, unit.unmapped.as_ref()?.message)));
    let misplaced = run.unverified().filter(|(_, reason)| !of_values.contains(&reason.code));
    let faults: Vec<_> =
        unmapped.chain(misplaced.map(|(step, reason)| format!("{}: {}", step.action, reason.message))).collect();
    (!faults.is_empty()).then(|| some_of(faults))
}

impl Activated {
    /// `decision_ready`, `contract_inconsistent` or `contract_incomplete`.
    pub fn outcome(&self) -> &'static str {
        Self::outcome_of(self.certificate.truth())
    }

    fn outcome_of(truth: Truth) -> &'static str {
        truth.pick(["decision_ready", "contract_inconsistent", "contract_incomplete"])
    }
}
