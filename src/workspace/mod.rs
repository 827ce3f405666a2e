//! Giving each command a sandbox and a copy of its own, as warm as is safe, and not running what has been run before.

mod cache;
mod capture;
mod clues;
mod command;
mod executor;
mod layer;
mod layout;
mod pool;
mod reports;
mod results;
mod run_dir;
mod services;
mod setup;
mod tree;
pub(crate) mod usage;
mod warm;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

pub(crate) use cache::{CacheScope, RunCache};
pub(crate) use capture::{EvidenceFile, Staging};
pub(crate) use clues::NOT_FOUND;
pub(crate) use command::{Abort, Attempt, CommandResult, Task, TreeKind};
use executor::Executor;
use layout::Layout;
use pool::Pool;
use reports::Reports;
use serde::Serialize;
use services::Services;
pub(crate) use services::find_server;
use setup::{Preparation, Request, Setups};
pub(crate) use tree::Tree;
use warm::{BaseBuild, Builds};

use crate::contract::{Digest, Finding, Owner, Rule, SandboxRecord};
use crate::ecosystem;
use crate::plan::{PlannedCriterion, SandboxSettings, Service};
use crate::sandbox::{Folders, Grants, Job, PrivatePaths, Sandbox, SandboxChoice, Scratch, Startup, Unavailable};
use crate::snapshot::{Content, History, Repository};
use crate::support::canonical;
use crate::support::error::Result;
use crate::support::host::Host;

/// What a workspace is made from.
pub(crate) struct WorkspaceInputs<'a> {
    pub(crate) repository: Option<&'a Repository>,
    pub(crate) settings: &'a SandboxSettings,
    pub(crate) services: &'a [Service],
    pub(crate) sandbox: SandboxChoice,
    pub(crate) private: PrivatePaths,
    /// How many commands may run at once.
    pub(crate) jobs: usize,
    /// Some check will run the base, so that its setup is worth making first.
    pub(crate) runs_the_base: bool,
    pub(crate) cache: RunCache<'a>,
    pub(crate) staging: &'a Staging,
}

pub(crate) struct Workspace<'a> {
    repository: Option<&'a Repository>,
    base: Option<&'a Content>,
    settings: &'a SandboxSettings,
    services: &'a [Service],
    runs_the_base: bool,
    setups: Setups,
    builds: Builds,
    executor: Result<Executor<'a>, Unavailable>,
    _scratch: Scratch,
}

impl<'a> Workspace<'a> {
    pub(crate) fn open(inputs: WorkspaceInputs<'a>, host: &'a dyn Host) -> Result<Self> {
        let WorkspaceInputs { repository, settings, services, sandbox, private, jobs, runs_the_base, cache, staging } =
            inputs;
        let scratch = Scratch::claim(&private.target, "")?;
        let history = repository.map(Repository::history).transpose()?;
        let folders = history.iter().flat_map(|history| &history.object_folders).enumerate();
        let renamed =
            folders.map(|(index, folder)| (scratch.path().join(format!("objects-{index}")), &**folder)).collect();
        let grants = Grants { read: &settings.read, variables: settings.env.entries(), renamed };
        let startup = Sandbox::start(sandbox, &grants, &private, &scratch, host)?;
        let borrowed_objects = grants.renamed.into_iter().map(|(name, _)| name).collect();

        let sandbox = match startup {
            Startup::Started(sandbox) => Ok(*sandbox),
            Startup::Unavailable(reasons) => Err(reasons),
        };
        let executor = sandbox.map(|sandbox| {
            // Commands that share the machine's loopback could take each other's ports.
            let jobs =
                if matches!(sandbox.record(), SandboxRecord::None | SandboxRecord::Seatbelt) { 1 } else { jobs.max(1) };
            let cache_folder = cache.run_dirs().filter(|_| sandbox.fingerprint().is_some());
            let pool = Pool::new(cache_folder, &private.target, sandbox.has_namespaces(), jobs);
            Executor {
                sandbox,
                pool,
                cache,
                staging,
                history,
                borrowed_objects,
                project: private.target,
                running: Mutex::default(),
                host,
            }
        });
        let (setups, builds) = Default::default();
        Ok(Self {
            repository,
            base: None,
            settings,
            services,
            runs_the_base,
            setups,
            builds,
            executor,
            _scratch: scratch,
        })
    }

    /// Gives it the files of the merge base, which are read while the sandbox starts.
    pub(crate) fn with_base(mut self, base: Option<&'a Content>) -> Self {
        self.base = base;
        self
    }

    pub(crate) fn sandbox(&self) -> Option<SandboxRecord> {
        self.executor.as_ref().ok().map(|executor| executor.sandbox.record())
    }

    /// How many runs of one criterion can go side by side.
    pub(crate) fn width(&self, criterion: &PlannedCriterion) -> usize {
        self.executor.as_ref().ok().filter(|_| !runs_alone(criterion)).map_or(1, |executor| executor.pool.width())
    }

    /// Where a criterion's command finds itself.
    pub(crate) fn start_folder(&self, criterion: &PlannedCriterion) -> Result<PathBuf> {
        let Ok(executor) = &self.executor else { return Ok("/".into()) };
        Ok(executor.pool.seen(self.pool_key(executor, criterion))?.join(Folders::WORK).join(criterion.dir()))
    }

    pub(crate) fn base_tree(&self, criterion: &PlannedCriterion) -> Option<Tree> {
        Some(Tree::seen_by(criterion, self.base?, self.repository.map(|repository| repository.base.fork_point)))
    }

    /// The digest of `facts`, and of all that a criterion's command can see on a tree but for installed packages.
    /// `None` where that cannot be known.
    pub(crate) fn inputs(&self, criterion: &PlannedCriterion, tree: &Tree, facts: &impl Serialize) -> Option<Digest> {
        let executor = self.executor.as_ref().ok().filter(|_| !criterion.network())?;
        let refs = executor.history.as_ref().filter(|_| tree.commit.is_some()).map(History::fingerprint);
        let services: Vec<_> =
            self.services.iter().filter(|service| criterion.services().contains(&service.id)).collect();
        executor.inputs(&(tree.identity(), refs, self.settings.setup_for(criterion), criterion.dir(), services, facts))
    }

    /// Whether a result from that time may have seen other packages than are installed now.
    pub(crate) fn packages_changed_since(&self, time: SystemTime) -> bool {
        self.executor.as_ref().map_or(true, |executor| executor.sandbox.packages_changed_since(time))
    }

    /// Whether a command spends its time building, and the base's build of it is not at hand.
    pub(crate) fn needs_base_build(&self, task: &Task<'_>) -> Result<bool> {
        let (Ok(executor), Some(repository)) = (&self.executor, self.repository) else { return Ok(false) };
        if !ecosystem::compiles(task.command) || task.criterion.network() {
            return Ok(false);
        }
        let build = self.builds.find(self.build_key(executor, task)?, executor, repository);
        Ok(build.is_none_or(|layer| layer.listing.commit != Some(repository.base.fork_point)))
    }

    /// Runs a command on the base for its build products alone, if later evaluations can start from them.
    pub(crate) fn build_the_base(&self, task: &Task<'_>) -> Result<()> {
        let is_worth_it = self
            .executor
            .as_ref()
            .is_ok_and(|executor| executor.sandbox.fingerprint().is_some() && executor.cache.is_on());
        match self.base_tree(task.criterion) {
            Some(base) if is_worth_it && self.needs_base_build(task)? => {
                self.run(&task.on(TreeKind::Base, "on-base"), &base).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Runs a task on a fresh copy of a tree, unless the cache has its result.
    pub(crate) fn run(&self, task: &Task<'_>, tree: &Tree) -> Result<Attempt> {
        let executor = match &self.executor {
            Ok(executor) => executor,
            Err(Unavailable(reasons)) => {
                let action =
                    "Install bubblewrap. On a machine that is itself disposable, --sandbox none runs without one.";
                let finding = Finding::whole(Rule::Inconclusive, format!("No sandbox could start: {reasons}."))
                    .with_action(Owner::Verifier, action);
                return Ok(Attempt::Stopped(Abort { finding, log: None }));
            }
        };
        // An evaluation reuses its runs on the work from signed packets, of which a hook has none.
        let is_cached = match task.side {
            TreeKind::Base | TreeKind::Handed | TreeKind::Mixed => true,
            TreeKind::Work | TreeKind::Probe => executor.cache.scope == CacheScope::Hook && task.companion.is_none(),
            TreeKind::Hidden => false,
        };
        let facts = (task.command, task.is_suite, task.criterion.junit(), task.attempt);
        let inputs = self.inputs(task.criterion, tree, &facts).filter(|_| is_cached);
        let must_build = task.side == TreeKind::Base && task.attempt == 0 && self.needs_base_build(task)?;
        if let Some(inputs) = inputs.filter(|_| !must_build)
            && let Some(result) = results::recall(executor, inputs, task)?
        {
            return Ok(Attempt::Finished(result));
        }

        let attempt = self.run_afresh(executor, task, tree)?;
        match (inputs, &attempt) {
            // A failure that would be held against the work is tried again each time.
            (Some(inputs), Attempt::Finished(result))
                if !result.may_be_exhausted
                    && (result.status == 0 || !matches!(task.side, TreeKind::Work | TreeKind::Mixed)) =>
            {
                results::remember(executor, inputs, result);
            }
            (Some(inputs), _) => executor.cache.forget(inputs),
            (None, _) => {}
        }
        Ok(attempt)
    }

    fn run_afresh(&self, executor: &Executor<'_>, task: &Task<'_>, tree: &Tree) -> Result<Attempt> {
        let criterion = task.criterion;
        let services = match Services::of(criterion, self.services, executor.sandbox.record(), &executor.project) {
            Ok(services) => services,
            Err(finding) => return Ok(Attempt::Stopped(Abort { finding: *finding, log: None })),
        };
        let (pool_key, build_key) = (self.pool_key(executor, criterion), self.build_key(executor, task)?);
        let (setup, setup_log) = match self.prepare(executor, task, tree, pool_key)? {
            Some(Preparation::Ready { layer, log }) => (Some(layer), Some(log)),
            Some(Preparation::Failed(abort)) => return Ok(Attempt::Stopped(abort)),
            None => (None, None),
        };
        let mut lease = executor.pool.lease(pool_key, runs_alone(criterion))?;
        if task.side == TreeKind::Hidden {
            lease.dispose_afterwards();
        }
        let repository = self.repository.filter(|_| !criterion.network());
        let build = repository.and_then(|repository| self.builds.find(build_key, executor, repository));
        let reusable_build = build.as_deref().and_then(|layer| warm::reusable_build(layer, tree));
        let layout = Layout::new(tree, setup.as_deref(), reusable_build.as_ref());
        if let Err(error) = executor.arrange(lease.run_dir(), &layout, task.command.contains("git ")) {
            drop(lease);
            // A damaged layer is not offered again, so this comes to an end.
            let was_damaged = setup.iter().chain(&build).any(|layer| layer.is_damaged());
            return if was_damaged { self.run_afresh(executor, task, tree) } else { Err(error) };
        }

        let run_dir = lease.run_dir();
        let mut attempt = execute(executor, run_dir, task, &services)?;
        if let Attempt::Finished(result) = &mut attempt {
            result.setup_log = setup_log;
            let is_the_whole_command = Some(task.command) == criterion.command() && task.attempt == 0;
            if let Some(repository) = repository.filter(|_| task.side == TreeKind::Base && is_the_whole_command) {
                // Without the products, later runs are only slower.
                let _ = self.builds.keep(
                    build_key,
                    executor,
                    BaseBuild { run_dir, layout: &layout, donor: build.as_deref(), repository },
                );
            }
        }
        Ok(attempt)
    }

    fn prepare(
        &self,
        executor: &Executor<'_>,
        task: &Task<'_>,
        tree: &Tree,
        pool_key: Digest,
    ) -> Result<Option<Preparation>> {
        let Some(setup) = self.settings.setup_for(task.criterion) else { return Ok(None) };
        let (request, base) = (Request { executor, setup, task, pool_key }, self.base_tree(task.criterion));
        let mut preparation = self.setups.prepare(&request, tree, base.as_ref().filter(|_| self.runs_the_base))?;
        if let (Preparation::Failed(Abort { finding, .. }), Some(base), Some(_)) =
            (&mut preparation, &base, setup.inputs)
            && finding.action.is_none()
            && request.seen(base)? != request.seen(tree)?
        {
            finding.owner = Owner::Producer;
        }
        Ok(Some(preparation))
    }

    /// The criteria of one setup share its run directories, so that many packages copy their dependencies once.
    /// A criterion that compiles has its own, where its products stay in place. That takes mounts, without which
    /// what a setup made works in one directory only.
    fn pool_key(&self, executor: &Executor<'_>, criterion: &PlannedCriterion) -> Digest {
        let needs_its_own = executor.sandbox.has_namespaces() && criterion.command().is_some_and(ecosystem::compiles);
        let shared = self.settings.setup_for(criterion).filter(|_| !needs_its_own);
        executor.cache.name(&(executor.project.to_string_lossy(), shared, shared.is_none().then_some(&criterion.id)))
    }

    fn build_key(&self, executor: &Executor<'_>, Task { criterion, .. }: &Task<'_>) -> Result<Digest> {
        let seen = executor.pool.seen(self.pool_key(executor, criterion))?;
        let place = [&executor.project, &seen].map(|path| path.to_string_lossy());
        Ok(canonical::fingerprint(&(
            "build",
            place,
            criterion.command(),
            criterion.dir(),
            criterion.view(),
            self.settings.setup_for(criterion),
        )))
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // The layers let go of their entries first, so that the bound can reach them.
        (self.setups, self.builds) = Default::default();
        if let Ok(executor) = &self.executor {
            if executor.pool.close() {
                executor.cache.note_growth();
            }
            executor.cache.trim();
        }
    }
}

/// With the network, a command shares the machine's ports.
fn runs_alone(criterion: &PlannedCriterion) -> bool {
    criterion.serial() || criterion.network()
}

fn execute(
    executor: &Executor<'_>,
    run_dir: &run_dir::RunDir,
    task: &Task<'_>,
    services: &Services<'_>,
) -> Result<Attempt> {
    let criterion = task.criterion;
    let reports = Reports { folders: &run_dir.folders, dir: criterion.dir(), junit: criterion.junit() };
    let mut variables: Vec<(&str, OsString)> = Vec::new();
    if task.is_suite {
        reports.clear()?;
        variables.extend(ecosystem::suite_variables().map(|(name, value)| (name, value.into())));
        variables.push((reports::VARIABLE, run_dir.folders.seen.join(reports::FOLDER).into()));
    }
    let job = Job {
        command: task.command,
        dir: criterion.dir(),
        network: criterion.network(),
        timeout: task.time_left(task.timeout + services.timeout()),
        variables: &variables,
        companion: task.companion,
        wrapper: (!services.is_empty()).then_some(&services.script),
    };
    let mut attempt = executor.execute(run_dir, &task.name, task.kind, job)?;
    if let Attempt::Finished(result) = &attempt
        && let Some(finding) = services.failure(result.status, &run_dir.folders)
    {
        return Ok(Attempt::Stopped(Abort::shown_by(finding, result.log.clone())));
    }
    if let (Attempt::Finished(result), true) = (&mut attempt, task.is_suite) {
        result.reports = reports.gather(&task.name, &executor.sandbox.secrets(), executor.staging)?;
    }
    Ok(attempt)
}
