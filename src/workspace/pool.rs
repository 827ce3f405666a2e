//! Lending run directories to runs that go side by side, and keeping them for the next evaluation.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::run_dir::{PARTS, RunDir};
use super::usage::SIZE;
use crate::contract::Digest;
use crate::sandbox::{Scratch, Slot};
use crate::support::error::Result;
use crate::support::trees;

/// Where a command with mounts of its own finds any run directory, so that what was built in one works in all.
const MOUNT_POINT: &str = "/tmp/crosscheck/copy";

pub(super) struct Pool {
    /// Where run directories wait between evaluations.
    cache_folder: Option<PathBuf>,
    target: PathBuf,
    has_mounts: bool,
    jobs: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    /// The free run directories of each key.
    free: HashMap<Digest, Vec<ClaimedDir>>,
    /// Without mounts, where each key's one run directory is seen.
    paths: HashMap<Digest, PathBuf>,
}

struct ClaimedDir {
    run_dir: RunDir,
    /// Its slot in the cache.
    slot: Option<Slot>,
    /// Its place while it is in use, if that is another.
    scratch: Option<Scratch>,
    is_disposable: bool,
}

/// A run directory, and the right to run a command in it.
pub(super) struct Lease<'a> {
    pool: &'a Pool,
    key: Digest,
    weight: usize,
    claimed: Option<ClaimedDir>,
}

impl Pool {
    pub(super) fn new(cache_folder: Option<PathBuf>, target: &Path, has_mounts: bool, jobs: usize) -> Self {
        if !has_mounts {
            Scratch::remove_abandoned();
        }
        Self {
            cache_folder,
            target: target.to_owned(),
            has_mounts,
            jobs,
            state: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    /// How many runs of one key can go side by side.
    pub(super) fn width(&self) -> usize {
        if self.has_mounts { self.jobs } else { 1 }
    }

    /// Where commands find the run directories of a key.
    pub(super) fn seen(&self, key: Digest) -> Result<PathBuf> {
        if self.has_mounts {
            return Ok(MOUNT_POINT.into());
        }
        let mut state = self.state();
        if let Some(path) = state.paths.get(&key) {
            return Ok(path.clone());
        }
        let claimed = self.claim(key)?;
        let path = claimed.run_dir.folders.seen.clone();
        state.paths.insert(key, path.clone());
        state.free.entry(key).or_default().push(claimed);
        Ok(path)
    }

    /// Waits for a free job and a free run directory. A run that must be `alone` takes every job.
    pub(super) fn lease(&self, key: Digest, alone: bool) -> Result<Lease<'_>> {
        self.seen(key)?;
        let weight = if alone { self.jobs } else { 1 };
        let is_busy =
            |state: &mut State| state.running + weight > self.jobs || (!self.has_mounts && state.free[&key].is_empty());
        let mut state = self.returned.wait_while(self.state(), is_busy).unwrap_or_else(PoisonError::into_inner);
        state.running += weight;
        let mut lease = Lease { pool: self, key, weight, claimed: state.free.entry(key).or_default().pop() };
        drop(state);
        if lease.claimed.is_none() {
            lease.claimed = Some(self.claim(key)?);
        }
        Ok(lease)
    }

    /// Cleans every run directory and puts it back in the cache. True if any has a new size.
    pub(super) fn close(&self) -> bool {
        let all: Vec<ClaimedDir> = std::mem::take(&mut self.state().free).into_values().flatten().collect();
        all.into_par_iter().map(ClaimedDir::shelve).filter(|has_grown| *has_grown).count() > 0
    }

    fn claim(&self, key: Digest) -> Result<ClaimedDir> {
        let name = format!("{key:.12}");
        let slot = self.cache_folder.as_ref().and_then(|cache_folder| Slot::claim(cache_folder, &name).ok());
        let seen = self.has_mounts.then_some(Path::new(MOUNT_POINT));
        match slot {
            Some(slot) if self.has_mounts => Ok(ClaimedDir {
                run_dir: RunDir::open(&slot.path, seen),
                slot: Some(slot),
                scratch: None,
                is_disposable: false,
            }),
            // Without mounts the run directory moves out of the home folder, so that tools find no settings above it.
            slot => {
                let scratch = Scratch::claim(&self.target, &format!("-{name}"))?;
                let _ = slot.as_ref().map(|slot| move_parts(&slot.path, scratch.path()));
                Ok(ClaimedDir {
                    run_dir: RunDir::open(scratch.path(), seen),
                    slot,
                    scratch: Some(scratch),
                    is_disposable: false,
                })
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClaimedDir {
    fn shelve(mut self) -> bool {
        let Some(slot) = &self.slot else { return false };
        if self.is_disposable {
            return trees::remove(&slot.path).is_ok();
        }
        let closed = self.run_dir.close().and_then(|size| {
            self.scratch.as_ref().map_or(Ok(()), |scratch| move_parts(scratch.path(), &slot.path))?;
            size.map(|bytes| fs::write(slot.path.join(SIZE), bytes.to_string())).transpose()?;
            fs::File::open(&slot.path)?.set_modified(std::time::SystemTime::now()).map(|()| size)
        });
        closed.map_or_else(|_| trees::remove(&slot.path).is_ok(), |size| size.is_some())
    }
}

/// A move keeps the change times of all that is inside, but works only within one file system.
fn move_parts(from: &Path, to: &Path) -> std::io::Result<()> {
    PARTS
        .iter()
        .try_for_each(|part| trees::remove(&to.join(part)).and_then(|()| fs::rename(from.join(part), to.join(part))))
}

impl Lease<'_> {
    /// Keeps the run directory from outliving this evaluation.
    pub(super) fn dispose_afterwards(&mut self) {
        self.claimed.iter_mut().for_each(|claimed| claimed.is_disposable = true);
    }

    pub(super) fn run_dir(&mut self) -> &mut RunDir {
        &mut self.claimed.as_mut().expect("a lease that is lent has its directory").run_dir
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.running -= self.weight;
        state.free.entry(self.key).or_default().extend(self.claimed.take());
        self.pool.returned.notify_all();
    }
}
