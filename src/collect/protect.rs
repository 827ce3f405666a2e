//! The built-in criterion that keeps a change from rewriting what judges it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;

use super::{Evidence, Finding, Owner, Waivers, built_in};
use crate::contract::{ArtifactKind, Criterion};
use crate::plan::{PLAN_FILE, PROTECT};
use crate::support::error::Result;
use crate::support::globs::Globs;
use crate::support::text::{one_line, some_of};
use crate::target::{Content, Repository, shown};

pub(crate) fn criterion() -> Criterion {
    built_in(PROTECT, "The plan and the protected paths are as the base has them")
}

pub(crate) fn check<'a>(
    repository: &Repository,
    content: &Content,
    protected: &Globs,
    registries: impl Iterator<Item = &'a str>,
    waivers: &mut Waivers,
    evidence: &mut Evidence<'_>,
) -> Result<Finding> {
    let base = &repository.base;
    // Against the tip, so that an old branch cannot run an old script either.
    let mut differing = repository.differences(content, base.tip, protected)?;
    let mut edited = repository.differences(content, base.fork_point, protected)?;
    for path in registries.chain([PLAN_FILE]) {
        if edits(repository, content, path)? {
            differing.insert(path.into());
            edited.insert(path.into());
        }
    }

    let mut log = format!("Compared with {} at {}.\n", one_line(&base.name), base.tip);
    let blocked = waivers.remaining(PROTECT, differing.iter().cloned().collect());
    let mut waived = Vec::new();
    for path in differing {
        let lifted = blocked.binary_search(&path).is_err();
        let how = if edited.contains(&path) { "changed" } else { "outdated" };
        let _ = writeln!(log, "{how}{}: {}", if lifted { ", waived" } else { "" }, one_line(&shown(&path)));
        waived.extend(lifted.then_some(path));
    }

    let finding = match (&blocked[..], &waived[..]) {
        ([], []) => Finding::passed("No protected path changed."),
        ([], waived) => Finding::passed(format!("Waived: {}.", some_of(waived.iter().map(|path| shown(path))))),
        (blocked, _) => objection(blocked, &edited, &base.name),
    };
    Ok(finding.shown_by(evidence.write(PROTECT, ArtifactKind::TestOutput, &log)?))
}

/// For a file that is always read from the tip: a branch may lag behind it, but may not edit it.
fn edits(repository: &Repository, content: &Content, path: &str) -> Result<bool> {
    let base = &repository.base;
    let [own, at_merge_base, at_tip] = repository.versions(path, [repository.commit, base.fork_point, base.tip])?;
    let uncommitted = content.changed_paths().any(|changed| changed == path);
    Ok(at_tip.is_some() && (uncommitted || (own != at_merge_base && own != at_tip)))
}

fn objection(blocked: &[OsString], edited: &BTreeSet<OsString>, base: &str) -> Finding {
    let names =
        |is_edit| some_of(blocked.iter().filter(|path| edited.contains(*path) == is_edit).map(|path| shown(path)));
    let (changed, outdated) = (names(true), names(false));
    let flags = Waivers::flags_for(PROTECT, blocked);
    let lag = format!("{base} has a newer version of {outdated}");
    if changed.is_empty() {
        let action =
            format!("Merge or rebase onto {base}. The merge owner can instead accept the old version with {flags}");
        return Finding::blocked(format!("protected-path: {lag}."), Owner::Producer, action);
    }
    let lag = if outdated.is_empty() { String::new() } else { format!(", and {lag}") };
    let installed = blocked.iter().any(|path| Path::new(path).starts_with("node_modules"));
    let first = if installed {
        "List node_modules in a .gitignore, and review any other difference"
    } else {
        "Review the difference"
    };
    let action = format!("{first}. If it is intended, evaluate again with {flags}");
    Finding::blocked(format!("protected-path: the work changes {changed}{lag}."), Owner::Merger, action)
}
