//! What the hook remembers of one agent's session: where it started, and how often it has been held back.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::evaluation::Evaluation;
use super::hook::{Advice, StartingPoint, advise_since};
use crate::contract::Digest;
use crate::snapshot::Location;
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::{durable, paths};

const MOST_HOLDS: u32 = 3;
const LONGEST_SESSION: Duration = Duration::from_hours(14 * 24);

/// One session of a coding agent in one work tree.
#[derive(Debug)]
pub struct AgentSession<'a> {
    evaluation: &'a Evaluation,
    /// Its files differ only in their endings.
    stem: PathBuf,
}

/// What a harness says of an attempt to stop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    /// The agent is already carrying on because of a hook.
    pub is_held_back: bool,
    /// How often that has happened in a row, where the harness counts.
    pub loop_count: u32,
}

impl<'a> AgentSession<'a> {
    /// The session that has this id in its harness.
    pub fn named(id: &str, evaluation: &'a Evaluation) -> Result<Self> {
        let top = Location::top_around(&evaluation.subject.target)?;
        let name = format!("{:.32}", Digest::of(format!("{id}\n{}", top.display())));
        Ok(Self { evaluation, stem: paths::state_folder()?.join("hooks").join(name) })
    }

    /// Remembers the work tree, whose tests then judge the agent's work. A session that resumes keeps its first start.
    pub fn note_the_start(&self, host: &dyn Host) -> Result<()> {
        self.remove_old_sessions(host);
        if self.file("start").exists() {
            return Ok(());
        }
        let Some(start) = StartingPoint::read(&self.evaluation.subject, host)? else { return Ok(()) };
        let bytes = postcard::to_stdvec(&start).map_err(std::io::Error::other).cannot("write", self.file("start"))?;
        self.write("start", &bytes)
    }

    /// As [`advise`](crate::advise), but it holds the agent back at most three times in a row.
    pub fn advise(&self, turn: Turn, key: &SigningKey, host: &dyn Host) -> Result<Advice> {
        let start =
            fs::read(self.file("start")).ok().and_then(|bytes| postcard::from_bytes::<StartingPoint>(&bytes).ok());
        let advice = advise_since(start.as_ref(), self.evaluation, key, host);
        let Ok(Advice::CarryOn(problems)) = advice else {
            let _ = fs::remove_file(self.file("holds"));
            return advice;
        };

        // The hook counts the stops that it blocked, because some harnesses do not report them.
        let is_in_a_row = turn.is_held_back || turn.loop_count > 0;
        let counted = fs::read_to_string(self.file("holds")).ok().and_then(|text| text.parse::<u32>().ok());
        let counted = counted.filter(|holds| *holds <= MOST_HOLDS || is_in_a_row).unwrap_or(0);
        let holds = counted.max(turn.loop_count).min(MOST_HOLDS);
        let is_counted = self.write("holds", (holds + 1).to_string().as_bytes()).is_ok();
        if holds < MOST_HOLDS && (is_counted || !turn.is_held_back) {
            return Ok(Advice::CarryOn(problems));
        }
        // The person now knows, and may well have asked for other tests than those of the start.
        let _ = fs::remove_file(self.file("start"));
        Ok(Advice::StillWrong(problems))
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.stem.with_extension(ending)
    }

    fn write(&self, ending: &str, bytes: &[u8]) -> Result<()> {
        paths::create_private(durable::folder_of(&self.stem))?;
        durable::replace(&self.file(ending), bytes).cannot("write", self.file(ending))
    }

    fn remove_old_sessions(&self, host: &dyn Host) {
        for entry in fs::read_dir(durable::folder_of(&self.stem)).into_iter().flatten().flatten() {
            let modified = entry.metadata().and_then(|file| file.modified());
            if modified.is_ok_and(|time| time + LONGEST_SESSION < host.now()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
