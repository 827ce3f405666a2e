//! The registry: what each tool's call claims about a store.

pub(crate) mod resolve;
pub(crate) mod shape;

use std::collections::{HashMap, HashSet};

use crate::contract::first_repeat;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::registry::shape::{Misfit, REGISTRY};
use crate::state::values::json::Json;
use crate::support::input::Source;

/// The limit for a registry, in MiB.
pub(crate) const REGISTRY_MIB: u64 = 16;

pub(crate) struct Registry {
    pub(crate) tools: HashMap<String, Tool>,
    /// Tools whose calls claim nothing.
    pub(crate) readers: HashSet<String>,
}

pub(crate) struct Tool {
    pub(crate) critical: bool,
    pub(crate) template: String,
    /// Known to have the registry's shape.
    pub(crate) verification: Json,
}

impl Registry {
    pub(crate) fn parse(source: &Source) -> Result<Self, Refusal> {
        let (entries, misfits) = entries(source)?;
        if let Some(misfit) = misfits.first() {
            return Err(RefusalCode::RegistrySchemaInvalid.after(&source.fault(misfit.sentence())));
        }
        let entries = entries.items();
        if let Some(index) = first_repeat(entries.iter().map(|entry| entry.word("toolId"))) {
            let fault = format!("the toolId {} is given twice", entries[index].word("toolId"));
            return Err(RefusalCode::RegistryDuplicateToolId.after(&source.fault(fault)));
        }
        let tool = |entry: &Json| Tool {
            critical: entry.get("releaseCritical") == Some(&Json::Bool(true)),
            template: entry.word("effectDescriptionTemplate").into(),
            verification: entry.part("verification").clone(),
        };
        let (readers, writers): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| entry.part("verification").word("kind") == "read_only");
        Ok(Self {
            tools: writers.into_iter().map(|entry| (entry.word("toolId").into(), tool(entry))).collect(),
            readers: readers.into_iter().map(|entry| entry.word("toolId").into()).collect(),
        })
    }

    pub(crate) fn needs_a_database(&self) -> bool {
        self.tools.values().any(|tool| tool.verification.word("kind").starts_with("sql_"))
    }

    pub(crate) fn has_a_critical_tool(&self) -> bool {
        self.tools.values().any(|tool| tool.critical)
    }
}

/// The file's JSON, and each place where it is not a registry.
pub(crate) fn entries(source: &Source) -> Result<(Json, Vec<Misfit>), Refusal> {
    let json =
        Json::parse(&source.text).map_err(|error| RefusalCode::RegistryJsonSyntax.after(&source.fault(error)))?;
    let mut misfits = Vec::new();
    REGISTRY.check(&json, "", &mut misfits);
    Ok((json, misfits))
}

impl Misfit {
    pub(crate) fn sentence(&self) -> String {
        format!("{} {}", if self.path.is_empty() { "the registry" } else { &self.path }, self.fault)
    }
}

/// For JSON whose shape has been checked, where only an optional key can be absent.
impl Json {
    pub(crate) fn part(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }

    pub(crate) fn word(&self, key: &str) -> &str {
        self.part(key).as_str().unwrap_or_default()
    }
}

impl Tool {
    /// The template, with each `{/pointer}` filled in.
    pub(crate) fn describe(&self, params: &Json) -> String {
        let (mut text, mut rest) = (String::new(), self.template.as_str());
        while let Some(start) = rest.find("{/")
            && let Some(length) = rest[start..].find('}')
        {
            text += &rest[..start];
            text += &match params.at(&rest[start + 1..start + length]) {
                Some(Json::String(url)) if url.contains("://") => {
                    Json::String(crate::state::values::prose::address(url)).to_string()
                }
                Some(value) => value.to_string(),
                None => "MISSING".into(),
            };
            rest = &rest[start + length + 1..];
        }
        text + rest
    }
}
