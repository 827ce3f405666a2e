//! Flags that more than one command takes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use crosscheck::text::{shell_word, waive_flag};
use crosscheck::{GitHub, Handoff, ManifestFiles, Outcome, PacketSource, PublicKey, Result, Subject, Trust};

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub(super) struct SubjectFlags {
    /// The top of a git work tree, a folder, a file or a URL [default: .]
    #[arg(long, value_name = "PATH|URL")]
    target: Option<PathBuf>,
    /// The ref that the work will be merged into [default: origin's default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Bind this commit instead of the work tree
    #[arg(long)]
    rev: Option<String>,
    /// Bind this pull request's head, as the server has it
    #[arg(long, value_name = "URL|N")]
    pr: Option<String>,
    /// Your own plan, instead of the base's crosscheck.toml
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

impl SubjectFlags {
    pub(super) fn subject(&self, github: &GitHub) -> Subject {
        let mut subject = Subject::at(".");
        self.apply(&mut subject, github);
        subject
    }

    /// Sets what the flags give, and leaves the rest.
    pub(super) fn apply(&self, subject: &mut Subject, github: &GitHub) {
        let Subject { target, base, rev, pull_request, plan, .. } = subject;
        self.target.iter().for_each(|given| target.clone_from(given));
        for (field, given) in [(base, &self.base), (rev, &self.rev), (pull_request, &self.pr)] {
            *field = given.clone().or(field.take());
        }
        *plan = self.plan.clone().or(plan.take());
        subject.github = Some(github.clone());
    }

    /// The flags that name a subject, for a command that the user is to run next.
    pub(super) fn naming(subject: &Subject) -> impl Iterator<Item = String> {
        let [base, rev, pr] =
            [&subject.base, &subject.rev, &subject.pull_request].map(|value| value.as_ref().map(Path::new));
        let target = Some(&*subject.target).filter(|target| *target != Path::new("."));
        [("target", target), ("base", base), ("rev", rev), ("pr", pr), ("plan", subject.plan.as_deref())]
            .into_iter()
            .filter_map(|(name, value)| Some(flag(name, value?)))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Handoff")]
pub(super) struct HandoffFlags {
    /// The owner's handoff for this piece of work, as TOML or JSON
    #[arg(long, value_name = "FILE")]
    handoff: Option<PathBuf>,
    /// Accept a block on these paths, tests or criteria; repeatable, and `*` crosses `/`
    #[arg(long, value_name = "GLOB")]
    waive: Vec<String>,
    /// The commit that the producer started from, whose tests judge the work as the base's do
    #[arg(long, value_name = "REV")]
    since: Option<String>,
}

impl HandoffFlags {
    pub(super) fn apply(&self, handoff: &mut Handoff) -> Result<()> {
        if let Some(file) = &self.handoff {
            *handoff = Handoff::read(file)?;
        }
        handoff.since = self.since.clone().or(handoff.since.take());
        handoff.waive.extend(self.waive.iter().cloned());
        Ok(())
    }

    /// The handoff again, and the waivers that a run used.
    pub(super) fn repeated(&self, outcome: &Outcome) -> impl Iterator<Item = String> {
        // A flag for what a review granted would outlast the review's dismissal.
        let used = outcome.attestation().run.iter().flat_map(crosscheck::contract::PlanRun::waivers_of_the_verifier);
        let waivers: BTreeSet<String> = used.map(|used| waive_flag(&used.glob)).collect();
        self.handoff.iter().map(|file| flag("handoff", file)).chain(waivers)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Keys")]
pub(super) struct KeyFlags {
    /// Your private key [default: $CROSSCHECK_SIGNING_KEY, else one made on first use]
    #[arg(long, value_name = "FILE")]
    #[allow(clippy::doc_markdown, reason = "this is help text")]
    pub(super) key: Option<PathBuf>,
    /// Trust receipts of this public key alone; repeatable [default: the plan's verifiers, else your own key]
    #[arg(long, value_name = "PUBLIC.pem")]
    trust: Vec<PathBuf>,
}

impl KeyFlags {
    pub(super) fn trust(&self) -> Result<Trust> {
        let mut trust = Trust::default();
        trust.keys = self.trust.iter().map(|file| PublicKey::read(file)).collect::<Result<_>>()?;
        trust.own_key_file.clone_from(&self.key);
        Ok(trust)
    }

    pub(super) fn repeated(&self) -> impl Iterator<Item = String> {
        self.key.iter().map(|file| flag("key", file)).chain(self.trust.iter().map(|file| flag("trust", file)))
    }
}

#[derive(Args)]
#[command(next_help_heading = "A harness's own evidence, instead of a plan")]
pub(super) struct ManifestFlags {
    /// The evidence manifest
    #[arg(long, value_name = "FILE", requires_all = ["evidence_root", "current_target", "target_root"])]
    manifest: Option<PathBuf>,
    /// The folder that artifacts' paths start from
    #[arg(long, value_name = "DIR", requires = "manifest")]
    evidence_root: Option<PathBuf>,
    /// The target as JSON, just read from the live system
    #[arg(long, value_name = "FILE", requires = "manifest")]
    current_target: Option<PathBuf>,
    /// The target's local folder, which is never written
    #[arg(long, value_name = "DIR", requires = "manifest")]
    target_root: Option<PathBuf>,
}

impl ManifestFlags {
    pub(super) fn files(self) -> Option<ManifestFiles> {
        Some(ManifestFiles {
            manifest: self.manifest?,
            evidence_root: self.evidence_root?,
            current_target: self.current_target?,
            target_root: self.target_root?,
        })
    }
}

/// A packet of either form, and its target.
#[derive(Args)]
#[command(next_help_heading = None, about = None, long_about = None)]
#[command(group(ArgGroup::new("manifest_form").arg("manifest").requires("receipt").conflicts_with("SubjectFlags")))]
pub(super) struct PacketFlags {
    /// The packet's folder [default: this target's newest]
    #[arg(conflicts_with = "manifest")]
    packet: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    manifest: ManifestFlags,
    /// The receipt, with its envelope beside it
    #[arg(long, value_name = "FILE", requires = "manifest")]
    receipt: Option<PathBuf>,
    /// The report [default: qa-report.md beside the receipt]
    #[arg(long, value_name = "FILE", requires = "manifest")]
    report: Option<PathBuf>,
}

impl PacketFlags {
    pub(super) fn source(self, github: &GitHub) -> PacketSource {
        match self.manifest.files().zip(self.receipt) {
            Some((files, receipt)) => PacketSource::Manifest { files, receipt, report: self.report },
            None => PacketSource::Plan { subject: self.subject.subject(github), packet: self.packet },
        }
    }
}

fn flag(name: &str, value: &Path) -> String {
    format!("--{name} {}", shell_word(&value.to_string_lossy()))
}
