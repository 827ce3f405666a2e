//! `run` criteria: a command whose exit status decides.

use super::check::{Check, CheckResult, Context};
use crate::contract::{Criterion, Digest, Finding, Owner, Rule};
use crate::ecosystem::{self, Files, Purpose};
use crate::plan::PlannedCriterion;
use crate::support::error::Result;
use crate::workspace::{Attempt, Task, Tree, TreeKind};

pub(super) struct Command<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) command: &'a str,
}

impl Check for Command<'_> {
    fn criterion(&self) -> Criterion {
        self.criterion.stated()
    }

    fn inputs(&self, context: &Context<'_>) -> Result<Option<Digest>> {
        let tree = context.tree(self.criterion);
        let with_old_settings = self.with_the_bases_settings(&tree, context).map(|(tree, _)| tree.digest());
        Ok(context.workspace().inputs(self.criterion, &tree, &(self.criterion, with_old_settings)))
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let (workspace, tree) = (context.workspace(), context.tree(self.criterion));
        let task = Task::new(self.criterion, self.command, self.criterion.evidence_kind());
        workspace.build_the_base(&task)?;
        let attempt = workspace.run(&task, &tree)?.stopped_if_inconclusive();
        let mut result = CheckResult { captures: attempt.captures(), ..CheckResult::default() };
        match attempt {
            Attempt::Stopped(abort) => result.findings.findings.push(abort.finding),
            Attempt::Finished(run) if run.status != 0 => {
                let finding = Finding::whole(Rule::CheckFailed, run.sentence).shown_by(&run.log);
                result
                    .findings
                    .findings
                    .push(finding.with_action(Owner::Producer, "Repair the work so that this command succeeds."));
            }
            Attempt::Finished(run) => {
                result.findings.summary = run.sentence;
                self.try_the_bases_settings(&task, &tree, context, &mut result)?;
            }
        }
        Ok(result)
    }
}

impl Command<'_> {
    fn try_the_bases_settings(
        &self,
        task: &Task<'_>,
        tree: &Tree,
        context: &Context<'_>,
        result: &mut CheckResult,
    ) -> Result<()> {
        let Some((strict, files)) = self.with_the_bases_settings(tree, context) else { return Ok(()) };
        let attempt = context.workspace().run(&task.on(TreeKind::Mixed, "old-settings"), &strict)?;
        result.captures.extend(attempt.captures());
        let log = match &attempt {
            Attempt::Finished(run) if run.status == 0 => return Ok(()),
            Attempt::Finished(run) => Some(run.log.key()),
            Attempt::Stopped(abort) => abort.finding.evidence.clone(),
        };
        let finding = |path: &String| Finding {
            evidence: log.clone(),
            ..Finding::about(Rule::LoosenedSettings, path).at(path, None)
        };
        result.findings.findings.extend(files.iter().map(finding));
        Ok(())
    }

    /// The work with the base's settings for linters and type checkers, and the files in which those differ.
    fn with_the_bases_settings(&self, tree: &Tree, context: &Context<'_>) -> Option<(Tree, Vec<String>)> {
        let base = context.workspace().base_tree(self.criterion)?;
        let (mut whole, mut edited) = (Vec::new(), Vec::new());
        for path in tree.differing(&base) {
            let mut settings = ecosystem::settings_in(&path, Purpose::Lint).peekable();
            // A new package brings its own settings, and the base has none for it.
            let folder = path.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
            match settings.peek() {
                None => {}
                Some(_) if !base.paths().any(|other| other.starts_with(&folder)) => {}
                Some(first) if first.fill_the_file() => whole.push(path.clone()),
                Some(_) => {
                    let restored = tree.text(&path).and_then(|own| {
                        ecosystem::restore(settings, &path, &own, &base.text(&path).unwrap_or_default(), self.command)
                    });
                    edited.extend(restored.map(|text| (path.clone(), text)));
                }
            }
        }
        let files: Vec<String> = whole.iter().chain(edited.iter().map(|(path, _)| path)).cloned().collect();
        let strict = || tree.with_files_of(&base, &|path| whole.iter().any(|file| **file == *path)).with_bytes(edited);
        (!files.is_empty()).then(|| (strict(), files))
    }
}
