//! The terminal: colour, progress, Ctrl-C, and the last word.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use crosscheck::text::one_line;
use crosscheck::{Host, Palette, Verdict};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{Answer, NO_VERDICT};

/// Quicker work would only make the line flicker.
const SHOW_PROGRESS_AFTER: Duration = Duration::from_millis(300);

pub(super) struct Console {
    json: bool,
    interrupted: Arc<AtomicBool>,
    progress: OnceLock<Option<ProgressBar>>,
}

impl Console {
    pub(super) fn new(json: bool) -> Self {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            // The first signal lets the run clean up. A second one does not wait for that.
            let _ = signal_hook::flag::register_conditional_shutdown(signal, NO_VERDICT.into(), interrupted.clone());
            let _ = signal_hook::flag::register(signal, interrupted.clone());
        }
        Self { json, interrupted, progress: OnceLock::new() }
    }

    /// The document under `--json`, else the text.
    pub(super) fn either(&self, document: &impl Serialize, text: impl FnOnce(Palette) -> String) -> String {
        if self.json { json(document) } else { text(palette(&io::stdout())) }
    }

    /// Asks the person at the terminal. Anything but a yes is a no, Ctrl-C included.
    pub(super) fn confirm(&self, question: &str) -> bool {
        let ask = || {
            let _ = write!(io::stderr(), "{question} [y/N] ");
            // Unlike a read, this wait ends when a signal arrives.
            let input = io::stdin();
            let typed = !self.interrupted() && poll(&mut [PollFd::new(&input, PollFlags::IN)], None).is_ok();
            let mut answer = String::new();
            typed && input.read_line(&mut answer).is_ok() && ["y", "yes"].contains(&&*answer.trim().to_lowercase())
        };
        self.progress.get().and_then(Option::as_ref).map_or_else(ask, |bar| bar.suspend(ask))
    }

    /// Prints the answer or the refusal, and returns the exit status.
    pub(super) fn close(&self, answer: crosscheck::Result<Answer>) -> u8 {
        self.progress.get().into_iter().flatten().for_each(ProgressBar::finish_and_clear);
        match answer.map(|answer| (io::stdout().write_all(answer.text.as_bytes()), answer.status)) {
            Ok((Err(error), _)) if error.kind() != io::ErrorKind::BrokenPipe => {
                refuse(&format!("cannot print the result: {error}"), "Check where the output goes");
            }
            Ok((_, status)) => return status,
            Err(error) => refuse(error.cause(), error.next_step()),
        }
        NO_VERDICT
    }
}

impl Host for Console {
    fn step(&self, description: &str) {
        if let Some(bar) = self.progress.get_or_init(|| io::stderr().is_terminal().then(spinner)) {
            bar.set_style(spinner_style(one_line(description).into_owned()));
        }
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

pub(super) fn json(document: &impl Serialize) -> String {
    serde_json::to_string_pretty(document).expect("our types serialize to JSON") + "\n"
}

fn spinner() -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_style(spinner_style(String::new()));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

fn spinner_style(step: String) -> ProgressStyle {
    let line = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        if state.elapsed() > SHOW_PROGRESS_AFTER {
            let _ = write!(out, "{:>3} s  {step}…", state.elapsed().as_secs());
        }
    };
    ProgressStyle::with_template("{line}").expect("the template is valid").with_key("line", line)
}

pub(super) fn refuse(cause: &str, next_step: &str) {
    let blocked = palette(&io::stderr()).verdict(Verdict::Blocked, "BLOCKED:");
    let _ = writeln!(io::stderr(), "{blocked} {}.\n{}", one_line(cause), one_line(next_step));
}

/// Honours `NO_COLOR` and `CLICOLOR_FORCE`, and otherwise colours only a terminal.
fn palette(stream: &impl RawStream) -> Palette {
    if AutoStream::choice(stream) == ColorChoice::Never { Palette::Plain } else { Palette::Coloured }
}
