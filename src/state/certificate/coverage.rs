//! Which kinds of store a run has shown to agree, and the budget that demands some.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::contract::first_repeat;
use crate::state::run::step::Step;
use crate::support::error::Result;
use crate::support::input::{SETTINGS_MIB, Source};

const KINDS: [&str; 6] =
    ["sql", "http_witness", "object_storage", "vector_document", "mongo_document", "state_witness"];

/// What JavaScript's `encodeURIComponent` encodes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// Each kind that was exercised, and whether all its steps are verified.
pub(crate) struct Coverage(BTreeMap<&'static str, bool>);

impl Coverage {
    pub(crate) fn of(steps: &[Step]) -> Self {
        let mut kinds = BTreeMap::new();
        for (step, part) in steps.iter().filter_map(|step| Some((step, step.parts.first()?))) {
            *kinds.entry(part.claim.coverage()).or_insert(true) &= step.reason.is_none();
        }
        Self(kinds)
    }

    fn kinds(&self, satisfied: bool) -> Vec<&'static str> {
        self.0.iter().filter(|(_, holds)| **holds == satisfied).map(|(kind, _)| *kind).collect()
    }

    pub(crate) fn document(&self) -> Value {
        let label = match (&self.kinds(true)[..], &self.kinds(false)[..]) {
            ([], []) => "thin_or_unknown",
            (["sql"], []) => "sql_only_contract",
            ([_], []) => "single_non_sql_contract",
            (_, []) => "meaningful_multi_witness",
            _ => "coverage_incomplete_or_failed",
        };
        json!({
            "schemaVersion": 1,
            "exercisedKinds": self.0.keys().collect::<Vec<_>>(),
            "fullySatisfiedKinds": self.kinds(true),
            "notFullySatisfiedKinds": self.kinds(false),
            "supportLabel": label,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Budget {
    schema_version: u8,
    workflows: Vec<Requirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Requirement {
    workflow_id: String,
    minimum_fully_satisfied_kinds: BTreeSet<String>,
}

impl Budget {
    pub(crate) fn read(file: &Path) -> Result<Self> {
        let source = Source::read(file, SETTINGS_MIB)?;
        let budget: Self = source.json()?;
        let is_sound = |Requirement { minimum_fully_satisfied_kinds: kinds, .. }: &Requirement| {
            !kinds.is_empty() && kinds.iter().all(|kind| KINDS.contains(&kind.as_str()))
        };
        if budget.schema_version != 1 {
            Err(source.fault("`schemaVersion` must be 1"))
        } else if !budget.workflows.iter().all(is_sound) {
            Err(source.fault(format!("`minimumFullySatisfiedKinds` takes one or more of {}", KINDS.join(", "))))
        } else if let Some(index) = first_repeat(budget.workflows.iter().map(|requirement| &requirement.workflow_id)) {
            Err(source.fault(format!("the workflowId {} is given twice", budget.workflows[index].workflow_id)))
        } else {
            Ok(budget)
        }
    }

    pub(crate) fn judge(self, workflow: &str, coverage: &Coverage) -> BudgetVerdict {
        let requirement = self.workflows.into_iter().find(|requirement| requirement.workflow_id == workflow);
        let satisfied = requirement.as_ref().map(|_| coverage.kinds(true).into_iter().map(String::from).collect());
        BudgetVerdict {
            workflow: workflow.into(),
            required: requirement.map(|requirement| requirement.minimum_fully_satisfied_kinds).unwrap_or_default(),
            satisfied: satisfied.unwrap_or_default(),
        }
    }
}

/// How a run stands against its coverage budget. It displays as the two machine lines.
#[derive(Clone, Debug)]
pub struct BudgetVerdict {
    workflow: String,
    required: BTreeSet<String>,
    satisfied: BTreeSet<String>,
}

impl BudgetVerdict {
    /// Whether every kind that the budget demands of this workflow is satisfied.
    pub fn is_met(&self) -> bool {
        self.required.is_subset(&self.satisfied)
    }
}

impl Display for BudgetVerdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, code) = match self.is_met() {
            true if self.required.is_empty() => ("skipped", "SKIP_NO_ENTRY"),
            true => ("pass", "PASS"),
            false => ("fail", "FAIL_UNDERFULL"),
        };
        let list = |kinds: &BTreeSet<String>| {
            if kinds.is_empty() { "-".into() } else { kinds.iter().cloned().collect::<Vec<_>>().join(",") }
        };
        write!(
            out,
            "coverage_budget_verdict: {verdict}\n\
             coverage_budget_detail: workflow={} verdict={verdict} required={} satisfied={} missing={} code={code}",
            utf8_percent_encode(&self.workflow, COMPONENT),
            list(&self.required),
            list(&self.satisfied),
            list(&(&self.required - &self.satisfied)),
        )
    }
}
