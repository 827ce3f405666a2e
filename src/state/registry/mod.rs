//! The registry: what each tool's call claims about a store.

mod arguments;
pub(crate) mod entry;
pub(crate) mod parse;
pub(crate) mod resolve;
mod scalars;
pub(crate) mod sql_syntax;
pub(crate) mod statement;

use std::collections::{HashMap, HashSet};

use serde_json::value::RawValue;

use crate::state::codes::{self, Reason};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::values::json::Json;
use crate::state::values::prose::{address, shown};
use crate::state::values::result::ToolResult;
use crate::support::input::Source;
use entry::{Entry, Verification};

/// The limit for a registry, in MiB.
pub(crate) const REGISTRY_MIB: u64 = 16;

/// The type from which the registry's schema is generated.
pub(crate) type RegistryFile = scalars::AtLeast<Entry, 1>;

pub(crate) struct Registry {
    entries: HashMap<String, Vec<Entry>>,
    /// The tools that have an entry which looks at a call's result.
    readers_of_results: HashSet<String>,
}

impl Registry {
    pub(crate) fn parse(source: &Source) -> Result<Self, Refusal> {
        let document = document(source)?;
        let parsed = parse::entries(&document).into_iter().collect::<Result<Vec<_>, _>>();
        let parsed = parsed.map_err(|error| RefusalCode::RegistrySchemaInvalid.after(&source.fault(error)))?;
        if let Some(tool) = repeated_tools(&parsed).first() {
            let fault = format!("the toolId {tool} is given twice; give each of its entries a different `when`");
            return Err(RefusalCode::RegistryDuplicateToolId.after(&source.fault(fault)));
        }
        let mut entries: HashMap<String, Vec<Entry>> = HashMap::new();
        for entry in parsed {
            entries.entry(entry.tool_id.as_str().into()).or_default().push(entry);
        }
        let reading =
            document.items().iter().filter(|entry| entry.get("failsWhen").is_some() || points_at_result(entry));
        Ok(Self { entries, readers_of_results: reading.map(|entry| entry.str_member("toolId").into()).collect() })
    }

    pub(crate) fn entries_of(&self, tool: &str) -> &[Entry] {
        self.entries.get(tool).map_or(&[], Vec::as_slice)
    }

    /// The entry for a call. Of those whose `when` holds, the one with the most conditions wins.
    pub(crate) fn select(&self, tool: &str, arguments: Option<&Json>) -> Result<&Entry, Reason> {
        let entries = self.entries_of(tool);
        // Without its arguments, a call could be any of the tool's.
        let is_decidable = arguments.is_some() || entries.len() == 1;
        let applicable =
            entries.iter().filter(|entry| is_decidable && entry.applies_to(arguments.unwrap_or(&Json::Null)));
        let most = applicable.clone().map(|entry| entry.when.len()).max();
        let mut best = applicable.filter(|entry| Some(entry.when.len()) == most);
        match (best.next(), best.next()) {
            (Some(entry), None) => Ok(entry),
            (Some(_), Some(_)) => Err(codes::AMBIGUOUS_ENTRY.because(format!("Two entries of {tool} fit this call"))),
            (None, _) if entries.is_empty() => {
                Err(codes::UNKNOWN_TOOL.because(format!("The registry has no tool {tool}")))
            }
            (None, _) => Err(codes::UNKNOWN_TOOL.because(format!("No `when` of {tool} fits this call"))),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().flatten()
    }

    pub(crate) fn needs_a_database(&self) -> bool {
        self.all().any(|entry| entry.verification.reads_a_database())
    }

    /// A SQL statement names no key, so the tables' own keys are needed to read it.
    pub(crate) fn needs_the_catalog(&self) -> bool {
        self.all().any(|entry| matches!(entry.verification, Verification::SqlStatement { .. }))
    }

    pub(crate) fn needs_result(&self, tool: &str) -> bool {
        self.readers_of_results.contains(tool)
    }

    pub(crate) fn has_a_critical_tool(&self) -> bool {
        self.all().any(Entry::is_critical)
    }
}

fn points_at_result(json: &Json) -> bool {
    match json {
        Json::Object(members) => {
            json.member("result").as_str().is_some() || members.iter().any(|(_, member)| points_at_result(member))
        }
        _ => json.items().iter().any(points_at_result),
    }
}

pub(crate) fn document(source: &Source) -> Result<Json, Refusal> {
    Json::parse(&source.text).map_err(|error| RefusalCode::RegistryJsonSyntax.after(&source.fault(error)))
}

/// The tool of each entry that repeats an earlier one's tool and `when`.
pub(crate) fn repeated_tools(entries: &[Entry]) -> Vec<&str> {
    let mut conditions: HashMap<&str, Vec<_>> = HashMap::new();
    let mut repeated = Vec::new();
    for entry in entries {
        let earlier = conditions.entry(entry.tool_id.as_str()).or_default();
        repeated.extend(earlier.contains(&&entry.when).then(|| entry.tool_id.as_str()));
        earlier.push(&entry.when);
    }
    repeated
}

impl Entry {
    pub(crate) fn only_reads(&self) -> bool {
        matches!(self.verification, Verification::ReadOnly {})
    }

    pub(crate) fn is_critical(&self) -> bool {
        self.release_critical && !self.only_reads()
    }

    fn applies_to(&self, arguments: &Json) -> bool {
        self.when.iter().all(|(pointer, value)| arguments.at(&pointer.0) == Some(value.as_ref()))
    }

    pub(crate) fn takes_for_an_error(&self, result: &RawValue) -> bool {
        let Some(pattern) = &self.fails_when else { return false };
        // The pattern is tried on what the tool said, and not on the wrappers that the log put around that.
        let result = ToolResult::parse(result);
        let innermost = result.layers().next().filter(|layer| **layer != Json::Null);
        let texts = result.layers().filter(|layer| layer.as_str().is_some());
        innermost.into_iter().chain(texts).any(|layer| pattern.0.is_match(&layer.text()))
    }

    /// The template, with each `{/pointer}` filled in.
    pub(crate) fn describe(&self, arguments: &Json) -> String {
        let mut text = String::new();
        let mut rest = self.effect_description_template.as_str();
        while let Some(start) = rest.find("{/")
            && let Some(length) = rest[start..].find('}')
        {
            let pointer = &rest[start + 1..start + length];
            text += &rest[..start];
            text += &match arguments.at(pointer).map(|value| shown(pointer, value)).as_deref() {
                Some(Json::String(url)) if url.contains("://") => Json::from(&*address(url)).to_string(),
                Some(value) => value.to_string(),
                None => "MISSING".into(),
            };
            rest = &rest[start + length + 1..];
        }
        text + rest
    }
}
