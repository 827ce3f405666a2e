//! Running the commands of a change, which may be hostile, where they can do no harm.
//!
//! `access` and `environment` decide what a command gets, a back end enforces it, and `supervisor`
//! sees that nothing outlives the command.

mod access;
#[cfg(target_os = "linux")]
mod bubblewrap;
mod environment;
mod fingerprint;
mod job;
#[cfg(target_os = "linux")]
mod landlock;
mod mirrors;
mod private;
mod process;
mod process_counter;
mod scratch;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod supervisor;
mod toolchains;
mod user;

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::SystemTime;

pub(crate) use access::Grants;
use access::ReadablePaths;
use environment::Environment;
pub(crate) use job::{Companion, Job};
pub(crate) use private::PrivatePaths;
pub(crate) use process::{Ending, OUTPUT_LIMIT_MIB, Ran};
pub(crate) use process_counter::MOST_PROCESSES;
pub(crate) use scratch::{Folders, Scratch, Slot};
pub(crate) use supervisor::RefusedSocket;
use toolchains::Toolchains;

use crate::contract::{Digest, SandboxRecord};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::parallel;
use crate::support::secrets::RedactingWriter;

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
    access: ReadablePaths,
    environment: Environment,
    fingerprint: Option<Digest>,
    toolchains: Vec<PathBuf>,
    last_package_change: OnceLock<SystemTime>,
}

enum Backend {
    #[cfg(target_os = "linux")]
    Bubblewrap(PathBuf),
    #[cfg(target_os = "linux")]
    Landlock {
        abi: u8,
    },
    Seatbelt,
    Unconfined,
}

/// Why no back end started, with the remedy for each.
pub(crate) struct Unavailable(pub(crate) String);

pub(crate) enum Startup {
    Started(Box<Sandbox>),
    Unavailable(Unavailable),
}

impl SandboxChoice {
    /// The back ends to try, best first. One that this machine lacks is there as the reason.
    #[cfg(target_os = "linux")]
    fn candidates(self, private: &PrivatePaths) -> Vec<Result<Backend, String>> {
        let bubblewrap = || bubblewrap::find(&private.target).map(Backend::Bubblewrap);
        let landlock = || landlock::abi().map(|abi| Backend::Landlock { abi });
        match self {
            Self::Auto => vec![bubblewrap(), landlock()],
            Self::Bubblewrap => vec![bubblewrap()],
            Self::Landlock => vec![landlock()],
            Self::Seatbelt => vec![seatbelt::find().map(|()| Backend::Seatbelt)],
            Self::None => Vec::new(),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn candidates(self, _private: &PrivatePaths) -> Vec<Result<Backend, String>> {
        match self {
            Self::Auto | Self::Seatbelt => vec![seatbelt::find().map(|()| Backend::Seatbelt)],
            Self::Bubblewrap | Self::Landlock => vec![Err("that sandbox exists only on Linux".into())],
            Self::None => Vec::new(),
        }
    }
}

impl Sandbox {
    pub(crate) fn start(
        choice: SandboxChoice,
        grants: &Grants<'_>,
        private: &PrivatePaths,
        scratch: &Scratch,
        host: &dyn Host,
    ) -> Result<Startup> {
        let toolchains = Toolchains::find(private);
        let toolchain_folders = toolchains.folders();
        let mut sandbox = Box::new(Self {
            backend: Backend::Unconfined,
            access: ReadablePaths::new(grants, &toolchains, private, scratch)?,
            environment: Environment::new(&grants.variables, toolchains),
            fingerprint: None,
            toolchains: toolchain_folders.clone(),
            last_package_change: OnceLock::new(),
        });
        if choice == SandboxChoice::None {
            return Ok(Startup::Started(sandbox));
        }

        let granted = sandbox.access.granted.clone();
        let (refusals, files) = parallel::both(
            || sandbox.choose_backend(choice.candidates(private), scratch, host),
            || fingerprint::describe(&toolchain_folders, &granted),
        );
        if let Some(reasons) = refusals? {
            return Ok(Startup::Unavailable(reasons));
        }
        if sandbox.has_namespaces() {
            sandbox.environment.name_the_user(user::NAME);
        }
        let seen = format!("{}\n{}\n{files}", sandbox.record(), sandbox.environment.describe());
        sandbox.fingerprint = Some(Digest::of(seen));
        Ok(Startup::Started(sandbox))
    }

    /// Takes the first back end that passes its self-test. If none does, returns what is wrong with each.
    fn choose_backend(
        &mut self,
        candidates: Vec<Result<Backend, String>>,
        scratch: &Scratch,
        host: &dyn Host,
    ) -> Result<Option<Unavailable>> {
        let mut reasons = Vec::new();
        for candidate in candidates {
            match candidate {
                Ok(backend) => {
                    self.backend = backend;
                    let Some(reason) = self.self_test(scratch, host)? else { return Ok(None) };
                    reasons.push(reason);
                }
                Err(reason) => reasons.push(reason),
            }
        }
        Ok(Some(Unavailable(reasons.join("; "))))
    }

    /// The digest of the back end, the variables, the toolchains and the `read` paths. An
    /// unconfined command can see anything, so it has none.
    pub(crate) fn fingerprint(&self) -> Option<Digest> {
        self.fingerprint
    }

    /// Whether a package in the toolchains has been edited since then. The first answer takes a look at every file.
    pub(crate) fn packages_changed_since(&self, time: SystemTime) -> bool {
        *self.last_package_change.get_or_init(|| fingerprint::last_package_change(&self.toolchains)) >= time
    }

    /// Whether each command has its own mounts, loopback, `/tmp` and terminals.
    pub(crate) fn has_namespaces(&self) -> bool {
        self.record() == SandboxRecord::Bubblewrap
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

    /// Runs a command, streaming all that it prints to `output`, less any secret.
    pub(crate) fn run(&self, job: Job<'_>, folders: &Folders, output: &mut dyn Write, host: &dyn Host) -> Result<Ran> {
        let home = folders.real.join(Folders::HOME);
        self.environment.fill_home(&home, job.network).cannot("write", home)?;
        let shell = match job.companion {
            Some(companion) => vec!["/bin/sh", "-c", SIDE_BY_SIDE, SHELL_NAME, companion.command, job.command],
            None => vec!["/bin/sh", "-c", job.command, SHELL_NAME],
        };
        let wrapper = job.wrapper.into_iter().flat_map(|script| ["/bin/sh", "-c", script, SHELL_NAME]);
        let shell: Vec<&str> = wrapper.chain(shell).collect();
        let launch: std::io::Result<_> = match &self.backend {
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap(program) => {
                bubblewrap::launch(program, &shell, &self.access, folders, job.dir, job.network)
            }
            Backend::Seatbelt => Ok(seatbelt::launch(&shell, &self.access, folders, job.network)),
            #[cfg(target_os = "linux")]
            Backend::Landlock { abi } => landlock::launch(*abi, &shell, &self.access, folders, job.network),
            Backend::Unconfined => Ok(process::Launch::of(&shell)),
        };
        let ran = launch.and_then(|mut launch| {
            // Cleared here rather than by bubblewrap, whose own environment the command could read.
            launch
                .command
                .env_clear()
                .envs(self.environment.variables(job, &folders.seen))
                .current_dir(folders.work().join(job.dir));
            let channel =
                job.companion.map(|companion| companion.channel.try_clone().map(OwnedFd::from)).transpose()?;
            let mut output = RedactingWriter::new(output, &self.secrets());
            let ran = launch.run(channel.map_or_else(Stdio::null, Stdio::from), job.timeout, &mut output, host)?;
            output.finish().map(|_| ran)
        });
        host.keep_going()?;
        ran.cannot("run a command in", folders.work())
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        self.environment.secrets()
    }

    /// Tries to write to a file that may only be read. Returns what went wrong, if anything did.
    fn self_test(&self, scratch: &Scratch, host: &dyn Host) -> Result<Option<String>> {
        let run_dir = scratch.path().join("copy");
        let folders = Folders { real: run_dir.clone(), seen: run_dir };
        folders.writable().iter().try_for_each(fs::create_dir_all).cannot("create", &folders.real)?;
        let canary = scratch.canary();
        fs::write(&canary, "intact\n").cannot("write", &canary)?;
        let proof = r#"read -r word < ../../canary && { (echo > ../../canary) 2> /dev/null; echo "$word"; }"#;
        let mut output = Vec::new();
        let ran = self.run(Job::probe(proof), &folders, &mut output, host)?;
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
