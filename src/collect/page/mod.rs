//! `page` criteria: Chromium looks at a page from inside the sandbox, and is driven from outside it.

mod devtools;
mod faults;
mod visit;

use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use url::Url;

use super::workbench::{Keep, Task};
use super::{Evidence, Finding, Owner, Tree, Workbench};
use crate::contract::{ArtifactKind, SandboxRecord};
use crate::plan::{PagePlan, PlannedCriterion};
use crate::sandbox::Companion;
use crate::support::error::{IoContext, Result};
use crate::support::paths;
use crate::support::text::{one_line, shell_word, shorten, some_of};
use visit::Visit;

const BROWSERS: [&str; 4] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const FLAGS: &str = "--headless --remote-debugging-pipe --user-data-dir=\"$TMPDIR/browser\" --no-first-run --disable-gpu \
    --hide-scrollbars --disable-dev-shm-usage --disable-background-networking --disable-component-update --disable-sync \
    --disable-extensions --disable-quic --disable-crash-reporter --allow-file-access-from-files --no-startup-window";

pub(crate) fn find_browser(target: &Path) -> Option<PathBuf> {
    BROWSERS.iter().find_map(|name| paths::find_program(name, target))
}

pub(crate) fn check(
    (criterion, plan): (&PlannedCriterion, &PagePlan),
    browser: Option<PathBuf>,
    tree: &Tree,
    bench: &mut Workbench<'_>,
    evidence: &mut Evidence<'_>,
) -> Result<Finding> {
    let Some(browser) = browser else {
        return Ok(Finding::blocked("Chromium is not installed.", Owner::Verifier, "Put `chromium` on PATH."));
    };
    let url = plan.address().or_else(|| Url::from_file_path(bench.scratch.work().join(&*plan.url)).ok());
    let url = url.expect("the scratch's path is absolute");
    if let Some(obstacle) = obstacle(criterion, plan, &url, bench.sandbox()) {
        return Ok(obstacle);
    }
    // Chromium's own sandbox cannot start as root, or inside ours.
    let does_without = bench.sandbox() != Some(SandboxRecord::None) || rustix::process::geteuid().is_root();
    let command = format!(
        "{} {FLAGS}{}",
        shell_word(&browser.to_string_lossy()),
        if does_without { " --no-sandbox" } else { "" }
    );
    let (ours, theirs) = UnixStream::pair().cannot("talk to", &browser)?;
    let mut task = Task::of(criterion, criterion.command().unwrap_or_default(), Keep::Never);
    task.job.companion = Some(Companion { command: &command, channel: &theirs });
    if task.kind == ArtifactKind::Screenshot {
        task.kind = ArtifactKind::Log;
    }

    let viewports = criterion.stated().viewports;
    let (ran, visits) = thread::scope(|scope| {
        let driver = scope.spawn(|| visit::all(ours, &url, plan, &viewports));
        let ran = bench.run(&task, tree, evidence);
        let _ = theirs.shutdown(Shutdown::Both);
        (ran, driver.join().expect("the driver does not panic"))
    });
    Ok(match (ran?, visits) {
        (Err(obstacle), Err(error))
            if error.kind() == io::ErrorKind::ConnectionRefused && matches!(obstacle.owner, Owner::Producer) =>
        {
            Finding {
                observation: format!("Nothing answered at {url}. {}", obstacle.observation),
                action: "Check that the server listens there.".into(),
                ..obstacle
            }
        }
        (Err(obstacle), _) => obstacle,
        (Ok(run), Ok(visits)) => judge(criterion, &visits, evidence)?.citing_first(vec![run.log.id]),
        (Ok(run), Err(_)) if run.status != 0 => {
            Finding::failed(format!("The server ended. {}", run.sentence), "Repair the work so that it is served.")
                .shown_by(run.log.id)
        }
        (Ok(run), Err(error)) if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) => {
            Finding::blocked("The page did not finish loading.", Owner::Producer, "Find what hangs.")
                .shown_by(run.log.id)
        }
        (Ok(run), Err(error)) => {
            let observation = format!("The browser failed: {}.", one_line(&error.to_string()));
            Finding::blocked(observation, Owner::Verifier, "Read its output, then evaluate again.").shown_by(run.log.id)
        }
    })
}

/// Why the page that the browser would see could not be the work's.
fn obstacle(
    criterion: &PlannedCriterion,
    plan: &PagePlan,
    url: &Url,
    sandbox: Option<SandboxRecord>,
) -> Option<Finding> {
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
    Some(Finding::blocked(observation, Owner::Verifier, action))
}

fn judge(criterion: &PlannedCriterion, visits: &[Visit], evidence: &mut Evidence<'_>) -> Result<Finding> {
    let lines = |of: fn(&Visit) -> Vec<String>| -> Vec<String> {
        let at =
            |visit: &Visit| of(visit).iter().map(|line| format!("at {}, {line}", visit.viewport)).collect::<Vec<_>>();
        visits.iter().flat_map(at).map(|line| one_line(&shorten(&line, 300)).into_owned()).collect()
    };
    let (defects, gaps) = (lines(|visit| visit.faults.defects.clone()), lines(|visit| visit.faults.gaps.clone()));
    // Without something that it needs, a sound page can look broken too.
    let mut finding = match (gaps.first(), defects.first()) {
        (Some(gap), _) => Finding::blocked(
            format!("page-unreachable: {gap}."),
            Owner::Verifier,
            "Serve it with the page, or give the criterion `network = true`.",
        ),
        (_, Some(defect)) => Finding::failed(format!("page-broken: {defect}."), "Repair the page."),
        _ => Finding::passed(format!(
            "It loads cleanly and fits at {}.",
            some_of(visits.iter().map(|visit| &visit.viewport))
        )),
    };
    for Visit { viewport, screenshot, .. } in visits {
        finding =
            finding.shown_by(evidence.screenshot(&format!("{:.80}-{viewport}", criterion.id), screenshot, viewport)?);
    }
    let all = [gaps, defects].concat();
    if all.is_empty() {
        return Ok(finding);
    }
    Ok(finding.shown_by(evidence.write(
        &format!("{}-findings", criterion.id),
        ArtifactKind::Log,
        &(all.join("\n") + "\n"),
    )?))
}
