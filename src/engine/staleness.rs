//! Naming what changed, when a target is no longer the one that was checked.

use std::collections::BTreeSet;
use std::path::Path;

use super::subject::{LocatedSubject, ObservedTarget};
use crate::contract::{Artifact, Target};
use crate::snapshot::{Listing, shown};
use crate::support::beneath::{Found, Root};
use crate::support::error::{Error, ErrorKind};
use crate::support::host::Unattended;
use crate::support::text::some_of;

/// The name of the artifact that lists uncommitted content. It is a packet's first.
pub(super) const LISTING: &str = "target-files";

/// The paths in which the target now differs from what was checked, as far as they can be told.
pub(super) fn moved_paths(
    checked: &Target,
    artifacts: &[Artifact],
    packet: &Path,
    located: &LocatedSubject,
    now: &ObservedTarget,
) -> Option<String> {
    if checked.revision == now.target.revision {
        return None;
    }
    let (none, listing) = (Listing::default(), stored_listing(artifacts, packet));
    let uncommitted = listing.as_ref().unwrap_or(&none).differences(now.snapshot.listing.as_ref().unwrap_or(&none));
    let mut paths: BTreeSet<String> = uncommitted.into_iter().map(str::to_owned).collect();
    let commit = checked.revision.split('+').next()?;
    let committed = located.location.repository.as_ref().and_then(|repository| repository.changed_since(commit));
    paths.extend(committed.iter().flatten().map(|path| shown(path)));
    (!paths.is_empty()).then(|| some_of(paths))
}

/// The refusal of a packet that was made for another target.
pub(super) fn refusal(
    was: &Target,
    artifacts: &[Artifact],
    packet: &Path,
    located: &LocatedSubject,
    now: &ObservedTarget,
) -> Error {
    let is = &now.target;
    let cause = if was.locator != is.locator {
        format!("the packet is for {}, and this target is {}", was.locator, is.locator)
    } else if let Some(paths) = moved_paths(was, artifacts, packet, located, now) {
        let [then, now] = [was, is].map(|target| target.revision.split('+').next().unwrap_or_default());
        let commits = if then == now { String::new() } else { format!(". It was {then} and is now {now}") };
        format!("the target changed after it was checked: {paths}{commits}")
    } else if was.revision != is.revision {
        format!("the packet is for {}, and the target is now {}", was.revision, is.revision)
    } else if was.base != is.base {
        format!("the base was {} when the work was checked, and is now {}", was.base, is.base)
    } else {
        "the plan, or a protected file of the base, is not the one that the work was checked against".into()
    };
    ErrorKind::Stale.because(cause, "Evaluate the target as it is now")
}

fn stored_listing(artifacts: &[Artifact], packet: &Path) -> Option<Listing> {
    let artifact = artifacts.first().filter(|artifact| artifact.id.ends_with(LISTING))?;
    match Root::open(packet).ok()?.reader(&Unattended).find((*artifact.path).as_ref()).ok()? {
        Found::File(open) if open.size == artifact.size.get() => std::io::read_to_string(open.file).ok().map(Listing),
        _ => None,
    }
}
