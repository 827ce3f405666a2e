//! Timing two commands against each other.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use tempfile::TempDir;

pub(crate) const CROSSCHECK: &str = env!("CARGO_BIN_EXE_crosscheck");

/// A folder for one row's inputs, which is also the `HOME` of its commands.
pub(crate) struct Track(TempDir);

pub(crate) struct Race<'a> {
    pub(crate) work: &'a str,
    /// Arguments, split at spaces.
    pub(crate) crosscheck: &'a str,
    pub(crate) baseline_name: &'a str,
    pub(crate) baseline: &'a [&'a str],
    /// A script that runs, untimed, before each run of Crosscheck.
    pub(crate) reset: &'a str,
    pub(crate) rounds: usize,
    pub(crate) goal: &'a str,
}

impl Track {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn sh(&self, script: &str) {
        self.time(&["sh", "-ec", script]);
    }

    pub(crate) fn crosscheck(&self, arguments: &str) -> Duration {
        self.time(&[CROSSCHECK].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
    }

    pub(crate) fn race(&self, race: &Race<'_>) {
        self.sh("sync");
        let round = || {
            self.sh(race.reset);
            (self.crosscheck(race.crosscheck), self.time(race.baseline))
        };
        let (own, baseline) = medians(race.rounds, round);
        self.sh(race.reset);
        row(race.work, race.baseline_name, (own, baseline), race.goal, self.peak_mib(race.crosscheck));
    }

    /// Crosscheck's own peak. What the kernel reports after its end would include the compilers that it ran.
    fn peak_mib(&self, arguments: &str) -> Option<u32> {
        let mut command = self.command(&[CROSSCHECK]);
        let mut child = command.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let status_file = format!("/proc/{}/status", child.id());
        let peak_so_far = || {
            let status = fs::read_to_string(&status_file).ok()?;
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            line.trim_end_matches("kB").trim().parse::<u32>().ok()
        };
        let peak_kib = std::iter::from_fn(peak_so_far).last();
        child.wait().unwrap();
        peak_kib.map(|kib| kib.div_ceil(1024))
    }

    /// A command in the track's folder, with its own `HOME` and the given variables alone.
    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.path("."));
        command.env_clear().env("HOME", self.path(".")).env("PATH", env::var_os("PATH").unwrap());
        let reaches_a_tool = |name: &str| {
            ["CERT", "CA_BUNDLE", "PROXY", "INDEX", "REGISTRY", "RUSTUP"].iter().any(|part| name.contains(part))
        };
        command.envs(env::vars().filter(|(name, _)| reaches_a_tool(name)));
        command.envs(env::var_os("CROSSCHECK_TEST_MONGODB").map(|uri| ("MONGODB_URI", uri)));
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "bench")));
        command
    }

    /// Crosscheck may give any verdict, but must give one.
    pub(crate) fn time(&self, words: &[&str]) -> Duration {
        let (mut command, began) = (self.command(words), Instant::now());
        let output = command.stdout(Stdio::null()).output().unwrap();
        let (took, said) = (began.elapsed(), String::from_utf8_lossy(&output.stderr));
        let is_a_verdict =
            words[0] == CROSSCHECK && matches!(output.status.code(), Some(1 | 2)) && !said.starts_with("BLOCKED");
        assert!(output.status.success() || is_a_verdict, "{:?} failed: {said}", &words[..words.len().min(12)]);
        took
    }
}

/// The first round warms the caches, and is not counted.
pub(crate) fn medians(rounds: usize, mut round: impl FnMut() -> (Duration, Duration)) -> (Duration, Duration) {
    round();
    let (own, baseline) = (0..rounds).map(|_| round()).unzip();
    (median(own), median(baseline))
}

pub(crate) fn row(
    work: &str,
    baseline_name: &str,
    (own, baseline): (Duration, Duration),
    goal: &str,
    peak_mib: Option<u32>,
) {
    let (ratio, peak) = (own.div_duration_f64(baseline), peak_mib.map(|mib| format!("{mib} MiB")).unwrap_or_default());
    println!("| {work} | {baseline_name} | {baseline:.1?} | {own:.1?} | {ratio:.2}× | {goal} | {peak} |");
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub(crate) fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    getrandom::fill(&mut bytes).unwrap();
    bytes
}
