//! Each parser behind one function, for the fuzzer in `fuzz/` and for a seeded test. None may panic or hang.

use std::hash::Hasher;
use std::path::Path;
use std::sync::LazyLock;

use twox_hash::XxHash64;

use crate::contract::{Attestation, CheckedManifest, Diff, Digest, Finding, Findings};
use crate::ecosystem::{self, Files, Purpose};
use crate::plan::{Handoff, Plan};
use crate::state::{self, Originals, Quick, RunReceipt, StateCheck};
use crate::support::input::Source;
use crate::{PublicKey, Unattended, engine, packet, syntax};

/// The stored events, registry and database, of which a state check is given all but the fuzzer's own input.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored/state");

static SIGNER: LazyLock<PublicKey> =
    LazyLock::new(|| include_str!("../tests/fixtures/stored/public.pem").parse().expect("it is a key"));

/// Gives the bytes to the parser of this name.
///
/// # Panics
/// If there is no such parser, or it has a bug.
pub fn parse(parser: &str, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    let file = file.path();
    std::fs::write(file, bytes).expect("it can be written");
    let source = Source::decode("input", bytes.into());
    let text = String::from_utf8_lossy(bytes);
    match parser {
        "output" => drop(ecosystem::read_output(file)),
        "junit" => drop(ecosystem::read_junit(file)),
        "report" => drop(ecosystem::read_json_report(file)),
        "source" => drop(["a.py", "a.rs", "a.ts", "a.tsx", "a.js", "a.go"].map(|path| syntax::outline(path, &text))),
        "shell" => read_command(&text),
        "project" => read_project(&Project::of(&text)),
        "review" => drop(engine::waived_in(&text)),
        "capture" => {
            drop(Quick::new(file, format!("{STORED}/desk.db")).run(&mut RunReceipt::default(), &Unattended));
            run(&StateCheck { events: file.into(), is_a_capture: true, ..stored_check() });
        }
        "events" => {
            drop(state::read_events_of("w", bytes));
            run(&StateCheck { events: file.into(), ..stored_check() });
        }
        // A witness would be asked, and its address would be the fuzzer's.
        "registry" if names_a_witness(&text) => {}
        "registry" => run(&StateCheck { registry: file.into(), ..stored_check() }),
        "snapshot" => read_snapshot(file, bytes),
        "statement" => state::parse_statement(&text),
        "postgres" => {
            #[cfg(feature = "postgres")]
            state::parse_postgres_settings(&text);
        }
        "plan" => drop((source.and_then(|source| Plan::parse(&source)), Handoff::read(file))),
        "manifest" => drop(source.and_then(|source| CheckedManifest::parse(&source))),
        "envelope" => drop(source.and_then(|source| packet::envelope::verify(&source, Digest::default(), &[*SIGNER]))),
        "evidence" => drop(source.map(|source| read_evidence(&source))),
        "pipeline" => drop(Handoff::of_no_mistakes(file, &"0".repeat(40))),
        _ => panic!("there is no parser {parser}"),
    }
}

fn stored_check() -> StateCheck {
    let check = StateCheck::new("w", format!("{STORED}/events.ndjson"), format!("{STORED}/tools.json"));
    StateCheck { database: Some(format!("{STORED}/desk.db")), ..check }
}

fn run(check: &StateCheck) {
    if let Ok(certificate) = check.run(&Unattended) {
        serde_json::to_string(&certificate).expect("it serializes");
    }
}

/// Adds the right checksum to the bytes, so that a damaged snapshot gets as far as a forged one would.
fn read_snapshot(file: &Path, bytes: &[u8]) {
    let mut checksum = XxHash64::default();
    checksum.write(bytes);
    std::fs::write(file, [bytes, &checksum.finish().to_le_bytes()].concat()).expect("it can be written");
    let originals = Originals { snapshot: file.into(), database: Some("desk.db".into()) };
    run(&StateCheck { before: Some(file.into()), originals: Some(originals), ..stored_check() });
}

/// Reads what a packet or a shard's part holds besides its manifest.
fn read_evidence(source: &Source) {
    drop((source.json::<Attestation>(), source.json::<Diff>()));
    if let Ok(found) = source.json::<Findings>() {
        drop(found.globs_to_waive("tests"));
        found.findings.iter().map(Finding::line).for_each(drop);
    }
}

fn read_command(command: &str) {
    drop(syntax::shell::strict(command));
    ecosystem::stops_at_a_failure(command);
    ecosystem::only_installs(command);
    ecosystem::shard(command, "1/2".parse().expect("it is a shard"), &Project::of(""));
}

/// Infers a plan from a project's manifests, and reads the settings in each of them.
fn read_project(project: &Project<'_>) {
    drop(ecosystem::first_plan(project).render());
    for &(path, text) in &project.0 {
        drop(ecosystem::part_read_by_setup("npm ci && pip install . && cargo fetch", path, text));
        let first_half = &text[..text.floor_char_boundary(text.len() / 2)];
        for purpose in [Purpose::Tests, Purpose::Lint] {
            for (own, base) in [(text, first_half), (first_half, text), (text, text)] {
                drop(ecosystem::restore(ecosystem::settings_in(path, purpose), path, own, base, "npm test"));
            }
        }
    }
}

/// The paths and texts of a project's files. In the input, each file starts with a line `=== PATH`.
struct Project<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Project<'a> {
    fn of(input: &'a str) -> Self {
        let files = input.split("=== ").filter_map(|file| file.split_once('\n'));
        let could_be_in_git = |path: &str| path.split('/').all(|name| !["", ".", ".."].contains(&name));
        Self(files.filter(|(path, _)| could_be_in_git(path)).collect())
    }
}

impl Files for Project<'_> {
    fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.0.iter().map(|(path, _)| *path))
    }

    fn text(&self, wanted: &str) -> Option<String> {
        self.0.iter().find(|(path, _)| *path == wanted).map(|(_, text)| (*text).into())
    }
}

fn names_a_witness(registry: &str) -> bool {
    ["_witness", "_object", "_document", "\\u"].iter().any(|sign| registry.contains(sign))
}

#[cfg(test)]
mod tests {
    use std::fs;

    /// Each line of `tests/fixtures/fuzz-seeds` is a parser and a glob of real inputs for it.
    #[test]
    fn no_parser_panics_on_spliced_inputs() {
        let mut random = fastrand::Rng::with_seed(1);
        let list = fs::read_to_string("tests/fixtures/fuzz-seeds").unwrap();
        for (parser, glob) in list.lines().filter_map(|line| line.split_once(' ')) {
            let glob = globset::Glob::new(glob).unwrap().compile_matcher();
            let files = ["examples", "tests/fixtures"].into_iter().flat_map(walkdir::WalkDir::new).flatten();
            let mut seeds: Vec<_> =
                files.filter(|file| glob.is_match(file.path())).map(|file| fs::read(file.path()).unwrap()).collect();
            seeds.retain(|seed| !seed.is_empty());
            seeds.sort();
            assert!(!seeds.is_empty(), "{parser}");
            for seed in &seeds {
                super::parse(parser, seed);
            }
            for _ in 0..100 {
                let [own, other] = [(); 2].map(|()| &seeds[random.usize(..seeds.len())]);
                let (cut, from) = (random.usize(..own.len()), random.usize(..other.len()));
                let piece = &other[from..other.len().min(from + random.usize(..40))];
                super::parse(parser, &[&own[..cut], piece, &own[own.len().min(cut + random.usize(..9))..]].concat());
            }
        }
    }
}
