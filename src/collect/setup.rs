//! Laying out a copy with what the plan's `setup` makes.
//!
//! What setup made is filed under the digest of all that it saw. So it serves another tree only if
//! that tree's `setup_inputs` are the same, and nothing that a change's own code wrote reaches the base.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use super::kept::Held;
use super::run::Run;
use super::{Evidence, Finding, Owner, Tree, Workbench};
use crate::contract::{ArtifactKind, Digest};
use crate::sandbox::Job;
use crate::support::error::{IoContext, Result};
use crate::support::trees;

const TIMEOUT: Duration = Duration::from_hours(1);

/// The folders that setup left, which no command writes to again.
pub(super) struct Prepared {
    room: PathBuf,
    /// Keeps another run from evicting them.
    _held: Option<Held>,
}

impl Workbench<'_> {
    /// Fills the scratch with a tree. Returns the folders that are to lie under it, if any.
    pub(super) fn lay_out(
        &mut self,
        tree: &Tree,
        evidence: &mut Evidence<'_>,
    ) -> Result<Result<Option<PathBuf>, Finding>> {
        let settings = self.materials.settings;
        let Some(command) = &settings.setup else {
            return self.copy_in(tree).map(|()| Ok(None));
        };
        let inputs = settings.setup_inputs.as_ref().map(|inputs| tree.only(&|path| inputs.matches(path)));
        let seen = inputs.as_ref().unwrap_or(tree);
        let name = Digest::of(seen.identity());
        if !self.prepared.contains_key(&name) {
            let kept_as = inputs.as_ref().and_then(|seen| self.inputs(seen, &("setup", self.scratch.room())));
            let prepared = match kept_as.and_then(|inputs| self.materials.kept.find(inputs)) {
                Some(held) => {
                    evidence.copy("setup-kept.txt", ArtifactKind::Log, &held.path("log"))?;
                    Ok(Prepared { room: held.path("room"), _held: Some(held) })
                }
                None => match self.set_up(command, seen, evidence)? {
                    // It has seen the whole tree, and no one else wants the result: use it where it lies.
                    Ok(_) if inputs.is_none() && !self.more_to_come => return Ok(Ok(None)),
                    Ok(run) => Ok(self
                        .put_aside(name, kept_as, &run)
                        .cannot("keep what setup made in", self.scratch.room())?),
                    Err(obstacle) => Err(obstacle),
                },
            };
            self.prepared.insert(name, prepared);
        }
        match &self.prepared[&name] {
            Ok(prepared) => self.furnish(prepared, tree, inputs.as_ref()).map(Ok),
            Err(obstacle) => Ok(Err(obstacle.clone())),
        }
    }

    fn copy_in(&self, tree: &Tree) -> Result<()> {
        self.host.step("copying the target");
        self.scratch.reset()?;
        tree.content.copy_to(&self.scratch.work(), |_| true, self.host)?;
        self.add_history(tree)
    }

    fn set_up(&self, command: &str, seen: &Tree, evidence: &mut Evidence<'_>) -> Result<Result<Run, Finding>> {
        self.copy_in(seen)?;
        let job = Job { command, network: true, timeout: TIMEOUT, is_suite: false, companion: None };
        let mut obstacle = match Run::record("setup", ArtifactKind::Log, job, evidence, |log| {
            self.start("setup", job, None, log)
        })? {
            Ok(run) if run.status == 0 => return Ok(Ok(run)),
            Ok(run) => {
                let action = "Repair what stops the plan's `sandbox.setup`, then evaluate again.";
                let owner = if self.has_other_inputs_than_the_base(seen)? { Owner::Producer } else { Owner::Verifier };
                Finding::blocked(run.sentence, owner, action).shown_by(run.log.id)
            }
            Err(obstacle) => obstacle,
        };
        obstacle.observation.insert_str(0, "Setup failed. ");
        Ok(Err(obstacle))
    }

    fn has_other_inputs_than_the_base(&self, seen: &Tree) -> Result<bool> {
        let Some((inputs, base)) = self.materials.settings.setup_inputs.as_ref().zip(self.base_content()?) else {
            return Ok(false);
        };
        Ok(!base.differing(&seen.content, &|path| inputs.matches(path)).is_empty())
    }

    fn put_aside(&self, name: Digest, kept_as: Option<Digest>, run: &Run) -> io::Result<Prepared> {
        let room = self.scratch.aside(&format!("prepared-{name:.16}"));
        if kept_as.is_some() {
            trees::remove(&self.scratch.work().join(".git"))?;
        }
        fs::rename(self.scratch.room(), &room)?;
        let held = kept_as.and_then(|inputs| {
            self.host.step("keeping what setup made");
            self.materials.kept.keep(inputs, |folder| {
                fs::copy(&run.log.path, folder.join("log"))?;
                trees::copy(&room, &folder.join("room"), self.host)
            })
        });
        Ok(Prepared { room, _held: held })
    }

    fn furnish(&self, prepared: &Prepared, tree: &Tree, inputs: Option<&Tree>) -> Result<Option<PathBuf>> {
        self.host.step("copying the target");
        self.scratch.reset()?;
        let (room, work) = (self.scratch.room(), self.scratch.work());
        let is_input = |path: &OsStr| inputs.is_none_or(|inputs| inputs.has(path));
        // Staging an uncommitted input needs the file in the copy itself, and not just under it.
        let can_layer = inputs.is_some() && !tree.content.changed_paths().any(is_input);
        if let Some(sandbox) = self.sandbox.as_ref().ok().filter(|_| can_layer)
            && sandbox.can_layer(&self.scratch, &prepared.room, self.host)?
        {
            tree.content.copy_to(&work, |path| !is_input(path), self.host)?;
            return self.add_history(tree).map(|()| Some(prepared.room.clone()));
        }
        let copied = trees::remove(&room).and_then(|()| trees::copy(&prepared.room, &room, self.host));
        self.host.keep_going()?;
        copied.cannot("copy what setup made in", &prepared.room)?;
        if inputs.is_some() {
            // Setup may have left links where files belong, so the rest is written apart and moved in.
            let rest = self.scratch.aside("rest");
            tree.content.copy_to(&rest, |path| !is_input(path), self.host)?;
            trees::merge(&rest, &work).cannot("add the target's files to", &work)?;
            self.add_history(tree)?;
        }
        Ok(None)
    }
}
