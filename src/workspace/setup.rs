//! Running a plan's `setup` once for all the trees that it cannot tell apart.
//!
//! A setup with `setup_inputs` sees only those files. One without sees the whole tree, and if it only
//! calls package managers, the files that it read are its inputs. What a change's own code made never
//! serves the base.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::capture::EvidenceFile;
use super::command::{Abort, Attempt, Task, TreeKind};
use super::executor::Executor;
use super::layer::{Item, Layer, Listing, Role};
use super::layout::Layout;
use super::tree::Tree;
use crate::contract::{ArtifactKind, Digest, Finding, Owner, Rule};
use crate::plan::{PLAN_FILE, Setup};
use crate::sandbox::Job;
use crate::snapshot::History;
use crate::support::canonical;
use crate::support::error::{IoContext, Result};
use crate::{ecosystem, syntax};

const TIMEOUT: Duration = Duration::from_hours(1);
const LOG: &str = "log";
/// The settings of agents, editors and CI, which no package manager looks for.
const TOOL_FOLDERS: [&str; 6] = [".agents", ".claude", ".codex", ".cursor", ".github", ".vscode"];

/// What each setup has made so far in this evaluation. A tree waits while another's setup runs, since it may serve both.
#[derive(Default)]
pub(super) struct Setups(Mutex<HashMap<Digest, Arc<Mutex<Vec<SetupResult>>>>>);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "There is one for each setup that is run.")]
pub(super) enum Preparation {
    Ready { layer: Arc<Layer>, log: EvidenceFile },
    Failed(Abort),
}

struct SetupResult {
    preparation: Preparation,
    /// The digest of all that it could see.
    seen: Digest,
    serves_the_base: bool,
}

/// One setup, for one task.
pub(super) struct Request<'a> {
    pub(super) executor: &'a Executor<'a>,
    pub(super) setup: Setup<'a>,
    pub(super) task: &'a Task<'a>,
    pub(super) pool_key: Digest,
}

impl Setups {
    /// `base` is the tree to set up first, if it will be needed anyway.
    pub(super) fn prepare(&self, request: &Request<'_>, tree: &Tree, base: Option<&Tree>) -> Result<Preparation> {
        let family = request.family()?;
        let made = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(family).or_default().clone();
        let mut made = made.lock().unwrap_or_else(PoisonError::into_inner);
        made.retain(|made| !matches!(&made.preparation, Preparation::Ready { layer, .. } if layer.is_damaged()));

        let side = request.task.side;
        if let Some(found) = request.find(&mut made, tree, side)? {
            return Ok(found);
        }
        if let Some(base) = base.filter(|_| side == TreeKind::Work && request.is_traced())
            && request.find(&mut made, base, TreeKind::Base)?.is_none()
        {
            made.push(request.run(base, TreeKind::Base)?);
            if let Some(found) = request.find(&mut made, tree, side)? {
                return Ok(found);
            }
        }
        let own = request.run(tree, side)?;
        let preparation = own.preparation.clone();
        // A probe's setup is not kept, because its edited tree is never run again.
        made.extend((side != TreeKind::Probe).then_some(own));
        Ok(preparation)
    }
}

impl Request<'_> {
    /// The same for all requests that differ only in their trees.
    fn family(&self) -> Result<Digest> {
        let view = self.setup.inputs.is_none().then(|| self.task.criterion.view());
        Ok(canonical::fingerprint(&(self.setup, view, self.executor.pool.seen(self.pool_key)?.to_string_lossy())))
    }

    fn is_traced(&self) -> bool {
        self.setup.inputs.is_none() && ecosystem::only_installs(self.setup.command)
    }

    fn visible(&self, tree: &Tree) -> Tree {
        self.setup.inputs.map_or_else(|| tree.clone(), |inputs| tree.only(&|path| inputs.matches(path)))
    }

    /// The digest of all that the setup could see of a tree. An install takes no notice of a runner's settings.
    pub(super) fn seen(&self, tree: &Tree) -> Result<Digest> {
        let visible = self.visible(tree);
        if self.setup.inputs.is_none() || !ecosystem::only_installs(self.setup.command) {
            let refs = self.executor.history.as_ref().filter(|_| visible.commit.is_some()).map(History::fingerprint);
            return Ok(canonical::fingerprint(&(visible.identity(), refs)));
        }
        let paths: Vec<&OsStr> = visible.content.versions().map(|(path, _)| path).collect();
        let parts = self.parts_read(&visible, &paths)?;
        let rest = visible.only(&|path| !parts.contains_key(path)).digest();
        let parts: Vec<_> = paths.iter().filter_map(|path| Some((path.to_string_lossy(), parts.get(*path)?))).collect();
        Ok(canonical::fingerprint(&(rest, parts)))
    }

    /// For those of these files that an install reads only in part, the digest of that part.
    fn parts_read(&self, tree: &Tree, paths: &[&OsStr]) -> Result<HashMap<OsString, Digest>> {
        let paths: Vec<&str> = paths
            .iter()
            .filter_map(|path| path.to_str())
            .filter(|path| ecosystem::is_partly_read_by_setup(path))
            .collect();
        let digest = |(path, text): (&&str, Option<String>)| {
            let text = text?;
            let part = ecosystem::part_read_by_setup(self.setup.command, path, &text);
            (part != text || syntax::language_of(path).is_none()).then(|| (path.into(), Digest::of(part)))
        };
        Ok(paths.iter().zip(tree.texts(&paths)?).filter_map(digest).collect())
    }

    /// The name of a cache entry. A traced setup has one for the base and one for changes, and the newest replaces it.
    fn cache_key(&self, seen: Digest, side: TreeKind) -> Result<Option<Digest>> {
        let family = self.family()?;
        Ok(if self.is_traced() {
            self.executor.inputs(&(
                "traced setup",
                family,
                self.executor.project.to_string_lossy(),
                side == TreeKind::Base,
            ))
        } else {
            self.executor.inputs(&("setup", family, seen))
        })
    }

    fn find(&self, made: &mut Vec<SetupResult>, tree: &Tree, side: TreeKind) -> Result<Option<Preparation>> {
        let seen = self.seen(tree)?;
        for known in made.iter().filter(|known| known.serves_the_base || side != TreeKind::Base) {
            if self.serves(known, tree, seen) {
                return Ok(Some(known.preparation.clone()));
            }
        }
        let sides = if self.is_traced() && side != TreeKind::Base {
            &[TreeKind::Base, TreeKind::Work][..]
        } else {
            &[TreeKind::Base]
        };
        for &maker in sides {
            let entry = self.cache_key(seen, maker)?.and_then(|key| self.executor.cache.find(key));
            let Some(layer) =
                entry.and_then(Layer::open).filter(|layer| !self.is_traced() || self.fits(&layer.listing, tree))
            else {
                continue;
            };
            let log = self.executor.staging.copy("setup-kept.txt", ArtifactKind::Log, &layer.entry.path(LOG))?;
            let preparation = Preparation::Ready { layer: layer.into(), log };
            made.push(SetupResult { preparation: preparation.clone(), seen, serves_the_base: maker == TreeKind::Base });
            return Ok(Some(preparation));
        }
        Ok(None)
    }

    fn serves(&self, made: &SetupResult, tree: &Tree, seen: Digest) -> bool {
        made.seen == seen
            || matches!(&made.preparation, Preparation::Ready { layer, .. } if self.is_traced() && self.fits(&layer.listing, tree))
    }

    /// Whether a tree differs from the one that a traced setup ran on only in what that setup took no notice of.
    fn fits(&self, listing: &Listing, tree: &Tree) -> bool {
        let (mut edited, mut added) = (Vec::new(), Vec::new());
        for (path, version) in tree.content.versions().filter_map(|(path, version)| Some((path, version?))) {
            match listing.sources.get(path) {
                Some(source) if source.version == version || source.role == Role::Unread => {}
                Some(_) => edited.push(path),
                None => added.push(path),
            }
        }
        let removed: Vec<_> = listing.sources.iter().filter(|(path, _)| !tree.has(path)).collect();
        let parts = self.parts_read(tree, &edited).unwrap_or_default();
        edited
            .iter()
            .all(|path| parts.get(*path).is_some_and(|part| listing.sources[*path].role == Role::PartlyRead(*part)))
            && removed.iter().all(|(_, source)| source.role == Role::Unread)
            && are_ignored_by_an_install(
                added.into_iter().chain(removed.iter().map(|(path, _)| &***path)).collect(),
                listing,
            )
    }

    fn run(&self, tree: &Tree, side: TreeKind) -> Result<SetupResult> {
        let (executor, visible, seen) = (self.executor, self.visible(tree), self.seen(tree)?);
        let made = |preparation| SetupResult {
            preparation,
            seen,
            serves_the_base: side == TreeKind::Base || !self.is_traced(),
        };
        // Git reads a file again if it is no older than the index, and the read would count as the setup's.
        let layout = Layout::new(&visible, None, None).dated(SystemTime::now() - Duration::from_secs(5));
        let mut lease = executor.pool.lease(self.pool_key, false)?;
        let run_dir = lease.run_dir();
        executor.arrange(run_dir, &layout, true)?;
        let is_watched = self.is_traced() && run_dir.watch_reads().cannot("write in", &run_dir.folders.real)?;

        let Setup { command, dir, .. } = self.setup;
        let job = Job {
            command,
            dir,
            network: true,
            timeout: self.task.time_left(TIMEOUT),
            variables: &[],
            companion: None,
            wrapper: None,
        };
        let result = match executor.execute(run_dir, "setup", ArtifactKind::Log, job)?.stopped_if_inconclusive() {
            Attempt::Finished(result) if result.status == 0 => result,
            Attempt::Finished(result) => {
                let finding = Finding::whole(Rule::SetupFailed, format!("Setup failed. {}", result.sentence));
                return Ok(made(Preparation::Failed(Abort::shown_by(finding, result.log))));
            }
            Attempt::Stopped(Abort { finding, log }) => {
                let detail = format!("Setup failed. {}", finding.detail.as_deref().unwrap_or_default());
                let action = finding.action.clone().unwrap_or_else(|| finding.rule.remedy().into());
                let finding =
                    Finding { rule: Rule::SetupFailed, ..finding.saying(detail).with_action(Owner::Verifier, action) };
                return Ok(made(Preparation::Failed(Abort { finding, log })));
            }
        };

        executor.host.step("keeping what setup made");
        let is_new = |relative: &OsStr, is_a_folder: bool| !(is_a_folder && layout.folders.contains(relative));
        let mut listing = run_dir.survey(&layout, is_new).cannot("read what setup made in", &run_dir.folders.real)?;
        self.note_inputs(&mut listing, &visible, is_watched)?;
        let is_kept = matches!(side, TreeKind::Base | TreeKind::Work) || self.setup.inputs.is_some();
        let key = self.cache_key(seen, side)?.filter(|_| is_kept);
        let entry = executor.cache.store(key, None, |folder| {
            Ok(fs::copy(&result.log.path, folder.join(LOG))? + listing.write(&run_dir.folders.real, None, folder)?)
        });
        let layer = Layer::new(entry.cannot("keep what setup made in", &run_dir.folders.real)?, listing);
        Ok(made(Preparation::Ready { layer: layer.into(), log: result.log }))
    }

    fn note_inputs(&self, listing: &mut Listing, tree: &Tree, is_watched: bool) -> Result<()> {
        // Cloning a file, as `cp` does on some file systems, leaves no trace of a read. The copy itself does.
        let files = listing.items.iter().filter_map(|(relative, item)| {
            if let Item::File(file) = item { Some((relative, file.size)) } else { None }
        });
        let copies: HashSet<_> = files
            .filter(|(_, size)| *size > 0)
            .filter_map(|(relative, size)| Some((Path::new(relative).file_name()?, size)))
            .collect();
        for (path, source) in listing.sources.iter_mut().filter(|(_, source)| source.role == Role::Unread) {
            if !is_watched || Path::new(path).file_name().is_some_and(|name| copies.contains(&(name, source.size))) {
                source.role = Role::Read;
            }
        }
        if is_watched {
            let read: Vec<&OsStr> = listing
                .sources
                .iter()
                .filter(|(_, source)| source.role == Role::Read)
                .map(|(path, _)| &**path)
                .collect();
            for (path, part) in self.parts_read(tree, &read)? {
                listing.sources.entry(path).and_modify(|source| source.role = Role::PartlyRead(part));
            }
        }
        Ok(())
    }
}

/// Whether an install would not have looked for these files. It looks for settings at the top and for new packages,
/// and if it read one source of a folder, it may read them all.
fn are_ignored_by_an_install(paths: Vec<&OsStr>, listing: &Listing) -> bool {
    if paths.is_empty() {
        return true;
    }
    let mut folders: HashMap<&Path, HashSet<&OsStr>> = HashMap::new();
    for (path, source) in &listing.sources {
        let kinds_read = folders.entry(Path::new(path).parent().unwrap_or(Path::new(""))).or_default();
        kinds_read.extend(Path::new(path).extension().filter(|_| source.role == Role::Read));
    }
    let is_for_another_tool =
        |path: &Path| path == PLAN_FILE || TOOL_FOLDERS.iter().any(|folder| path.starts_with(folder));
    paths.into_iter().map(Path::new).filter(|path| !is_for_another_tool(path)).all(|path| {
        let (name, ending) = (path.to_string_lossy(), path.extension().unwrap_or_default());
        let own_folder = path.parent().filter(|folder| *folder != Path::new("") && folders.contains_key(folder));
        let is_a_module =
            syntax::language_of(&name).is_some() && own_folder.is_some() && !name.ends_with("__init__.py");
        let nearest = path.ancestors().skip(1).find_map(|folder| folders.get(folder));
        let is_like_an_input = nearest.is_some_and(|kinds_read| kinds_read.contains(ending));
        (ending == "md" || ecosystem::is_test_file(&name) || is_a_module) && !is_like_an_input
    })
}
