//! Running one criterion's suite on any tree, whole or narrowed to some tests.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::run::SuiteRun;
use super::shares::{self, ShardRuns, StoredRun};
use crate::checks::check::Context;
use crate::contract::Shard;
use crate::ecosystem::{self, Files};
use crate::plan::PlannedCriterion;
use crate::support::error::{IoContext, Result};
use crate::support::parallel;
use crate::syntax::TestName;
use crate::workspace::{Attempt, EvidenceFile, Task, Tree, TreeKind};

pub(super) struct Runner<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) context: &'a Context<'a>,
    /// The whole suite on the work.
    pub(super) task: Task<'a>,
    role: Role,
    /// By tree, command and attempt, so that nothing is run twice.
    runs: Mutex<HashMap<(String, String, usize), Arc<SuiteRun>>>,
    /// In an order that does not depend on which run ended first.
    captures: Mutex<BTreeMap<(TreeKind, String), Vec<EvidenceFile>>>,
}

pub(super) enum Role {
    /// It answers for the whole suite, from the shards' runs where they all made one.
    Whole(Vec<ShardRuns>),
    /// It runs one shard's tests in place of the whole suite, and notes each such run.
    Shard(Shard, Mutex<Vec<StoredRun>>),
}

impl<'a> Runner<'a> {
    pub(super) fn new(criterion: &'a PlannedCriterion, command: &'a str, role: Role, context: &'a Context<'a>) -> Self {
        let task = Task { is_suite: true, ..Task::new(criterion, command, criterion.evidence_kind()) };
        Self { criterion, context, task, role, runs: Mutex::default(), captures: Mutex::default() }
    }

    pub(super) fn run(&self, task: &Task<'_>, tree: &Tree) -> Result<Arc<SuiteRun>> {
        let key = (tree.identity(), task.command.to_owned(), task.attempt);
        if let Some(run) = self.runs.lock().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(run.clone());
        }
        let attempts = self.attempts(task, tree)?;
        let mut captures = self.captures.lock().unwrap_or_else(PoisonError::into_inner);
        captures.entry((task.side, task.name.clone())).or_default().extend(attempts.iter().flat_map(Attempt::captures));
        drop(captures);
        let runs = attempts.into_iter().map(|attempt| SuiteRun::read(attempt, self.criterion.junit().is_some()));
        let run = Arc::new(shares::merge(runs.collect::<Result<_, _>>().cannot("read the output of", &task.name)?));
        self.runs.lock().unwrap_or_else(PoisonError::into_inner).insert(key, run.clone());
        Ok(run)
    }

    fn attempts(&self, task: &Task<'_>, tree: &Tree) -> Result<Vec<Attempt>> {
        let (workspace, is_the_whole) =
            (self.context.workspace(), task.command == self.task.command && task.attempt == 0);
        match &self.role {
            Role::Shard(shard, stored) if is_the_whole => {
                let command = ecosystem::shard(task.command, *shard, &self.folder(tree));
                let attempt = workspace.run(&Task { command: &command, ..task.clone() }, tree)?;
                stored.lock().unwrap_or_else(PoisonError::into_inner).push(StoredRun::of(tree.identity(), &attempt));
                return Ok(vec![attempt]);
            }
            Role::Whole(shares) if is_the_whole && !shares.is_empty() => {
                if let Some(attempts) = shares.iter().map(|share| share.attempt_on(&tree.identity())).collect() {
                    return Ok(attempts);
                }
            }
            _ => {}
        }
        Ok(vec![workspace.run(task, tree)?])
    }

    pub(super) fn take_stored_runs(&self) -> Vec<StoredRun> {
        let Role::Shard(_, stored) = &self.role else { return Vec::new() };
        std::mem::take(&mut stored.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn folder<'t>(&self, tree: &'t Tree) -> Folder<'t> {
        Folder { tree, prefix: format!("{}/", self.criterion.dir()).trim_start_matches('/').to_owned() }
    }

    /// The command for little more than these tests, or for all where the runner cannot be told.
    pub(super) fn narrowed(&self, tests: &[&TestName], tree: &Tree) -> String {
        let folder = format!("{}/", self.criterion.dir());
        let inside = |test: &&TestName| TestName {
            group: test.group.strip_prefix(&folder).unwrap_or(&test.group).to_owned(),
            ..(*test).clone()
        };
        let tests: Vec<TestName> = tests.iter().map(inside).collect();

        let narrowed = ecosystem::narrow(self.task.command, &tests.iter().collect::<Vec<_>>(), &self.folder(tree));
        narrowed.filter(|_| !tests.is_empty()).unwrap_or_else(|| self.task.command.to_owned())
    }

    /// Runs these tests. If narrowing leaves one out, the whole suite is run after all.
    pub(super) fn run_only(&self, tests: &[&TestName], task: &Task<'_>, tree: &Tree) -> Result<Arc<SuiteRun>> {
        let run = self.run(&Task { command: &self.narrowed(tests, tree), ..task.clone() }, tree)?;
        let is_conclusive =
            run.abort.is_some() || !run.results.load_errors.is_empty() || run.results.unnamed.passed > 0;
        if is_conclusive || tests.iter().all(|test| run.tests.contains_key(test)) {
            Ok(run)
        } else {
            self.run(task, tree)
        }
    }

    /// Works through items in order, with as many runs at once as this criterion may have.
    pub(super) fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(usize, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let numbered: Vec<(usize, &T)> = (1..).zip(items).collect();
        let width = self.context.workspace().width(self.criterion);
        parallel::map(&numbered, width, |(number, item)| work(*number, item)).into_iter().collect()
    }

    pub(super) fn into_captures(self) -> Vec<EvidenceFile> {
        self.captures.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().flatten().collect()
    }
}

/// The files under a criterion's `dir`, named from there.
struct Folder<'a> {
    tree: &'a Tree,
    prefix: String,
}

impl Files for Folder<'_> {
    fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.tree.paths().filter_map(|path| path.strip_prefix(&self.prefix)))
    }

    fn text(&self, path: &str) -> Option<String> {
        self.tree.text(&format!("{}{path}", self.prefix))
    }
}
