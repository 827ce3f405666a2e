//! `crosscheck init`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use crosscheck::text::shell_word;
use crosscheck::{FirstPlan, Palette, Result};

use super::{Answer, Console};

#[derive(Args)]
#[command(group(ArgGroup::new("demo").multiple(true)))]
pub(super) struct Arguments {
    /// The project's folder [default: .]
    #[arg(long, value_name = "DIR")]
    target: Option<PathBuf>,
    /// Write a small project for state checks instead of a plan
    #[arg(long, value_parser = ["sqlite"], group = "demo")]
    database: Option<String>,
    /// The same, and with `next` an App Router route
    #[arg(long, value_parser = ["none", "next"], group = "demo")]
    framework: Option<String>,
    /// Replace that project's files
    #[arg(long, requires = "demo")]
    force: bool,
    #[arg(long, hide = true)]
    yes: bool,
    #[command(flatten)]
    workflows: super::init_github::GitHubFlags,
}

pub(super) fn run(
    Arguments { target, database, framework, force, workflows, .. }: &Arguments,
    console: &Console,
) -> Result<Answer> {
    if workflows.github {
        return super::init_github::run(workflows, target.as_deref(), console);
    }
    if database.is_some() || framework.is_some() {
        let folder = target.as_deref().unwrap_or(Path::new(""));
        let files = crosscheck::state::write_demo(folder, framework.as_deref() == Some("next"), *force)?;
        let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        return Ok(Answer::done(console.either(&names, |palette| describe_demo(folder, &names.join(", "), palette))));
    }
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

fn describe_demo(folder: &Path, files: &str, palette: Palette) -> String {
    let [project, database] =
        [".", "demo.db"].map(|name| shell_word(&folder.join(name).to_string_lossy()).into_owned());
    let command = |workflow| format!("crosscheck check --workflow-id {workflow} --project {project} --db {database}");
    palette.fact("Wrote", files)
        + &palette.fact("Passes", &command("wf_complete"))
        + &palette.fact("Fails", &command("wf_missing"))
}
