//! A step: one call, what it claims and how that stands.

use compact_str::CompactString;

use crate::state::claims::Claim;
use crate::state::claims::part::{Part, Remark};
use crate::state::codes::{self, Reason, Status};
use crate::state::values::json::Json;
use crate::support::secrets::{REDACTED, is_secret_name};

pub(crate) struct Step {
    pub(crate) seq: u64,
    pub(crate) tool: CompactString,
    /// The position of its last line among the workflow's events.
    pub(crate) index: usize,
    pub(crate) critical: bool,
    /// The registry has an entry for the call.
    pub(crate) has_an_entry: bool,
    /// Its parts are SQL statements, which ran one after another.
    pub(crate) is_a_script: bool,
    pub(crate) checkpoint: Option<Box<str>>,
    pub(crate) action: CompactString,
    /// The call's claims, each with its last reading. There are none if the call did not resolve.
    pub(crate) parts: Vec<Part>,
    /// Why the step is not verified, or `None` if it is.
    pub(crate) reason: Option<Box<Reason>>,
}

impl Step {
    /// A step that has no claim, and no place in a run yet.
    pub(crate) fn new(tool: &str) -> Self {
        Self {
            seq: 0,
            tool: tool.into(),
            index: 0,
            critical: false,
            has_an_entry: false,
            is_a_script: false,
            checkpoint: None,
            action: CompactString::default(),
            parts: Vec::new(),
            reason: None,
        }
    }

    pub(crate) fn unresolved(tool: &str, reason: Reason) -> Self {
        Self { action: format!("Call {tool}").into(), reason: Some(Box::new(reason)), ..Self::new(tool) }
    }

    /// A template can show a secret column's value under another name, or inside a SQL statement.
    pub(super) fn hide_secrets_in_action(&mut self) {
        for part in &self.parts {
            let Claim::Sql(claim) = &part.claim else { continue };
            let fields = claim.fields().iter().map(|field| (&field.column, &field.value));
            let key = claim.rows().key.iter().map(|(column, value)| (column, value));
            for (_, value) in fields.chain(key).filter(|(column, _)| is_secret_name(column)) {
                let text = value.text();
                let in_sql = Json::from(&*text.replace('\'', "''")).to_string();
                let in_json = value.to_string();
                let spellings = [in_sql.trim_matches('"'), in_json.trim_matches('"')];
                for spelling in spellings.into_iter().filter(|text| !text.is_empty()) {
                    self.action = self.action.replace(spelling, REDACTED).into();
                }
            }
        }
    }

    /// Sums up the last readings of its parts.
    pub(crate) fn conclude(&mut self, waited: bool) {
        let reason = match &mut self.parts[..] {
            [] => return,
            // The step's reason stands for its only part's, so a second copy would only take memory.
            [only] => only.reason(waited).inspect(|_| only.faults = Vec::new()),
            parts => combined_reason(parts, waited),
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

    /// Returns the fault of the first part that does not hold, where the step has several.
    pub(crate) fn first_fault(&self) -> Option<&Reason> {
        self.failed_parts().next().map(|(_, fault)| fault)
    }

    /// Whether a store contradicts any of its claims, even if another could not be read.
    pub(crate) fn has_a_contradiction(&self) -> bool {
        self.status().is_contradicted()
            || (self.status() != Status::Uncertain
                && self.failed_parts().any(|(part, _)| part.status().is_contradicted()))
    }

    pub(crate) fn expected(&self) -> String {
        match &self.parts[..] {
            [] => "Not known, because the call makes no claim that can be checked".into(),
            [only] => only.claim.to_string(),
            parts => parts.iter().map(|part| part.claim.to_string()).collect::<Vec<_>>().join("; "),
        }
    }

    pub(crate) fn already_held(&self) -> bool {
        self.reason.is_none() && self.parts.iter().all(|part| part.remark == Some(Remark::AlreadyHeld))
    }

    pub(crate) fn observed(&self) -> String {
        let replaced_by = self.parts.iter().find_map(|part| match part.remark? {
            Remark::ReplacedBy(seq) => Some(seq),
            Remark::AlreadyHeld => None,
        });
        match (&self.reason, replaced_by) {
            (Some(reason), _) => reason.in_full(),
            (None, Some(seq)) => format!("Replaced by step {seq}, which is verified"),
            (None, None) if self.already_held() => "As claimed, and already so before the run".into(),
            (None, None) => "As claimed".into(),
        }
    }
}

fn combined_reason(parts: &[Part], waited: bool) -> Option<Reason> {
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
    let stored = stored.reduce(|all, next| format!("{all}, {next}"));
    Some(Reason { stored: stored.map(CompactString::from), ..code.because(messages.join("; ")) })
}
