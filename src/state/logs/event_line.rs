//! Parses one line of an events file.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::Deserialize;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use crate::state::codes::{self, Code};
use crate::state::values::json::{Json, integer};
use crate::state::values::stored::instant;

/// A tool call, as an events file records it.
pub(crate) struct CallEvent<'a> {
    /// The position among this workflow's events.
    pub(crate) index: usize,
    pub(crate) seq: u64,
    pub(crate) tool: CompactString,
    /// The call's arguments, or the reason why a raw log did not give them.
    pub(crate) params: Result<&'a RawValue, &'static str>,
    pub(crate) result: Option<&'a RawValue>,
    pub(crate) failed: bool,
    pub(crate) checkpoint: Option<Box<str>>,
    pub(super) time: Option<OffsetDateTime>,
}

pub(super) enum Line<'a> {
    Call(CallEvent<'a>),
    /// An event other than a call, such as a model's turn.
    Context {
        fault: Option<&'static Code>,
        is_skipped_control: bool,
    },
    /// A valid event of another workflow.
    Foreign,
    Malformed {
        fault: String,
        has_checkpoint: bool,
    },
}

impl<'a> Line<'a> {
    pub(super) fn parse(line: &'a [u8], workflow: &str) -> Self {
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
struct LangGraphPosition {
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
            ("tool_observed", 1..=3) => Line::Call(CallEvent {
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
            (kind, 2) => Line::Context { fault: self.context(kind)?, is_skipped_control: false },
            _ => return Err("its `type` does not go with its `schemaVersion`".into()),
        };
        self.0.keys().next().map_or(Ok(event), |key| Err(format!("`{key}` is not a key of this event")))
    }

    fn context(&mut self, kind: &str) -> Result<Option<&'static Code>, String> {
        match kind {
            "model_turn" => {
                self.optional("summary", Self::free_text)?;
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
                self.optional("querySummary", Self::free_text)?;
                self.optional("hitCount", Self::count)?;
                self.choice("status", &[("ok", None), ("empty", None), ("error", Some(codes::RETRIEVAL_ERROR))])
            }
            "tool_skipped" => self.name("toolId").and(self.free_text("reason")).map(|()| Some(codes::TOOL_SKIPPED)),
            _ => Err("`type` is not a type of event".into()),
        }
    }

    fn control(&mut self) -> Result<Line<'a>, String> {
        self.optional("label", Self::free_text)?;
        let decision = |fields: &mut Self, key: &str| fields.choice(key, &[("taken", false), ("skipped", true)]);
        let skipped = self.optional("decision", decision)?.unwrap_or(false);
        let kinds = [
            ("branch", skipped.then_some(codes::CONTROL_BRANCH_SKIPPED)),
            ("gate", skipped.then_some(codes::CONTROL_GATE_SKIPPED)),
            ("interrupt", Some(codes::CONTROL_INTERRUPT)),
            ("loop", None),
            ("run_completed", None),
        ];
        Ok(Line::Context { fault: self.choice("controlKind", &kinds)?, is_skipped_control: skipped })
    }

    fn checkpoint(&mut self) -> Result<String, String> {
        self.take("langgraphCheckpoint", "an object of threadId, checkpointNs and checkpointId", |raw| {
            let LangGraphPosition { thread_id, checkpoint_ns, checkpoint_id } = Deserialize::deserialize(raw).ok()?;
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
    fn free_text(&mut self, key: &str) -> Result<(), String> {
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

impl CallEvent<'_> {
    pub(crate) fn parameters(&self) -> Result<Json, String> {
        Json::of_raw(self.params?).map_err(|error| error.to_string())
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let is_verbatim = self.params.map(RawValue::get) == other.params.map(RawValue::get);
        self.tool == other.tool && (is_verbatim || self.parameters().ok() == other.parameters().ok())
    }
}
