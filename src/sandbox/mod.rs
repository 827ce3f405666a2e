//! Running the commands of a change, which may be hostile, where they can do no harm.
//!
//! `access` and `environment` decide what a command gets, a back end enforces it, and `supervisor`
//! sees that nothing outlives the command.

mod access;
#[cfg(target_os = "linux")]
mod bubblewrap;
mod census;
mod environment;
#[cfg(target_os = "linux")]
mod landlock;
mod mirrors;
mod process;
mod scratch;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod supervisor;
mod surroundings;
mod toolchains;

use std::collections::hash_map::{Entry, HashMap};
use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use access::Allowed;
pub(crate) use access::{Grants, Private};
pub(crate) use census::MOST_PROCESSES;
use environment::Environment;
pub(crate) use process::{Ending, OUTPUT_LIMIT_MIB, Ran};
pub(crate) use scratch::Scratch;
use toolchains::Toolchains;

use crate::contract::{Digest, SandboxRecord};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;

/// What the shell calls itself in its messages, which tells them from a command's own.
pub(crate) const SHELL_NAME: &str = "crosscheck-sh";

const NEEDS_NAMESPACES: &str =
    ": it needs user namespaces, which Ubuntu grants through the AppArmor profile bwrap-userns-restrict";

/// Runs `$1` as a [`Companion`] of `$2`. The channel arrives as standard input.
const SIDE_BY_SIDE: &str = r#"exec 3<&0 4<&0 < /dev/null
    trap 'exit 0' USR1
    { said=$(/bin/sh -c "$1" "$0" 2>&1) || echo "$said"; kill -USR1 $$; } &
    exec 3<&- 4<&-
    /bin/sh -c "$2" "$0" &
    wait $! && wait"#;

/// Which sandbox confines the commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SandboxChoice {
    /// Bubblewrap if it starts, else Landlock; on macOS, Seatbelt; never none
    #[default]
    Auto,
    /// Namespaces set up by `bwrap`
    Bubblewrap,
    /// Landlock with seccomp
    Landlock,
    /// `sandbox-exec` on macOS
    Seatbelt,
    /// Unconfined: the change's code can do all that you can
    None,
}

/// A back end that has refused a write.
pub(crate) struct Sandbox {
    backend: Backend,
    access: Allowed,
    environment: Environment,
    surroundings: Option<Digest>,
    /// By the device of the folders that are to lie under the scratch.
    can_layer: Mutex<HashMap<u64, bool>>,
}

enum Backend {
    #[cfg(target_os = "linux")]
    Bubblewrap(std::path::PathBuf),
    #[cfg(target_os = "linux")]
    Landlock {
        abi: u8,
    },
    Seatbelt,
    Unconfined,
}

/// One command for `sh -c`, to run in a [`Scratch`].
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) command: &'a str,
    pub(crate) network: bool,
    pub(crate) timeout: Duration,
    /// Runners are asked to name their tests, where a variable can do that.
    pub(crate) is_suite: bool,
    pub(crate) companion: Option<Companion<'a>>,
}

/// A program of the verifier's own that runs beside a command. The job ends when it does, or when the command fails.
#[derive(Clone, Copy)]
pub(crate) struct Companion<'a> {
    pub(crate) command: &'a str,
    /// Its descriptors 3 and 4. Unlike a pipe, a socket cannot be opened again through `/proc`.
    pub(crate) channel: &'a UnixStream,
}

impl<'a> Job<'a> {
    fn probe(command: &'a str) -> Self {
        Self { command, network: false, timeout: Duration::from_secs(30), is_suite: false, companion: None }
    }
}

/// Why no back end started, with the remedy for each.
pub(crate) struct Unavailable(pub(crate) String);

impl Sandbox {
    pub(crate) fn start(
        choice: SandboxChoice,
        grants: &Grants<'_>,
        private: &Private,
        scratch: &Scratch,
        host: &dyn Host,
    ) -> Result<Result<Self, Unavailable>> {
        let toolchains = Toolchains::find(private);
        let (access, folders) = (Allowed::new(grants, &toolchains, private, scratch)?, toolchains.folders());
        let environment = Environment::new(grants.variables, toolchains, scratch);
        let mut sandbox =
            Self { backend: Backend::Unconfined, access, environment, surroundings: None, can_layer: Mutex::default() };
        #[cfg(target_os = "linux")]
        let (bubblewrap, landlock) = (
            || bubblewrap::find(&private.target).map(Backend::Bubblewrap),
            || landlock::abi().map(|abi| Backend::Landlock { abi }),
        );
        let candidates = match choice {
            SandboxChoice::None => return Ok(Ok(sandbox)),
            #[cfg(target_os = "linux")]
            SandboxChoice::Auto => vec![bubblewrap(), landlock()],
            #[cfg(target_os = "linux")]
            SandboxChoice::Bubblewrap => vec![bubblewrap()],
            #[cfg(target_os = "linux")]
            SandboxChoice::Landlock => vec![landlock()],
            #[cfg(not(target_os = "linux"))]
            SandboxChoice::Bubblewrap | SandboxChoice::Landlock => {
                vec![Err("that sandbox exists only on Linux".into())]
            }
            #[cfg(not(target_os = "linux"))]
            SandboxChoice::Auto => vec![seatbelt::find().map(|()| Backend::Seatbelt)],
            SandboxChoice::Seatbelt => vec![seatbelt::find().map(|()| Backend::Seatbelt)],
        };
        let read = sandbox.access.granted.clone();
        let (chosen, files) = rayon::join(
            || sandbox.choose(candidates, grants.may_layer, scratch, host),
            || surroundings::describe(&folders, &read),
        );
        Ok(chosen?.map(|()| {
            let seen = format!("{}\n{}\n{files}", sandbox.record(), sandbox.environment.describe(scratch));
            Self { surroundings: Some(Digest::of(seen)), ..sandbox }
        }))
    }

    fn choose(
        &mut self,
        candidates: Vec<Result<Backend, String>>,
        may_layer: bool,
        scratch: &Scratch,
        host: &dyn Host,
    ) -> Result<Result<(), Unavailable>> {
        let mut reasons = Vec::new();
        for candidate in candidates {
            match candidate {
                Ok(backend) => {
                    self.backend = backend;
                    // Proving it on a layer answers both questions with one start.
                    if may_layer && self.can_layer(scratch, &scratch.empty_layer()?, host)? {
                        return Ok(Ok(()));
                    }
                    let Some(reason) = self.prove(scratch, None, host)? else { return Ok(Ok(())) };
                    reasons.push(reason);
                }
                Err(reason) => reasons.push(reason),
            }
        }
        Ok(Err(Unavailable(reasons.join("; "))))
    }

    /// The digest of the back end, the variables, the toolchains and the `read` paths. An
    /// unconfined command can see anything, so it has none.
    pub(crate) fn surroundings(&self) -> Option<Digest> {
        self.surroundings
    }

    /// Whether the scratch can lie over these folders, which saves copying them. That takes
    /// bubblewrap 0.11, and a temporary folder on a file system that overlays can write to.
    pub(crate) fn can_layer(&self, scratch: &Scratch, under: &Path, host: &dyn Host) -> Result<bool> {
        if self.record() != SandboxRecord::Bubblewrap {
            return Ok(false);
        }
        let (device, mut known) = (
            under.metadata().cannot("read", under)?.dev(),
            self.can_layer.lock().unwrap_or_else(PoisonError::into_inner),
        );
        Ok(match known.entry(device) {
            Entry::Occupied(answer) => *answer.get(),
            Entry::Vacant(unknown) => *unknown.insert(self.prove(scratch, Some(under), host)?.is_none()),
        })
    }

    pub(crate) fn record(&self) -> SandboxRecord {
        match self.backend {
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap(_) => SandboxRecord::Bubblewrap,
            #[cfg(target_os = "linux")]
            Backend::Landlock { abi } => SandboxRecord::Landlock { abi },
            Backend::Seatbelt => SandboxRecord::Seatbelt,
            Backend::Unconfined => SandboxRecord::None,
        }
    }

    /// Runs a command in the scratch's work folder, streaming all that it prints to `output`.
    pub(crate) fn run(
        &self,
        job: Job<'_>,
        scratch: &Scratch,
        under: Option<&Path>,
        output: &mut dyn Write,
        host: &dyn Host,
    ) -> Result<Ran> {
        self.environment
            .furnish(&scratch.home(), under.map(|room| room.join("home")).as_deref(), job.network)
            .cannot("write", scratch.home())?;
        let shell = match job.companion {
            Some(companion) => vec!["/bin/sh", "-c", SIDE_BY_SIDE, SHELL_NAME, companion.command, job.command],
            None => vec!["/bin/sh", "-c", job.command, SHELL_NAME],
        };
        let launch: std::io::Result<_> = match &self.backend {
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap(program) => {
                bubblewrap::launch(program, &shell, &self.access, scratch, under, job.network)
            }
            Backend::Seatbelt => Ok(seatbelt::launch(&shell, &self.access, scratch, job.network)),
            #[cfg(target_os = "linux")]
            Backend::Landlock { abi } => landlock::launch(*abi, &shell, &self.access, scratch, job.network),
            Backend::Unconfined => Ok(process::Launch::plain(command(&shell))),
        };
        let ran = launch.and_then(|mut launch| {
            // Cleared here rather than by bubblewrap, whose own environment the command could read.
            launch.command.env_clear().envs(self.environment.variables(job)).current_dir(scratch.work());
            let channel =
                job.companion.map(|companion| companion.channel.try_clone().map(OwnedFd::from)).transpose()?;
            launch.run(channel.map_or_else(Stdio::null, Stdio::from), job.timeout, output, host)
        });
        host.keep_going()?;
        let is_cramped = matches!(self.record(), SandboxRecord::Landlock { .. } | SandboxRecord::Seatbelt);
        ran.map(|ran| Ran { is_cramped, ..ran }).cannot("run a command in", scratch.work())
    }

    /// Tries to write to a file that may only be read. Returns what went wrong, if anything did.
    fn prove(&self, scratch: &Scratch, under: Option<&Path>, host: &dyn Host) -> Result<Option<String>> {
        let canary = scratch.canary();
        fs::write(&canary, "intact\n").cannot("write", &canary)?;
        let proof = r#"read -r word < ../../canary && { (echo > ../../canary) 2> /dev/null; echo "$word"; }"#;
        let proof = if under.is_some() { format!("mkdir probe-$$ && rmdir probe-$$ && {proof}") } else { proof.into() };
        let mut output = Vec::new();
        let ran = self.run(Job::probe(&proof), scratch, under, &mut output, host)?;
        let output = String::from_utf8_lossy(&output);
        let fault = match ran.ending {
            _ if fs::read(&canary).cannot("read", &canary)? != b"intact\n" => "it let a forbidden write through".into(),
            Ending::Exited(0) if output == "intact\n" => return Ok(None),
            Ending::Broken(reason) if output.is_empty() => reason,
            _ => output.trim().to_owned(),
        };
        let remedy = if self.record() == SandboxRecord::Bubblewrap { NEEDS_NAMESPACES } else { "" };
        Ok(Some(format!("{} did not start ({fault}){remedy}", self.record())))
    }
}

fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command
}
