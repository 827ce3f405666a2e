//! Noticing a command that forks without end. A resource limit would not bind root.

use std::fs;
use std::time::Instant;

use crate::support::host::TICK;

/// Far above a parallel build, and far below the 32,768 ids that some machines have.
pub(crate) const MOST_PROCESSES: usize = 4096;

pub(super) struct ProcessCounter {
    supervisor: u32,
    /// The fewest tasks that the whole machine has had.
    calm: usize,
    taken: Instant,
}

impl ProcessCounter {
    pub(super) fn of(supervisor: u32) -> Self {
        Self { supervisor, calm: tasks_on_the_machine(), taken: Instant::now() }
    }

    /// The command's own processes are counted only once the machine's total has risen enough.
    pub(super) fn is_overrun(&mut self) -> bool {
        if self.taken.elapsed() < TICK {
            return false;
        }
        let tasks = tasks_on_the_machine();
        self.calm = self.calm.min(tasks);
        let is_overrun = tasks - self.calm > MOST_PROCESSES && self.descendants().nth(MOST_PROCESSES).is_some();
        self.taken = Instant::now();
        is_overrun
    }

    fn descendants(&self) -> impl Iterator<Item = String> {
        let mut found = vec![self.supervisor.to_string()];
        std::iter::from_fn(move || {
            let process = found.pop()?;
            for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
                let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                found.extend(children.split_whitespace().map(String::from));
            }
            Some(process)
        })
    }
}

/// Zero where there is no `/proc`.
fn tasks_on_the_machine() -> usize {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split_once('/').and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).unwrap_or(0)
}
