//! `page` criteria: Chromium looks at a page from inside the sandbox, and is driven from outside it.

mod devtools;
mod faults;
mod visit;

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::check::{Check, CheckResult, Context};
use crate::contract::{ArtifactKind, Criterion, Finding, Owner, Rule, SandboxRecord};
use crate::plan::{PagePlan, PlannedCriterion};
use crate::sandbox::Companion;
use crate::support::error::{IoContext, Result};
use crate::support::text::{one_line, shell_word, shorten, some_of};
use crate::support::{parallel, paths};
use crate::workspace::{Abort, Attempt, EvidenceFile, Task};
use visit::Visit;

const BROWSERS: [&str; 4] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const FLAGS: &str = "--headless --remote-debugging-pipe --user-data-dir=\"$TMPDIR/browser\" --no-first-run --disable-gpu \
    --hide-scrollbars --disable-dev-shm-usage --disable-background-networking --disable-component-update --disable-sync \
    --disable-extensions --disable-quic --disable-crash-reporter --allow-file-access-from-files --no-startup-window";

pub(crate) fn find_browser(target: &Path) -> Option<PathBuf> {
    BROWSERS.iter().find_map(|name| paths::find_program(name, target))
}

pub(super) struct Page<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) plan: &'a PagePlan,
}

impl Check for Page<'_> {
    fn criterion(&self) -> Criterion {
        self.criterion.stated()
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let (criterion, plan, workspace) = (self.criterion, self.plan, context.workspace());
        let Some(browser) = find_browser(&context.work.location.path) else {
            return Ok(CheckResult::found(inconclusive(
                "Chromium is not installed.",
                Owner::Verifier,
                "Put `chromium` on PATH.",
            )));
        };
        let file = workspace.start_folder(criterion)?.join(&*plan.url);
        let url = plan.address().or_else(|| Url::from_file_path(file).ok()).expect("the copy's path is absolute");
        if let Some(abort) = abort(criterion, plan, &url, workspace.sandbox()) {
            return Ok(CheckResult::found(abort));
        }

        // Chromium's own sandbox cannot start as root, or inside ours.
        let does_without = workspace.sandbox() != Some(SandboxRecord::None) || rustix::process::geteuid().is_root();
        let command = format!(
            "{} {FLAGS}{}",
            shell_word(&browser.to_string_lossy()),
            if does_without { " --no-sandbox" } else { "" }
        );
        let (ours, theirs) = UnixStream::pair().cannot("talk to", &browser)?;
        let kind = Some(criterion.evidence_kind())
            .filter(|kind| *kind != ArtifactKind::Screenshot)
            .unwrap_or(ArtifactKind::Log);
        let companion = Some(Companion { command: &command, channel: &theirs });
        let task = Task { companion, ..Task::new(criterion, criterion.command().unwrap_or_default(), kind) };

        let viewports = criterion.stated().viewports;
        let drive = || visit::all(ours, &url, plan, &viewports);
        let (visits, attempt) = parallel::both(drive, || {
            let attempt = workspace.run(&task, &context.tree(criterion));
            let _ = theirs.shutdown(Shutdown::Both);
            attempt
        });
        let attempt = attempt?.stopped_if_inconclusive();
        let result = match (&attempt, visits) {
            (Attempt::Finished(_), Ok(visits)) => judge(criterion, &visits, context)?,
            (Attempt::Finished(run), Err(error)) => {
                CheckResult::found(unvisited(run.status, &run.sentence, &error).shown_by(&run.log))
            }
            (Attempt::Stopped(Abort { finding, .. }), Err(error))
                if error.kind() == io::ErrorKind::ConnectionRefused && finding.owner == Owner::Producer =>
            {
                let finding = finding.clone().saying(format!("Nothing answered at {url}. {}", finding.line()));
                CheckResult::found(finding.with_action(Owner::Producer, "Check that the server listens there."))
            }
            (Attempt::Stopped(abort), _) => CheckResult::found(abort.finding.clone()),
        };
        Ok(CheckResult { captures: [attempt.captures(), result.captures].concat(), ..result })
    }
}

fn inconclusive(observation: impl Into<String>, owner: Owner, action: &str) -> Finding {
    Finding::whole(Rule::Inconclusive, observation).with_action(owner, action)
}

/// Why the browser saw no page, although the command came to its end.
fn unvisited(status: i32, sentence: &str, error: &io::Error) -> Finding {
    if status != 0 {
        let finding = Finding::whole(Rule::CheckFailed, format!("The server ended. {sentence}"));
        finding.with_action(Owner::Producer, "Repair the work so that it is served.")
    } else if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) {
        inconclusive("The page did not finish loading.", Owner::Producer, "Find what hangs.")
    } else {
        inconclusive(
            format!("The browser failed: {}.", one_line(&error.to_string())),
            Owner::Verifier,
            "Read its output, then evaluate again.",
        )
    }
}

/// Why the page that the browser would see could not be the work's.
fn abort(criterion: &PlannedCriterion, plan: &PagePlan, url: &Url, sandbox: Option<SandboxRecord>) -> Option<Finding> {
    let is_taken = || {
        let places = url.socket_addrs(|| None).unwrap_or_default().into_iter().filter(|place| place.ip().is_loopback());
        places.into_iter().any(|place| TcpStream::connect_timeout(&place, Duration::from_secs(1)).is_ok())
    };
    let (observation, action) = match (plan.serve.as_ref().and(sandbox)?, criterion.network()) {
        (SandboxRecord::Bubblewrap, false) => return None,
        (SandboxRecord::Landlock { .. }, false) => (
            "A served page needs loopback, which is unavailable under Landlock.",
            "Install bubblewrap and allow it user namespaces, or give the criterion `network = true`.",
        ),
        _ if is_taken() => ("Something else already answers at the page's address.", "Stop it, or use another port."),
        _ => return None,
    };
    Some(inconclusive(observation, Owner::Verifier, action))
}

fn judge(criterion: &PlannedCriterion, visits: &[Visit], context: &Context<'_>) -> Result<CheckResult> {
    let lines = |of: fn(&Visit) -> Vec<String>| -> Vec<String> {
        let at =
            |visit: &Visit| of(visit).iter().map(|line| format!("at {}, {line}", visit.viewport)).collect::<Vec<_>>();
        visits.iter().flat_map(at).map(|line| one_line(&shorten(&line, 300)).into_owned()).collect()
    };
    let (defects, gaps) = (lines(|visit| visit.faults.defects.clone()), lines(|visit| visit.faults.gaps.clone()));
    // Without something that it needs, a sound page can look broken too.
    let mut result = match (gaps.first(), defects.first()) {
        (Some(gap), _) => CheckResult::found(inconclusive(
            format!("page-unreachable: {gap}."),
            Owner::Verifier,
            "Serve it with the page, or give the criterion `network = true`.",
        )),
        (_, Some(defect)) => CheckResult::found(
            Finding::whole(Rule::CheckFailed, format!("page-broken: {defect}."))
                .with_action(Owner::Producer, "Repair the page."),
        ),
        _ => CheckResult::passed(format!(
            "It loads cleanly and fits at {}.",
            some_of(visits.iter().map(|visit| &visit.viewport))
        )),
    };
    for Visit { viewport, screenshot, .. } in visits {
        let capture = context.staging.write(
            &format!("{:.80}-{viewport}.png", criterion.id),
            ArtifactKind::Screenshot,
            screenshot,
        )?;
        result.captures.push(EvidenceFile { viewport: Some(viewport.clone()), ..capture });
    }
    let all = [gaps, defects].concat();
    if all.is_empty() {
        return Ok(result);
    }
    Ok(result.shown_by(context.write_log(
        &format!("{:.80}-findings", criterion.id),
        ArtifactKind::Log,
        &(all.join("\n") + "\n"),
    )?))
}
