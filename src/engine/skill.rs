//! `skill install`: the skill's five files, from the binary, where a coding agent finds them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::hook_settings::with_the_hook;
use crate::contract::Digest;
use crate::support::canonical::pretty;
use crate::support::durable;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::paths;

const FILES: [(&str, &str); 5] = [
    ("SKILL.md", include_str!("../../skill/SKILL.md")),
    ("references/evidence-bundle.md", include_str!("../../references/evidence-bundle.md")),
    ("references/result-publication.md", include_str!("../../references/result-publication.md")),
    ("references/runtime-integration.md", include_str!("../../references/runtime-integration.md")),
    ("references/task-profiles.md", include_str!("../../references/task-profiles.md")),
];
const CURSOR_RULE: (&str, &str) = (".cursor/rules/crosscheck.mdc", include_str!("../../skill/cursor-rule.mdc"));

/// A coding agent's harness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
#[non_exhaustive]
pub enum Harness {
    /// Claude Code: .claude/skills
    Claude,
    /// Codex: .agents/skills
    Codex,
    /// Cursor: .cursor/skills
    Cursor,
}

/// Where the skill goes, and with what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkillInstall {
    /// A project, or the home folder for all of a user's projects. It must exist.
    pub folder: PathBuf,
    /// The default is Claude Code and Codex, whose folders Cursor reads too.
    pub harnesses: BTreeSet<Harness>,
    /// Make the folder a local plugin marketplace, whose skill is `crosscheck:crosscheck`, instead.
    pub as_marketplace: bool,
    /// Also add the hook to Claude Code's and Codex's settings, or update it. What is installed already is then kept.
    pub hook: bool,
    /// Also add the Cursor rule for state checks.
    pub cursor_rule: bool,
}

/// What was installed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct InstalledSkill {
    /// The skill's folders, and each other file that was written.
    pub written: Vec<PathBuf>,
    /// What was there already, and was left as it is.
    pub kept: Vec<PathBuf>,
    /// Codex's hooks were changed, and it runs none until a person has trusted it.
    pub codex_must_trust_the_hook: bool,
    /// The digest of each of the skill's files.
    pub sha256: BTreeMap<&'static str, Digest>,
}

impl SkillInstall {
    /// The skill alone, for the default harnesses.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let harnesses = [Harness::Claude, Harness::Codex].into();
        Self { folder: folder.into(), harnesses, as_marketplace: false, hook: false, cursor_rule: false }
    }

    /// Writes nothing, and fails with [`ErrorKind::Target`], if the folder is missing or, without `hook`, a
    /// destination exists.
    pub fn run(&self) -> Result<InstalledSkill> {
        if !self.folder.is_dir() {
            return Err(
                ErrorKind::Target.because(format!("{} is not a folder", self.folder.display()), "Name one that exists")
            );
        }
        let (skills, mut others) = if self.as_marketplace {
            (vec!["plugins/crosscheck"], marketplace())
        } else {
            (self.harnesses.iter().map(|harness| harness.folder()).collect(), Vec::new())
        };
        others.extend(self.cursor_rule.then(|| (CURSOR_RULE.0, CURSOR_RULE.1.into())));
        let skills: Vec<_> = skills.iter().map(|parent| self.folder.join(parent).join("skills/crosscheck")).collect();
        let others: Vec<_> = others.into_iter().map(|(name, text)| (self.folder.join(name), text)).collect();
        let places = skills.iter().chain(others.iter().map(|(file, _)| file)).cloned();
        let (kept, mut written): (Vec<_>, Vec<_>) = places.partition(|place| place.symlink_metadata().is_ok());
        if let Some(taken) = kept.first().filter(|_| !self.hook) {
            return Err(ErrorKind::Target.because(format!("{} already exists", taken.display()), "Move it away first"));
        }
        let mut settings = Vec::new();
        for &harness in self.harnesses.iter().filter(|_| self.hook) {
            let Some(file) = harness.settings().map(|name| self.folder.join(name)) else { continue };
            settings.extend(with_the_hook(&file)?.map(|text| (harness, file, text)));
        }

        // One harness's folder may be a link to another's.
        for skill in skills.iter().filter(|skill| skill.symlink_metadata().is_err()) {
            FILES.iter().try_for_each(|(name, text)| create(&skill.join(name), text))?;
        }
        others.iter().filter(|(file, _)| !kept.contains(file)).try_for_each(|(file, text)| create(file, text))?;
        let codex_must_trust_the_hook = settings.iter().any(|(harness, ..)| *harness == Harness::Codex);
        for (_, file, text) in settings {
            durable::put(&paths::resolve(&file)?, text.as_bytes()).cannot("write", &file)?;
            written.push(file);
        }
        let sha256 = FILES.iter().map(|(name, text)| (*name, Digest::of(text))).collect();
        Ok(InstalledSkill { written, kept, codex_must_trust_the_hook, sha256 })
    }
}

impl Harness {
    fn folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude",
            Self::Codex => ".agents",
            Self::Cursor => ".cursor",
        }
    }

    fn settings(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some(".claude/settings.json"),
            Self::Codex => Some(".codex/hooks.json"),
            Self::Cursor => None,
        }
    }
}

fn create(file: &Path, text: &str) -> Result<()> {
    let new = fs::create_dir_all(durable::folder_of(file)).and_then(|()| File::create_new(file));
    new.and_then(|mut new| new.write_all(text.as_bytes())).cannot("write", file)
}

fn marketplace() -> Vec<(&'static str, String)> {
    let (name, path, maker) = ("crosscheck", "./plugins/crosscheck", json!({ "name": "Crosscheck" }));
    let (version, description) = (env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"));
    let plugin =
        |key: &str, value: Value| json!({ "name": name, "version": version, "description": description, key: value });
    let listed = json!([{ "name": name, "source": path }]);
    let for_codex = json!([{
        "name": name,
        "source": { "source": "local", "path": path },
        "policy": { "installation": "AVAILABLE", "authentication": "ON_INSTALL" },
        "category": "Coding",
    }]);
    let files = [
        (
            ".claude-plugin/marketplace.json",
            json!({ "name": name, "description": description, "owner": maker, "plugins": listed }),
        ),
        (".agents/plugins/marketplace.json", json!({ "name": name, "plugins": for_codex })),
        (".cursor-plugin/marketplace.json", json!({ "name": name, "owner": maker, "plugins": listed })),
        ("plugins/crosscheck/.claude-plugin/plugin.json", plugin("author", maker.clone())),
        ("plugins/crosscheck/.codex-plugin/plugin.json", plugin("skills", "./skills/".into())),
        ("plugins/crosscheck/.cursor-plugin/plugin.json", plugin("skills", "./skills/".into())),
    ];
    files.into_iter().map(|(file, document)| (file, pretty(&document))).collect()
}
