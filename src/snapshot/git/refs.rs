//! Finding the commit under check and its base.

use super::command::Git;
use crate::snapshot::ids::ObjectId;
use crate::support::error::{Error, ErrorKind, Result};

const TRUNKS: [&str; 8] = ["main", "master", "develop", "development", "dev", "trunk", "next", "staging"];

/// A commit, and the full name of the ref that led to it.
pub(super) struct ResolvedRef {
    pub(super) commit: ObjectId,
    full_name: Option<String>,
    /// If it is only a guess at the default branch, the other refs that could be that.
    rivals: Vec<String>,
}

pub(crate) struct Base {
    /// The ref as a person would type it.
    pub(crate) name: String,
    pub(super) full_name: Option<String>,
    /// The plan comes from here.
    pub(crate) tip: ObjectId,
    /// The merge base, where comparisons start.
    pub(crate) fork_point: ObjectId,
}

impl ResolvedRef {
    pub(super) fn branch(&self) -> Option<String> {
        let name = self.full_name.as_deref()?;
        Some(name.strip_prefix("refs/heads/").or_else(|| name.strip_prefix("refs/remotes/origin/"))?.to_owned())
    }
}

pub(super) fn branch_at(git: &Git, commit: ObjectId) -> Option<String> {
    let arguments = [
        "for-each-ref",
        "--format=%(refname)",
        "--points-at",
        &commit.to_string(),
        "refs/heads/",
        "refs/remotes/origin/",
    ];
    let listed = git.answer(&arguments).ok()??;
    ResolvedRef {
        commit,
        full_name: listed.lines().find(|name| !name.ends_with("/HEAD")).map(str::to_owned),
        rivals: Vec::new(),
    }
    .branch()
}

pub(super) fn lookup(git: &Git, name: &str) -> Result<Option<ResolvedRef>> {
    let commit =
        git.answer(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])?;
    Ok(commit.and_then(ObjectId::from_hex).map(|commit| ResolvedRef { commit, full_name: None, rivals: Vec::new() }))
}

pub(super) fn resolve(git: &Git, name: &str) -> Result<ResolvedRef> {
    let Some(ResolvedRef { commit, .. }) = lookup(git, name)? else {
        let next_step = if name == "HEAD" { "Make a first commit" } else { "Check the name, or fetch it" };
        return Err(ErrorKind::Target.because(format!("`{name}` names no commit in {}", git.top.display()), next_step));
    };
    let arguments = ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name];
    let output = git.command(&arguments).output().map_err(|error| git.fault(error))?;
    // Git would prefer a tag, which anyone who can push is free to name after the base.
    if String::from_utf8_lossy(&output.stderr).contains("is ambiguous") {
        return Err(ErrorKind::Target.because(
            format!("`{name}` names more than one ref"),
            "Give the full name, starting with refs/heads/ or refs/remotes/",
        ));
    }
    let full_name = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    Ok(ResolvedRef { commit, full_name: full_name.starts_with("refs/").then_some(full_name), rivals: Vec::new() })
}

pub(super) fn base_tip(git: &Git, named: Option<&str>, has_origin: bool) -> Result<ResolvedRef> {
    Ok(match named {
        Some(name) => resolve(git, name)?,
        None if has_origin => first_of(git, "refs/remotes/origin/", &["HEAD", "main", "master"])?
            .ok_or_else(|| no_default("origin's default branch has not been fetched"))?,
        None => first_of(git, "refs/heads/", &["main", "master"])?
            .ok_or_else(|| no_default("there is no origin, and no branch `main` or `master`"))?,
    })
}

impl Base {
    pub(super) fn find(
        git: &Git,
        tip: &ResolvedRef,
        named: Option<&str>,
        has_origin: bool,
        commit: ObjectId,
    ) -> Result<Self> {
        let full_name = tip.full_name.as_deref().unwrap_or_default();
        let name = named.unwrap_or(full_name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/"));
        let base = Self::at(git, name, tip.full_name.clone(), tip.commit, commit)?;
        // Work done on the base itself has written its own plan.
        let is_local_default = named.is_none() && !has_origin;
        let is_on_it = || {
            Ok::<_, Error>(git.answer(&["symbolic-ref", "-q", "HEAD"])?.is_none_or(|head| Some(head) == tip.full_name))
        };
        if is_local_default && base.fork_point == commit && is_on_it()? {
            return Err(no_default(&format!("the work is on {name} itself, and there is no origin")));
        }
        if let Some(other) = base.nearer_rival(git, &tip.rivals, commit)? {
            return Err(no_default(&format!(
                "{name} would be a guess, and the work shares later commits with {other}"
            )));
        }
        Ok(base)
    }

    /// Another branch from which the work may have been started.
    fn nearer_rival(&self, git: &Git, rivals: &[String], commit: ObjectId) -> Result<Option<String>> {
        if rivals.is_empty() {
            return Ok(None);
        }
        let own_commits =
            git.answer(&["rev-list", "--first-parent", &format!("{}..{commit}", self.fork_point)])?.unwrap_or_default();
        let Some(first) = own_commits.lines().last() else { return Ok(None) };
        let containing = |commit: &str| {
            git.answer(&[
                "for-each-ref",
                "--format=%(refname)",
                "--contains",
                commit,
                "refs/heads/",
                "refs/remotes/origin/",
            ])
        };
        let (sharing, whole) =
            (containing(first)?.unwrap_or_default(), containing(&commit.to_string())?.unwrap_or_default());
        let own_branch = git.answer(&["symbolic-ref", "-q", "--short", "HEAD"])?;
        // A branch that holds all of the work is the work's own, unless it is named like a trunk.
        let is_the_works = |name: &str| {
            own_branch.as_deref() == Some(short(name))
                || (whole.lines().any(|other| other == name) && !TRUNKS.contains(&short(name)))
        };
        Ok(sharing
            .lines()
            .find(|name| rivals.iter().any(|rival| rival == name) && !is_the_works(name))
            .map(|name| short(name).to_owned()))
    }

    pub(super) fn at(
        git: &Git,
        name: &str,
        full_name: Option<String>,
        tip: ObjectId,
        commit: ObjectId,
    ) -> Result<Self> {
        let merge_base = git.answer(&["merge-base", &commit.to_string(), &tip.to_string()])?;
        let fork_point = merge_base.and_then(ObjectId::from_hex).ok_or_else(|| {
            ErrorKind::Target.because(
                format!("the target and {name} have no commit in common here"),
                "Run `git fetch --unshallow` if the clone is shallow, or pass another --base",
            )
        })?;
        Ok(Self { name: name.to_owned(), full_name, tip, fork_point })
    }
}

/// The first of these refs that exists. Listing them, unlike resolving them, cannot find a tag.
fn first_of(git: &Git, prefix: &str, names: &[&str]) -> Result<Option<ResolvedRef>> {
    let wanted: Vec<String> = names.iter().map(|name| format!("{prefix}{name}")).collect();
    let listed =
        git.answer(&["for-each-ref", "--format=%(refname) %(objectname) %(symref)", prefix])?.unwrap_or_default();
    // Local branches are often copies of the work, so only those named like a trunk cast doubt.
    let is_a_rival = |other: &&str| prefix.starts_with("refs/remotes/") || TRUNKS.contains(&short(other));
    let refs = || listed.lines().filter_map(|line| line.split(' ').next()).filter(is_a_rival);
    Ok(wanted.iter().find_map(|name| {
        let line = listed.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
        let mut fields = line.split_whitespace();
        let commit = ObjectId::from_hex(fields.next()?)?;
        let rivals = refs().filter(|other| other != name && !name.ends_with("/HEAD")).map(str::to_owned).collect();
        Some(ResolvedRef { commit, full_name: Some(fields.next().unwrap_or(name).to_owned()), rivals })
    }))
}

fn short(name: &str) -> &str {
    name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/origin/")
}

fn no_default(reason: &str) -> Error {
    ErrorKind::Target.because(
        format!("the base is unknown: {reason}"),
        "Pass --base with the branch that the work will be merged into, or --base HEAD for uncommitted work",
    )
}
