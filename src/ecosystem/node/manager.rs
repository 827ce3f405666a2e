//! Which package manager a JavaScript project uses, and how it installs.

use serde_json::Value;

use crate::ecosystem::folder::Folder;
use crate::support::text::shell_word;

const LOCK_FILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];
/// The version of pnpm that reads each older format of its lock file.
const PNPM_VERSIONS: [(&str, &str); 2] = [("lockfileVersion: 5", "7"), ("lockfileVersion: '6", "8")];
/// Without it, Yarn makes no `node_modules`, and only Yarn itself could start a runner.
const YARN_LINKER: &str = "YARN_NODE_LINKER=node-modules";

pub(super) struct Manager {
    name: &'static str,
    version: String,
    is_locked: bool,
}

impl Manager {
    pub(super) fn of(root: &Folder<'_>, package: &Value) -> Self {
        let pinned = package["packageManager"].as_str().and_then(|text| text.split('+').next()?.split_once('@'));
        let named = LOCK_FILES.iter().find(|(_, name)| pinned.is_some_and(|(pinned, _)| pinned == *name));
        let by_files = LOCK_FILES.iter().find(|(file, _)| root.has(file)).map(|(_, name)| *name);
        let by_files = by_files.or(root.has("pnpm-workspace.yaml").then_some("pnpm"));
        let name = named.map(|(_, name)| *name).or(by_files).unwrap_or("npm");
        let version = match (pinned.filter(|_| named.is_some()), name) {
            (Some((_, version)), _) => version,
            (None, "pnpm") => {
                let lock = root.text("pnpm-lock.yaml");
                PNPM_VERSIONS.iter().find(|(start, _)| lock.starts_with(start)).map_or("10", |(_, version)| version)
            }
            (None, "yarn") if root.has(".yarnrc.yml") => "4",
            (None, _) => "1",
        };
        let is_locked = LOCK_FILES.iter().any(|(file, owner)| *owner == name && root.has(file));
        Self { name, version: version.to_owned(), is_locked }
    }

    fn is_modern_yarn(&self) -> bool {
        self.name == "yarn" && !self.version.starts_with('1')
    }

    /// It fetches the manager too, in the project's version, since a machine that has Node has only npm.
    pub(super) fn install(&self) -> String {
        let Self { name, version, is_locked } = self;
        if *name == "npm" {
            return if *is_locked { "npm ci" } else { "npm install" }.into();
        }
        let (package, install) = match (self.is_modern_yarn(), is_locked) {
            (true, true) => ("@yarnpkg/cli-dist", format!("{YARN_LINKER} yarn install --immutable")),
            (true, false) => ("@yarnpkg/cli-dist", format!("{YARN_LINKER} yarn install --no-immutable")),
            (false, true) => (*name, format!("{name} install --frozen-lockfile")),
            (false, false) => (*name, format!("{name} install")),
        };
        format!("npm install --global --prefix ~/.local {} && {install}", shell_word(&format!("{package}@{version}")))
    }

    pub(super) fn run(&self, script: &str) -> String {
        let command = format!("{} run {script}", self.name);
        if self.is_modern_yarn() { format!("{YARN_LINKER} {command}") } else { command }
    }
}
