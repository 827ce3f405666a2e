//! The modes `evaluate`, `validate` and `warm`.

use std::path::PathBuf;

use clap::ValueEnum;
use crosscheck::contract::{Approval, Id, Shard};
use crosscheck::{
    CommitStatus, Error, Evaluation, GitHub, GitHubTransport, Handoff, Outcome, PacketSource, Palette, Published,
    Publishing, Result, Reviewed, Routes, SandboxChoice, SigningKey, Subject, Trust, ValidatedReceipt, Validation,
    Verdict,
};

use super::event::{Proposal, on_the_server};
use super::runner::{Conclusion, Runner, emit, input, is_on, variable, warn, wrong};
use super::{annotations, shards, summary};
use crate::cli::evaluate::can_be_joined;
use crate::cli::report::save;
use crate::cli::{Answer, Console};

/// The work that the inputs and the event name.
struct Work {
    subject: Subject,
    handoff: Handoff,
    sandbox: SandboxChoice,
    github: GitHub,
    /// What the event proposes, or `None` if the inputs name the work.
    proposal: Option<Proposal>,
}

impl Work {
    fn named(console: &Console) -> Result<Self> {
        let github = GitHub::from_environment()?;
        let mut subject = Subject::at(input("target").unwrap_or_else(|| ".".into()));
        subject.base = input("base");
        subject.plan = input("plan").map(PathBuf::from);
        subject.pull_request = input("pr");
        subject.github = Some(github.clone());
        let mut handoff = input("handoff").map(|file| Handoff::read(file.as_ref())).transpose()?.unwrap_or_default();
        handoff.waive.extend(lines("waive"));

        let is_named = subject.pull_request.is_some() || input("target").is_some();
        let proposal = if is_named { None } else { Proposal::of_the_event(&github, console)? };
        if let Some(proposal) = &proposal {
            proposal.apply(&mut subject);
            // The status lands on the event's commit, so a later push must not be checked in its place.
            handoff.revision = handoff.revision.or_else(|| proposal.commit.parse().ok());
        }
        let sandbox = match input("sandbox") {
            Some(name) => {
                SandboxChoice::from_str(&name, false).map_err(|_| wrong("sandbox", "a value of --sandbox"))?
            }
            None => SandboxChoice::Bubblewrap,
        };
        Ok(Self { subject, handoff, sandbox, github, proposal })
    }

    fn evaluation(&self, runner: &Runner) -> Result<Evaluation> {
        let mut evaluation = Evaluation::of(self.subject.clone());
        evaluation.handoff = self.handoff.clone();
        evaluation.sandbox = self.sandbox;
        evaluation.output = Some(runner.folder.join("packet"));
        let producer = input("producer").map(|id| id.parse()).transpose();
        let producer = producer.map_err(|rule| wrong("producer", format_args!("an id: {rule}")))?;
        let handoff = &mut evaluation.handoff;
        handoff.name(producer, None)?;
        // After a review, whoever started the workflow is the reviewer.
        let author = self.proposal.as_ref().and_then(|proposal| proposal.author.clone());
        handoff.producer = handoff.producer.take().or_else(|| Id::resembling(&author.or(variable("GITHUB_ACTOR"))?));
        Ok(evaluation)
    }

    /// The status names the base, since one commit can be proposed for a branch with a laxer plan.
    fn set_status(
        &self,
        base_branch: &str,
        verdict: Option<Verdict>,
        description: &str,
        console: &Console,
    ) -> Result<()> {
        let Some((name, proposal)) = input("status").zip(self.proposal.as_ref()) else { return Ok(()) };
        let context = format!("{name} ({base_branch})");
        let link = address_of_this_run();
        let status = CommitStatus { context: &context, verdict, description, link: link.as_deref() };
        self.github.set_status(&variable("GITHUB_REPOSITORY").unwrap_or_default(), &proposal.commit, &status, console)
    }
}

fn lines(name: &str) -> Vec<String> {
    input(name).unwrap_or_default().lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
}

/// Returns the key that signs this job's packet. It is never the user's own key, because on a lasting runner that
/// key would outlive the change's job.
///
/// The cache's entries count only for the key that signed them. So without a supplied key, the default branch's
/// run leaves a key in the cache. Any workflow can read that key, so no packet is ever trusted for having it.
fn signing_key(may_create: bool) -> Result<SigningKey> {
    let in_the_cache = variable("CACHE_KEY_FILE").map(PathBuf::from).filter(|file| may_create || file.exists());
    match (has_a_lasting_key(), in_the_cache) {
        (true, _) => SigningKey::find_or_create(None),
        (false, Some(file)) => SigningKey::read_or_create(&file),
        (false, None) => Ok(SigningKey::generate()),
    }
}

fn has_a_lasting_key() -> bool {
    variable("CROSSCHECK_SIGNING_KEY").is_some()
}

/// Runs the default branch's own checks for what they leave in the cache. Their verdict is no change's.
pub(super) fn warm(runner: &Runner, console: &Console) -> Result<Conclusion> {
    let mut evaluation = Work::named(console)?.evaluation(runner)?;
    let subject = &mut evaluation.subject;
    subject.base = subject.base.take().or_else(|| Some(on_the_server(&variable("GITHUB_REF_NAME")?)));
    let outcome = crosscheck::evaluate(&evaluation, &signing_key(true)?, console)?;
    Ok(Conclusion {
        status: 0,
        outputs: Vec::new(),
        log: outcome.summary(Palette::Plain),
        summary: outcome.job_summary(),
    })
}

pub(super) fn evaluate(runner: &Runner, console: &Console) -> Result<Conclusion> {
    let work = Work::named(console)?;
    if input("status").is_some() && work.proposal.is_none() {
        return Err(wrong("status", "left out unless the event, and not `pr` or `target`, names the work"));
    }
    let shard = shards::requested()?;
    let base_branch = work.proposal.as_ref().map_or("", |proposal| &proposal.base_branch);
    // An earlier PASS must not stand while a dismissal is being looked at.
    work.set_status(base_branch, None, "The checks are running", console)?;
    if let Some(shard) = shard {
        // The status and the comment give the verdict, so they are left to the job that joins the parts.
        return run_shard(&work, shard, runner, console);
    }
    let (conclusion, outcome) = check_and_comment(&work, runner, console).inspect_err(|_| {
        let _ = work.set_status(base_branch, Some(Verdict::Blocked), "BLOCKED: the run's log says why", console);
    })?;
    // The pull request may have been given another base since the event.
    let checked = outcome.attestation().run.as_ref().and_then(|run| run.pull_request.as_ref());
    let base_branch = checked.map_or(base_branch, |pull| &pull.base_branch);
    let description = format!("{}: {}", outcome.verdict(), outcome.cause());
    work.set_status(base_branch, Some(outcome.verdict()), &description, console)?;
    Ok(conclusion)
}

fn run_shard(work: &Work, shard: Shard, runner: &Runner, console: &Console) -> Result<Conclusion> {
    let mut evaluation = work.evaluation(runner)?;
    evaluation.shard = Some(shard);
    evaluation.reuse.packets.extend(earlier_packet());
    let part = crosscheck::evaluate(&evaluation, &signing_key(false)?, console)?;
    if can_be_joined(&part) { shards::conclusion_of(shard, &part) } else { Ok(conclusion_of(&part)) }
}

/// Returns the packet of this commit's last run, which counts only if the lasting key signed it.
fn earlier_packet() -> Option<PathBuf> {
    variable("EARLIER_PACKET").map(PathBuf::from).filter(|folder| folder.is_dir() && has_a_lasting_key())
}

fn check_and_comment(work: &Work, runner: &Runner, console: &Console) -> Result<(Conclusion, Outcome)> {
    let Work { subject, github, .. } = work;
    let mut evaluation = work.evaluation(runner)?;
    let comment = is_on("comment")?.then(|| subject.pull_request.as_deref().map(address)).flatten();
    if let Some(place) = &comment {
        evaluation.handoff.publish_to(place)?;
    }
    evaluation.reuse.packets.extend(earlier_packet());
    if is_on("join")? {
        evaluation.parts = shards::parts_of_this_run()?;
        // With a lasting key every shard signs with it, so a part's own key is not needed and is not trusted.
        if !has_a_lasting_key() {
            evaluation.reuse.trust.keys = shards::signers_of(&evaluation.parts)?;
        }
    }
    let key = signing_key(false)?;
    let outcome = crosscheck::evaluate(&evaluation, &key, console)?;
    let mut conclusion = conclusion_of(&outcome);
    let packet = outcome.packet();
    emit(&annotations::commands(&outcome.annotations()));

    let mut publishing = Publishing::of(PacketSource::Plan { subject: subject.clone(), packet: Some(packet.into()) });
    publishing.trust.keys.push(key.public());
    if comment.is_some() {
        let (is_complete, log) = match publish(&publishing, github, &key, console) {
            Ok(published) => (published.complete(), published.summary(Palette::Plain)),
            Err(error) => (false, error.to_string()),
        };
        conclusion.log += &log;
        conclusion.outputs.push(("published", is_complete.to_string()));
        if !is_complete {
            warn("The comment was not published. The log says why.");
        }
    }
    let files = [
        ("report.html", crosscheck::html_report(&publishing.source, &publishing.trust, console)),
        ("report.sarif", crosscheck::sarif_report(&publishing.source, &publishing.trust, console)),
        (shards::SIGNER_FILE, Ok(key.public().to_pem())),
    ];
    for (name, text) in files {
        if text.and_then(|text| save(&packet.join(name), &text)).is_err() {
            warn(&format!("{name} could not be written."));
        }
    }
    Ok((conclusion, outcome))
}

fn address_of_this_run() -> Option<String> {
    let [server, repository, run] = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
    Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
}

fn address(pull_request: &str) -> String {
    let [server, repository] =
        ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY"].map(|name| variable(name).unwrap_or_default());
    if pull_request.contains('/') { pull_request.into() } else { format!("{server}/{repository}/pull/{pull_request}") }
}

/// The workflow's `comment: true` is its owner's approval of the unedited draft.
fn publish(publishing: &Publishing, github: &GitHub, key: &SigningKey, console: &Console) -> Result<Published> {
    let review = |validated: &ValidatedReceipt| {
        let body = validated.draft_linking_to(&address_of_this_run().unwrap_or_default());
        let places = validated.manifest().destinations.iter().filter(|place| place.authorized);
        Ok(Reviewed { approval: Approval::of(&body, places.cloned()), body })
    };
    let mut routes = Routes { github: Some(Box::new(GitHubTransport::new(github, console))), worker: None };
    crosscheck::publish(publishing, review, &mut routes, key, console)
}

pub(super) fn validate(console: &Console) -> Result<Conclusion> {
    let Work { subject, handoff, sandbox, .. } = Work::named(console)?;
    let mut validation = Validation::of(subject);
    validation.packet = Some(input("packet").ok_or_else(|| wrong("packet", "the folder of a packet"))?.into());
    validation.handoff = handoff;
    validation.sandbox = sandbox;
    validation.trust = trust()?;
    crosscheck::validate_receipt(&validation, console).map(|validated| conclusion_of(&validated))
}

fn trust() -> Result<Trust> {
    let mut trust = Trust::default();
    let keys = lines("trust").into_iter().filter(|line| !line.starts_with("-----")).map(|line| line.parse());
    trust.keys =
        keys.collect::<Result<_, _>>().map_err(|_| wrong("trust", "public keys, as `crosscheck key` prints them"))?;
    Ok(trust)
}

fn conclusion_of(outcome: &Outcome) -> Conclusion {
    let verdict = outcome.verdict();
    let commit = outcome.manifest().target.commit().filter(|_| verdict == Verdict::Pass).unwrap_or_default();
    let mut conclusion = with_verdict(verdict, outcome.summary(Palette::Plain), outcome.job_summary());
    conclusion.outputs.extend([
        ("commit", commit.into()),
        ("packet-path", outcome.packet().to_string_lossy().into()),
        ("signer", outcome.signer().to_string()),
    ]);
    conclusion
}

pub(super) fn refused(error: &Error) -> Conclusion {
    let log = format!("BLOCKED: {}", crosscheck::text::one_line(&error.to_string()));
    let summary = format!("## Crosscheck: BLOCKED\n\n{}", summary::verbatim(log.lines()));
    with_verdict(Verdict::Blocked, log, summary)
}

fn with_verdict(verdict: Verdict, log: String, summary: String) -> Conclusion {
    let Answer { text: log, status } = Answer::verdict(verdict, log);
    let outputs = vec![("verdict", verdict.to_string()), ("exit-code", status.to_string())];
    Conclusion { status, outputs, log, summary }
}
