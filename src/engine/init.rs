//! `init`: a first plan, which never takes the place of another.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::evaluation::Evaluation;
use super::subject::Subject;
use super::trial::{self, Trial};
use crate::ecosystem::{self, DraftPlan};
use crate::plan::PLAN_FILE;
use crate::sandbox::SandboxChoice;
use crate::snapshot::{self, Location, Repository};
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::{Host, Unattended};
use crate::workspace::Tree;

/// Where no other base is known, a branch of one of these names is its own.
const TRUNKS: [&str; 4] = ["main", "master", "trunk", "develop"];

/// Where to write a first plan, and how to try it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Init {
    /// A project's folder. In a git work tree, the plan is for the whole repository and goes at its top.
    pub folder: PathBuf,
    /// The ref that work will be merged into. The default is origin's default branch.
    pub base: Option<String>,
    /// What confines the commands while the plan is tried.
    pub sandbox: SandboxChoice,
    /// Write the plan without trying it.
    pub no_run: bool,
}

/// The plan that [`Init`] wrote.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct FirstPlan {
    /// Where it lies.
    pub file: PathBuf,
    /// What it says.
    pub text: String,
    /// The ecosystems that it covers. With none, it is all comments.
    pub ecosystems: Vec<&'static str>,
    /// The folder is the top of a git work tree.
    pub is_repository: bool,
    /// That repository has a default base, so an evaluation needs no `--base`.
    pub has_base: bool,
    /// The ref on which the plan was tried, if it was.
    pub tried_on: Option<String>,
    /// How each criterion fared there.
    pub trials: Vec<Trial>,
}

/// Writes `crosscheck.toml` for the projects in a folder, without trying it.
pub fn init(folder: &Path) -> Result<FirstPlan> {
    Init { no_run: true, ..Init::at(folder) }.write(&Unattended)
}

impl Init {
    /// A plan for this folder that is tried on the default base.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), base: None, sandbox: SandboxChoice::Auto, no_run: false }
    }

    /// Finds each project, tries its commands on the base, and writes the plan.
    pub fn write(&self, host: &dyn Host) -> Result<FirstPlan> {
        let top = Location::top_around(&self.folder)?;
        let top = if top == Location::name(&self.folder)? { self.folder.clone() } else { top };
        let file = top.join(PLAN_FILE);
        if file.symlink_metadata().is_ok() {
            let cause = format!("{} already exists", file.display());
            return Err(ErrorKind::Input.because(cause, "Edit it, or move it away first"));
        }

        // A change could have redefined the scripts that the plan is made from, so the base's files come first.
        let base = self.find_base(&top)?;
        let of_the_base = base.as_ref().map(draft_at_tip).transpose()?.filter(|plan| !plan.criteria.is_empty());
        let base = base.filter(|_| of_the_base.is_some() && !self.no_run).map(|repository| repository.base);
        let mut draft = match of_the_base {
            Some(draft) => draft,
            None => ecosystem::first_plan(&Tree::new(snapshot::read_folder(&top, host)?, None)),
        };
        let mut trials = Vec::new();
        if let Some(tip) = base.as_ref().map(|base| base.tip.to_string()) {
            let subject = Subject { base: Some(tip.clone()), rev: Some(tip), ..Subject::at(&top) };
            trials =
                trial::try_plan(&mut draft, &Evaluation { sandbox: self.sandbox, ..Evaluation::of(subject) }, host)?;
        }

        let text = draft.render();
        File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes())).cannot("write", &file)?;
        Ok(FirstPlan {
            file,
            text,
            ecosystems: draft.ecosystems(),
            is_repository: top.join(".git").exists(),
            has_base: Location::find(&top, None, None).is_ok_and(|location| location.repository.is_some()),
            tried_on: base.map(|base| base.name),
            trials,
        })
    }

    fn find_base(&self, top: &Path) -> Result<Option<Repository>> {
        let open = |base| Location::find(top, base, None).map(|location| location.repository);
        if self.base.is_some() {
            return open(self.base.as_deref());
        }
        let is_a_trunk = |own: &Repository| own.branch().is_some_and(|name| TRUNKS.contains(&&*name));
        Ok(open(None).unwrap_or_else(|_| open(Some("HEAD")).ok().flatten().filter(is_a_trunk)))
    }
}

fn draft_at_tip(repository: &Repository) -> Result<DraftPlan> {
    Ok(ecosystem::first_plan(&Tree::at_tip(repository)?))
}
