//! A step: one call, what it claims and how that stands.

use crate::state::claims::Claim;
use crate::state::codes::{self, Reason, Status};
use crate::state::logs::events::Call;

use crate::state::registry::Registry;
use crate::state::registry::resolve::Entry;

pub(crate) struct Step {
    pub(crate) seq: u64,
    pub(crate) tool: String,
    /// The position of its last line among the workflow's events.
    pub(crate) index: usize,
    pub(crate) critical: bool,
    pub(crate) checkpoint: Option<String>,
    pub(crate) action: String,
    /// Empty if the call did not resolve.
    pub(crate) parts: Vec<Part>,
    /// `None` once it is verified.
    pub(crate) reason: Option<Box<Reason>>,
}

pub(crate) struct Part {
    pub(crate) id: Option<String>,
    pub(crate) claim: Claim,
    /// Every way in which the last reading differs from the claim. The first is reported.
    pub(crate) faults: Vec<Reason>,
    /// The later step that overwrote what this claimed.
    pub(crate) replaced_by: Option<u64>,
}

impl Part {
    pub(crate) fn new(id: Option<String>, claim: Claim) -> Self {
        Self { id, claim, faults: Vec::new(), replaced_by: None }
    }

    pub(crate) fn status(&self) -> Status {
        self.faults.first().map_or(Status::Verified, |fault| fault.code.status)
    }

    /// Whether reading again could change the answer. A POST is never sent twice.
    pub(crate) fn may_settle(&self) -> bool {
        self.status().is_contradicted() && !self.claim.page().is_some_and(|page| page.posts)
    }

    /// After a window has passed, what never appeared may only be late.
    fn reason(&self, waited: bool) -> Option<Reason> {
        let fault = self.faults.first()?;
        let is_not_found = fault.code == codes::HTTP_WITNESS_STATUS_MISMATCH && fault.stored.as_deref() == Some("404");
        let code = match fault.code {
            code if !waited || !self.may_settle() => code,
            code if code.status == Status::Missing || is_not_found => codes::ROW_NOT_OBSERVED_WITHIN_WINDOW,
            code if code == codes::ROW_PRESENT_WHEN_FORBIDDEN => codes::FORBIDDEN_ROWS_STILL_PRESENT_WITHIN_WINDOW,
            code => code,
        };
        Some(Reason { code, ..fault.clone() })
    }
}

impl Step {
    /// The step of all the lines that share one `seq`.
    pub(crate) fn of(retries: &[Call<'_>], registry: &Registry) -> Self {
        let (call, earlier) = retries.split_last().expect("a step has a line");
        let (tool, params) = (registry.tools.get(&call.tool), call.parameters());
        let parts = match (tool, &params) {
            _ if !earlier.iter().all(|retry| retry.repeats(call)) => {
                Err(codes::RETRY_OBSERVATIONS_DIVERGE.because("Calls that share this seq differ from each other"))
            }
            (_, Err(error)) => {
                Err(codes::MALFORMED_EVENT_LINE.because(format!("The parameters cannot be read: {error}")))
            }
            (None, _) => Err(codes::UNKNOWN_TOOL.because(format!("The registry has no tool {}", call.tool))),
            (Some(tool), Ok(params)) => Entry::of(&tool.verification, params).parts(),
        };
        let (parts, reason) = parts.map_or_else(|reason| (Vec::new(), Some(Box::new(reason))), |parts| (parts, None));
        let action = tool.zip(params.ok()).map(|(tool, params)| tool.describe(&params)).filter(|text| !text.is_empty());
        Self {
            seq: call.seq,
            tool: call.tool.clone(),
            index: call.index,
            critical: retries.iter().any(|retry| registry.tools.get(&retry.tool).is_some_and(|tool| tool.critical)),
            checkpoint: call.checkpoint.clone(),
            action: action.unwrap_or_else(|| format!("Call {}", call.tool)),
            parts,
            reason,
        }
    }

    /// A step that makes no claim, and has no place in a run yet.
    pub(crate) fn unresolved(tool: &str, reason: Reason) -> Self {
        let (action, reason) = (format!("Call {tool}"), Some(Box::new(reason)));
        Self {
            seq: 0,
            tool: tool.into(),
            index: 0,
            critical: false,
            checkpoint: None,
            action,
            parts: Vec::new(),
            reason,
        }
    }

    /// Sums up the last readings of its parts.
    pub(crate) fn conclude(&mut self, waited: bool) {
        let reason = match &self.parts[..] {
            [] => return,
            [only] => only.reason(waited),
            parts => together(parts, waited),
        };
        self.reason = reason.map(Box::new);
    }

    pub(crate) fn status(&self) -> Status {
        self.reason.as_ref().map_or(Status::Verified, |reason| reason.code.status)
    }

    /// The parts that do not hold, where the step has several.
    pub(crate) fn failed_parts(&self) -> impl Iterator<Item = (&Part, &Reason)> {
        let parts = if self.parts.len() > 1 { &self.parts[..] } else { &[] };
        parts.iter().filter_map(|part| Some((part, part.faults.first()?)))
    }

    pub(crate) fn expected(&self) -> String {
        match &self.parts[..] {
            [] => "Not known, because the call makes no claim that can be checked".into(),
            [only] => only.claim.to_string(),
            parts => parts.iter().map(|part| part.claim.to_string()).collect::<Vec<_>>().join("; "),
        }
    }

    pub(crate) fn observed(&self) -> String {
        match (&self.reason, self.parts.iter().find_map(|part| part.replaced_by)) {
            (Some(reason), _) => reason.in_full(),
            (None, Some(seq)) => format!("Replaced by step {seq}, which is verified"),
            (None, None) => "As claimed".into(),
        }
    }
}

fn together(parts: &[Part], waited: bool) -> Option<Reason> {
    let failed: Vec<_> = parts.iter().filter_map(|part| Some((part.id.as_ref()?, part.faults.first()?))).collect();
    let stored = failed.iter().filter_map(|(id, fault)| Some(format!("{} for {id}", fault.stored.as_ref()?)));
    let code = match failed.len() {
        0 => return None,
        _ if parts.iter().any(|part| part.status() == Status::Incomplete) => codes::MULTI_EFFECT_INCOMPLETE,
        _ if waited && parts.iter().all(|part| part.status() == Status::Missing) => {
            codes::MULTI_EFFECT_UNCERTAIN_WITHIN_WINDOW
        }
        count if count == parts.len() => codes::MULTI_EFFECT_ALL_FAILED,
        _ => codes::MULTI_EFFECT_PARTIAL,
    };
    let messages: Vec<_> = failed.iter().map(|(id, fault)| format!("{id}: {}", fault.message)).collect();
    Some(Reason { stored: stored.reduce(|all, next| format!("{all}, {next}")), ..code.because(messages.join("; ")) })
}
