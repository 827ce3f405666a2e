//! Giving each command a sandbox and a copy of its own, with what setup made.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::command::Run;
use super::{Evidence, Finding, Owner};
use crate::contract::{ArtifactKind, SandboxRecord};
use crate::plan::SandboxSettings;
use crate::sandbox::{Grants, Job, Private, Ran, Sandbox, SandboxChoice, Scratch, Unavailable};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::trees;
use crate::target::{Content, History};

const SETUP_TIMEOUT: Duration = Duration::from_hours(1);

/// What a copy is made from.
pub(crate) struct Materials<'a> {
    pub(crate) content: &'a Content,
    pub(crate) history: Option<History>,
    pub(crate) settings: &'a SandboxSettings,
}

pub(crate) struct Workbench<'a> {
    materials: Materials<'a>,
    sandbox: Result<Sandbox, Unavailable>,
    scratch: Scratch,
    /// The names under which commands find the repository's object folders.
    borrowed: Vec<PathBuf>,
    /// Set once setup has run. If it failed, every command gets this finding.
    setup: Option<Result<(), Finding>>,
    commands_left: usize,
    host: &'a dyn Host,
}

/// A copy that no other command has touched.
pub(super) struct Room<'a> {
    sandbox: &'a Sandbox,
    scratch: &'a Scratch,
    host: &'a dyn Host,
}

impl<'a> Workbench<'a> {
    pub(crate) fn open(
        materials: Materials<'a>,
        commands: usize,
        choice: SandboxChoice,
        private: &Private,
        host: &'a dyn Host,
    ) -> Result<Self> {
        let scratch = Scratch::claim(private)?;
        let folders = materials.history.iter().flat_map(|history| &history.object_folders).enumerate();
        let renamed = folders.map(|(index, folder)| (scratch.aside(&format!("objects-{index}")), &**folder)).collect();
        let grants = Grants { read: &materials.settings.read, variables: &materials.settings.env, renamed };
        let sandbox = Sandbox::start(choice, &grants, private, &scratch, host)?;
        let borrowed = grants.renamed.into_iter().map(|(name, _)| name).collect();
        Ok(Self { materials, sandbox, scratch, borrowed, setup: None, commands_left: commands, host })
    }

    pub(crate) fn sandbox(&self) -> Option<SandboxRecord> {
        self.sandbox.as_ref().ok().map(Sandbox::record)
    }

    /// Makes the copy for the next command, or says what stands in the way.
    pub(super) fn lay_out(&mut self, evidence: &mut Evidence<'_>) -> Result<Result<Room<'_>, Finding>> {
        let room = match &self.sandbox {
            Ok(sandbox) => Room { sandbox, scratch: &self.scratch, host: self.host },
            Err(Unavailable(reasons)) => {
                let action =
                    "Install bubblewrap. On a machine that is itself disposable, --sandbox none runs without one.";
                return Ok(Err(Finding::blocked(
                    format!("No sandbox could start: {reasons}."),
                    Owner::Verifier,
                    action,
                )));
            }
        };
        self.commands_left -= 1;
        self.host.step("copying the target");
        self.scratch.reset()?;
        let Some(command) = &self.materials.settings.setup else {
            self.materials.content.copy_to(&self.scratch.work(), |_| true, self.host)?;
            return self.add_history().map(|()| Ok(room));
        };
        let setup = match self.setup.take() {
            Some(setup) => setup,
            None => self.set_up(command, &room, evidence)?,
        };
        self.setup = Some(setup.clone());
        if setup.is_ok() {
            let (prepared, place) = (self.prepared(), self.scratch.room());
            let furnished = trees::remove(&place).and_then(|()| match self.commands_left {
                0 => fs::rename(&prepared, &place),
                _ => trees::copy(&prepared, &place, self.host),
            });
            self.host.keep_going()?;
            furnished.cannot("copy what setup made in", prepared)?;
        }
        Ok(setup.map(|()| room))
    }

    /// Runs setup, and moves the result to [`Self::prepared`].
    fn set_up(&self, command: &str, room: &Room<'_>, evidence: &mut Evidence<'_>) -> Result<Result<(), Finding>> {
        let Materials { content, settings, .. } = self.materials;
        let work = self.scratch.work();
        let is_input = |path: &OsStr| settings.setup_inputs.as_ref().is_none_or(|inputs| inputs.matches(path));
        content.copy_to(&work, is_input, self.host)?;
        if settings.setup_inputs.is_none() {
            self.add_history()?;
        }

        let job = Job { command, network: true, timeout: SETUP_TIMEOUT };
        let run = Run::record("setup", ArtifactKind::Log, job, room, evidence)?;
        if !matches!(run.exit, Ok(0)) {
            let action = "Repair what stops the plan's `sandbox.setup`, then evaluate again.";
            let mut finding = run.exit.err().unwrap_or_else(|| Finding::blocked(run.sentence, Owner::Verifier, action));
            finding.observation.insert_str(0, "Setup failed. ");
            return Ok(Err(finding.shown_by(run.artifact)));
        }

        if settings.setup_inputs.is_some() {
            // Setup may have left links where files belong, so the rest is written apart and moved in.
            let rest = self.scratch.aside("rest");
            content.copy_to(&rest, |path| !is_input(path), self.host)?;
            trees::merge(&rest, &work).cannot("add the target's files to", &work)?;
            self.add_history()?;
        }
        fs::rename(self.scratch.room(), self.prepared()).cannot("create", self.prepared()).map(Ok)
    }

    fn add_history(&self) -> Result<()> {
        let Materials { content, history, .. } = &self.materials;
        history.iter().try_for_each(|history| history.write(&self.scratch.work(), content, &self.borrowed))
    }

    fn prepared(&self) -> PathBuf {
        self.scratch.aside("prepared")
    }
}

impl Room<'_> {
    pub(super) fn run(&self, name: &str, job: Job<'_>, output: &mut dyn Write) -> Result<Ran> {
        self.host.step(&format!("running {name}"));
        // Plumbing such as `git diff-index` takes a fresh index for a changed one. Refreshing it reads
        // every file, so only a command that names git pays for that.
        if job.command.contains("git ") {
            let refresh = Job { command: "git update-index -q --refresh", network: false, ..job };
            self.sandbox.run(refresh, self.scratch, &mut std::io::sink(), self.host)?;
        }
        self.sandbox.run(job, self.scratch, output, self.host)
    }
}
