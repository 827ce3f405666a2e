//! Waivers that an approver grants by reviewing a pull request's head. They are always read from the server.

use super::run::Verification;
use super::subject::{LocatedSubject, Subject};
use crate::contract::{Findings, Id, PlanRun, WaivingReview};
use crate::github::{Api, Fault, Review, Thread, ThreadKind, queue_base};
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::text::some_of;

impl Verification<'_> {
    /// A server that does not answer grants nothing, and does not hold up work that needs no waiver.
    pub(super) fn read_reviews(&mut self) {
        match standing(&self.evaluation.subject, &self.located, self.host) {
            Ok(reviews) => self.results.reviews = reviews.unwrap_or_default(),
            Err(fault) => self.results.risks.push(format!("The reviews could not be read. {}", fault.reason)),
        }
    }

    /// Adds the reviews' globs to the waivers. A review in which some word names nothing is partly a sentence, so a
    /// word such as `tests` in it does not waive a whole criterion.
    pub(super) fn apply_reviews(&mut self, checked: &[(&Id, &Findings)]) {
        let is_a_criterion = |word: &String| checked.iter().any(|(id, _)| ***id == **word);
        let names_something = |word: &String| {
            let Ok(glob) = Globs::try_from(vec![word.clone()]) else { return false };
            checked.iter().any(|(id, findings)| glob.matches(&***id) || findings.names().any(|name| glob.matches(name)))
        };
        for review in &mut self.results.reviews {
            let Some(stray) = review.globs.iter().find(|word| !names_something(word)).cloned() else { continue };
            for id in review.globs.extract_if(.., |word| is_a_criterion(word)) {
                self.results.risks.push(format!(
                    "The review by {} does not waive all of `{id}`, because its word `{stray}` names no finding.",
                    review.reviewer
                ));
            }
        }
        self.waivers = self.waivers_with_the_reviews();
    }

    /// Before the checks have run, this is the most that can be waived.
    pub(super) fn waivers_with_the_reviews(&self) -> Globs {
        let granted = self.results.reviews.iter().flat_map(|review| &review.globs);
        let patterns: Vec<String> = self.waivers.patterns().iter().chain(granted).cloned().collect();
        patterns.try_into().unwrap_or_else(|_| self.waivers.clone())
    }

    pub(super) fn reviews_that_lifted_something(&self) -> Vec<WaivingReview> {
        let own = &self.evaluation.handoff.waive;
        let was_needed =
            |glob: &String| !own.contains(glob) && self.results.waivers.iter().any(|used| used.glob == *glob);
        let narrowed = self.results.reviews.iter().cloned().map(|mut review| {
            review.globs.retain(was_needed);
            review
        });
        narrowed.filter(|review| !review.globs.is_empty()).collect()
    }
}

/// The waivers that reviews grant now. It refuses if a needed one came from a review, and none grants it any more.
pub(super) fn confirm<'a>(
    needed: impl Iterator<Item = &'a String>,
    run: &PlanRun,
    subject: &Subject,
    located: &LocatedSubject,
    host: &dyn Host,
) -> Result<Vec<String>> {
    let with_its_review = |glob| Some((glob, run.reviews.iter().find(|review| review.globs.contains(glob))?));
    let relied_on: Vec<(&String, &WaivingReview)> = needed.filter_map(with_its_review).collect();
    let Some((_, first)) = relied_on.first() else { return Ok(Vec::new()) };
    let reviews = standing(subject, located, host).map_err(|fault| fault.while_reading("the reviews"))?;
    let reviews = reviews.ok_or_else(|| {
        let cause =
            format!("{} waived {} in a review, which has to be read again", first.reviewer, some_of(&first.globs));
        ErrorKind::Unaccepted.because(cause, format!("Pass --pr {}", first.pull_request))
    })?;
    let granted: Vec<String> = reviews.into_iter().flat_map(|review| review.globs).collect();
    match relied_on.iter().find(|(glob, _)| !granted.contains(glob)) {
        None => Ok(granted),
        Some((glob, WaivingReview { id, reviewer, .. })) => Err(ErrorKind::Stale.because(
            format!("review {id}, in which {reviewer} waived {glob}, was dismissed or edited"),
            "Have an approver review this commit again",
        )),
    }
}

/// `None` if the target is neither a pull request nor a merge queue's commit, or nobody may approve.
fn standing(subject: &Subject, located: &LocatedSubject, host: &dyn Host) -> Result<Option<Vec<WaivingReview>>, Fault> {
    let LocatedSubject { location, plan } = located;
    let (Some(github), Some(repository), false) = (&subject.github, &location.repository, plan.approvers.is_empty())
    else {
        return Ok(None);
    };
    let (api, commit) = (github.api(host), repository.commit.to_string());
    if let Some(pull) = location.pull_request() {
        return of_a_head(api, &pull.thread, &commit, &plan.approvers).map(Some);
    }

    // The branch's name only says whom to ask. The server says whether the commit is its queue's.
    let branch = repository.branch().unwrap_or_default();
    let Some((base, repo)) = queue_base(&branch).zip(github.server.repo(&location.locator())) else { return Ok(None) };
    let mut reviews = Vec::new();
    for queued in api.queued_in(&repo, base, &commit)? {
        let thread = Thread { repo: repo.clone(), kind: ThreadKind::PullRequest, number: queued.number };
        reviews.extend(of_a_head(api, &thread, &queued.head, &plan.approvers)?);
    }
    Ok(Some(reviews))
}

fn of_a_head(api: Api<'_>, thread: &Thread, head: &str, approvers: &[String]) -> Result<Vec<WaivingReview>, Fault> {
    let is_an_approvers = |review: &Review| approvers.iter().any(|login| login.eq_ignore_ascii_case(review.author()));
    let mut waiving = Vec::new();
    for review in api.reviews_by_others(thread, head)?.into_iter().filter(is_an_approvers) {
        let globs = waived_in(review.body());
        if !globs.is_empty() && !api.was_edited(thread, &review)? {
            let (reviewer, commit) = (review.author().to_owned(), head.to_owned());
            waiving.push(WaivingReview { pull_request: thread.number, id: review.id, reviewer, commit, globs });
        }
    }
    Ok(waiving)
}

/// A line that is quoted, in a block of code or in a hidden comment only mentions the command.
pub(crate) fn waived_in(body: &str) -> Vec<String> {
    let mut globs = Vec::new();
    let mut awaited: Option<&str> = None;
    for line in body.lines() {
        let fence = ["```", "~~~"].into_iter().find(|fence| line.trim_start().starts_with(fence));
        if let Some(end) = awaited {
            awaited = (!line.contains(end)).then_some(end);
        } else if let Some(words) = line.strip_prefix(WaivingReview::COMMAND).filter(|rest| rest.starts_with(' ')) {
            globs.extend(shlex::split(words).unwrap_or_default());
        } else {
            let opens_a_comment = line.rsplit_once("<!--").is_some_and(|(_, rest)| !rest.contains("-->"));
            awaited = fence.or(opens_a_comment.then_some("-->"));
        }
    }
    globs.retain(|glob| !glob.is_empty() && Globs::try_from(vec![glob.clone()]).is_ok());
    globs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_of_its_own_waives() {
        let body = "Agreed.\r\n/crosscheck waive a 'b c'\r\n\r\n/crosscheck waive tests/* [\r\n";
        assert_eq!(waived_in(body), ["a", "b c", "tests/*"]);
        for mention in [
            "> /crosscheck waive a",
            "Do not /crosscheck waive a",
            "```\n/crosscheck waive a\n```",
            "<!--\n/crosscheck waive a\n-->",
            "    /crosscheck waive a",
            "/crosscheck waived a",
            "/crosscheck waive 'a",
        ] {
            assert_eq!(waived_in(mention), [""; 0], "{mention}");
        }
    }
}
