//! `crosscheck skill install`

use std::path::PathBuf;

use clap::Subcommand;
use crosscheck::{ErrorKind, Harness, Result, SkillInstall};

use super::console::refuse;
use super::{Answer, Console};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write the skill's five files where a coding agent finds them, and print their digests
    #[command(
        after_help = "Exit status: 0 installed, 1 the folder is missing or a destination exists, 2 anything else."
    )]
    Install {
        /// The project, or your home folder for all your projects
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
        /// Whom it is for [default: claude,codex, whose folders Cursor reads too]
        #[arg(long = "for", value_name = "HARNESS", value_enum, value_delimiter = ',')]
        harnesses: Vec<Harness>,
        /// Make DIR a local plugin marketplace instead
        #[arg(long, conflicts_with_all = ["harnesses", "hook", "cursor_rule"])]
        marketplace: bool,
        /// Also add the Stop hook to the settings of Claude Code and Codex, or update it there
        #[arg(long)]
        hook: bool,
        /// Also add the Cursor rule for state checks
        #[arg(long)]
        cursor_rule: bool,
    },
}

pub(super) fn run(command: Command, console: &Console) -> Result<Answer> {
    let Command::Install { folder, harnesses, marketplace, hook, cursor_rule } = command;
    let mut install = SkillInstall::at(folder);
    (install.as_marketplace, install.hook, install.cursor_rule) = (marketplace, hook, cursor_rule);
    if !harnesses.is_empty() {
        install.harnesses = harnesses.into_iter().collect();
    }
    let installed = match install.run() {
        Err(error) if error.kind() == ErrorKind::Target => {
            refuse(error.cause(), error.next_step());
            return Ok(Answer { text: String::new(), status: 1 });
        }
        installed => installed?,
    };
    Ok(Answer::done(console.either(&installed, |palette| {
        let digests = installed.sha256.iter().map(|(name, digest)| format!("{digest}  {name}\n"));
        let written = installed.written.iter().map(|place| palette.fact("Wrote", &place.to_string_lossy()));
        let kept = installed.kept.iter().map(|place| palette.fact("Kept", &place.to_string_lossy()));
        let trust = "Codex runs a new or changed hook only once you trust it: start Codex here, and open /hooks";
        let next = installed.codex_must_trust_the_hook.then(|| palette.fact("Next", trust));
        let heading = palette.fact("SHA-256", "of the skill's files, by which you can tell later if they were edited:");
        written.chain(kept).chain([heading]).chain(digests).chain(next).collect()
    })))
}
