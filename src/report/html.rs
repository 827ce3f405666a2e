//! One self-contained page. The template escapes every value, and its policy forbids scripts and the network.

use std::io::Read;
use std::path::Path;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;

use super::{excerpt, findings};
use crate::contract::{
    Artifact, ArtifactKind, Check, CheckedManifest, Criterion, PlanRun, Problem, Receipt, TestChange, Verdict,
};
use crate::gate::CriterionDecision;
use crate::support::beneath::{Found, Root};
use crate::support::host::Unattended;
use crate::support::keys::PublicKey;

/// All images together. Those past it are only named.
const IMAGE_BYTES: u64 = 48 << 20;
const MOST_TESTS: usize = 200;

pub(crate) struct Findings<'a> {
    pub(crate) manifest: &'a CheckedManifest,
    pub(crate) receipt: &'a Receipt,
    pub(crate) criteria: &'a [CriterionDecision],
    pub(crate) run: Option<&'a PlanRun>,
    pub(crate) signer: PublicKey,
    pub(crate) evidence_root: &'a Path,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    of: &'a Findings<'a>,
    overall: Vec<&'a Problem>,
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    criterion: &'a Criterion,
    verdict: Verdict,
    /// Whose finding it is.
    basis: &'static str,
    checks: Vec<&'a Check>,
    problems: &'a [Problem],
    output: Option<(&'a Artifact, String)>,
    images: Vec<(&'a Artifact, Option<String>)>,
    tests: Option<Vec<TestChange>>,
}

pub(crate) fn render(of: &Findings<'_>) -> String {
    let mut found = findings::by_criterion(of.manifest, of.evidence_root);
    let overall: Vec<_> = of.receipt.problems.iter().filter(|problem| problem.criterion_id.is_none()).collect();
    let (mut cards, mut image_bytes) = (Vec::new(), IMAGE_BYTES);
    for ((criterion, checks), decision) in of.manifest.by_criterion().zip(of.criteria) {
        let (checks, cited): (Vec<_>, Vec<_>) = checks.unzip();
        let mut cited: Vec<usize> = cited.into_iter().flatten().copied().collect();
        cited.sort_unstable();
        cited.dedup();
        let artifacts: Vec<_> = cited.iter().map(|&index| &of.manifest.artifacts[index]).collect();
        let telling = decision.problems.first().and_then(|problem| problem.artifact_ids.last());
        let found = found.remove(&criterion.id);
        let telling = found
            .as_ref()
            .map_or(telling.map(|id| &**id), |found| found.open().next().and_then(|first| first.evidence.as_deref()));
        let telling = artifacts.iter().copied().find(|artifact| Some(&*artifact.id) == telling);
        let pictures =
            artifacts.iter().filter(|file| matches!(file.kind, ArtifactKind::Screenshot | ArtifactKind::Render));
        cards.push(Card {
            criterion,
            verdict: if overall.is_empty() { decision.verdict } else { Verdict::Blocked },
            basis: of.basis(criterion, !checks.is_empty()),
            checks,
            problems: &decision.problems,
            output: telling.and_then(|file| Some((file, excerpt::of(file, of.evidence_root)?.join("\n")))),
            images: pictures.map(|file| (*file, of.image(file, &mut image_bytes))).collect(),
            tests: found.and_then(|found| found.suite).map(|suite| suite.changes).filter(|changes| !changes.is_empty()),
        });
    }
    cards.sort_by_key(|card| (!card.criterion.required, card.verdict == Verdict::Pass));
    Page { of, overall, cards }.render().expect("nothing in the template can fail")
}

impl Findings<'_> {
    fn basis(&self, criterion: &Criterion, has_a_check: bool) -> &'static str {
        match self.run.map(|run| run.criteria.iter().find(|record| record.id == criterion.id)) {
            _ if !has_a_check => "not checked",
            None => "declared by the harness",
            Some(Some(record)) if record.reused_from.is_some() => "observed in an earlier run",
            Some(Some(record)) if !record.ran => "the verifier's judgement",
            Some(_) => "observed",
        }
    }

    /// A data address. Its type comes from the bytes, and is never SVG, which can hold a script.
    fn image(&self, artifact: &Artifact, allowance: &mut u64) -> Option<String> {
        *allowance = allowance.checked_sub(artifact.size.get())?;
        let root = Root::open(self.evidence_root).ok()?;
        let Ok(Found::File(open)) = root.reader(&Unattended).find((*artifact.path).as_ref()) else { return None };
        let mut bytes = Vec::new();
        open.file.take(artifact.size.get()).read_to_end(&mut bytes).ok()?;
        let kind = match imagesize::image_type(&bytes).ok()? {
            ImageType::Png => "png",
            ImageType::Jpeg => "jpeg",
            ImageType::Gif => "gif",
            ImageType::Webp => "webp",
            _ => return None,
        };
        Some(format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)))
    }
}

impl Card<'_> {
    /// Problems that the gate found itself, and that no check has already told.
    fn is_untold(&self, problem: &Problem) -> bool {
        self.checks.iter().all(|check| check.observation != problem.observation)
    }
}

#[allow(unreachable_pub, clippy::pedantic, reason = "askama's macro fixes a filter's form")]
mod filters {
    /// Spells out what could reorder or hide the text around it.
    #[askama::filter_fn]
    pub(super) fn inert(text: impl std::fmt::Display, _: &dyn askama::Values) -> askama::Result<String> {
        Ok(crate::support::text::one_line(&text.to_string()).into_owned())
    }
}
