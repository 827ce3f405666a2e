//! What a check found, as its packet stores it. Every report is a rendering of these.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::Artifact;
use super::rule::{Effect, Owner, Rule};
use crate::support::globs::Globs;

/// All that one check found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Findings {
    /// What the check shows if nothing stands in its way.
    pub summary: String,
    /// The problems and the notes, waived or not.
    pub findings: Vec<Finding>,
    /// The figures of a test suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<SuiteSummary>,
}

/// One problem or note.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub rule: Rule,
    /// The test or path that it is about. Empty if it is about the check as a whole.
    pub subject: String,
    /// The other names by which a waiver may call the subject.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// Where to look.
    pub place: Option<Place>,
    /// What was seen, where the rule and the subject do not say it all.
    pub detail: Option<String>,
    /// The edit to a test, or the fault that was planted.
    pub rewrite: Option<Rewrite>,
    /// Who acts next.
    pub owner: Owner,
    /// What they do, where the rule's own remedy does not fit.
    pub action: Option<String>,
    /// The id of the artifact that shows it.
    pub evidence: Option<String>,
    /// The waiver that lifted it.
    pub waived_by: Option<String>,
}

/// A file of the target, and a line in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Place {
    /// From the top of the target.
    pub path: String,
    /// Counted from one.
    pub line: Option<usize>,
}

/// Source text, and what took its place.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Rewrite {
    /// Empty if something was only added.
    pub before: String,
    /// Empty if something was only removed.
    pub after: String,
}

/// The figures of a test suite.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SuiteSummary {
    /// Tests that pass on the work.
    pub passed: usize,
    /// Tests that fail on the work, known failures included.
    pub failed: usize,
    /// Tests that the work skips.
    pub skipped: usize,
    /// Tests that pass on the base. Null if nothing was compared.
    pub passed_on_base: Option<usize>,
    /// Passing tests that the base lacks.
    pub new: usize,
    /// Faults that were planted on the changed lines, and that built.
    pub faults_planted: usize,
    /// Those of them that a test noticed.
    pub faults_noticed: usize,
    /// Tests that fare otherwise than on the base.
    pub changes: Vec<TestChange>,
    /// The files in which the test side differs from the base's.
    pub edited_test_files: Vec<String>,
    /// The handoff's `must_pass` globs that match a test here.
    pub must_pass_matched: Vec<String>,
    /// How many of the handoff's hidden tests ran here.
    pub hidden: usize,
}

/// A test that fares otherwise than on the base.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct TestChange {
    /// Its name.
    pub name: String,
    /// How it fares on the base, in words.
    pub before: String,
    /// How it fares on the work, in words.
    pub after: String,
    /// It passes less often, or fails.
    pub is_worse: bool,
}

impl Findings {
    /// The end of the name of the artifact that holds a check's findings.
    pub const FILE_ENDING: &str = "-findings.json";
    pub(crate) const TOOL: &str = "crosscheck";

    /// Whether an artifact holds a check's findings.
    pub fn are_in(artifact: &Artifact) -> bool {
        artifact.path.ends_with(Self::FILE_ENDING) && *artifact.tool.name == *Self::TOOL
    }

    /// The findings that stand in the way of a pass.
    pub fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.rule.effect() != Effect::Note && finding.waived_by.is_none())
    }

    /// The waivers that would lift the open findings: one for each of a few names, or else the criterion's id.
    pub(crate) fn globs_to_waive(&self, criterion: &str) -> Vec<String> {
        const MOST_NAMES: usize = 8;
        let subjects: BTreeSet<&str> = self.open().map(|finding| &*finding.subject).collect();
        if subjects.len() > MOST_NAMES || subjects.contains("") {
            return vec![criterion.to_owned()];
        }
        subjects.into_iter().map(Globs::literal).collect()
    }

    /// The tests and paths that a waiver could name.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        let subjects = self.findings.iter().flat_map(|finding| [&finding.subject].into_iter().chain(&finding.aliases));
        subjects.chain(self.suite.iter().flat_map(|suite| &suite.edited_test_files))
    }

    /// The findings that never block.
    pub fn notes(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.rule.effect() == Effect::Note)
    }
}

impl Finding {
    /// A finding about a test or a path.
    pub(crate) fn about(rule: Rule, subject: impl Into<String>) -> Self {
        Self {
            rule,
            subject: subject.into(),
            aliases: Vec::new(),
            place: None,
            detail: None,
            rewrite: None,
            owner: rule.owner(),
            action: None,
            evidence: None,
            waived_by: None,
        }
    }

    /// A finding about the check as a whole.
    pub(crate) fn whole(rule: Rule, detail: impl Into<String>) -> Self {
        Self::about(rule, "").saying(detail)
    }

    pub(crate) fn at(self, path: impl Into<String>, line: Option<usize>) -> Self {
        Self { place: Some(Place { path: path.into(), line }), ..self }
    }

    pub(crate) fn saying(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub(crate) fn with_action(self, owner: Owner, action: impl Into<String>) -> Self {
        Self { owner, action: Some(action.into()), ..self }
    }

    /// Its place, subject, edit and detail on one line, which may hold any characters.
    pub fn line(&self) -> String {
        let place = self.place.as_ref().filter(|place| place.path != self.subject || place.line.is_some());
        let subject = Some(&self.subject).filter(|subject| place.is_none_or(|place| place.path != **subject));
        let parts = [
            place.map(Place::to_string),
            subject.cloned(),
            self.rewrite.as_ref().map(Rewrite::to_string),
            self.detail.clone(),
        ];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.path)?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}

impl fmt::Display for Rewrite {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&*self.before, &*self.after) {
            (before, "") => write!(out, "`{before}` was removed"),
            ("", after) => write!(out, "`{after}` was added"),
            (before, after) => write!(out, "`{before}` became `{after}`"),
        }
    }
}
