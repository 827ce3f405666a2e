//! The variables and the home folder that a command starts with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::job::Job;
use super::mirrors;
use super::scratch::Folders;
use super::toolchains::{CARGO_REGISTRY, Toolchains};
use crate::support::secrets::is_secret_name;
use crate::support::trees;

/// As on a hosted CI runner, there is no `TERM`. Programs that are told `dumb` behave as their tests do not expect.
const FIXED: [(&str, &str); 4] =
    [("CI", "true"), ("GIT_CONFIG_NOSYSTEM", "1"), ("LANG", "C.UTF-8"), ("RUSTUP_AUTO_INSTALL", "0")];
/// Without these, the tools wait for a network that is not there.
const OFFLINE: [(&str, &str); 4] =
    [("npm_config_offline", "true"), ("CARGO_NET_OFFLINE", "true"), ("GOPROXY", "off"), ("UV_OFFLINE", "1")];
const INHERITED: [&str; 2] = ["LOGNAME", "USER"];
/// Where setup's `pip install`, `cargo install` and `go install` put programs. They come first.
const INSTALLED_BY_SETUP: [&str; 4] = ["venv/bin", ".local/bin", ".cargo/bin", "go/bin"];

type Variables = BTreeMap<OsString, OsString>;

pub(super) struct Environment {
    defaults: Variables,
    search_path: Vec<PathBuf>,
    /// Those that the plan names, which outrank all others.
    granted: Variables,
    /// The values of those that come from the verifier and are named like secrets.
    secrets: Vec<String>,
    caches: Vec<(&'static str, PathBuf)>,
    settings_files: Vec<(&'static str, String)>,
}

impl Environment {
    pub(super) fn new(granted: &[(&str, Option<&str>)], toolchains: Toolchains) -> Self {
        let inherit = |name: &str| Some((name.into(), env::var_os(name)?));
        let mut defaults: Variables = FIXED.iter().map(|(name, value)| (name.into(), value.into())).collect();
        defaults.extend(INHERITED.into_iter().filter_map(inherit));
        defaults.extend(toolchains.variables.into_iter().map(|(name, value)| (name.into(), value)));
        let with_its_value = |(name, value): &(&str, Option<&str>)| match value {
            Some(value) => Some((name.into(), value.into())),
            None => inherit(name),
        };
        let secret_names = granted.iter().filter(|(name, value)| value.is_none() && is_secret_name(name));
        let secrets = secret_names.filter_map(|(name, _)| env::var_os(name));
        Self {
            secrets: secrets.map(|value| value.to_string_lossy().into_owned()).collect(),
            defaults,
            search_path: toolchains.search_path,
            granted: granted.iter().filter_map(with_its_value).collect(),
            caches: toolchains.caches,
            settings_files: mirrors::settings_files(),
        }
    }

    /// The same for the same settings, wherever a command's folders lie.
    pub(super) fn describe(&self) -> String {
        format!(
            "{:?} {:?}",
            self.variables(Job { network: true, ..Job::probe("") }, Path::new("/")),
            self.settings_files
        )
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Tells commands the name of their user, where that is not the verifier's.
    pub(super) fn name_the_user(&mut self, name: &str) {
        self.defaults.extend(INHERITED.map(|variable| (variable.into(), name.into())));
    }

    /// `seen` is where the command finds its folders.
    pub(super) fn variables(&self, job: Job<'_>, seen: &Path) -> Variables {
        let home = seen.join(Folders::HOME);
        let installed = INSTALLED_BY_SETUP.iter().map(|folder| home.join(folder));
        let search_path = env::join_paths(installed.chain(self.search_path.clone())).unwrap_or_default();
        let own = [("PATH", search_path), ("HOME", home.into()), ("TMPDIR", seen.join(Folders::TEMPORARY).into())];
        let mut variables = self.defaults.clone();
        variables
            .extend(own.into_iter().chain(job.variables.iter().cloned()).map(|(name, value)| (name.into(), value)));
        if job.network {
            variables.extend(mirrors::variables().map(|(name, value)| (name.into(), value.into())));
        } else {
            variables.extend(OFFLINE.iter().map(|(name, value)| (name.into(), value.into())));
        }
        variables.extend(self.granted.clone());
        variables
    }

    /// Adds the settings files and package caches that setup has not provided.
    pub(super) fn fill_home(&self, home: &Path, network: bool) -> io::Result<()> {
        let vacant = |name| vacant(home, name);
        for (name, text) in &self.settings_files {
            vacant(name)?.map_or(Ok(()), |place| fs::write(place, text))?;
        }
        // A command with the network fills caches of its own.
        for (name, cache) in &self.caches {
            match vacant(name)? {
                Some(place) if !network => symlink(cache, place)?,
                Some(place) if *name == CARGO_REGISTRY => lend_crates(cache, &place)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// Starts a writable registry with a link to each crate that the user has downloaded and unpacked.
fn lend_crates(cache: &Path, place: &Path) -> io::Result<()> {
    for part in ["cache", "src"] {
        for registry in fs::read_dir(cache.join(part)).into_iter().flatten().flatten() {
            let own = place.join(part).join(registry.file_name());
            fs::create_dir_all(&own)?;
            for item in fs::read_dir(registry.path()).into_iter().flatten().flatten() {
                symlink(item.path(), own.join(item.file_name()))?;
            }
        }
    }
    Ok(())
}

/// The path, with its folders made, unless setup has put anything there or a link on the way.
fn vacant(home: &Path, name: &str) -> io::Result<Option<PathBuf>> {
    let mut place = home.to_owned();
    for part in name.split('/') {
        if place.symlink_metadata().is_err() {
            fs::create_dir(&place)?;
        } else if !trees::is_folder(&place) {
            return Ok(None);
        }
        place.push(part);
    }
    Ok(place.symlink_metadata().is_err().then_some(place))
}
