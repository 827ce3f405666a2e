//! A repository of Crosscheck's own, filled from a server. No producer has written to it.

use base64::prelude::{BASE64_STANDARD, Engine};

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Repository;
use super::command::Git;
use super::refs::Base;
use crate::snapshot::ids::ObjectId;
use crate::support::child::{self, Finished};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, IoContext, Result};
use crate::support::host::Host;
use crate::support::{durable, paths, remote};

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

/// How git ends when the server answers 401, 403 or 404.
const HIDDEN: [&str; 5] =
    ["' not found", "error: 401", "error: 403", "Authentication failed", "could not read Username"];
const RETRY_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1)];
const LONGEST_FETCH: Duration = Duration::from_hours(1);

pub(in crate::snapshot) struct Mirror {
    git: Git,
    url: String,
    /// Settings go by variables, because a command line would show the token to every user.
    variables: Vec<(String, OsString)>,
}

impl Mirror {
    pub(in crate::snapshot) fn of(url: &str, token: Option<&str>) -> Result<Self> {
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

    pub(in crate::snapshot) fn folder(&self) -> PathBuf {
        self.git.top.clone()
    }

    /// The live tips of branches in a repository of the same server. `None` if it is hidden.
    pub(in crate::snapshot) fn tips<const N: usize>(
        &self,
        url: &str,
        branches: [&str; N],
        host: &dyn Host,
    ) -> Result<Option<[Option<ObjectId>; N]>> {
        let names = branches.map(|branch| format!("refs/heads/{branch}"));
        let arguments: Vec<&str> =
            ["ls-remote", "--heads", url].into_iter().chain(names.iter().map(String::as_str)).collect();
        let Some(listed) = self.over_the_network(url, &arguments, host)? else { return Ok(None) };
        let tip = |name: &String| {
            listed.lines().find_map(|line| ObjectId::from_hex(line.strip_suffix(name)?.strip_suffix('\t')?))
        };
        Ok(Some(names.each_ref().map(tip)))
    }

    /// Fetches a ref, its base branch and the tags, and opens the repository at `commit`.
    pub(in crate::snapshot) fn fetch(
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
        // A flat name, since a branch `a/b` can follow a branch `a`.
        let (own, base_spec) =
            (format!("+{name}:{name}"), format!("+refs/heads/{base}:refs/bases/{:.16}", Digest::of(base)));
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
        self.over_the_network(&self.url, &fetch, host)?.ok_or_else(|| Self::hidden(&self.url))?;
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

    pub(in crate::snapshot) fn hidden(url: &str) -> Error {
        ErrorKind::Target.because(
            format!("cannot read {url}: it does not exist for this token"),
            "Set GITHUB_TOKEN to one that may read its contents",
        )
    }

    /// What git prints, or `None` if the repository is hidden. The server's words are not repeated.
    fn over_the_network(&self, url: &str, arguments: &[&str], host: &dyn Host) -> Result<Option<String>> {
        for pause in RETRY_PAUSES {
            host.pause(pause)?;
            let mut command = self.git.command(arguments);
            command.envs(self.variables.iter().cloned());
            let ran = child::run(&mut command, b"", true, LONGEST_FETCH, host);
            host.keep_going()?;
            let Finished { status, stdout, stderr } = ran.cannot("fetch", url)?;
            if status.success() {
                return Ok(Some(stdout));
            }
            if stderr.lines().any(|line| line.starts_with("fatal: ") && HIDDEN.iter().any(|words| line.contains(words)))
            {
                return Ok(None);
            }
        }
        Err(ErrorKind::Target.because(
            format!("git cannot read {url}"),
            "Try again, and check with `git ls-remote` that the server answers",
        ))
    }
}
