//! `crosscheck init`

use std::path::PathBuf;

use clap::Args;
use crosscheck::text::shell_word;
use crosscheck::{FirstPlan, Palette, Result};

use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// The project's folder [default: .]
    #[arg(long, value_name = "DIR")]
    target: Option<PathBuf>,
}

pub(super) fn run(Arguments { target }: &Arguments, console: &Console) -> Result<Answer> {
    let plan = crosscheck::init(&target.clone().unwrap_or_else(|| ".".into()))?;
    let target = target.as_ref().map(|folder| format!(" --target {}", shell_word(&folder.to_string_lossy())));
    Ok(Answer::done(console.either(&plan, |palette| describe(&plan, &target.unwrap_or_default(), palette))))
}

fn describe(plan: &FirstPlan, target: &str, palette: Palette) -> String {
    let file = plan.file.strip_prefix(".").unwrap_or(&plan.file).to_string_lossy();
    let mut text =
        plan.text.lines().fold(String::new(), |text, line| {
            text + format!("  │ {}", crosscheck::text::one_line(line)).trim_end() + "\n"
        }) + "\n";
    if plan.ecosystems.is_empty() {
        text += &palette
            .fact("Wrote", &format!("{file}, all in comments, since this is no Cargo, Go, Python or Node project"));
        text += &palette.fact("Next", "Put your own commands in it");
    } else {
        text += &palette.fact("Wrote", &format!("{file}, for {}", plan.ecosystems.join(" and ")));
    }
    let base = if plan.is_repository && !plan.has_base { " --base HEAD" } else { "" };
    text += &palette
        .fact("Try it", &format!("crosscheck evaluate{target} --producer me --plan {}{base}", shell_word(&file)));
    if plan.is_repository {
        text += &palette.fact("Then", "Commit it to the base branch. From there on: crosscheck evaluate --producer ID");
    }
    text
}
