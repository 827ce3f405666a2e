//! `doctor`: what a run would use, and each gap with its remedy. It runs no check and makes no key.

use std::path::Path;

use serde::Serialize;

use super::subject::{LocatedSubject, Subject};
use crate::checks::find_browser;
use crate::contract::SandboxRecord;
use crate::plan::Handoff;
use crate::plan::{Method, PLAN_FILE, Plan, Service};
use crate::sandbox::{Grants, PrivatePaths, Sandbox, SandboxChoice, Scratch, Startup, Unavailable};
use crate::snapshot::Location;
use crate::support::error::{Error, Result};
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::paths;
use crate::support::text::some_of;
use crate::syntax::shell;
use crate::workspace::find_server;

/// One thing that a run would use.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// `base`, `plan`, `key`, `sandbox` or `tool`.
    pub topic: &'static str,
    /// What was found.
    pub found: String,
    /// What to do, if this stands in a run's way.
    pub remedy: Option<String>,
}

impl Diagnosis {
    fn sound(topic: &'static str, found: impl Into<String>) -> Self {
        Self { topic, found: found.into(), remedy: None }
    }

    fn gap(topic: &'static str, found: impl Into<String>, remedy: &str) -> Self {
        Self { topic, found: found.into(), remedy: Some(remedy.into()) }
    }

    fn refused(topic: &'static str, error: &Error) -> Self {
        Self::gap(topic, error.cause(), error.next_step())
    }
}

/// Looks at the base, plan, key, sandbox and tools that an evaluation of the subject would use.
pub fn doctor(subject: &Subject, choice: SandboxChoice, key_file: Option<&Path>, host: &dyn Host) -> Vec<Diagnosis> {
    let mut report = Vec::new();
    let location = subject.find(host);
    report.push(location.as_ref().map_or_else(|error| Diagnosis::refused("base", error), base));
    let place = location
        .as_ref()
        .map_or_else(|_| paths::resolve(&subject.target).unwrap_or_default(), |location| location.path.clone());
    let plan = match location.ok().map(|location| subject.with_plan(location)) {
        Some(Ok(LocatedSubject { location, plan })) => {
            report.push(criteria(subject, &location, &plan));
            plan
        }
        unread => {
            report.extend(unread.and_then(Result::err).map(|error| Diagnosis::refused("plan", &error)));
            Plan::default()
        }
    };
    report.push(key(key_file, &plan).unwrap_or_else(|error| Diagnosis::refused("key", &error)));
    report.push(
        sandbox(choice, &plan, &place, key_file, host).unwrap_or_else(|error| Diagnosis::refused("sandbox", &error)),
    );
    report.extend(tools(&plan, &place));
    report
}

fn base(location: &Location) -> Diagnosis {
    let base = location.repository.as_ref().map(|repository| &repository.base);
    let found =
        base.map(|base| format!("{} at {:.12}; the merge base is {:.12}", base.name, base.tip, base.fork_point));
    Diagnosis::sound("base", found.unwrap_or_else(|| "none, since the target is not the top of a git work tree".into()))
}

fn criteria(subject: &Subject, location: &Location, plan: &Plan) -> Diagnosis {
    let on_the_base = location.repository.as_ref().map(|repository| match (&repository.base.name, &plan.inferred) {
        (base, Some(_)) => format!("inferred from {base}"),
        (base, None) => format!("{base}:{PLAN_FILE}"),
    });
    let source = subject.plan.as_ref().map(|file| file.display().to_string()).or(on_the_base).unwrap_or_default();
    match Handoff::default().all_criteria(&plan.criteria) {
        Ok(criteria) => Diagnosis::sound(
            "plan",
            format!("{source}, with {}", some_of(criteria.iter().map(|criterion| &criterion.id))),
        ),
        Err(error) => Diagnosis::refused("plan", &error),
    }
}

fn key(file: Option<&Path>, plan: &Plan) -> Result<Diagnosis> {
    let key = SigningKey::find(file)?;
    let found = key.as_ref().map_or_else(
        || "none yet; the first run makes one".to_owned(),
        |key| {
            format!(
                "{}, from {}",
                key.public(),
                key.file().map_or("CROSSCHECK_SIGNING_KEY".into(), Path::to_string_lossy)
            )
        },
    );
    if plan.verifiers.is_empty() || key.is_some_and(|key| plan.verifiers.contains(&key.public())) {
        return Ok(Diagnosis::sound("key", found));
    }
    Ok(Diagnosis::gap(
        "key",
        found,
        "Sign with one of the plan's `verifiers`, or add the output of `crosscheck key` to them",
    ))
}

fn sandbox(
    choice: SandboxChoice,
    plan: &Plan,
    target: &Path,
    key_file: Option<&Path>,
    host: &dyn Host,
) -> Result<Diagnosis> {
    let private = PrivatePaths::new(target, target, key_file);
    let grants = Grants { read: &plan.sandbox.read, variables: plan.sandbox.env.entries(), renamed: Vec::new() };
    let record = match Sandbox::start(choice, &grants, &private, &Scratch::claim(target, "")?, host)? {
        Startup::Started(sandbox) => sandbox.record(),
        Startup::Unavailable(Unavailable(reasons)) => {
            return Ok(Diagnosis::gap("sandbox", reasons, "Install bubblewrap, and allow it user namespaces"));
        }
    };
    let limit = match record {
        SandboxRecord::Landlock { .. } => "; checks that use loopback need bubblewrap, with user namespaces",
        SandboxRecord::Bubblewrap | SandboxRecord::Seatbelt | SandboxRecord::None => "",
    };
    Ok(Diagnosis::sound("sandbox", format!("{record}{limit}")))
}

fn tools(plan: &Plan, target: &Path) -> Vec<Diagnosis> {
    let setups = plan.criteria.iter().filter_map(|criterion| plan.sandbox.setup_for(criterion));
    let setups = setups.map(|setup| (setup.command, false));
    let checks = plan
        .criteria
        .iter()
        .filter_map(|criterion| Some((criterion.command()?, plan.sandbox.setup_for(criterion).is_some())));
    let mut seen = Vec::new();
    let has_a_page = plan.criteria.iter().any(|criterion| matches!(criterion.method(), Some(Method::Page(_))));
    let mut report = Vec::from_iter(has_a_page.then(|| match find_browser(target) {
        Some(path) => Diagnosis::sound("tool", format!("the browser is {}", path.display())),
        None => Diagnosis::gap("tool", "chromium is not on PATH", "Install it"),
    }));
    report.extend(plan.services.iter().filter_map(|service| server(service, target)));
    for (command, follows_setup) in setups.chain(checks) {
        for program in programs(command) {
            if !seen.contains(&program) {
                report.push(tool(&program, command, follows_setup, target));
                seen.push(program);
            }
        }
    }
    report
}

fn tool(program: &str, command: &str, follows_setup: bool, target: &Path) -> Diagnosis {
    let from_setup = || Diagnosis::sound("tool", format!("{program} is left to the plan's setup to provide"));
    let uses_a_virtual_environment = command.contains("/bin/activate");
    match paths::find_program(program, target) {
        _ if uses_a_virtual_environment && ["python", "pip"].contains(&program) => from_setup(),
        Some(path) => Diagnosis::sound("tool", format!("{program} is {}", path.display())),
        None if follows_setup || installs(command, program) => from_setup(),
        None => Diagnosis::gap(
            "tool",
            format!("{program} is not on PATH"),
            "Install it outside the target, or in the plan's `sandbox.setup`",
        ),
    }
}

fn server(service: &Service, target: &Path) -> Option<Diagnosis> {
    Some(match find_server(service.kind?, target) {
        Ok(path) => Diagnosis::sound("tool", format!("the service {} is {}", service.id, path.display())),
        Err(package) => {
            let found = format!("the server for the service {} is not installed", service.id);
            Diagnosis::gap("tool", found, &format!("Install the package {package}"))
        }
    })
}

/// Whether a setup fetches a package manager before it calls it.
fn installs(setup: &str, program: &str) -> bool {
    let names_it =
        |word: &String| word.split(['@', '[']).next() == Some(program) || word.starts_with(&format!("@{program}"));
    let commands = shell::commands(setup);
    commands.iter().any(|command| command.words.iter().skip_while(|word| *word != "install").any(names_it))
}

/// The programs that a command looks for on `PATH`.
fn programs(command: &str) -> impl Iterator<Item = String> {
    let names = shell::commands(command)
        .into_iter()
        .filter(|simple| !simple.is_built_in())
        .map(|simple| simple.words[0].clone());
    names.filter(|name| {
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "._+-".contains(c))
    })
}
