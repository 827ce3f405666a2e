//! A private folder with its own `HOME`, and the binary run inside it.

pub(crate) mod bundle;
pub(crate) mod server;
pub(crate) mod shops;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const PRICE_PLAN: &str = "[[criterion]]\nid = 'price'\nrun = 'grep -qx 10 price.txt'\n";

/// With the binary under test first, in a folder that holds nothing else for a sandbox to show.
static SEARCH_PATH: LazyLock<String> = LazyLock::new(|| {
    let (folder, binary) = (Path::new(env!("CARGO_TARGET_TMPDIR")), Path::new(env!("CARGO_BIN_EXE_crosscheck")));
    let folder = folder.join(binary.parent().unwrap().file_name().unwrap());
    let _ = (fs::create_dir(&folder), std::os::unix::fs::symlink(binary, folder.join("crosscheck")));
    format!("{}:{}", folder.display(), env::var("PATH").unwrap())
});

/// A plan with one criterion, `check`.
pub(crate) fn plan_running(command: &str) -> String {
    format!("[[criterion]]\nid = 'check'\nrun = '''{command} '''\n")
}

/// Whether a test that needs more than Rust, git and a C compiler can run. CI installs it all, and
/// sets `CROSSCHECK_TEST_EVERYTHING` so that nothing is passed over there.
pub(crate) fn needs(found: bool, what: &str) -> bool {
    assert!(found || env::var_os("CROSSCHECK_TEST_EVERYTHING").is_none(), "this machine lacks: {what}");
    if !found {
        // The harness would capture `eprintln!`, and show it only for a test that fails.
        let test = thread::current();
        let _ = writeln!(
            io::stderr(),
            "PASSED OVER: {}, since this machine lacks: {what}",
            test.name().unwrap_or("a test")
        );
    }
    found
}

/// The same, where a shell command's success tells.
pub(crate) fn has(probe: &str) -> bool {
    needs(Command::new("sh").args(["-c", probe]).output().unwrap().status.success(), probe)
}

/// Compares with a committed file. `SNAPSHOTS=overwrite` rewrites it.
#[track_caller]
pub(crate) fn assert_committed(path: &str, text: &str) {
    let expected = snapbox::Data::read_from(Path::new(path), Some(snapbox::data::DataFormat::Text));
    snapbox::Assert::new().action_env("SNAPSHOTS").normalize_paths(false).eq(text, expected);
}

pub(crate) struct World {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl World {
    pub(crate) fn new() -> Self {
        let world = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        for folder in ["home", "tmp", "repo"] {
            fs::create_dir(world.path(folder)).unwrap();
        }
        world
    }

    /// A repository with this plan on `main`, and one commit on the branch `change`.
    pub(crate) fn repository(plan: &str) -> Self {
        Self::new().with_repository(plan, "")
    }

    /// The same, after `prepare` has added to the base.
    pub(crate) fn with_repository(self, plan: &str, prepare: &str) -> Self {
        self.write("repo/crosscheck.toml", plan);
        self.sh(&format!(
            "git init -q -b main; echo 10 > price.txt; echo first > notes.txt; echo build/ > .gitignore
             {prepare}
             commit; git checkout -qb change; echo more >> notes.txt; commit"
        ));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `{dir}` in the text stands for this world's folder.
    pub(crate) fn expand(&self, text: &str) -> String {
        text.replace("{dir}", self.folder.path().to_str().unwrap())
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        self.write_bytes(name, self.expand(text).as_bytes());
    }

    pub(crate) fn write_bytes(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn write_script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub(crate) fn edit_json(&self, name: &str, pointer: &str, value: impl Into<Value>) {
        let mut document = self.json(name);
        *document.pointer_mut(pointer).unwrap() = value.into();
        self.write(name, &document.to_string());
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), self.expand(value)));
    }

    /// rustup looks for its toolchains under `HOME`, and this world has its own.
    pub(crate) fn use_the_machines_rust(&mut self) {
        let rustup = env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", env::var("HOME").unwrap()));
        self.set("RUSTUP_HOME", &rustup);
        if let Ok(toolchain) = env::var("RUSTUP_TOOLCHAIN") {
            self.set("RUSTUP_TOOLCHAIN", &toolchain);
        }
    }

    /// A program that starts in `repo` and sees none of the developer's own settings.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("repo")).env_clear().stdin(Stdio::null());
        command.env("PATH", &*SEARCH_PATH).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a script in `repo`, where `commit` commits everything. Returns what it printed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let prelude = "export GIT_AUTHOR_NAME=ci GIT_COMMITTER_NAME=ci EMAIL=ci@example.test
                       commit() { git add -A; git commit -q --allow-empty -m work; }";
        let output = self.command("sh").arg("-ec").arg(format!("{prelude}\n{}", self.expand(script))).output().unwrap();
        assert!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// The binary with these arguments, which are split at spaces.
    pub(crate) fn crosscheck(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_crosscheck"));
        command.args(self.expand(arguments).split_whitespace());
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        self.crosscheck(arguments).output().unwrap().into()
    }

    /// Evaluates `repo` into a fresh `packet`.
    pub(crate) fn evaluate(&self, flags: &str) -> Ran {
        let _ = fs::remove_dir_all(self.path("packet"));
        self.run(&format!("evaluate --producer builder --output ../packet {flags}"))
    }

    pub(crate) fn validate(&self, flags: &str) -> Ran {
        self.run(&format!("validate-receipt ../packet {flags}"))
    }

    /// Drafts a comment and approves it for every destination. Returns the command that posts it.
    pub(crate) fn approved(&self, flags: &str) -> String {
        self.write("body.md", &self.run(&format!("publish ../packet --draft {flags}")).succeeds().stdout);
        let manifest = self.manifest();
        let ids: Vec<_> =
            manifest["destinations"].as_array().unwrap().iter().filter_map(|place| place["id"].as_str()).collect();
        self.write(
            "ok.json",
            &self.run(&format!("approve ../packet --body ../body.md --to {}", ids.join(" "))).succeeds().stdout,
        );
        format!("publish ../packet --body ../body.md --approval ../ok.json {flags}")
    }

    pub(crate) fn manifest(&self) -> Value {
        self.json("packet/evidence-manifest.json")
    }

    pub(crate) fn receipt(&self) -> Value {
        self.json("packet/crosscheck-receipt.json")
    }

    /// One field of each of the receipt's problems.
    pub(crate) fn problems(&self, field: &str) -> Vec<String> {
        let receipt = self.receipt();
        let problems = receipt["problems"].as_array().unwrap().iter();
        problems.map(|problem| problem[field].as_str().unwrap_or("").to_owned()).collect()
    }
}

#[derive(Debug)]
#[must_use]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn passes(&self) -> &Self {
        self.expect(0, &self.stdout, "PASS:")
    }

    #[track_caller]
    pub(crate) fn fails(&self) -> &Self {
        self.expect(1, &self.stdout, "FAIL:")
    }

    #[track_caller]
    pub(crate) fn is_blocked(&self, because: &str) -> &Self {
        self.expect(2, &self.stdout, "BLOCKED:").says(because)
    }

    #[track_caller]
    pub(crate) fn is_refused(&self, because: &str) -> &Self {
        assert_eq!(self.stdout, "", "a refusal prints no verdict");
        self.expect(2, &self.stderr, "BLOCKED:").says(because)
    }

    #[track_caller]
    pub(crate) fn publishes(&self) -> &Self {
        self.expect(0, &self.stdout, "PUBLISHED:")
    }

    #[track_caller]
    pub(crate) fn succeeds(&self) -> &Self {
        self.expect(0, "", "")
    }

    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Self {
        let Self { stdout, stderr, .. } = self;
        assert!(stdout.contains(text) || stderr.contains(text), "`{text}` is not in:\n{stdout}{stderr}");
        self
    }

    #[track_caller]
    fn expect(&self, expected: i32, stream: &str, start: &str) -> &Self {
        let Self { status, stdout, stderr } = self;
        let holds = *status == Some(expected) && stream.starts_with(start);
        assert!(holds, "expected {expected} and `{start}`, got {status:?} and:\n{stdout}{stderr}");
        self
    }
}
