//! `crosscheck init --github`

use std::path::Path;

use clap::Args;
use crosscheck::{Palette, Result, Workflows};

use super::{Answer, Console};

#[derive(Args)]
pub(super) struct GitHubFlags {
    /// Write the workflows that check each pull request, instead of a plan
    #[arg(long, conflicts_with = "demo")]
    pub(super) github: bool,
    /// The Action that they use [default: this release's]
    #[arg(long, value_name = "OWNER/NAME@REF", requires = "github")]
    action: Option<String>,
}

pub(super) fn run(flags: &GitHubFlags, target: Option<&Path>, console: &Console) -> Result<Answer> {
    let workflows = crosscheck::write_workflows(target.unwrap_or(Path::new(".")), flags.action.as_deref())?;
    Ok(Answer::done(console.either(&workflows, |palette| describe(&workflows, palette))))
}

fn describe(Workflows { files, status, action, .. }: &Workflows, palette: Palette) -> String {
    let mut text: String = files.iter().map(|file| palette.fact("Wrote", &file.to_string_lossy())).collect();
    if action.is_none() {
        text += &palette.fact("First", "This build does not know where it is published, so put that for OWNER in them");
    }
    text += &palette.fact("Next", "Merge them into the default branch, from which alone the checks run");
    text += &palette.fact("Then", &format!("Require the status `{status}` in that branch's protection"));
    text + &palette.fact("Approve", "Name in crosscheck.toml who may waive by a review: approvers = [\"LOGIN\"]")
}
