//! Reads the events of one workflow, and puts its calls in order.

use std::fmt::{Display, Write};
use std::io::{self, BufRead, BufReader, Read};

use bstr::ByteSlice;
use rayon::prelude::*;
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use crate::state::codes::{self, Code, Reason};
use crate::state::logs::capture::Capture;
use crate::state::logs::event_line::{CallEvent, Line};
use crate::state::values::json::Json;
use crate::support::digest::Digest;

/// The limit for an events file, in MiB.
pub(crate) const EVENTS_MIB: u64 = 1024;

pub(crate) struct Events<'a> {
    /// The calls are sorted by `seq`. Those with the same `seq` keep the file's order.
    pub(crate) calls: Vec<CallEvent<'a>>,
    pub(crate) context_faults: Vec<ContextFault>,
    /// What keeps the whole run from being trusted.
    pub(crate) overall: Vec<Reason>,
    /// What was odd about the order in which the calls were recorded.
    pub(crate) sequence: Vec<Reason>,
    /// Whether a call of this workflow, valid or not, names a checkpoint.
    pub(crate) has_checkpoints: bool,
}

/// Something other than a call that went wrong in the run.
pub(crate) struct ContextFault {
    pub(crate) index: usize,
    /// The fault's code, or `None` for a skipped control that the format has no code for.
    pub(crate) code: Option<&'static Code>,
    pub(crate) is_skipped_control: bool,
}

impl<'a> Events<'a> {
    pub(crate) fn parse(bytes: &'a [u8], workflow: &str) -> Self {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let numbered = bytes.split(|&byte| byte == b'\n').zip(1_usize..);
        let lines: Vec<_> = numbered.filter(|(line, _)| !line.trim_ascii().is_empty()).collect();
        let lines: Vec<_> =
            lines.par_iter().with_min_len(256).map(|&(line, number)| (Line::parse(line, workflow), number)).collect();

        let mut calls = Vec::with_capacity(lines.len());
        let mut context_faults = Vec::new();
        let mut overall = Vec::new();
        let (mut index, mut has_checkpoints) = (0, false);
        for (line, number) in lines {
            match line {
                Line::Call(call) => {
                    has_checkpoints |= call.checkpoint.is_some();
                    calls.push(CallEvent { index, ..call });
                }
                Line::Context { fault: None, is_skipped_control: false } => {}
                Line::Context { fault: code, is_skipped_control } => {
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
            let fault = format!("The events have no call of workflow {workflow}");
            overall.push(codes::NO_STEPS_FOR_WORKFLOW.because(fault));
        }
        let sequence = put_in_order(&mut calls);
        Self { calls, context_faults, overall, sequence, has_checkpoints }
    }

    /// Takes a raw log's calls, and numbers them by their position in it.
    pub(crate) fn of_capture(capture: &'a Capture) -> Self {
        let calls = capture.calls.iter().enumerate().zip(0..).map(|((index, call), seq)| CallEvent {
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
            capture.truncation(),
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

    /// Writes the calls as an events file. A result can hold anything that a tool read, so it is kept only where
    /// needed.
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
    let mut events = Vec::new();
    let mut line = Vec::new();
    let mut hasher = Sha256::new();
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
fn put_in_order(calls: &mut [CallEvent<'_>]) -> Vec<Reason> {
    let mut faults = Vec::new();
    if !calls.is_sorted_by_key(|call| call.seq) {
        faults.push(codes::CAPTURE_ORDER_NOT_MONOTONIC_IN_SEQ.because("A call follows one with a higher seq"));
        calls.sort_by_key(|call| call.seq);
    }
    let goes_back = |pair: &[CallEvent<'_>]| pair[0].time.zip(pair[1].time).is_some_and(|(first, next)| next < first);
    if calls.windows(2).any(goes_back) {
        let fault = "Time goes back from one seq to the next";
        faults.push(codes::TIMESTAMP_NOT_MONOTONIC_WITH_SEQ_SORT_ORDER.because(fault));
    }
    faults
}
