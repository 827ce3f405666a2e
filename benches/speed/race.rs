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
        // The first round warms the caches, and is not counted.
        let round = |_| {
            self.sh(race.reset);
            (self.crosscheck(race.crosscheck), self.time(race.baseline))
        };
        let (own, baseline): (Vec<_>, Vec<_>) =
            (0..=race.rounds).map(round).collect::<Vec<_>>().into_iter().skip(1).unzip();
        let (own, baseline) = (median(own), median(baseline));

        self.sh(&format!("{}\nenv time -f %M -o peak '{CROSSCHECK}' {}", race.reset, race.crosscheck));
        let peak_kib: u32 = fs::read_to_string(self.path("peak")).unwrap().trim().parse().unwrap();
        let Race { work, baseline_name, goal, .. } = race;
        let ratio = own.div_duration_f64(baseline);
        println!(
            "| {work} | {baseline_name} | {baseline:.1?} | {own:.1?} | {ratio:.2}× | {goal} | {} MiB |",
            peak_kib.div_ceil(1024)
        );
    }

    fn time(&self, words: &[&str]) -> Duration {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.path(".")).stdout(Stdio::null());
        command.env_clear().env("HOME", self.path(".")).env("PATH", env::var_os("PATH").unwrap());
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "bench")));
        let began = Instant::now();
        assert!(command.status().unwrap().success(), "{:?} failed", &words[..words.len().min(12)]);
        began.elapsed()
    }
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
