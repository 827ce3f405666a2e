//! Reading the events of one workflow.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::io::{self, BufRead, BufReader, Read};

use bstr::ByteSlice;
use compact_str::CompactString;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};
use time::OffsetDateTime;

use crate::state::codes::{self, Code, Reason};
use crate::state::logs::capture::Capture;
use crate::state::values::json::{Json, integer};
use crate::state::values::stored::instant;
use crate::support::digest::Digest;

/// The limit for an events file, in MiB.
pub(crate) const EVENTS_MIB: u64 = 1024;

pub(crate) struct Events<'a> {
    /// In the order of `seq`, and of the file within one `seq`.
    pub(crate) calls: Vec<Call<'a>>,
    pub(crate) context_faults: Vec<ContextFault>,
    /// What keeps the whole run from being trusted.
    pub(crate) overall: Vec<Reason>,
    pub(crate) sequence: Vec<Reason>,
    /// Whether a call of this workflow, valid or not, names a checkpoint.
    pub(crate) has_checkpoints: bool,
}

pub(crate) struct Call<'a> {
    /// The position among this workflow's events.
    pub(crate) index: usize,
    pub(crate) seq: u64,
    pub(crate) tool: CompactString,
    /// A capture may say why a call has none.
    pub(crate) params: Result<&'a RawValue, &'static str>,
    pub(crate) result: Option<&'a RawValue>,
    pub(crate) failed: bool,
    pub(crate) checkpoint: Option<Box<str>>,
    time: Option<OffsetDateTime>,
}

/// Something other than a call that went wrong in the run.
pub(crate) struct ContextFault {
    pub(crate) index: usize,
    /// `None` for a skipped control that no diagnosis has a code for.
    pub(crate) code: Option<&'static Code>,
    pub(crate) is_skipped_control: bool,
}

enum Line<'a> {
    Call(Call<'a>),
    Context(Option<&'static Code>, bool),
    Foreign,
    Malformed { fault: String, has_checkpoint: bool },
}

impl<'a> Events<'a> {
    pub(crate) fn parse(bytes: &'a [u8], workflow: &str) -> Self {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let lines: Vec<_> = bytes
            .split(|&byte| byte == b'\n')
            .zip(1_usize..)
            .filter(|(line, _)| !line.trim_ascii().is_empty())
            .collect();
        let lines: Vec<_> =
            lines.par_iter().with_min_len(256).map(|&(line, number)| (Line::parse(line, workflow), number)).collect();

        let (mut calls, mut context_faults, mut overall) = (Vec::with_capacity(lines.len()), Vec::new(), Vec::new());
        let (mut index, mut has_checkpoints) = (0, false);
        for (line, number) in lines {
            match line {
                Line::Call(call) => {
                    has_checkpoints |= call.checkpoint.is_some();
                    calls.push(Call { index, ..call });
                }
                Line::Context(None, false) => {}
                Line::Context(code, is_skipped_control) => {
                    context_faults.push(ContextFault { index, code, is_skipped_control });
                }
                Line::Foreign => continue,
                Line::Malformed { fault, has_checkpoint } => {
                    has_checkpoints |= has_checkpoint;
                    overall.push(codes::MALFORMED_EVENT_LINE.because(format!("Line {number} of the events: {fault}")));
                    continue;
                }
            }
            index += 1;
        }
        if calls.is_empty() {
            overall
                .push(codes::NO_STEPS_FOR_WORKFLOW.because(format!("The events have no call of workflow {workflow}")));
        }
        let sequence = put_in_order(&mut calls);
        Self { calls, context_faults, overall, sequence, has_checkpoints }
    }

    /// A raw log's calls, numbered by their place in it.
    pub(crate) fn of_capture(capture: &'a Capture) -> Self {
        let calls = capture.calls.iter().enumerate().zip(0..).map(|((index, call), seq)| Call {
            index,
            seq,
            tool: call.tool.as_str().into(),
            params: call.arguments.as_deref().map_err(|why| *why),
            result: call.outcome.as_ref().map(|outcome| &*outcome.result),
            failed: call.outcome.as_ref().is_some_and(|outcome| outcome.failed),
            checkpoint: None,
            time: None,
        });
        let faults = [
            capture.is_cut_short.then(|| codes::MALFORMED_EVENT_LINE.because("The log ends inside a JSON object")),
            capture.calls.is_empty().then(|| codes::NO_STEPS_FOR_WORKFLOW.because("The log has no tool call")),
        ];
        let overall = faults.into_iter().flatten().collect();
        Self {
            calls: calls.collect(),
            context_faults: Vec::new(),
            overall,
            sequence: Vec::new(),
            has_checkpoints: false,
        }
    }

    /// The calls as an events file. A result can hold anything that a tool read, so it is kept only where needed.
    pub(crate) fn lines(&self, workflow: &str, needs_result: impl Fn(&str) -> bool) -> String {
        // JSON has line breaks only between its tokens.
        let on_one_line = |json: &RawValue| json.get().replace(['\r', '\n'], "");
        let mut lines = String::new();
        for call in &self.calls {
            let mut rest = call.params.map_or_else(|_| if call.failed { "{}" } else { "null" }.into(), on_one_line);
            if let Some(result) = call.result.filter(|_| needs_result(&call.tool)) {
                let _ = write!(rest, r#","result":{}"#, on_one_line(result));
            }
            rest += if call.failed { r#","failed":true"# } else { "" };
            write_call(&mut lines, workflow, call.index, &call.tool, rest);
        }
        lines
    }

    /// Keeps only the first kind of reason for which checkpoints cannot be trusted, if there is one.
    pub(crate) fn require_checkpoints(&mut self) {
        if let Some(first) = self.overall.first().map(|reason| reason.code) {
            self.overall.retain(|reason| reason.code == first);
        } else if let Some(call) = self.calls.iter().find(|call| call.checkpoint.is_none()) {
            let fault = format!("The call with seq {} is not of version 3, so it names no checkpoint", call.seq);
            self.overall.push(codes::LANGGRAPH_CHECKPOINT_TRUST_NON_V3_TOOL_OBSERVED.because(fault));
        }
    }
}

/// Streams an events file and blanks the valid lines of other workflows, so that a shared log need not fit in memory.
/// Each line keeps its number. Also returns the digest of the whole file.
pub(crate) fn read_events_of(workflow: &str, file: impl Read) -> io::Result<(Vec<u8>, Digest)> {
    let quoted_id = Json::from(workflow).to_string();
    let mut file = BufReader::with_capacity(1 << 16, file);
    let (mut events, mut line, mut hasher) = (Vec::new(), Vec::new(), Sha256::new());
    while file.read_until(b'\n', &mut line)? > 0 {
        hasher.update(&line);
        // A line that names the workflow is kept unparsed, so that it is not parsed twice.
        let is_foreign = !line.contains_str(&quoted_id) && matches!(Line::parse(&line, workflow), Line::Foreign);
        events.extend_from_slice(if is_foreign { b"\n" } else { &line });
        line.clear();
    }
    Ok((events, hasher.into()))
}

/// Adds one event. `rest` is the JSON of its parameters, followed by any further members.
pub(crate) fn write_call(lines: &mut String, workflow: &str, seq: usize, tool: &str, rest: impl Display) {
    let (workflow, tool) = (Json::from(workflow), Json::from(tool));
    let _ = writeln!(
        lines,
        r#"{{"schemaVersion":1,"workflowId":{workflow},"seq":{seq},"type":"tool_observed","toolId":{tool},"params":{rest}}}"#
    );
}

/// Sorts the calls, and says what was odd about their order.
fn put_in_order(calls: &mut [Call<'_>]) -> Vec<Reason> {
    let mut faults = Vec::new();
    if !calls.is_sorted_by_key(|call| call.seq) {
        faults.push(codes::CAPTURE_ORDER_NOT_MONOTONIC_IN_SEQ.because("A call follows one with a higher seq"));
        calls.sort_by_key(|call| call.seq);
    }
    if calls.windows(2).any(|pair| pair[0].time.zip(pair[1].time).is_some_and(|(first, next)| next < first)) {
        faults.push(
            codes::TIMESTAMP_NOT_MONOTONIC_WITH_SEQ_SORT_ORDER.because("Time goes back from one seq to the next"),
        );
    }
    faults
}

impl<'a> Line<'a> {
    fn parse(line: &'a [u8], workflow: &str) -> Self {
        let text = str::from_utf8(line).map_err(|_| "it is not UTF-8".to_owned());
        let unreadable =
            |error: serde_json::Error| format!("it is not one JSON object ({error})").replace(" line 1", "");
        let fields = match text.and_then(|text| serde_json::from_str(text).map_err(unreadable)) {
            Ok(fields) => fields,
            Err(fault) => return Self::Malformed { fault, has_checkpoint: false },
        };
        let mut fields = Fields(fields);
        let is_ours = fields.name("workflowId").map(|id| id == workflow);
        let has_checkpoint = is_ours == Ok(true) && fields.look_like_a_checkpointed_call();
        match is_ours.and_then(|is_ours| Ok((is_ours, fields.event()?))) {
            Ok((true, event)) => event,
            Ok((false, _)) => Self::Foreign,
            Err(fault) => Self::Malformed { fault, has_checkpoint },
        }
    }
}

/// The keys of a line that have not been taken yet.
struct Fields<'a>(BTreeMap<&'a str, &'a RawValue>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Position {
    thread_id: String,
    checkpoint_ns: String,
    checkpoint_id: String,
}

impl<'a> Fields<'a> {
    fn look_like_a_checkpointed_call(&self) -> bool {
        let begins = |key, start| self.0.get(key).is_some_and(|raw| raw.get().starts_with(start));
        begins("langgraphCheckpoint", "{") && begins("schemaVersion", "3") && begins("type", "\"tool_observed\"")
    }

    fn event(&mut self) -> Result<Line<'a>, String> {
        let version = self.count("schemaVersion")?;
        let timestamp = self.optional("timestamp", Self::text)?;
        if version > 1 {
            self.name("runEventId")?;
            self.optional("parentRunEventId", Self::name)?;
        }
        let event = match (self.text("type")?.as_str(), version) {
            ("tool_observed", 1..=3) => Line::Call(Call {
                index: 0,
                seq: self.count("seq")?,
                tool: self.name("toolId")?.into(),
                params: Ok(self.object("params")?),
                result: self.0.remove("result"),
                failed: self.optional("failed", Self::flag)?.unwrap_or(false),
                checkpoint: (version == 3).then(|| self.checkpoint()).transpose()?.map(Box::from),
                time: timestamp.as_deref().and_then(instant),
            }),
            ("control", 2) => self.control()?,
            (kind, 2) => Line::Context(self.context(kind)?, false),
            _ => return Err("its `type` does not go with its `schemaVersion`".into()),
        };
        self.0.keys().next().map_or(Ok(event), |key| Err(format!("`{key}` is not a key of this event")))
    }

    fn context(&mut self, kind: &str) -> Result<Option<&'static Code>, String> {
        match kind {
            "model_turn" => {
                self.optional("summary", Self::prose)?;
                let statuses = [
                    ("completed", None),
                    ("error", Some(codes::MODEL_TURN_ERROR)),
                    ("aborted", Some(codes::MODEL_TURN_ABORTED)),
                    ("incomplete", Some(codes::MODEL_TURN_INCOMPLETE)),
                ];
                self.choice("status", &statuses)
            }
            "retrieval" => {
                self.name("source")?;
                self.optional("querySummary", Self::prose)?;
                self.optional("hitCount", Self::count)?;
                self.choice("status", &[("ok", None), ("empty", None), ("error", Some(codes::RETRIEVAL_ERROR))])
            }
            "tool_skipped" => self.name("toolId").and(self.prose("reason")).map(|()| Some(codes::TOOL_SKIPPED)),
            _ => Err("`type` is not a type of event".into()),
        }
    }

    fn control(&mut self) -> Result<Line<'a>, String> {
        self.optional("label", Self::prose)?;
        let decision = |fields: &mut Self, key: &str| fields.choice(key, &[("taken", false), ("skipped", true)]);
        let skipped = self.optional("decision", decision)?.unwrap_or(false);
        let kinds = [
            ("branch", skipped.then_some(codes::CONTROL_BRANCH_SKIPPED)),
            ("gate", skipped.then_some(codes::CONTROL_GATE_SKIPPED)),
            ("interrupt", Some(codes::CONTROL_INTERRUPT)),
            ("loop", None),
            ("run_completed", None),
        ];
        Ok(Line::Context(self.choice("controlKind", &kinds)?, skipped))
    }

    fn checkpoint(&mut self) -> Result<String, String> {
        self.take("langgraphCheckpoint", "an object of threadId, checkpointNs and checkpointId", |raw| {
            let Position { thread_id, checkpoint_ns, checkpoint_id } = Deserialize::deserialize(raw).ok()?;
            let is_whole = raw.get().starts_with('{') && !thread_id.is_empty() && !checkpoint_id.is_empty();
            is_whole.then(|| [thread_id, checkpoint_ns, checkpoint_id].join("\u{1f}"))
        })
    }

    fn take<T>(&mut self, key: &str, wanted: &str, read: impl FnOnce(&'a RawValue) -> Option<T>) -> Result<T, String> {
        self.0.remove(key).and_then(read).ok_or_else(|| format!("`{key}` must be {wanted}"))
    }

    fn optional<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Self, &str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.0.contains_key(key).then(|| read(self, key)).transpose()
    }

    fn text(&mut self, key: &str) -> Result<String, String> {
        self.take(key, "a string", |raw| String::deserialize(raw).ok())
    }

    /// Free text is never decoded, so a cut through a character does not spoil the line.
    fn prose(&mut self, key: &str) -> Result<(), String> {
        self.take(key, "a string", |raw| raw.get().starts_with('"').then_some(()))
    }

    fn name(&mut self, key: &str) -> Result<String, String> {
        self.take(key, "a string that is not empty", |raw| {
            String::deserialize(raw).ok().filter(|name| !name.is_empty())
        })
    }

    fn count(&mut self, key: &str) -> Result<u64, String> {
        self.take(key, "a whole number, 0 or more", |raw| integer(raw.get())?.try_into().ok())
    }

    fn flag(&mut self, key: &str) -> Result<bool, String> {
        self.take(key, "true or false", |raw| raw.get().parse().ok())
    }

    fn object(&mut self, key: &str) -> Result<&'a RawValue, String> {
        self.take(key, "an object", |raw| raw.get().starts_with('{').then_some(raw))
    }

    fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<T, String> {
        let given = self.text(key)?;
        let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let chosen = choices.iter().find(|(name, _)| *name == given);
        chosen.map(|(_, value)| *value).ok_or_else(|| format!("`{key}` must be one of {}", names()))
    }
}

impl Call<'_> {
    pub(crate) fn parameters(&self) -> Result<Json, String> {
        Json::of_raw(self.params?).map_err(|error| error.to_string())
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let is_verbatim = self.params.map(RawValue::get) == other.params.map(RawValue::get);
        self.tool == other.tool && (is_verbatim || self.parameters().ok() == other.parameters().ok())
    }
}
