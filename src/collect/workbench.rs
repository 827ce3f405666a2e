//! Giving each command a sandbox and a copy of its own, and not running what has been run before.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::evidence::Stored;
use super::kept::{Keeper, Kept};
use super::run::Run;
use super::setup::Prepared;
use super::{Evidence, Finding, Owner, Tree, junit_files};
use crate::contract::{ArtifactKind, Digest, SandboxRecord};
use crate::plan::{Method, PlannedCriterion, SandboxSettings};
use crate::sandbox::{Grants, Job, Private, Ran, Sandbox, SandboxChoice, Scratch, Unavailable};
use crate::support::canonical;
use crate::support::error::{IoContext, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::target::{Content, History, Repository};

/// What copies are made from.
pub(crate) struct Materials<'a> {
    pub(crate) content: &'a Content,
    pub(crate) repository: Option<&'a Repository>,
    pub(crate) settings: &'a SandboxSettings,
    pub(crate) kept: Kept<'a>,
}

pub(crate) struct Workbench<'a> {
    pub(super) materials: Materials<'a>,
    /// Whether more criteria will want what setup makes for this one.
    pub(crate) more_to_come: bool,
    pub(super) sandbox: Result<Sandbox, Unavailable>,
    /// What setup made, by the digest of all that it saw.
    pub(super) prepared: HashMap<Digest, Result<Prepared, Finding>>,
    pub(super) scratch: Scratch,
    pub(super) host: &'a dyn Host,
    history: Option<History>,
    /// The names under which commands find the repository's object folders.
    borrowed: Vec<PathBuf>,
    base: OnceCell<Content>,
}

/// One command, and what to make of it.
pub(super) struct Task<'a> {
    pub(super) name: String,
    pub(super) kind: ArtifactKind,
    pub(super) job: Job<'a>,
    junit: Option<&'a Globs>,
    keep: Keep,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    /// A run on the base, or on a mix. Whatever its status, it is something to compare with.
    Always,
    /// A run on the work. An evaluation reuses those from signed packets, which a hook has none of.
    IfPassingInAHook,
    /// A run whose result is more than its output.
    Never,
}

impl<'a> Task<'a> {
    pub(super) fn of(criterion: &'a PlannedCriterion, command: &'a str, keep: Keep) -> Self {
        let is_suite = matches!(criterion.method(), Some(Method::Test(_)));
        let job = Job {
            command,
            network: criterion.network(),
            timeout: criterion.timeout().duration(),
            is_suite,
            companion: None,
        };
        Self { name: criterion.id.to_string(), kind: criterion.evidence_kind(), job, junit: criterion.junit(), keep }
    }
}

impl<'a> Workbench<'a> {
    pub(crate) fn open(
        materials: Materials<'a>,
        choice: SandboxChoice,
        private: &Private,
        host: &'a dyn Host,
    ) -> Result<Self> {
        let scratch = Scratch::claim(private)?;
        let history = materials.repository.map(Repository::history).transpose()?;
        let folders = history.iter().flat_map(|history| &history.object_folders).enumerate();
        let renamed = folders.map(|(index, folder)| (scratch.aside(&format!("objects-{index}")), &**folder)).collect();
        let grants = Grants {
            read: &materials.settings.read,
            variables: &materials.settings.env,
            renamed,
            may_layer: materials.settings.setup_inputs.is_some(),
        };
        let sandbox = Sandbox::start(choice, &grants, private, &scratch, host)?;
        let borrowed = grants.renamed.into_iter().map(|(name, _)| name).collect();
        let (prepared, base) = Default::default();
        Ok(Self { materials, more_to_come: false, sandbox, prepared, scratch, host, history, borrowed, base })
    }

    /// Dropping it removes the last copy.
    pub(crate) fn into_scratch(self) -> Scratch {
        self.scratch
    }

    pub(crate) fn sandbox(&self) -> Option<SandboxRecord> {
        self.sandbox.as_ref().ok().map(Sandbox::record)
    }

    /// The work, as this criterion sees it.
    pub(crate) fn head_tree(&self, criterion: &PlannedCriterion) -> Tree {
        let commit = self.materials.repository.map(|repository| repository.commit);
        Self::view(criterion, self.materials.content, commit)
    }

    pub(super) fn base_tree(&self, criterion: &PlannedCriterion) -> Result<Option<Tree>> {
        let commit = self.materials.repository.map(|repository| repository.base.fork_point);
        Ok(self.base_content()?.map(|content| Self::view(criterion, content, commit)))
    }

    pub(super) fn base_content(&self) -> Result<Option<&Content>> {
        if let Some(repository) = self.materials.repository.filter(|_| self.base.get().is_none()) {
            let _ = self.base.set(repository.base_content()?);
        }
        Ok(self.base.get())
    }

    /// The digest of everything that a command on this tree can see, and of `facts`. `None` where
    /// that cannot be known: with no sandbox.
    pub(crate) fn inputs(&self, tree: &Tree, facts: &impl serde::Serialize) -> Option<Digest> {
        let surroundings = self.sandbox.as_ref().ok()?.surroundings()?;
        let refs = self.history.as_ref().filter(|_| tree.commit.is_some()).map(History::fingerprint);
        let setup = (&self.materials.settings.setup, &self.materials.settings.setup_inputs);
        Some(canonical::fingerprint(&(env!("CARGO_PKG_VERSION"), surroundings, tree.identity(), refs, setup, facts)))
    }

    /// Runs a task on a fresh copy of a tree. The inner error says what stood in the way.
    pub(super) fn run(
        &mut self,
        task: &Task<'_>,
        tree: &Tree,
        evidence: &mut Evidence<'_>,
    ) -> Result<Result<Run, Finding>> {
        if let Err(Unavailable(reasons)) = &self.sandbox {
            let action = "Install bubblewrap. On a machine that is itself disposable, --sandbox none runs without one.";
            return Ok(Err(Finding::blocked(format!("No sandbox could start: {reasons}."), Owner::Verifier, action)));
        }
        let is_kept = !task.job.network
            && match task.keep {
                Keep::Always => true,
                Keep::IfPassingInAHook => self.materials.kept.keeper == Keeper::Hook,
                Keep::Never => false,
            };
        let inputs = self.inputs(tree, &(task.job.command, task.job.is_suite, task.junit)).filter(|_| is_kept);
        if let Some(run) = inputs.map(|inputs| self.recall(inputs, task, evidence)).transpose()?.flatten() {
            return Ok(Ok(run));
        }
        let under = match self.lay_out(tree, evidence)? {
            Ok(under) => under,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let work = self.scratch.work();
        task.junit.map_or(Ok(()), |pattern| junit_files::clear(&work, pattern))?;
        let mut ran = Run::record(&task.name, task.kind, task.job, evidence, |log| {
            self.start(&task.name, task.job, under.as_deref(), log)
        })?;
        if let Ok(run) = &mut ran {
            run.junit = task
                .junit
                .map(|pattern| junit_files::gather(&work, pattern, &task.name, evidence, self.host))
                .transpose()?
                .flatten();
            if let Some(inputs) = inputs.filter(|_| (task.keep == Keep::Always && run.status <= 128) || run.status == 0)
            {
                self.remember(inputs, run);
            }
        }
        Ok(ran)
    }

    pub(super) fn start(&self, name: &str, job: Job<'_>, under: Option<&Path>, output: &mut dyn Write) -> Result<Ran> {
        let Ok(sandbox) = &self.sandbox else { unreachable!("no task gets this far without a sandbox") };
        self.host.step(&format!("running {name}"));
        // Plumbing such as `git diff-index` takes a fresh index for a changed one. Refreshing it reads
        // every file, so only a command that names git pays for that.
        if job.command.contains("git ") {
            let refresh = Job { command: "git update-index -q --refresh", network: false, companion: None, ..job };
            sandbox.run(refresh, &self.scratch, under, &mut std::io::sink(), self.host)?;
        }
        sandbox.run(job, &self.scratch, under, output, self.host)
    }

    pub(super) fn add_history(&self, tree: &Tree) -> Result<()> {
        let Some((history, commit)) = self.history.as_ref().zip(tree.commit) else { return Ok(()) };
        history.write(&self.scratch.work(), commit, &tree.content, &self.borrowed)
    }

    fn view(criterion: &PlannedCriterion, content: &Content, commit: Option<crate::target::ObjectId>) -> Tree {
        match criterion.ignore() {
            // History would show the ignored files all the same.
            Some(ignored) => Tree::new(content.only(&|path| !ignored.matches(path)), None),
            None => Tree::new(content.clone(), commit),
        }
    }

    fn remember(&self, inputs: Digest, run: &Run) {
        self.materials.kept.keep(inputs, |folder| {
            fs::write(folder.join("ending"), format!("{} {}", run.status, run.sentence))?;
            let files = [("log", Some(&run.log)), ("junit", run.junit.as_ref())];
            files
                .iter()
                .filter_map(|(name, file)| Some((name, (*file)?)))
                .try_for_each(|(name, file)| fs::copy(&file.path, folder.join(name)).map(drop))
        });
    }

    fn recall(&self, inputs: Digest, task: &Task<'_>, evidence: &mut Evidence<'_>) -> Result<Option<Run>> {
        let Some(held) = self.materials.kept.find(inputs) else { return Ok(None) };
        let ending = fs::read_to_string(held.path("ending")).cannot("read", held.path("ending"))?;
        let Some((Ok(status), sentence)) = ending.split_once(' ').map(|(status, sentence)| (status.parse(), sentence))
        else {
            return Ok(None);
        };
        let log = evidence.copy(&format!("{}-kept.txt", task.name), task.kind, &held.path("log"))?;
        let report = Some(held.path("junit")).filter(|report| report.exists());
        let junit: Option<Stored> = report
            .map(|report| evidence.copy(&format!("{}-kept-junit.xml", task.name), ArtifactKind::Log, &report))
            .transpose()?;
        Ok(Some(Run { status, sentence: sentence.to_owned(), log, junit }))
    }
}
