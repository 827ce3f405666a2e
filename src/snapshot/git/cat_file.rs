//! The `git cat-file` processes of one repository, which are kept between reads since each takes a while to start.

use std::io::{self, BufReader};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

pub(super) struct CatFile {
    process: Child,
    pub(super) requests: ChildStdin,
    pub(super) replies: BufReader<ChildStdout>,
    /// How many requests have replies that are not yet read to their end.
    pub(super) unanswered: usize,
}

#[derive(Default)]
pub(super) struct IdleCatFiles(Mutex<Vec<CatFile>>);

impl CatFile {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Self { process, requests, replies: BufReader::with_capacity(64 << 10, replies), unanswered: 0 })
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl IdleCatFiles {
    pub(super) fn take(&self) -> Option<CatFile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop()
    }

    /// A process that still owes replies is ended instead, since its next user would read those.
    pub(super) fn give_back(&self, cat_file: CatFile) {
        if cat_file.unanswered == 0 {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(cat_file);
        }
    }
}
