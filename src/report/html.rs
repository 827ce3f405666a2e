//! One self-contained page. The template escapes every value, and its policy forbids scripts and the network.

use std::io::Read;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;

use super::annotations::{self, Annotation, Level};
use super::concern::Concern;
use super::model::{ReportModel, WaiverOffer};
use super::prose::Prose;
use super::{excerpt, findings, wording};
use crate::contract::{
    Artifact, ArtifactKind, Check, Criterion, Diff, DiffLine, FileDiff, Problem, ProblemCode, TestChange, Verdict,
};
use crate::support::beneath::Root;
use crate::support::keys::PublicKey;

/// The limit for all embedded images together. Further images are only named.
const IMAGE_BYTES: u64 = 48 << 20;
const MOST_TESTS: usize = 200;
const MOST_CONCERNS: usize = 50;
const MOST_MARKS: usize = 500;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    of: &'a ReportModel<'a>,
    signer: PublicKey,
    concerns: Vec<Concern<'a>>,
    offer: Option<WaiverOffer>,
    diff: Diff,
    marks: Vec<Annotation>,
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    criterion: &'a Criterion,
    verdict: Verdict,
    /// Who decided the verdict: Crosscheck, the verifier or a harness.
    basis: &'static str,
    checks: Vec<&'a Check>,
    problems: &'a [Problem],
    images: Vec<(&'a Artifact, Option<String>)>,
    tests: &'a [TestChange],
}

pub(crate) fn render(of: &ReportModel<'_>, signer: PublicKey) -> String {
    let mut cards = Vec::new();
    let mut image_bytes = IMAGE_BYTES;
    for ((criterion, checks), decision) in of.manifest.by_criterion().zip(of.decisions) {
        let (checks, cited): (Vec<_>, Vec<_>) = checks.unzip();
        let mut cited: Vec<usize> = cited.into_iter().flatten().copied().collect();
        cited.sort_unstable();
        cited.dedup();
        let artifacts = cited.iter().map(|&index| &of.manifest.artifacts[index]);
        let pictures = artifacts.filter(|file| matches!(file.kind, ArtifactKind::Screenshot | ArtifactKind::Render));
        let suite = of.findings_of(&criterion.id).and_then(|found| found.suite.as_ref());
        cards.push(Card {
            criterion,
            verdict: if of.is_blocked_as_a_whole() { Verdict::Blocked } else { decision.verdict },
            basis: of.basis(criterion, !checks.is_empty()),
            checks,
            problems: &decision.problems,
            images: pictures.map(|file| (file, of.image(file, &mut image_bytes))).collect(),
            tests: suite.map_or(&[], |suite| &suite.changes),
        });
    }
    cards.sort_by_key(|card| (!card.criterion.required, card.verdict == Verdict::Pass));
    let concerns = of.concerns().into_iter().chain(of.advisory_concerns()).take(MOST_CONCERNS).collect();
    let diff = findings::diff(of.manifest, of.evidence_root).unwrap_or_default();
    let marks = annotations::of(of).into_iter().filter(|found| found.mark.is_some()).take(MOST_MARKS).collect();
    let page = Page { of, signer, concerns, offer: of.offer(|_| true), diff, marks, cards };
    page.render().expect("nothing in the template can fail")
}

impl Page<'_> {
    fn output(&self, concern: &Concern<'_>) -> Option<(&Artifact, String)> {
        let file = self.of.artifact(concern.evidence()?)?;
        Some((file, excerpt::of(file, self.of.evidence_root)?.join("\n")))
    }

    fn marks_on(&self, file: &FileDiff, line: &DiffLine) -> Vec<&Annotation> {
        let is_here = |mark: &&Annotation| line.after.is_some() && mark.place.line == line.after;
        self.marks.iter().filter(|mark| mark.place.path == file.path).filter(is_here).collect()
    }

    /// Returns a file's annotations that are on none of the lines shown.
    fn marks_above(&self, file: &FileDiff) -> Vec<&Annotation> {
        let is_shown = |number| file.hunks.iter().flatten().any(|line| line.after == Some(number));
        let own = self.marks.iter().filter(|mark| mark.place.path == file.path);
        own.filter(|mark| !mark.place.line.is_some_and(is_shown)).collect()
    }
}

impl Concern<'_> {
    fn tone(&self) -> Verdict {
        if self.problem.code == ProblemCode::RequiredDefect { Verdict::Fail } else { Verdict::Blocked }
    }
}

impl Annotation {
    fn html(&self) -> Escaped {
        Escaped { prose: self.mark.clone().unwrap_or_default() }
    }

    fn tone(&self) -> &'static str {
        if self.level == Level::Error { "FAIL" } else { "BLOCKED" }
    }
}

impl DiffLine {
    /// Returns the line's CSS class, and the sign that goes before it.
    fn kind(&self) -> (&'static str, char) {
        match (self.before, self.after) {
            (None, _) => ("added", '+'),
            (_, None) => ("removed", '-'),
            _ => ("same", ' '),
        }
    }
}

impl ReportModel<'_> {
    fn basis(&self, criterion: &Criterion, has_a_check: bool) -> &'static str {
        match self.run.map(|run| run.criteria.iter().find(|record| record.id == criterion.id)) {
            _ if !has_a_check => "not checked",
            None => "declared by the harness",
            Some(Some(record)) if record.reused_from.is_some() => "observed in an earlier run",
            Some(Some(record)) if !record.ran => "the verifier's judgement",
            Some(_) => "observed",
        }
    }

    /// Returns an image as a `data:` URL. Its type comes from the bytes, and is never SVG, which can hold a script.
    fn image(&self, artifact: &Artifact, allowance: &mut u64) -> Option<String> {
        *allowance = allowance.checked_sub(artifact.size.get())?;
        let open = Root::open_file(self.evidence_root, &artifact.path)?;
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
    /// Whether the gate found this problem itself, so that no check's observation shows it already.
    fn is_untold(&self, problem: &Problem) -> bool {
        self.checks.iter().all(|check| check.observation != problem.observation)
    }
}

#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for span in prose.spans %}{% if span.is_quoted %}<code>{{ span.text|inert }}</code>\
              {% else %}{{ span.text|inert }}{% endif %}{% endfor %}"
)]
struct Escaped {
    prose: Prose,
}

impl askama::filters::HtmlSafe for Escaped {}

impl Prose {
    fn html(&self) -> Escaped {
        Escaped { prose: self.clone() }
    }
}

#[allow(unreachable_pub, clippy::pedantic, reason = "askama's macro fixes a filter's form")]
mod filters {
    /// Spells out what could reorder or hide the text around it.
    #[askama::filter_fn]
    pub(super) fn inert(text: impl std::fmt::Display, _: &dyn askama::Values) -> askama::Result<String> {
        Ok(crate::support::text::printable(&text.to_string()))
    }
}
