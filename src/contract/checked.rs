//! The rules of a manifest that its schema cannot state.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Deref;

use super::manifest::{Check, Criterion, Manifest, Viewport};
use super::scalars::Id;
use super::timestamp::Timestamp;
use crate::support::canonical;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::input::Source;

/// A manifest whose ids are unique and whose references resolve. The gate accepts no other.
#[derive(Clone, Debug)]
pub struct CheckedManifest {
    manifest: Manifest,
    fingerprint: Digest,
    expires_at: Timestamp,
    /// For each criterion, the positions of its checks.
    checks: Vec<Vec<usize>>,
    /// For each check, the positions of its artifacts.
    cited: Vec<Vec<usize>>,
}

impl CheckedManifest {
    pub(crate) fn parse(source: &Source) -> Result<Self> {
        let (manifest, canonical) = source.exact_json()?;
        Self::link(manifest, Digest::of(canonical)).map_err(|fault| source.fault(fault))
    }

    /// The digest by which a receipt names this manifest.
    pub fn fingerprint(&self) -> Digest {
        self.fingerprint
    }

    /// When its result stops holding.
    pub fn expires_at(&self) -> &Timestamp {
        &self.expires_at
    }

    /// Each criterion with its checks, and each check with the positions of its artifacts.
    pub(crate) fn by_criterion(
        &self,
    ) -> impl Iterator<Item = (&Criterion, impl ExactSizeIterator<Item = (&Check, &[usize])>)> {
        self.criteria.iter().zip(&self.checks).map(|(criterion, checks)| {
            let checks = checks.iter().map(|&check| (&self.manifest.checks[check], &*self.cited[check]));
            (criterion, checks)
        })
    }

    fn link(manifest: Manifest, fingerprint: Digest) -> Result<Self, String> {
        let criteria = positions("criteria", manifest.criteria.iter().map(|item| &item.id))?;
        let artifacts = positions("artifacts", manifest.artifacts.iter().map(|item| &item.id))?;
        positions("checks", manifest.checks.iter().map(|item| &item.id))?;
        positions("destinations", manifest.destinations.iter().map(|item| &item.id))?;
        if !manifest.criteria.iter().any(|criterion| criterion.required) {
            return Err("criteria: at least one criterion must be required".into());
        }
        if let Some(index) = first_repeat(manifest.destinations.iter().map(|place| (place.kind, &place.locator))) {
            return Err(format!("destinations[{index}]: another destination has this kind and locator"));
        }
        for (index, criterion) in manifest.criteria.iter().enumerate() {
            if let Some(repeat) = first_repeat(criterion.viewports.iter().map(Viewport::size)) {
                return Err(format!("criteria[{index}].viewports[{repeat}]: this viewport is given twice"));
            }
        }

        let mut checks = vec![Vec::new(); criteria.len()];
        let mut cited = Vec::with_capacity(manifest.checks.len());
        for (index, check) in manifest.checks.iter().enumerate() {
            let find = |field, among: &HashMap<&Id, usize>, id: &Id| {
                among.get(id).copied().ok_or_else(|| format!("checks[{index}].{field}: `{id}` does not exist"))
            };
            checks[find("criterion_id", &criteria, &check.criterion_id)?].push(index);
            let found = check.artifact_ids.iter().map(|id| find("artifact_ids", &artifacts, id));
            cited.push(found.collect::<Result<_, _>>()?);
        }

        let freshness = manifest.freshness_seconds.get();
        let longest = Manifest::LONGEST_FRESHNESS_SECONDS;
        if freshness > longest {
            return Err(format!("freshness_seconds: the most is {longest} (30 days)"));
        }
        let expires_at = manifest.session.finished_at.after(freshness);
        Ok(Self {
            expires_at: expires_at.ok_or("session.finished_at: the result would expire after the year 9999")?,
            manifest,
            fingerprint,
            checks,
            cited,
        })
    }
}

impl TryFrom<Manifest> for CheckedManifest {
    type Error = Error;

    fn try_from(manifest: Manifest) -> Result<Self> {
        let fingerprint = canonical::fingerprint(&manifest);
        Self::link(manifest, fingerprint).map_err(|fault| ErrorKind::Input.because(fault, "Correct it and run again"))
    }
}

impl Deref for CheckedManifest {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}

fn positions<'a>(list: &str, ids: impl ExactSizeIterator<Item = &'a Id>) -> Result<HashMap<&'a Id, usize>, String> {
    let mut positions = HashMap::with_capacity(ids.len());
    for (index, id) in ids.enumerate() {
        if positions.insert(id, index).is_some() {
            return Err(format!("{list}[{index}].id: `{id}` is given twice"));
        }
    }
    Ok(positions)
}

pub(crate) fn first_repeat<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> Option<usize> {
    let mut seen = HashSet::new();
    items.into_iter().position(|item| !seen.insert(item))
}
