//! Which package manager a JavaScript project uses, and how it installs.

use serde_json::Value;

use crate::ecosystem::folder::Folder;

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

const NEWEST_PNPM: &str = "10";
/// Setup reads the pinned version each time, since a change may raise it together with the lock file.
pub(super) const PINNED_VERSION: &str = "require('./package.json').packageManager.split(/[@+]/)[1]";

pub(super) struct Manager {
    name: &'static str,
    version: String,
    /// `packageManager` names the version.
    is_pinned: bool,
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
                PNPM_VERSIONS
                    .iter()
                    .find(|(start, _)| lock.starts_with(start))
                    .map_or(NEWEST_PNPM, |(_, version)| version)
            }
            (None, "yarn") if root.has(".yarnrc.yml") => "4",
            (None, _) => "1",
        };
        let is_locked = LOCK_FILES.iter().any(|(file, owner)| *owner == name && root.has(file));
        Self { name, version: version.to_owned(), is_pinned: named.is_some(), is_locked }
    }

    fn is_modern_yarn(&self) -> bool {
        self.name == "yarn" && !self.version.starts_with('1')
    }

    pub(super) fn install(&self) -> String {
        let flag = match (self.name, self.is_locked) {
            ("npm", true) => return "npm ci".into(),
            ("yarn", true) if self.is_modern_yarn() => " --immutable",
            ("yarn", false) if self.is_modern_yarn() => " --no-immutable",
            (_, true) => " --frozen-lockfile",
            (_, false) => "",
        };
        let install = self.install_with(flag);
        // A change may bring the lock file to the newest format, which the old pnpm cannot read.
        if self.name == "pnpm" && !self.is_pinned && self.version != NEWEST_PNPM {
            let newest = Self { version: NEWEST_PNPM.into(), ..*self };
            return format!("({install}) || ({})", newest.install_with(flag));
        }
        install
    }

    /// For a lock file that is out of date, peers that disagree, or a script that downloads a browser.
    pub(super) fn lenient_install(&self) -> String {
        self.install_with(match self.name {
            "npm" => " --legacy-peer-deps --ignore-scripts",
            "pnpm" => " --no-frozen-lockfile --ignore-scripts",
            "yarn" if self.is_modern_yarn() => " --no-immutable --mode=skip-build",
            "yarn" => " --ignore-engines --ignore-scripts",
            _ => " --ignore-scripts",
        })
    }

    /// It fetches the manager too, in the project's version, since a machine that has Node has only npm.
    fn install_with(&self, flags: &str) -> String {
        let Self { name, version, is_pinned, .. } = self;
        let (package, install) = match *name {
            "npm" => return format!("npm install{flags}"),
            _ if self.is_modern_yarn() => ("@yarnpkg/cli-dist", format!("{YARN_LINKER} yarn install{flags}")),
            _ => (*name, format!("{name} install{flags}")),
        };
        let version = if *is_pinned { &format!(r#""$(node -p "{PINNED_VERSION}")""#) } else { version };
        format!("npm install --global --prefix ~/.local {package}@{version} && {install}")
    }

    pub(super) fn run(&self, script: &str) -> String {
        let command = format!("{} run {script}", self.name);
        if self.is_modern_yarn() { format!("{YARN_LINKER} {command}") } else { command }
    }
}
