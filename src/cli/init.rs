//! `crosscheck init`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use crosscheck::text::{one_line, shell_word};
use crosscheck::{FirstPlan, Init, Palette, Result, SandboxChoice, Trial, TrialOutcome};

use super::{Answer, Console};

#[derive(Args)]
#[command(group(ArgGroup::new("demo").multiple(true)))]
pub(super) struct Arguments {
    /// The project's folder [default: .]
    #[arg(long, value_name = "DIR")]
    target: Option<PathBuf>,
    /// The branch that work will be merged into, on which the plan is tried [default: origin's default branch]
    #[arg(long, value_name = "REF", conflicts_with = "demo")]
    base: Option<String>,
    /// Write the plan without trying it
    #[arg(long, conflicts_with = "demo")]
    no_run: bool,
    /// What confines the commands while the plan is tried [default: auto]
    #[arg(long, value_enum, hide_possible_values = true, conflicts_with = "demo")]
    sandbox: Option<SandboxChoice>,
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
    Arguments { target, base, no_run, sandbox, database, framework, force, workflows, .. }: &Arguments,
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
    let mut init = Init::at(target.clone().unwrap_or_else(|| ".".into()));
    (init.base, init.no_run, init.sandbox) = (base.clone(), *no_run, sandbox.unwrap_or_default());
    let plan = init.write(console)?;
    let top = plan.file.parent().filter(|top| *top != Path::new("."));
    let target = top.map(|folder| format!(" --target {}", shell_word(&folder.to_string_lossy())));
    Ok(Answer::done(console.either(&plan, |palette| describe(&plan, &target.unwrap_or_default(), palette))))
}

fn describe(plan: &FirstPlan, target: &str, palette: Palette) -> String {
    let file = plan.file.strip_prefix(".").unwrap_or(&plan.file).to_string_lossy();
    let mut text = quoted(plan.text.lines()) + "\n";
    if plan.ecosystems.is_empty() {
        text += &palette
            .fact("Wrote", &format!("{file}, all in comments, since it found no project with tests that it knows"));
        text += &palette.fact("Next", "Put your own commands in it");
    } else {
        text += &palette.fact("Wrote", &format!("{file}, for {}", plan.ecosystems.join(" and ")));
    }
    match &plan.tried_on {
        Some(base) => text += &palette.fact("Tried", &format!("on {base}, in the sandbox")),
        None if plan.ecosystems.is_empty() => {}
        None => {
            text += &palette
                .fact("Untried", "A plan is tried only on a base that holds the project, and not with --no-run");
        }
    }
    text.extend(plan.trials.iter().map(|trial| describe_trial(trial, palette)));
    if plan.trials.iter().any(|trial| trial.outcome == TrialOutcome::Dropped) {
        text += &palette.fact("Later", "Once a dropped check passes on the base, add its command as a `run` criterion");
    }
    let is_broken = plan.trials.iter().any(|trial| trial.outcome == TrialOutcome::NeedsWork);
    let base = if plan.is_repository && !plan.has_base { " --base HEAD" } else { "" };
    text += &palette
        .fact("Try it", &format!("crosscheck evaluate{target} --producer me --plan {}{base}", shell_word(&file)));
    if is_broken {
        text += &palette.fact("Then", "Commit it only once that passes. As it is, it would stop every change");
    } else if plan.is_repository {
        text += &palette.fact(
            "Then",
            "Commit it, and push or merge it to the base branch. From then on: crosscheck evaluate --producer ID",
        );
    }
    text
}

fn describe_trial(trial: &Trial, palette: Palette) -> String {
    const LINES_OF_A_DROPPED_CHECK: usize = 4;
    let found = format!("{}: {}", trial.id, trial.observation);
    let output = trial.output.iter().map(String::as_str);
    let mut text = match trial.outcome {
        TrialOutcome::Works => palette.fact("Works", &found),
        TrialOutcome::Dropped => {
            let earlier = trial.output.len().saturating_sub(LINES_OF_A_DROPPED_CHECK);
            palette.fact("Dropped", &found) + &quoted(output.skip(earlier))
        }
        _ => palette.fact("Broken", &found) + &quoted(output),
    };
    text.extend(trial.next_step.iter().map(|step| palette.fact("Next", step)));
    if !trial.known_failures.is_empty() {
        text +=
            &palette.fact("Read", "the plan's `known_failures`. Those tests fail on the base, and will stop no change");
    }
    text
}

/// Lines of a file or of a command's output, set off from Crosscheck's own words.
pub(super) fn quoted<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.fold(String::new(), |text, line| text + format!("  │ {}", one_line(line)).trim_end() + "\n")
}

fn describe_demo(folder: &Path, files: &str, palette: Palette) -> String {
    let [project, database] =
        [".", "demo.db"].map(|name| shell_word(&folder.join(name).to_string_lossy()).into_owned());
    let command = |workflow| format!("crosscheck check --workflow-id {workflow} --project {project} --db {database}");
    palette.fact("Wrote", files)
        + &palette.fact("Passes", &command("wf_complete"))
        + &palette.fact("Fails", &command("wf_missing"))
}
