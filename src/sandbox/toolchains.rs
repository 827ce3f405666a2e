//! Finding what the programs on `PATH` need in order to run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::private::PrivatePaths;
use crate::support::paths;

pub(super) const CARGO_REGISTRY: &str = ".cargo/registry";

/// A folder that holds one of these is a toolchain as a whole.
const ROOT_MARKERS: [&str; 8] =
    ["Cellar", "conda-meta", "installs", "libexec", "pkg/tool", "pyvenv.cfg", "release", "versions"];
/// Of any other folder above a `bin`, only these parts belong to its programs.
const PREFIX_PARTS: [&str; 4] = ["include", "lib", "lib64", "share"];
const PROGRAM_FOLDERS: [&str; 4] = ["bin", "condabin", "sbin", "shims"];

/// Variables that choose a toolchain's version or root.
const SELECTORS: [&str; 8] = [
    "CONDA_PREFIX",
    "DOTNET_ROOT",
    "GOROOT",
    "JAVA_HOME",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
];

pub(super) struct Toolchains {
    pub(super) search_path: Vec<PathBuf>,
    pub(super) variables: Vec<(&'static str, OsString)>,
    /// The user's package caches, each with its usual place under `HOME`.
    pub(super) caches: Vec<(&'static str, PathBuf)>,
    folders: BTreeSet<PathBuf>,
}

impl Toolchains {
    pub(super) fn find(private: &PrivatePaths) -> Self {
        let mut found = Self {
            search_path: Vec::new(),
            variables: SELECTORS.iter().filter_map(|name| Some((*name, env::var_os(name)?))).collect(),
            caches: Vec::new(),
            folders: BTreeSet::new(),
        };
        for folder in paths::search_path(&private.target) {
            let Some(real) = resolve_if_public(&folder, private) else { continue };
            found.add_programs(&folder, private);
            if !found.search_path.contains(&real) {
                found.search_path.push(real);
            }
        }
        found.add_homes(private);
        found
    }

    /// The folders of programs and libraries. Cargo's and Go's caches are left out, since a lock file pins what they give.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let user_packages = self.caches.iter().filter(|(usual, _)| *usual == ".local/lib").map(|(_, folder)| folder);
        self.folders.iter().chain(user_packages).cloned().collect()
    }

    pub(super) fn readable(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().chain(self.caches.iter().map(|(_, cache)| cache)).cloned()
    }

    /// Adds a folder of programs, the toolchain around it, and wherever its links lead.
    fn add_programs(&mut self, folder: &Path, private: &PrivatePaths) {
        let Some(real) = resolve_if_public(folder, private) else { return };
        // The system's own programs link only to one another, and there are thousands.
        if real.parent() == Some(Path::new("/usr")) || !self.folders.insert(folder.to_owned()) {
            return;
        }
        if let Some(root) = real.parent().filter(|_| holds_programs(&real)) {
            if ROOT_MARKERS.iter().any(|marker| root.join(marker).exists())
                && resolve_if_public(root, private).is_some()
                && !root.ends_with(".local")
            {
                self.folders.insert(root.to_owned());
            } else {
                // `~/.local/share` is where applications keep the user's data and logins.
                let parts = PREFIX_PARTS.iter().map(|part| root.join(part));
                self.folders.extend(parts.filter(|part| !part.ends_with(".local/share")));
            }
        }
        for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.follow(&entry.path(), private);
            }
        }
    }

    fn follow(&mut self, link: &Path, private: &PrivatePaths) {
        let (Ok(text), Some(folder)) = (fs::read_link(link), link.parent()) else { return };
        let program = folder.join(text);
        let Some(home) = program.parent().filter(|home| *home != folder && program.is_file()) else { return };
        if holds_programs(home) {
            let home =
                if home.iter().any(|part| part == "..") { home.canonicalize().ok() } else { Some(home.to_owned()) };
            home.inspect(|home| self.add_programs(home, private));
        } else {
            self.folders.insert(program);
        }
    }

    /// Adds what tools look for under the user's `HOME`, since commands get another.
    fn add_homes(&mut self, private: &PrivatePaths) {
        let place =
            |variable, usual| paths::from_variable(variable).or_else(|| Some(private.home.as_ref()?.join(usual)));
        if let Some(proxy) = self.search_path.iter().find(|folder| folder.join("rustup").is_file()) {
            let beside_cargo = proxy.parent().map(|cargo| cargo.with_file_name(".rustup"));
            if let Some(rustup) =
                place("RUSTUP_HOME", ".rustup").into_iter().chain(beside_cargo).find(|root| root.is_dir())
            {
                self.variables.push(("RUSTUP_HOME", rustup.clone().into()));
                self.folders.insert(rustup);
            }
        }
        // The caches themselves, never their parents, which hold credentials.
        let cargo = place("CARGO_HOME", ".cargo");
        let caches = [
            (CARGO_REGISTRY, cargo.as_ref().map(|cargo| cargo.join("registry"))),
            (".cargo/git", cargo.map(|cargo| cargo.join("git"))),
            ("go/pkg/mod", place("GOMODCACHE", "go/pkg/mod")),
            (".local/lib", place("PYTHONUSERBASE", ".local").map(|base| base.join("lib"))),
        ];
        self.caches = caches
            .into_iter()
            .filter_map(|(usual, cache)| Some((usual, resolve_if_public(&cache?, private)?)))
            .collect();
    }
}

fn holds_programs(folder: &Path) -> bool {
    PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name))
}

/// The real path of a folder that exists and gives away nothing private.
fn resolve_if_public(folder: &Path, private: &PrivatePaths) -> Option<PathBuf> {
    folder.canonicalize().ok().filter(|real| private.revealed_by(real).is_none())
}
