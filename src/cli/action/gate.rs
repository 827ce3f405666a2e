//! The modes `evaluate` and `validate`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use crosscheck::contract::{Approval, Id};
use crosscheck::{
    Error, Evaluation, GitHub, GitHubTransport, Handoff, Outcome, PacketSource, Palette, Publishing, Result, Reviewed,
    Routes, SandboxChoice, SigningKey, Subject, Trust, ValidatedReceipt, Validation, Verdict,
};

use super::runner::{Runner, event, input, is_on, variable, warn, wrong};
use super::{Conclusion, summary};
use crate::cli::report::save;
use crate::cli::{Answer, Console};

/// The work that the inputs and the event name.
struct Work {
    subject: Subject,
    handoff: Handoff,
    sandbox: SandboxChoice,
    github: GitHub,
}

impl Work {
    fn named() -> Result<Self> {
        let (event, github) = (event()?, GitHub::from_environment()?);
        let mut subject = Subject::at(input("target").unwrap_or_else(|| ".".into()));
        (subject.base, subject.plan, subject.pull_request) =
            (input("base"), input("plan").map(PathBuf::from), input("pr"));
        subject.github = Some(github.clone());
        let mut handoff = input("handoff").map(|file| Handoff::read(file.as_ref())).transpose()?.unwrap_or_default();
        handoff.waive.extend(lines("waive"));

        let pull = &event["pull_request"];
        if let Some(number) =
            pull["number"].as_u64().filter(|_| subject.pull_request.is_none() && input("target").is_none())
        {
            subject.pull_request = Some(number.to_string());
            // The job's status lands on the event's head, so a later push must not be checked in its place.
            handoff.revision = handoff.revision.or_else(|| pull["head"]["sha"].as_str()?.parse().ok());
        }
        let sandbox =
            input("sandbox").map_or(Ok(SandboxChoice::Bubblewrap), |name| SandboxChoice::from_str(&name, false));
        let sandbox = sandbox.map_err(|_| wrong("sandbox", "a value of --sandbox"))?;
        Ok(Self { subject, handoff, sandbox, github })
    }
}

fn lines(name: &str) -> Vec<String> {
    input(name).unwrap_or_default().lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
}

pub(super) fn evaluate(runner: &Runner, console: &Console) -> Result<Conclusion> {
    let Work { subject, mut handoff, sandbox, github } = Work::named()?;
    let producer =
        input("producer").map(|id| id.parse().map_err(|rule| wrong("producer", format_args!("an id: {rule}"))));
    handoff.name(producer.transpose()?, None)?;
    handoff.producer = handoff.producer.or_else(|| Id::resembling(&variable("GITHUB_ACTOR")?));
    let comment = is_on("comment")?.then(|| subject.pull_request.as_deref().map(address)).flatten();
    comment.iter().try_for_each(|place| handoff.publish_to(place))?;
    // Without a supplied key, never the user's own: on a lasting runner that would outlive the change's job.
    let key = variable("CROSSCHECK_SIGNING_KEY")
        .map_or_else(|| Ok(SigningKey::generate()), |_| SigningKey::find_or_create(None))?;

    let (packet, mut evaluation) = (runner.folder.join("packet"), Evaluation::of(subject.clone()));
    (evaluation.handoff, evaluation.sandbox, evaluation.output) = (handoff, sandbox, Some(packet.clone()));
    let mut conclusion = concluded(&crosscheck::evaluate(&evaluation, &key, console)?);

    let mut publishing = Publishing::of(PacketSource::Plan { subject, packet: Some(packet.clone()) });
    publishing.trust.keys.push(key.public());
    if comment.is_some() {
        let (is_complete, told) =
            publish(&publishing, &github, &key, console).unwrap_or_else(|error| (false, error.to_string()));
        conclusion.log += &told;
        conclusion.outputs.push(("published", is_complete.to_string()));
        if !is_complete {
            warn("The comment was not published. The log says why.");
        }
    }
    let page = crosscheck::html_report(&publishing.source, &publishing.trust, console);
    let saved = page.and_then(|page| save(&packet.join("report.html"), &page));
    if saved.and(save(&packet.join("signer.pem"), &key.public().to_pem())).is_err() {
        warn("The HTML report could not be written.");
    }
    Ok(conclusion)
}

fn address(pull_request: &str) -> String {
    let [server, repository] =
        ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY"].map(|name| variable(name).unwrap_or_default());
    if pull_request.contains('/') { pull_request.into() } else { format!("{server}/{repository}/pull/{pull_request}") }
}

/// The workflow's `comment: true` is its owner's approval of the unedited draft.
fn publish(publishing: &Publishing, github: &GitHub, key: &SigningKey, console: &Console) -> Result<(bool, String)> {
    let review = |validated: &ValidatedReceipt| {
        let (body, places) =
            (validated.draft(), validated.manifest().destinations.iter().filter(|place| place.authorized));
        Ok(Reviewed { approval: Approval::of(&body, places.cloned()), body })
    };
    let mut routes = Routes { github: Some(Box::new(GitHubTransport::new(github, console))), worker: None };
    let published = crosscheck::publish(publishing, review, &mut routes, key, console)?;
    Ok((published.complete(), published.summary(Palette::Plain)))
}

pub(super) fn validate(console: &Console) -> Result<Conclusion> {
    let Work { subject, handoff, sandbox, .. } = Work::named()?;
    let mut validation = Validation::of(subject);
    validation.packet = Some(input("packet").ok_or_else(|| wrong("packet", "the folder of a packet"))?.into());
    (validation.handoff, validation.sandbox, validation.trust) = (handoff, sandbox, trust()?);
    crosscheck::validate_receipt(&validation, console).map(|validated| concluded(&validated))
}

fn trust() -> Result<Trust> {
    let mut trust = Trust::default();
    let keys = lines("trust").into_iter().filter(|line| !line.starts_with("-----")).map(|line| line.parse());
    trust.keys =
        keys.collect::<Result<_, _>>().map_err(|_| wrong("trust", "public keys, as `crosscheck key` prints them"))?;
    Ok(trust)
}

fn concluded(outcome: &Outcome) -> Conclusion {
    let (verdict, packet): (_, &Path) = (outcome.verdict(), outcome.packet());
    let commit = outcome.manifest().target.commit().filter(|_| verdict == Verdict::Pass).unwrap_or_default();
    let mut conclusion = of(verdict, outcome.summary(Palette::Plain));
    conclusion.outputs.extend([
        ("commit", commit.into()),
        ("packet-path", packet.to_string_lossy().into()),
        ("signer", outcome.signer().to_string()),
    ]);
    conclusion
}

pub(super) fn refused(error: &Error) -> Conclusion {
    of(Verdict::Blocked, format!("BLOCKED: {}", crosscheck::text::one_line(&error.to_string())))
}

fn of(verdict: Verdict, log: String) -> Conclusion {
    let Answer { text: log, status } = Answer::verdict(verdict, log);
    let outputs = vec![("verdict", verdict.to_string()), ("exit-code", status.to_string())];
    Conclusion {
        status,
        outputs,
        summary: format!("## Crosscheck: {verdict}\n\n{}", summary::verbatim(log.lines())),
        log,
    }
}
