//! The built-in criterion that keeps a change from rewriting what judges it. It also carries the notes on the change.

use std::fmt::Write;
use std::path::Path;

use super::check::{Check, CheckResult, Context, built_in};
use super::{diff, notes};
use crate::contract::{ArtifactKind, Criterion, Finding, Owner, Rule};
use crate::plan::{PLAN_FILE, PROTECT};
use crate::snapshot::{Content, Repository, shown};
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::text::one_line;
use crate::workspace::Tree;

pub(super) struct Protect<'a> {
    pub(super) repository: &'a Repository,
    pub(super) protected: Globs,
    pub(super) registries: Vec<String>,
    pub(super) is_plan_inferred: bool,
}

impl Protect<'_> {
    /// Once it is merged, a first plan takes the place of the inferred one and judges every later change.
    fn adds_the_first_plan(&self) -> Result<bool> {
        if !self.is_plan_inferred {
            return Ok(false);
        }
        let Repository { commit, base, .. } = self.repository;
        let [own, at_merge_base] = self.repository.versions(PLAN_FILE, [*commit, base.fork_point])?;
        Ok(own.is_some() && own != at_merge_base)
    }
}

impl Check for Protect<'_> {
    fn criterion(&self) -> Criterion {
        built_in(PROTECT, "The plan and the protected paths are as the base has them")
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let (repository, work, base) = (self.repository, context.work.content, &self.repository.base);
        // Against the tip, so that an old branch cannot run an old script either.
        let mut differing = repository.differences(work, base.tip, &self.protected)?;
        let mut edited = if repository.contains_tip() {
            differing.clone()
        } else {
            repository.differences(work, base.fork_point, &self.protected)?
        };
        for path in self.registries.iter().map(String::as_str).chain([PLAN_FILE]) {
            if edits(repository, work, path)? || (path == PLAN_FILE && self.adds_the_first_plan()?) {
                differing.insert(path.into());
                edited.insert(path.into());
            }
        }
        if context.assignment.excuses_what_was_handed
            && let Some(handed) = context.assignment.handed(repository)?
        {
            let own_edits = Tree::new(work.only(&|_| true), None).differing(&Tree::new(handed, None));
            differing.retain(|path| own_edits.contains(&shown(path)));
        }

        let mut log = format!("Compared with {} at {}.\n", one_line(&base.name), base.tip);
        let mut result = CheckResult::passed(if differing.is_empty() { "No protected path changed." } else { "" });
        for path in differing {
            let (is_edited, name) = (edited.contains(&path), shown(&path));
            let _ = writeln!(log, "{}: {}", if is_edited { "changed" } else { "outdated" }, one_line(&name));
            let finding =
                Finding::about(if is_edited { Rule::ProtectedPath } else { Rule::OutdatedPath }, &name).at(name, None);
            result.findings.findings.push(match finding.rule {
                Rule::OutdatedPath => {
                    finding.with_action(Owner::Producer, format!("Merge or rebase onto {}.", base.name))
                }
                _ if Path::new(&path).starts_with("node_modules") => finding
                    .with_action(Owner::Merger, "List node_modules in a .gitignore, and review any other difference."),
                _ => finding,
            });
        }
        let mut result = result.shown_by(context.write_log(PROTECT, ArtifactKind::TestOutput, &log)?);
        result.findings.findings.extend(unless_stale(notes::on_the_change(repository, context))?);
        result.captures.extend(unless_stale(diff::of_the_change(context))?);
        Ok(result)
    }
}

/// Ignores a stale read, because the last reading of the target reports the changed file anyway.
fn unless_stale<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|error| if error.kind() == ErrorKind::Stale { Ok(T::default()) } else { Err(error) })
}

/// For a file that is always read from the tip: a branch may lag behind it, but may not edit it.
fn edits(repository: &Repository, content: &Content, path: &str) -> Result<bool> {
    let base = &repository.base;
    let [own, at_merge_base, at_tip] = repository.versions(path, [repository.commit, base.fork_point, base.tip])?;
    let uncommitted = content.changed_paths().any(|changed| changed == path);
    Ok(at_tip.is_some() && (uncommitted || (own != at_merge_base && own != at_tip)))
}
