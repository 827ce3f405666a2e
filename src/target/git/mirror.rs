//! A repository of Crosscheck's own, filled from a server. No producer has written to it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Repository;
use super::command::Git;
use super::refs::Base;
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, IoContext, Result};
use crate::support::host::Host;
use crate::support::{durable, paths, remote};
use crate::target::content::ObjectId;

const NETWORK_VARIABLES: [&str; 12] = [
    "ALL_PROXY",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

const SETTINGS: [(&str, &str); 4] = [
    // The token would follow a redirect to wherever it leads.
    ("http.followRedirects", "false"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "60"),
    ("maintenance.auto", "false"),
];

pub(in crate::target) struct Mirror {
    git: Git,
    url: String,
    /// Settings go by variables, because a command line would show the token to every user.
    variables: Vec<(String, OsString)>,
}

impl Mirror {
    pub(in crate::target) fn of(url: &str, token: Option<&str>) -> Result<Self> {
        let folder = paths::cache_folder()?.join("repositories").join(format!("{:.16}", Digest::of(url)));
        paths::create_private(&folder)?;
        let login = token
            .map(|token| format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}"))));
        let settings: Vec<_> =
            SETTINGS.into_iter().chain(login.as_deref().map(|login| ("http.extraHeader", login))).collect();
        let mut variables = vec![
            ("GIT_ALLOW_PROTOCOL".to_owned(), "http:https".into()),
            ("GIT_CONFIG_COUNT".to_owned(), settings.len().to_string().into()),
            ("GIT_TERMINAL_PROMPT".to_owned(), "0".into()),
        ];
        for (index, (key, value)) in settings.into_iter().enumerate() {
            variables.extend([
                (format!("GIT_CONFIG_KEY_{index}"), key.into()),
                (format!("GIT_CONFIG_VALUE_{index}"), value.into()),
            ]);
        }
        variables.extend(NETWORK_VARIABLES.iter().filter_map(|name| Some((name.to_string(), env::var_os(name)?))));
        Ok(Self { git: Git::at(&folder)?.for_own(&folder), url: url.to_owned(), variables })
    }

    pub(in crate::target) fn folder(&self) -> PathBuf {
        self.git.top.clone()
    }

    /// The live tips of branches in a repository of the same server.
    pub(in crate::target) fn tips<const N: usize>(
        &self,
        url: &str,
        branches: [&str; N],
    ) -> Result<[Option<ObjectId>; N]> {
        let names = branches.map(|branch| format!("refs/heads/{branch}"));
        let arguments: Vec<&str> =
            ["ls-remote", "--heads", url].into_iter().chain(names.iter().map(String::as_str)).collect();
        let listed = self.over_the_network(url, &arguments)?;
        let tip = |name: &String| {
            listed.lines().find_map(|line| ObjectId::from_hex(line.strip_suffix(name)?.strip_suffix('\t')?))
        };
        Ok(names.each_ref().map(tip))
    }

    /// Fetches a ref, its base branch and the tags, and opens the repository at `commit`.
    pub(in crate::target) fn fetch(
        &self,
        name: &str,
        commit: ObjectId,
        (base, tip): (&str, ObjectId),
        branch: &str,
        host: &dyn Host,
    ) -> Result<Repository> {
        host.step("fetching the pull request");
        let base_ref = format!("refs/remotes/origin/{base}");
        let lock = durable::lock(&self.git.top, host)?;
        let format =
            if matches!(commit, ObjectId::Sha1(_)) { "--object-format=sha1" } else { "--object-format=sha256" };
        self.git.output(&["init", "--quiet", "--template=", format])?;
        // Whoever left these was killed, since this process holds the folder.
        let left_over = walkdir::WalkDir::new(self.git.top.join(".git"))
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "objects");
        for lock_file in left_over.flatten().filter(|entry| entry.path().extension().is_some_and(|end| end == "lock")) {
            std::fs::remove_file(lock_file.path()).cannot("remove", lock_file.path())?;
        }
        let (own, base_spec) = (format!("+{name}:{name}"), format!("+refs/heads/{base}:{base_ref}"));
        let fetch = [
            "fetch",
            "--quiet",
            "--prune",
            "--no-write-fetch-head",
            &self.url,
            &own,
            &base_spec,
            "+refs/tags/*:refs/tags/*",
        ];
        self.over_the_network(&self.url, &fetch)?;
        drop(lock);
        Ok(Repository {
            base: Base::at(&self.git, base, Some(base_ref), tip, commit)?,
            git: Arc::new(self.git.clone()),
            commit,
            branch: Some(branch.to_owned()),
            origin: remote::web_address(&self.url),
            reads_work_tree: false,
        })
    }

    fn over_the_network(&self, url: &str, arguments: &[&str]) -> Result<String> {
        let mut command = self.git.command(arguments);
        let output = command.envs(self.variables.iter().cloned()).output().cannot("run", "git")?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        // The other lines can be the server's own words.
        let message = String::from_utf8_lossy(&output.stderr);
        let fault = message.lines().find_map(|line| line.strip_prefix("fatal: ")).unwrap_or("git failed");
        Err(ErrorKind::Target.because(
            format!("cannot read {url}: {fault}"),
            "Check that GITHUB_TOKEN may read the repository's contents",
        ))
    }
}
