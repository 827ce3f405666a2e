//! What a run needs from the program around it.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::error::{ErrorKind, Result};

/// How soon an interruption is noticed during a wait.
pub(crate) const TICK: Duration = Duration::from_millis(50);

/// The clock, a listener for progress and a way to stop. Every method has a default.
pub trait Host: Sync {
    /// The current time.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Called when a step that can take long begins, such as `running lint`.
    fn step(&self, _description: &str) {}

    /// Polled during long work. Once it is true, the call ends its processes, removes its copies
    /// and returns [`ErrorKind::Interrupted`].
    fn interrupted(&self) -> bool {
        false
    }
}

/// The system's clock, no progress and no interruption.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unattended;

impl Host for Unattended {}

impl dyn Host + '_ {
    /// Sleeps, unless interrupted.
    pub(crate) fn pause(&self, length: Duration) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = length.checked_sub(began.elapsed()) {
            self.keep_going()?;
            thread::sleep(left.min(TICK));
        }
        Ok(())
    }

    pub(crate) fn keep_going(&self) -> Result<()> {
        if self.interrupted() {
            return Err(ErrorKind::Interrupted.because("the run was interrupted", "Start it again"));
        }
        Ok(())
    }
}
