//! Finding where the tests that fail are written, so that a report can point to them.

use super::run::SuiteRun;
use super::sources::Sources;
use super::tracking::aliases;
use crate::contract::Finding;
use crate::support::error::Result;
use crate::workspace::Tree;

/// Nobody follows more of them than this.
const MOST_TESTS: usize = 100;

pub(super) fn add_to_failures(findings: &mut [Finding], own: &SuiteRun, work: impl FnOnce() -> Tree) -> Result<()> {
    let failing: Vec<_> = own.failing().take(MOST_TESTS).collect();
    if failing.is_empty() {
        return Ok(());
    }
    let (work, names) = (work(), failing.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    let mut sources = Sources::read(&work, &[])?;
    sources.search_for(&work, &names)?;
    let found = sources.locate(names);
    for (name, cases) in failing {
        let (Some(source), subject) = (found.get(name), name.to_string()) else { continue };
        let is_about_it = |finding: &&mut Finding| {
            finding.place.is_none() && finding.subject == subject && finding.aliases.iter().eq(aliases(name, cases))
        };
        if let Some(finding) = findings.iter_mut().find(is_about_it) {
            *finding = source.place(finding.clone());
        }
    }
    Ok(())
}
